"""Kinks, comparisons and the other operators that choose between cases."""

import itertools
import sys
from functools import partial, reduce

import numpy as np

from certify.core.graph.nodes import ONE, ZERO, Node, apply, total
from certify.core.graph.record import Operator
from certify.core.interval import Pair, larger, magnitude, smaller

_choice = partial(Operator, rational=True, integer="closed", logical=True)
_step = partial(Operator, rational=True, integer="always")

Operator(
    "abs",
    1,
    np.absolute,
    kink=lambda a: (a, ZERO, -a, a),
    growth=lambda y, size: size,
    integer="closed",
    rational=True,
    product=True,
    case_files=True,
)(magnitude)


@_choice("min", 2, np.minimum, kink=lambda a, b: (a, b, a, b))
def _min(al: float, ah: float, bl: float, bh: float) -> Pair:
    return smaller(al, bl), smaller(ah, bh)


@_choice("max", 2, np.maximum, kink=lambda a, b: (a, b, b, a))
def _max(al: float, ah: float, bl: float, bh: float) -> Pair:
    return larger(al, bl), larger(ah, bh)


@_choice("where", 3, lambda c, a, b: a if c > 0 else b, lambda y, c, a, b: [ZERO, c, 1 - c])
def _where(cl: float, ch: float, al: float, ah: float, bl: float, bh: float) -> Pair:
    """The condition c is 0 or 1, so the result can jump only where c does."""
    yes, no = ch > 0, cl < 1
    return smaller(al if yes else bl, bl if no else al), larger(ah if yes else bh, bh if no else ah)


# The ends of a comparison say whether it must hold, and whether it may.
@_step("lt", 2, np.less, comparison=True, infix="<")
def _lt(al: float, ah: float, bl: float, bh: float) -> Pair:
    return ah < bl, al < bh


@_step("le", 2, np.less_equal, comparison=True, infix="<=")
def _le(al: float, ah: float, bl: float, bh: float) -> Pair:
    return ah <= bl, al <= bh


@_step("eq", 2, np.equal, comparison=True, infix="==")
def _eq(al: float, ah: float, bl: float, bh: float) -> Pair:
    return (ah <= bl) & (bh <= al), (al <= bh) & (bl <= ah)


@_step("floor", 1, np.floor, growth=lambda y, size: size + 1, case_files=True)
def _floor(low: float, high: float) -> Pair:
    return np.floor(low), np.floor(high)


def _picked(u: Node, *weights: Node) -> Node:
    *before, whole = itertools.accumulate(weights)
    if len(weights) == 2 and weights[0] is ONE - weights[1]:
        whole = ONE
    return total(apply("le", part / whole, u) for part in before)


# pick(u, w_0, ..., w_n). If u is uniform on [0, 1] and no weight is negative, it is k with
# probability w_k / (w_0 + ... + w_n).
Operator(
    "pick",
    range(3, sys.maxsize),
    expansion=_picked,
    domain=lambda y, u, *weights: (reduce(partial(apply, "min"), weights), "nonnegative"),
    integer="always",
)
