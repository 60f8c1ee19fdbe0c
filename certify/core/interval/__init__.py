"""Outward-rounded interval arithmetic."""

from certify.core.interval.arithmetic import Pair
from certify.core.interval.box import Box, Bracket, above, below
from certify.core.interval.rounding import TINY, add_up, larger, mul_up, scalar, smaller
from certify.core.interval.sums import EPSILON, average, top_eigenvalue
