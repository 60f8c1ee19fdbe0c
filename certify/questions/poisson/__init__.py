"""The question `[poisson]`."""
