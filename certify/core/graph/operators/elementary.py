"""Roots, powers and transcendental functions.

An enclosure takes the function's value at the ends of each monotone piece, and widens what came
from the C library by `libm_down` and `libm_up`. Their allowance covers two chained calls.
"""

import math
from functools import partial
from math import inf
from typing import Any

import numpy as np
from flint import arb

from certify.core.graph.nodes import ZERO, Node, apply
from certify.core.graph.record import Operator
from certify.core.interval import (
    Pair,
    add_up,
    larger,
    libm_down,
    libm_up,
    scalar,
    smaller,
    sqrt_down,
    sqrt_up,
)
from certify.core.interval import arithmetic as iv

_ROOT_HALF = (0.7071067811865475, 0.7071067811865476)  # doubles around 1 / sqrt(2)
_NORMAL_PEAK = (0.3989422804014326, 0.3989422804014328)  # and around 1 / sqrt(2 pi)
_LARGEST_ANGLE = 1e12  # beyond it a wave gets [-1, 1], so that a count of turns fits an integer

_function = partial(Operator, case_files=True)


@_function(
    "sqrt", 1, np.sqrt, lambda y, a: [0.5 / y], domain=lambda y, a: (a, "nonnegative"), product=True
)
def _sqrt(low: float, high: float) -> Pair:
    return sqrt_down(larger(low, 0.0)), (inf if high < 0 else sqrt_up(high))


def _cosines(y: Node, *sides: Node) -> list[Node]:
    ratios = (side / y + apply("le", y, 0) * apply("hull", -1, 1) for side in sides)
    return [apply("min", apply("max", ratio, -1), 1) for ratio in ratios]


@Operator("hypot", 2, lambda a, b: np.sqrt(a * a + b * b), _cosines, public=False)
def _hypot(al: float, ah: float, bl: float, bh: float) -> Pair:
    """The Euclidean length of a pair, whose slopes stay within [-1, 1] even at the origin."""
    al, ah = iv.square(al, ah)
    bl, bh = iv.square(bl, bh)
    low, high = iv.add(al, ah, bl, bh)
    return _sqrt(low, high)


def _power_slopes(y: Node, a: Node, p: Node) -> list[Node]:
    q = p - 1  # a constant only if a double holds it exactly
    return [
        p * (apply("pow", a, q) if q.op == "const" else apply("exp", q * apply("log", a))),
        ZERO,
    ]


@Operator(
    "pow",
    2,
    np.power,
    _power_slopes,
    domain=lambda y, a, p: (a, "nonnegative" if p.data > 0 else "positive"),
    product=True,
    infix="**",
)
def _pow(low: float, high: float, p: float, _: float) -> Pair:
    """x ** p for x >= 0. The exponent must be a constant other than 0."""
    if high < 0 or (high == 0 and p < 0):
        return 0.0, inf
    low, high = abs(larger(low, 0.0)), abs(high)
    a, b = (low, high) if p > 0 else (high, low)
    return larger(libm_down(a**p, a == 1), 0.0), libm_up(b**p, b == 1 or b == 0)


@_function("exp", 1, np.exp, lambda y, a: [y])
def _exp(low: float, high: float) -> Pair:
    return larger(libm_down(math.exp(low), low == 0), 0.0), libm_up(math.exp(high), high == 0)


@_function(
    "log",
    1,
    np.log,
    lambda y, a: [1 / a],
    domain=lambda y, a: (a, "positive"),
    growth=lambda y, size: size + apply("max", -y, 0),  # |log a| <= a + max(-log a, 0)
)
def _log(low: float, high: float) -> Pair:
    if high <= 0:
        return -inf, inf
    bottom = libm_down(math.log(low), low == 1) if low > 0 else -inf
    return bottom, libm_up(math.log(high), high == 1)


@scalar
def _wave(low: float, high: float, a: float, b: float, crest: float) -> Pair:
    """Extend [a, b] to 1 or -1 if [low, high] may hold a crest, at `crest` turns, or a trough."""
    # An end x becomes turns through five roundings: of pi, of the quotient and of three sums. Each
    # errs by at most 2^-53 (1 + |low| + |high|), and the slack is 32 times that.
    slack = 2.0**-48 * (1 + abs(low) + abs(high))
    first = low / (2 * math.pi) - crest - slack
    last = high / (2 * math.pi) - crest + slack
    top = 1.0 if math.floor(last) >= first else smaller(b, 1.0)
    return (-1.0 if math.floor(last - 0.5) >= first - 0.5 else larger(a, -1.0)), top


