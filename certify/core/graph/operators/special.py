"""The normal quantile, the logarithm of the gamma function, and that logarithm's derivatives.

The enclosures trust no more of the C library than those of `elementary` do.
docs/cells.md proves them.
"""

import math
from math import inf

from flint import arb

from certify.core.graph.nodes import ZERO, apply
from certify.core.graph.operators.elementary import _NORMAL_PEAK, _function, _normal_cdf
from certify.core.graph.record import Operator
from certify.core.interval import LIBM_ERROR, TINY, Pair, larger, scalar, smaller

_MARGIN = 2.0**-43  # around a candidate quantile; it moves normal_cdf by more than its own width
_RAREST = 1e-280  # below this probability, underflow blurs the enclosure of normal_cdf
_LEAST_QUANTILE = -39.0  # normal_cdf(-39) is below every positive double

_SHIFT = 10  # the series are summed at x + 10, where their eighth terms are below rounding
# B_2j / (2j)! for j = 1 to 8, where B_2j is a Bernoulli number.
_BERNOULLI = tuple(
    p / (q * math.factorial(2 * j))
    for j, (p, q) in enumerate(
        [(1, 6), (-1, 30), (1, 42), (-1, 30), (5, 66), (-691, 2730), (7, 6), (-3617, 510)], 1
    )
)
_LOG_ROOT_TWO_PI = 0.9189385332046728
_TROUGH = (1.46163214496836, 1.46163214496837)  # gammaln is least between these,
_LEAST_GAMMALN = -0.12148629053585  # and above this
_HUGE = 1e300  # up to here, no term of Stirling's series overflows


@scalar
def _lower_quantile(p: float) -> float:
    """Close to normal_ppf(p), for 0 < p <= 1/2: Hastings's formula and two of Halley's steps."""
    t = math.sqrt(-2 * math.log(p))
    x = (2.515517 + t * (0.802853 + t * 0.010328)) / (
        1 + t * (1.432788 + t * (0.189269 + t * 0.001308))
    ) - t
    for _ in range(2 if p > 1e-305 else 0):  # further out, the density's reciprocal overflows
        u = x / math.sqrt(2)
        excess = math.erf(u) / 2 + (0.5 - p) if p > 0.25 else math.erfc(-u) / 2 - p
        step = excess * math.exp(x * x / 2) / _NORMAL_PEAK[0]
        x -= step / (1 + x * step / 2)
    return x


@scalar
def _quantile_at(p: float) -> float:
    if not 0 < p < 1:
        return -inf if p == 0 else inf if p == 1 else math.nan
    return 0.0 if p == 0.5 else math.copysign(_lower_quantile(smaller(p, 1 - p)), p - 0.5)


@scalar
def _quantile_bound(p: float, side: float) -> float:
    """A bound on normal_ppf(p), for 0 < p < 1: from below if `side` is -1, from above if 1."""
    if p == 0.5:
        return 0.0
    sign = 1.0 if p < 0.5 else -1.0
    tail = smaller(p, 1 - p)  # 1 - p is exact if it is the smaller
    x = _lower_quantile(larger(tail, _RAREST)) + sign * side * _MARGIN
    least, most = _normal_cdf(x, x)
    if sign * side < 0:
        return sign * (x if most <= tail else _LEAST_QUANTILE)
    return sign * (smaller(x, 0.0) if least >= tail else 0.0)


@_function(
    "normal_ppf",
    1,
    _quantile_at,
    lambda y, a: [apply("exp", y * y * 0.5) / apply("hull", *_NORMAL_PEAK)],
    domain=lambda y, a: (a * (1 - a), "positive"),
    ball=lambda a: -arb(2).sqrt() * (2 * a).erfcinv() if a != 0.5 else arb(0),
    scipy="ndtri",
)
def _normal_ppf(low: float, high: float) -> Pair:
    if high <= 0 or low >= 1:
        return -inf, inf
    bottom = _quantile_bound(low, -1.0) if low > 0 else -inf
    return bottom, (_quantile_bound(high, 1.0) if high < 1 else inf)


