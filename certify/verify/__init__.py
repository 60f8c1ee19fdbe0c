"""The verifier: bounds on expectations that hold at every state."""
