"""Directed rounding, built from round-to-nearest without changing the processor's mode.

Each `*_up` returns a double that is at least the exact result, and the exact result itself when a
double holds it (away from underflow), so that a face such as x >= 0 survives. No branch is taken on
the data, so loops over these functions vectorise.
"""

import math
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit, types
from numba.extending import intrinsic

LARGEST = sys.float_info.max
TINY = 2.0**-1000
_STEP = 2.0**-53 * (1 + 2.0**-52)
_UNDERFLOW = 2.0**-900
LIBM_ERROR = 2.0**-45  # relative: a few libm calls of 32 ulp each, and the operations between

Function = TypeVar("Function", bound=Callable[..., Any])


def scalar(function: Function) -> Function:
    """Compile a helper for use inside kernels, with IEEE semantics and no fast-math."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    compiler = njit(error_model="numpy", fastmath=False, forceinline=True, **options)
    return cast(Function, compiler(function))


def _fused(context: Any, a: Any, b: Any, c: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fma(*args)

    return types.float64(types.float64, types.float64, types.float64), generate


_fma = cast(Callable[[float, float, float], float], intrinsic(_fused))


@scalar
def larger(a: float, b: float) -> float:
    return a if a > b else b


@scalar
def smaller(a: float, b: float) -> float:
    return a if a < b else b


@scalar
def up(x: float) -> float:
    """A double above every real that rounds to x, which must not be NaN."""
    x = larger(x, -LARGEST)
    return x + (_STEP * abs(x) + TINY)


@scalar
def padded(x: float, underflow: float) -> float:
    """x moved up by at least one unit in its last place, if it is normal, and by `underflow`."""
    x = larger(x, -LARGEST)
    return x + (2.0**-52 * abs(x) + underflow)


@scalar
def add_up(a: float, b: float) -> float:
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
    bound = p if (_fma(a, b, -p) <= 0) & (abs(p) > _UNDERFLOW) else up(p)
    bound = smaller(bound, 0.0) if (a < 0) != (b < 0) else bound
    return 0.0 if (a == 0) | (b == 0) else bound


@scalar
def mul_down(a: float, b: float) -> float:
    return -mul_up(-a, b)


@scalar
def div_up(a: float, b: float) -> float:
    """For b >= +0, with a and b not both infinite."""
    q = a / b
    bound = q if (_fma(-q, b, a) <= 0) & (abs(a) > _UNDERFLOW) & (abs(q) > _UNDERFLOW) else up(q)
    bound = smaller(bound, 0.0) if a < 0 else bound
    return 0.0 if a == 0 else bound


@scalar
def sqrt_up(a: float) -> float:
    s = math.sqrt(a)
    return s if (a == 0) | ((_fma(s, s, -a) >= 0) & (a > _UNDERFLOW)) else up(s)


@scalar
def sqrt_down(a: float) -> float:
    s = math.sqrt(a)
    return s if (a == 0) | ((_fma(s, s, -a) <= 0) & (a > _UNDERFLOW)) else -up(-s)


@scalar
def libm_up(y: float, exact: bool) -> float:
    """A double above the true value of a function for which libm returned y."""
    y = larger(y, -LARGEST)
    return y if exact else y + (LIBM_ERROR * abs(y) + TINY)


@scalar
def libm_down(y: float, exact: bool) -> float:
    return -libm_up(-y, exact)
