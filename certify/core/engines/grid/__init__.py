"""Expectations enclosed on each cell of a grid, for a step that is taken in stages."""
