"""Bounds on expectations that hold at every state, from a cover of the domain."""
