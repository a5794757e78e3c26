"""Numba kernels that grow trees, route rows and sum leaves."""
