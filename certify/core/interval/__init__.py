"""Outward-rounded interval arithmetic."""

from certify.core.interval.arithmetic import Pair, magnitude
from certify.core.interval.box import Box, Bracket, above, below
from certify.core.interval.rounding import (
    LIBM_ERROR,
    SCALARS,
    TINY,
    add_up,
    div_up,
    fma,
    larger,
    libm_down,
    libm_up,
    mul_up,
    scalar,
    smaller,
    sqrt_down,
    sqrt_up,
)
from certify.core.interval.sums import EPSILON, average, top_eigenvalue
