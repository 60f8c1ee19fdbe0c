"""The sizes of model and of number that the checker accepts."""

STATE_SIZE = 200
NOISE_SIZE = 10_000


# Below this size, a whole number plus or minus 1 is exact.
LARGEST_WHOLE = 2.0**52
