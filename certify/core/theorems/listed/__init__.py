"""The theorems for chains whose states can be listed. docs/finite-chains.md has the proofs."""
