"""Fits the functions that become witnesses. Nothing here is trusted: a bad fit makes a bound loose,
but never false."""
