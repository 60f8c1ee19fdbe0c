"""The search for proofs. It can cost tightness, never truth."""
