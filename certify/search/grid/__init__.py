"""Finds the witnesses of the engine of grids, by sparse linear algebra. Nothing is trained."""
