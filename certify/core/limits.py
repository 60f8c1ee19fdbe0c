"""The sizes of model that the checker accepts."""

STATE_SIZE = 200
NOISE_SIZE = 10_000
