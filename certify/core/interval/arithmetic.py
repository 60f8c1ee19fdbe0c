"""The arithmetic that enclosures are built from. An interval is a pair (low, high) of doubles.

No end is ever NaN, `low` is never +inf and `high` never -inf: an infinite end means "unbounded".
An enclosure contains the value at every point of its arguments where the operator is defined.
Whether it is defined there is a premise that `model.premises` proves separately.
"""

import math

from certify.core.interval.rounding import (
    LARGEST,
    TINY,
    add_down,
    add_up,
    larger,
    mul_down,
    mul_up,
    padded,
    scalar,
    smaller,
)

Pair = tuple[float, float]
INF = math.inf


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
def square(low: float, high: float) -> Pair:
    near, far = magnitude(low, high)
    return mul_down(near, near), mul_up(far, far)
