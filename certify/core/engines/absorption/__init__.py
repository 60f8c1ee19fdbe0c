"""Encloses P(T <= t) for a listed chain. docs/stopping-times.md has the proofs."""
