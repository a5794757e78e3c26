"""Slow, plain twins of the kernels. They share no code with what they check."""
