"""Kernels that question a grown forest: detours, grids, donors, shared leaves and depths."""
