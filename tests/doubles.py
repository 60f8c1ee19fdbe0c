"""Doubles and intervals for property tests, with the sizes at which rounding changes."""

import math
import sys

from hypothesis import strategies as st

INF, LARGEST = math.inf, sys.float_info.max
EDGES = [0.0, 5e-324, 2.0**-1022, 2.0**-900, 1e-160, 0.1, 1.0, math.pi / 2, math.pi, 38.5, 709.9]
EDGES += [745.2, 1e12, 2.0**53, 1e155, LARGEST]
numbers = st.one_of(
    st.sampled_from(EDGES + [-edge for edge in EDGES]),
    st.floats(-10, 10),
    st.floats(allow_nan=False, allow_infinity=False),
)


@st.composite
def intervals(draw):
    """The ends, and some points between them."""
    points = sorted(draw(st.lists(numbers, min_size=1, max_size=3)))
    low, high = draw(st.sampled_from([(0, 0), (0, 0), (0, 0), (1, 0), (0, 1), (1, 1)]))
    return -INF if low else points[0], INF if high else points[-1], points
