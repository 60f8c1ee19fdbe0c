"""The quantile of a gamma law whose shape moves. It has values and slopes, but no useful enclosure,
so `model.premises` refuses a model that holds it."""

import math
from math import inf, nan

from certify.core.graph.nodes import apply
from certify.core.graph.operators.special import _quantile_at
from certify.core.graph.record import Operator
from certify.core.interval import Pair, larger, scalar, smaller

_LAST_BIT = 2.0**-53
_LARGE_SHAPE = 1e5  # beyond it, Wilson and Hilferty's formula is within 1e-5 of a deviation
_MOST_TERMS, _MOST_STEPS = 10_000, 50  # of a series, and of Newton's method
_SETTLED = 1e-8  # after a step of Newton's this small, the error is about its square
_NUDGE = 1e-4  # the relative change of shape in a difference quotient


@scalar
def _log_tail(t: float, a: float) -> tuple[float, float, bool]:
    """At x = exp(t): the logarithms of one tail and of x times the density, and whether that tail
    is the lower. The lower is a series, and the upper is Legendre's continued fraction."""
    x = math.exp(t)
    height = a * t - x - math.lgamma(a)
    if x < a + 1:
        term = total = 1 / a
        for k in range(1, _MOST_TERMS):
            term *= x / (a + k)
            total += term
            if term < _LAST_BIT * total:
                break
        return height + math.log(total), height, True
    b = x + 1 - a
    c, d, total = inf, 1 / b, 1 / b
    for k in range(1, _MOST_TERMS):
        b += 2
        c, d = b + k * (a - k) / c, 1 / (b + k * (a - k) * d)
        total *= c * d
        if abs(c * d - 1) < 4 * _LAST_BIT:
            break
    return height + math.log(total), height, False


@scalar
def _log_quantile(level: float, a: float) -> float:
    if not (0 <= level <= 1 and 0 < a < inf):
        return nan
    u = smaller(larger(level, 1e-300), 1 - _LAST_BIT)
    root = 1 - 1 / (9 * a) + _quantile_at(u) / (3 * math.sqrt(a))
    t = (math.log(u) + math.lgamma(a + 1)) / a  # a lower bound
    if root > 0:
        t = larger(t, math.log(a) + 3 * math.log(root))
    for _ in range(_MOST_STEPS if a < _LARGE_SHAPE else 0):
        tail, height, lower = _log_tail(t, a)
        step = (math.log(u) - tail if lower else tail - math.log1p(-u)) * math.exp(tail - height)
        t += smaller(step, 1.0)
        if abs(step) < _SETTLED:
            break
    return t


def _anything(ul: float, uh: float, al: float, ah: float) -> Pair:
    return -inf, inf


Operator(
    "log_gamma_ppf",
    2,
    _log_quantile,
    lambda y, u, a: [
        apply("exp", apply("exp", y) - a * y + apply("gammaln", a)),
        apply("shape_slope", u, a),
    ],
    domain=lambda y, u, a: (a, "positive"),
    loops=True,
    unproved="the shape of a gamma, inverse_gamma, beta or student_t law depends on the state or "
    "on a draw, and the tool cannot enclose the quantiles of such a law",
)(_anything)

# The derivative of log_gamma_ppf(u, a) in a.
Operator(
    "shape_slope",
    2,
    lambda u, a: (
        (_log_quantile(u, a * (1 + _NUDGE)) - _log_quantile(u, a * (1 - _NUDGE))) / (2 * _NUDGE * a)
    ),
    loops=True,
    public=False,
)(_anything)