@scalar
def _series(s: float, first: float, r: float) -> Pair:
    """The first seven terms of the sum of B_2j / (2j)! c_j r^(2j - 1), and the size of the eighth.
    Here c_1 is `first`, and c_(j+1) = c_j (s + 2j - 1) (s + 2j)."""
    total, term, factor = 0.0, 0.0, first * r
    for weight in _BERNOULLI:
        total += term
        term = weight * factor
        factor *= (s + 1) * (s + 2) * r * r
        s += 2
    return total, abs(term)


@scalar
def _stirling(x: float) -> Pair:
    """gammaln(x) and a bound on its error, for 0 < x <= _HUGE."""
    if x == 1 or x == 2:
        return 0.0, 0.0
    y, first, rest = x, 0.0, 1.0
    if x < _SHIFT:
        y, first = x + _SHIFT, math.log(x)
        for k in range(1, _SHIFT):
            rest *= x + k
    main, others = (y - 0.5) * math.log(y), math.log(rest)
    series, remainder = _series(0.0, 1.0, 1 / y)
    value = main - y + _LOG_ROOT_TWO_PI + series - first - others
    return value, LIBM_ERROR * (main + abs(first) + others) + 2 * remainder


@_function(
    "gammaln",
    1,
    lambda a: math.lgamma(a) if a > 0 else math.nan,
    lambda y, a: [apply("digamma", a)],
    domain=lambda y, a: (a, "positive"),
    ball=lambda a: a.lgamma(),
    scipy="gammaln",
)
def _gammaln(low: float, high: float) -> Pair:
    """It falls to one trough, and then rises."""
    if high <= 0:
        return -inf, inf
    a, a_error = _stirling(smaller(low, _HUGE)) if low > 0 else (inf, 0.0)
    b, b_error = _stirling(smaller(high, _HUGE))
    bottom = b - b_error if high < _TROUGH[0] else a - a_error if low > _TROUGH[1] else -inf
    top = larger(a + a_error, b + b_error) if high <= _HUGE else inf
    return larger(bottom, _LEAST_GAMMALN), top


@scalar
def _whole_power(r: float, n: float) -> float:
    result = 1.0
    for _ in range(int(n)):
        result *= r
    return result


@scalar
def _hurwitz(x: float, s: float) -> Pair:
    """The sum of (x + k)^-s over k >= 0, or -digamma(x) if s is 1, and a bound on its error.
    It needs a finite x > 0 and a whole s >= 1. If it overflows, both are infinite."""
    head = 0.0
    for k in range(_SHIFT):
        head += _whole_power(1 / (x + k), s)
    r = 1 / (x + _SHIFT)
    integral = -math.log(x + _SHIFT) if s == 1 else _whole_power(r, s - 1) / (s - 1)
    last = _whole_power(r, s)
    series, remainder = _series(s, s, r)
    size = head + abs(integral) + last
    error = LIBM_ERROR * s * size + 2 * last * remainder + TINY
    return head + integral + last * (0.5 + series), error


@scalar
def _falling(low: float, high: float, s: float) -> Pair:
    """Encloses the function of `_hurwitz`, which decreases."""
    if high <= 0:
        return -inf, inf
    a, a_error = _hurwitz(high, s) if high < inf else (-inf, 0.0)
    b, b_error = _hurwitz(low, s) if low > 0 else (inf, 0.0)
    return (a - a_error if a_error < inf else 0.0), b + b_error


@Operator(
    "digamma",
    1,
    lambda a: -_hurwitz(a, 1.0)[0] if a > 0 else math.nan,
    lambda y, a: [apply("zeta", a, 2)],
    domain=lambda y, a: (a, "positive"),
    ball=lambda a: a.digamma(),
    scipy="psi",
)
def _digamma(low: float, high: float) -> Pair:
    bottom, top = _falling(low, high, 1.0)
    return -top, -bottom


@Operator(
    "zeta",
    2,
    lambda a, s: _hurwitz(a, s)[0] if a > 0 else math.nan,
    lambda y, a, s: [-s * apply("zeta", a, s + 1), ZERO],
    domain=lambda y, a, s: (a, "positive"),
    ball=lambda a, s: s.zeta(a),
    public=False,
)
def _zeta(low: float, high: float, s: float, _: float) -> Pair:
    """The sum of (x + k)^-s over k >= 0. Only derivatives hold it, with s a small whole number."""
    bottom, top = _falling(low, high, s)
    return larger(bottom, 0.0), top
