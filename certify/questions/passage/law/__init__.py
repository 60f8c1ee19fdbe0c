"""The law of the stopping time."""
