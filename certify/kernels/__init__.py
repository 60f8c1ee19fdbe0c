"""Numba kernels that evaluate a graph at points and enclose it over boxes."""