@_function("sin", 1, np.sin, lambda y, a: [apply("cos", a)], wave=True)
def _sin(low: float, high: float) -> Pair:
    if not (low > -_LARGEST_ANGLE and high < _LARGEST_ANGLE):
        return -1.0, 1.0
    a, b = math.sin(low), math.sin(high)
    bottom = smaller(libm_down(a, low == 0), libm_down(b, high == 0))
    return _wave(low, high, bottom, larger(libm_up(a, low == 0), libm_up(b, high == 0)), 0.25)


@_function("cos", 1, np.cos, lambda y, a: [-apply("sin", a)], wave=True)
def _cos(low: float, high: float) -> Pair:
    if not (low > -_LARGEST_ANGLE and high < _LARGEST_ANGLE):
        return -1.0, 1.0
    a, b = math.cos(low), math.cos(high)
    return _wave(low, high, libm_down(smaller(a, b), False), libm_up(larger(a, b), False), 0.0)


@_function("tanh", 1, np.tanh, lambda y, a: [4 * apply("bell", 2 * a)])
def _tanh(low: float, high: float) -> Pair:
    bottom = larger(libm_down(math.tanh(low), low == 0), -1.0)
    return bottom, smaller(libm_up(math.tanh(high), high == 0), 1.0)


@scalar
def _nonnegative(a: float, b: float, most: float) -> Pair:
    """[a, b] widened, for a function with values in [0, most]."""
    return larger(libm_down(a, False), 0.0), smaller(libm_up(b, False), most)


@scalar
def _sigmoid_at(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


@_function("sigmoid", 1, _sigmoid_at, lambda y, a: [apply("bell", a)], scipy="expit")
def _sigmoid(low: float, high: float) -> Pair:
    return _nonnegative(_sigmoid_at(low), _sigmoid_at(high), 1.0)


@scalar
def _bell_at(x: Any) -> Any:
    e = np.exp(-abs(x))
    return e / ((1 + e) * (1 + e))


@Operator("bell", 1, _bell_at, lambda y, a: [y * (1 - 2 * apply("sigmoid", a))], public=False)
def _bell(low: float, high: float) -> Pair:
    """The derivative of the sigmoid."""
    near, far = iv.magnitude(low, high)
    return _nonnegative(_bell_at(far), _bell_at(near), 0.25)


@_function(
    "softplus",
    1,
    lambda a: np.logaddexp(0.0, a),
    lambda y, a: [apply("sigmoid", a)],
    growth=lambda y, size: size + 1,
    ball=lambda a: a.exp().log1p(),
)
def _softplus(low: float, high: float) -> Pair:
    a = larger(low, 0.0) + math.log1p(math.exp(-abs(low)))
    b = larger(high, 0.0) + math.log1p(math.exp(-abs(high)))
    return _nonnegative(a, b, inf)


@Operator(
    "logaddexp",
    2,
    np.logaddexp,
    lambda y, a, b: [apply("sigmoid", a - b), apply("sigmoid", b - a)],
    ball=lambda a, b: a.max(b) + (-abs(a - b)).exp().log1p(),
)
def _logaddexp(al: float, ah: float, bl: float, bh: float) -> Pair:
    """log(exp(a) + exp(b)) = max(a, b) + softplus(-|a - b|), which increases in a and in b."""
    low, high = larger(al, bl), larger(ah, bh)
    if low > -inf:
        gap = -add_up(low, -smaller(al, bl))
        low = -add_up(-low, -_softplus(gap, gap)[0])
    if high < inf:
        gap = add_up(smaller(ah, bh), -high)
        high = add_up(high, _softplus(gap, gap)[1])
    return low, high


@_function(
    "normal_cdf",
    1,
    lambda a: math.erfc(-a / math.sqrt(2)) / 2,
    lambda y, a: [apply("hull", *_NORMAL_PEAK) * apply("exp", a * a * -0.5)],
    ball=lambda a: (-a / arb(2).sqrt()).erfc() / 2,
    scipy="ndtr",
)
def _normal_cdf(low: float, high: float) -> Pair:
    a, b = iv.mul(low, high, _ROOT_HALF[0], _ROOT_HALF[1])
    return _nonnegative(math.erfc(-a) / 2, math.erfc(-b) / 2, 1.0)
