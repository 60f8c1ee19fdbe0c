"""Coupled paths of a sampler, one of them stationary. docs/samplers.md has the proofs."""
