"""Directed rounding, built from round-to-nearest without changing the processor's mode.

Each `*_up` returns a double that is at least the exact result, and the exact result itself when a
double holds it (away from underflow), so that a face such as x >= 0 survives. No branch is taken on
the data, so loops over these functions vectorise.
"""

import math
import sys
from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeVar

LARGEST = sys.float_info.max
TINY = 2.0**-1000  # covers 2^75 underflows, since each errs by at most 2^-1075
_STEP = 2.0**-53 * (1 + 2.0**-52)

# A product of two doubles is a multiple of a power of 2 that exceeds 2^-106 of it. Above this size,
# the residual that `fma` computes is therefore 0 or too large to underflow, and its sign is right.
_UNDERFLOW = 2.0**-900

# Relative. It rests on an assumption, which the tests check against Arb: that a call to the C
# library errs by at most 32 units in the last place, or 2^-47. An enclosure chains at most two
# calls, through steps that do not magnify a relative error, and a few roundings of 2^-53 each.
LIBM_ERROR = 2.0**-45

Function = TypeVar("Function", bound=Callable[..., Any])
SCALARS: list[Callable[..., Any]] = []


def scalar(function: Function) -> Function:
    """Let compiled code call this function. Numba is told of it when something is compiled."""
    SCALARS.append(function)
    return function


def fma(a: float, b: float, c: float) -> float:
    """a * b + c, rounded once. Compiled code uses the processor's instruction."""
    return float(Fraction(a) * Fraction(b) + Fraction(c))


@scalar
def larger(a: float, b: float) -> float:
    return a if a > b else b


@scalar
def smaller(a: float, b: float) -> float:
    return a if a < b else b


@scalar
def up(x: float) -> float:
    """A double above every real that rounds to x, which must not be NaN.

    If 2^e <= |x| < 2^(e+1), the next double is at most 2^(e-52) away. The step is more than half of
    that, so the sum rounds to that double or beyond. Where the product underflows, TINY alone is
    more than the gap. A result that overflowed to -inf is below -LARGEST.
    """
    x = larger(x, -LARGEST)
    return x + (_STEP * abs(x) + TINY)


@scalar
def padded(x: float, underflow: float) -> float:
    """Like `up`, but 0 stays 0 if `underflow` is 0, and x may move two doubles instead of one.

    For a normal x, 2^-52 |x| is at least the gap to the next double. For a subnormal x,
    `underflow` must cover the error: 0 for a sum, which is then exact, and TINY for a product.
    """
    x = larger(x, -LARGEST)
    return x + (2.0**-52 * abs(x) + underflow)


@scalar
def add_up(a: float, b: float) -> float:
    """Knuth's two-sum gives the error of s exactly. After an overflow it is NaN, and s goes up."""
    s = a + b
    t = s - a
    return s if (a - (s - t)) + (b - t) <= 0 else up(s)


@scalar
def add_down(a: float, b: float) -> float:
    return -add_up(-a, -b)


@scalar
def mul_up(a: float, b: float) -> float:
    """An infinite operand stands for an unbounded real, so its product with 0 is 0."""
    p = a * b
    bound = p if (fma(a, b, -p) <= 0) & (abs(p) > _UNDERFLOW) else up(p)
    bound = smaller(bound, 0.0) if (a < 0) != (b < 0) else bound
    return 0.0 if (a == 0) | (b == 0) else bound


@scalar
def mul_down(a: float, b: float) -> float:
    return -mul_up(-a, b)


@scalar
def div_up(a: float, b: float) -> float:
    """For b >= +0, with a and b not both infinite."""
    q = a / b
    bound = q if (fma(-q, b, a) <= 0) & (abs(a) > _UNDERFLOW) & (abs(q) > _UNDERFLOW) else up(q)
    bound = smaller(bound, 0.0) if a < 0 else bound
    return 0.0 if a == 0 else bound


@scalar
def sqrt_up(a: float) -> float:
    s = math.sqrt(a)
    return s if (a == 0) | ((fma(s, s, -a) >= 0) & (a > _UNDERFLOW)) else up(s)


@scalar
def sqrt_down(a: float) -> float:
    s = math.sqrt(a)
    return s if (a == 0) | ((fma(s, s, -a) <= 0) & (a > _UNDERFLOW)) else -up(-s)


@scalar
def libm_up(y: float, exact: bool) -> float:
    """A double above the true value of a function for which libm returned y."""
    y = larger(y, -LARGEST)
    return y if exact else y + (LIBM_ERROR * abs(y) + TINY)


@scalar
def libm_down(y: float, exact: bool) -> float:
    return -libm_up(-y, exact)
