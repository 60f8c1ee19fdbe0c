"""The question `[convergence]`."""
