"""exp, tanh and the sigmoid without branches or calls, so that the point interpreter's loops over
them vectorise. They err by a few units in the last place, and never enter a certificate."""

import math
from typing import Any, cast

import numpy as np

from certify.core.interval import fma, scalar

_LOG_2 = (0.6931471805599453, 2.3190468138462996e-17)  # a double, and what it leaves out
_ROUNDER = 1.5 * 2.0**52  # adding it rounds to a whole number, which is then in the lowest bits
_TAYLOR = tuple(1 / math.factorial(k) for k in range(13, 1, -1))  # 4e-18 is left at log(2) / 2
_REACH, _LEVEL = 760.0, 40.0  # beyond them, exp(x) is 0 or infinite, and tanh(x / 2) is 1
_double = cast(Any, np.float64)
_integer = cast(Any, np.int64)


@scalar
def _power(k: float) -> float:
    """2^k, for a whole k between -1022 and 1023."""
    power: float = _integer((_double(k + _ROUNDER).view(np.int64) + 1023) << 52).view(np.float64)
    return power


@scalar
def _split(x: float) -> tuple[float, float]:
    """A whole k and a small q with exp(x) = 2^k (1 + q)."""
    k = np.rint(x * (1 / _LOG_2[0]))
    r, series = fma(-k, _LOG_2[1], fma(-k, _LOG_2[0], x)), 0.0
    for coefficient in _TAYLOR:
        series = fma(series, r, coefficient)
    return k, fma(series * r, r, r)


@scalar
def exp(x: float) -> float:
    k, q = _split(_REACH if x > _REACH else -_REACH if x < -_REACH else x)
    half = np.rint(k / 2)
    return (1 + q) * _power(half) * _power(k - half)


@scalar
def tanh(x: float) -> float:
    k, q = _split(_LEVEL if 2 * abs(x) > _LEVEL else 2 * abs(x))
    growth = fma(_power(k), q, _power(k) - 1)
    return math.copysign(growth / (growth + 2), x)


@scalar
def sigmoid(x: float) -> float:
    small = exp(-abs(x))
    return (small if x < 0 else 1.0) / (1 + small)
