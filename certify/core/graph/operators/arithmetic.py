"""Sums, products and quotients, and the operators that speak of enclosures themselves."""

import sys
from functools import partial
from math import inf
from operator import mul

import numpy as np

from certify.core.graph.nodes import ONE, total
from certify.core.graph.record import Operator
from certify.core.interval import Pair, add_up, div_up, larger, scalar, smaller
from certify.core.interval import arithmetic as iv

_ring = partial(Operator, rational=True, integer="closed")
_product = partial(_ring, logical=True, product=True)

_ring("add", 2, np.add, lambda y, a, b: [ONE, ONE], rough=iv.rough_add, infix="+")(iv.add)
_product("mul", 2, np.multiply, lambda y, a, b: [b, a], rough=iv.rough_mul, infix="*")(iv.mul)
_product("square", 1, np.square, lambda y, a: [2 * a])(iv.square)

# dot(a_1, ..., a_n, b_1, ..., b_n) is the sum of a_i b_i, from left to right.
Operator(
    "dot",
    range(2, sys.maxsize, 2),
    slopes=lambda y, *ab: ab[len(ab) // 2 :] + ab[: len(ab) // 2],
    expansion=lambda *ab: total(map(mul, ab[: len(ab) // 2], ab[len(ab) // 2 :])),
)


@scalar
def _rough_sub(al: float, ah: float, bl: float, bh: float) -> Pair:
    return iv.rough_add(al, ah, -bh, -bl)


@_ring("sub", 2, np.subtract, lambda y, a, b: [ONE, -ONE], rough=_rough_sub, infix="-")
def _sub(al: float, ah: float, bl: float, bh: float) -> Pair:
    return iv.add(al, ah, -bh, -bl)


@_ring("neg", 1, np.negative, lambda y, a: [-ONE], growth=lambda y, size: size)
def _neg(low: float, high: float) -> Pair:
    return -high, -low


@Operator(
    "div",
    2,
    np.divide,
    lambda y, a, b: [1 / b, -y / b],
    domain=lambda y, a, b: (b, "nonzero"),
    rational=True,
    product=True,
    infix="/",
)
def _div(al: float, ah: float, bl: float, bh: float) -> Pair:
    near, far = iv.magnitude(bl, bh)
    top, bottom = (-al, -ah) if bh <= 0 else (ah, al)
    high = div_up(top, near if top >= 0 else far)
    low = -div_up(-bottom, near if bottom <= 0 else far)
    unsigned = ((bl < 0) & (bh > 0)) | (far == 0)
    return (-inf if unsigned else low), (inf if unsigned else high)


@Operator("hull", 2, lambda a, b: (a + b) / 2, public=False)
def _hull(al: float, ah: float, bl: float, bh: float) -> Pair:
    """Some unknown number between the arguments."""
    return smaller(al, bl), larger(ah, bh)


@Operator("width", 1, public=False)
def _width(low: float, high: float) -> Pair:
    """Some number between 0 and the width of the argument's enclosure."""
    return 0.0, add_up(high, -low)
