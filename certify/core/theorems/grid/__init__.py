"""Stationary means, solutions, variances and densities from grids. See docs/poisson.md."""
