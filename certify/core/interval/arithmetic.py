"""Enclosures of the operators. An interval is a pair (low, high) of doubles.

No end is ever NaN, `low` is never +inf and `high` never -inf: an infinite end means "unbounded".
An enclosure contains the value at every point of its arguments where the operator is defined.
Whether it is defined there is a premise that `verify.premises` proves separately.
"""

import math

from certify.core.interval.rounding import (
    LARGEST,
    TINY,
    add_down,
    add_up,
    div_up,
    larger,
    libm_down,
    libm_up,
    mul_down,
    mul_up,
    padded,
    scalar,
    smaller,
    sqrt_down,
    sqrt_up,
)

Pair = tuple[float, float]
INF = math.inf
_ROOT_HALF = (0.7071067811865475, 0.7071067811865476)


@scalar
def admit(low: float, high: float) -> Pair:
    """An interval from any two doubles: an end that is NaN is unbounded."""
    return smaller(larger(low, -INF), LARGEST), larger(smaller(high, INF), -LARGEST)


@scalar
def add(al: float, ah: float, bl: float, bh: float) -> Pair:
    return add_down(al, bl), add_up(ah, bh)


@scalar
def mul(al: float, ah: float, bl: float, bh: float) -> Pair:
    low = smaller(mul_down(al, bl if al >= 0 else bh), mul_down(ah, bl if ah >= 0 else bh))
    return low, larger(mul_up(al, bh if al >= 0 else bl), mul_up(ah, bh if ah >= 0 else bl))


@scalar
def rough_add(al: float, ah: float, bl: float, bh: float) -> Pair:
    """A faster sum, widened even when it is exact, unless it is 0. A subnormal sum is exact."""
    return -padded(-(al + bl), 0.0), padded(ah + bh, 0.0)


@scalar
def _times(a: float, b: float) -> float:
    product = a * b
    return 0.0 if math.isnan(product) else product


@scalar
def rough_mul(al: float, ah: float, bl: float, bh: float) -> Pair:
    """A faster product, widened even when it is exact, unless a factor is 0."""
    p, q, r, s = _times(al, bl), _times(al, bh), _times(ah, bl), _times(ah, bh)
    underflow = 0.0 if ((al == 0) & (ah == 0)) | ((bl == 0) & (bh == 0)) else TINY
    low, high = smaller(smaller(p, q), smaller(r, s)), larger(larger(p, q), larger(r, s))
    return -padded(-low, underflow), padded(high, underflow)


@scalar
def magnitude(low: float, high: float) -> Pair:
    return abs(larger(larger(low, -high), 0.0)), abs(larger(-low, high))


@scalar
def div(al: float, ah: float, bl: float, bh: float) -> Pair:
    near, far = magnitude(bl, bh)
    top, bottom = (-al, -ah) if bh <= 0 else (ah, al)
    high = div_up(top, near if top >= 0 else far)
    low = -div_up(-bottom, near if bottom <= 0 else far)
    unsigned = ((bl < 0) & (bh > 0)) | (far == 0)
    return (-INF if unsigned else low), (INF if unsigned else high)


@scalar
def square(low: float, high: float) -> Pair:
    near, far = magnitude(low, high)
    return mul_down(near, near), mul_up(far, far)


@scalar
def sqrt(low: float, high: float) -> Pair:
    return sqrt_down(larger(low, 0.0)), (INF if high < 0 else sqrt_up(high))


@scalar
def hypot(al: float, ah: float, bl: float, bh: float) -> Pair:
    al, ah = square(al, ah)
    bl, bh = square(bl, bh)
    return sqrt(add_down(al, bl), add_up(ah, bh))


@scalar
def exp(low: float, high: float) -> Pair:
    return larger(libm_down(math.exp(low), low == 0), 0.0), libm_up(math.exp(high), high == 0)


@scalar
def log(low: float, high: float) -> Pair:
    if high <= 0:
        return -INF, INF
    bottom = libm_down(math.log(low), low == 1) if low > 0 else -INF
    return bottom, libm_up(math.log(high), high == 1)


@scalar
def power(low: float, high: float, p: float) -> Pair:
    """x ** p for x >= 0."""
    if high < 0 or (high == 0 and p < 0):
        return 0.0, INF
    low, high = abs(larger(low, 0.0)), abs(high)
    a, b = (low, high) if p > 0 else (high, low)
    return larger(libm_down(a**p, a == 1), 0.0), libm_up(b**p, b == 1 or b == 0)


@scalar
def _wave(low: float, high: float, a: float, b: float, crest: float) -> Pair:
    """Extend [a, b] to 1 or -1 if [low, high] may hold a crest, at `crest` turns, or a trough."""
    slack = 2.0**-48 * (1 + abs(low) + abs(high))
    first = low / (2 * math.pi) - crest - slack
    last = high / (2 * math.pi) - crest + slack
    top = 1.0 if math.floor(last) >= first else smaller(b, 1.0)
    return (-1.0 if math.floor(last - 0.5) >= first - 0.5 else larger(a, -1.0)), top


@scalar
def sin(low: float, high: float) -> Pair:
    if not (low > -1e12 and high < 1e12):
        return -1.0, 1.0
    a, b = math.sin(low), math.sin(high)
    bottom = smaller(libm_down(a, low == 0), libm_down(b, high == 0))
    return _wave(low, high, bottom, larger(libm_up(a, low == 0), libm_up(b, high == 0)), 0.25)


@scalar
def cos(low: float, high: float) -> Pair:
    if not (low > -1e12 and high < 1e12):
        return -1.0, 1.0
    a, b = math.cos(low), math.cos(high)
    return _wave(low, high, libm_down(smaller(a, b), False), libm_up(larger(a, b), False), 0.0)


@scalar
def tanh(low: float, high: float) -> Pair:
    bottom = larger(libm_down(math.tanh(low), low == 0), -1.0)
    return bottom, smaller(libm_up(math.tanh(high), high == 0), 1.0)


@scalar
def _probability(a: float, b: float, most: float) -> Pair:
    return larger(libm_down(a, False), 0.0), smaller(libm_up(b, False), most)


@scalar
def sigmoid_at(x: float) -> float:
    return 1 / (1 + math.exp(-x))


@scalar
def sigmoid(low: float, high: float) -> Pair:
    return _probability(sigmoid_at(low), sigmoid_at(high), 1.0)


@scalar
def bell_at(x: float) -> float:
    """The derivative of the sigmoid."""
    e = math.exp(-abs(x))
    return e / ((1 + e) * (1 + e))


@scalar
def bell(low: float, high: float) -> Pair:
    near, far = magnitude(low, high)
    return _probability(bell_at(far), bell_at(near), 0.25)


@scalar
def softplus_at(x: float) -> float:
    return larger(x, 0.0) + math.log1p(math.exp(-abs(x)))


@scalar
def softplus(low: float, high: float) -> Pair:
    return _probability(softplus_at(low), softplus_at(high), INF)


@scalar
def normal_cdf(low: float, high: float) -> Pair:
    a, b = mul(low, high, _ROOT_HALF[0], _ROOT_HALF[1])
    return _probability(math.erfc(-a) / 2, math.erfc(-b) / 2, 1.0)
