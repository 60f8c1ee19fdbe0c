"""The quantile of a gamma law whose shape moves. docs/models.md proves the enclosures.

At x = exp(y), the distribution function is exp(a y - x) A / Gamma(a), where A is the sum of
t_k = x^k / (a (a + 1) ... (a + k)). At a fixed level, dy/da = (digamma(a) - y) A + B, where B is
the sum of t_k (1/a + ... + 1/(a + k)).
"""

import math
from math import inf, nan

from certify.core.graph.nodes import ONE, apply
from certify.core.graph.operators.special import _digamma, _hurwitz, _quantile_at, _stirling
from certify.core.graph.record import Operator
from certify.core.interval import LIBM_ERROR, Pair, larger, scalar, smaller
from certify.core.interval import arithmetic as iv

_LAST_BIT = 2.0**-53
_LARGE_SHAPE = 1e5  # beyond it, Wilson and Hilferty's formula is within 1e-5 of a deviation
_MOST_TERMS, _MOST_STEPS = 10_000, 50  # of a series, and of Newton's method
_SETTLED = 1e-8  # after a step of Newton's this small, the error is about its square
_SHAPES = (1e-100, 1e100)  # between these, no first term of a series underflows or overflows
_TRIES = 6  # to find a point that is proved to lie on one side of a quantile
_SUREST = 1 - 2.0**-30  # the series cannot tell a higher level from 1
_COST = 400  # of an enclosure, in plain operations


@scalar
def _sums(y: float, a: float) -> tuple[float, float, float]:
    """A, B, and a bound on the relative error of each, which is infinite if they are not found."""
    x, term = math.exp(y), 1 / a
    harmonic, first, second = term, term, term * term
    for k in range(1, _MOST_TERMS if _SHAPES[0] < a < _SHAPES[1] else 0):
        inverse = 1 / (a + k)
        term, harmonic = term * x * inverse, harmonic + inverse
        first, second = first + term, second + term * harmonic
        room = 1 - x * inverse * (1 + 1 / k)  # 1 - room exceeds every later ratio of terms
        if room > 1e-6 and term * harmonic < _LAST_BIT * room * second < inf:
            return first, second, LIBM_ERROR * (k + 2)
    return 1.0, 1.0, inf


@scalar
def _log_tail(t: float, a: float) -> tuple[float, float, bool]:
    """At x = exp(t): the logarithms of one tail and of x times the density, and whether that tail
    is the lower. The lower is the series, and the upper is Legendre's continued fraction."""
    x = math.exp(t)
    height = a * t - x - math.lgamma(a)
    if x < a + 1:
        return height + math.log(_sums(t, a)[0]), height, True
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


@scalar
def _log_quantile_bound(level: float, a: float, side: float) -> float:
    """A bound on the quantile's logarithm: from below if `side` is -1, from above if 1. The
    candidates are not trusted; the series decides."""
    u = level if side > 0 else smaller(level, _SUREST)
    if not (0 < u < 1 and _SHAPES[0] < a < _SHAPES[1]):
        return side * inf
    y, wanted, (scale, scale_error) = _log_quantile(u, a), math.log(u), _stirling(a)
    for _ in range(_TRIES):
        first, _, relative = _sums(y, a)
        x, logarithm = math.exp(y), math.log(first)
        size = abs(a * y) + x + abs(scale) + abs(logarithm) - wanted
        error = LIBM_ERROR * size + scale_error + 2 * relative
        excess = a * y - x - scale + logarithm - wanted
        if side * excess > error:
            return y
        y += smaller(larger((2 * side * error - excess) * first, -1.0), 1.0)
    return side * inf


@Operator(
    "log_gamma_ppf",
    2,
    _log_quantile,
    lambda y, u, a: [
        apply("exp", apply("exp", y) - a * y + apply("gammaln", a)),
        apply("shape_slope", y, a),
    ],
    domain=lambda y, u, a: (apply("max", a, 0) * u * (ONE - u), "positive"),
    majorant=lambda y, u, a: (1 - apply("log", u)) / a + 2 * (a - apply("log", ONE - u)),
    loops=True,
    cost=_COST,
)
def _log_gamma_ppf(ul: float, uh: float, al: float, ah: float) -> Pair:
    """It increases in the level and in the shape."""
    return _log_quantile_bound(ul, al, -1.0), _log_quantile_bound(uh, ah, 1.0)


@scalar
def _slope_at(y: float, a: float) -> float:
    first, second, error = _sums(y, a)
    if a >= _LARGE_SHAPE or error == inf:
        return math.exp(-y / 2) / math.sqrt(a)
    return larger(second - (_hurwitz(a, 1.0)[0] + y) * first, 0.0)


@scalar
def _slopes_at(y: float, al: float, ah: float) -> Pair:
    """Encloses the slope at one y. Both sums fall as the shape rises."""
    (a_low, b_low, down), (a_high, b_high, up) = _sums(y, ah), _sums(y, al)
    if not (down + up < 1 and abs(y) < inf):
        return 0.0, inf
    low, high = _digamma(al, ah)
    low, high = iv.add(low, high, -y, -y)
    low, high = iv.mul(low, high, a_low * (1 - 2 * down), a_high * (1 + 2 * up))
    return iv.add(low, high, b_low * (1 - 2 * down), b_high * (1 + 2 * up))


@Operator(
    "shape_slope",
    2,
    _slope_at,
    majorant=lambda _, y, a: 2 * (abs(y) + abs(apply("digamma", a)) + a + 4 / a) / a,
    loops=True,
    public=False,
    cost=_COST,
)
def _shape_slope(yl: float, yh: float, al: float, ah: float) -> Pair:
    """The derivative of y = log_gamma_ppf(u, a) in a. It is positive, and falls as y rises."""
    return larger(_slopes_at(yh, al, ah)[0], 0.0), _slopes_at(yl, al, ah)[1]
