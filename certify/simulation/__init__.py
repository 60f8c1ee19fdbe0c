"""Estimates from simulation in floating point, each with its error. Nothing here is certified."""
