"""Arrays of intervals, and exact numbers rounded outward."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from flint import arb
from numpy.typing import ArrayLike

from certify.core import Floats


class Box(NamedTuple):
    """The lower and upper ends of an array of intervals."""

    low: Floats
    high: Floats

    @staticmethod
    def point(values: ArrayLike) -> Box:
        array = np.asarray(values, dtype=np.float64)
        return Box(array, array)

    @staticmethod
    def column(low: ArrayLike, high: ArrayLike) -> Box:
        """A single box, with one row for each coordinate."""
        return Box(*(np.asarray(end, dtype=np.float64).reshape(-1, 1) for end in (low, high)))

    @staticmethod
    def join(boxes: list[Box], axis: int = -1) -> Box:
        return Box(*(np.concatenate(ends, axis=axis) for ends in zip(*boxes, strict=True)))

    def rows(self, index: Any) -> Box:
        return Box(self.low[index], self.high[index])

    def columns(self, index: Any) -> Box:
        return Box(self.low[..., index], self.high[..., index])

    def reshape(self, *shape: int) -> Box:
        return Box(self.low.reshape(shape), self.high.reshape(shape))

    def meet(self, other: Box) -> Box:
        """The intersections. One that is empty has its ends in the wrong order."""
        return Box(np.maximum(self.low, other.low), np.minimum(self.high, other.high))

    def hull(self, other: Box) -> Box:
        return Box(np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    def widened(self, radius: Floats | float) -> Box:
        """Holds all that lies within the radius of each interval."""
        low, high = self.low - radius, self.high + radius
        return Box(np.nextafter(low, -np.inf), np.nextafter(high, np.inf))

    @property
    def size(self) -> int:
        return int(self.low.shape[-1])

    @property
    def anchor(self) -> Floats:
        """A point of each interval: the middle, or else the finite end, or else 0."""
        low = np.where(np.isfinite(self.low), self.low, self.high)
        high = np.where(np.isfinite(self.high), self.high, self.low)
        low, high = (np.where(np.isfinite(end), end, 0.0) for end in (low, high))
        return np.clip(low / 2 + high / 2, low, high)


def above(value: arb | Fraction) -> float:
    """A double that is at least the value; inf if the value is not finite."""
    if isinstance(value, arb) and not value.is_finite():
        return math.inf
    end = value.upper() if isinstance(value, arb) else value
    try:
        nearest = float(end)
    except OverflowError:
        nearest = math.inf if end > 0 else -math.inf
    while not nearest >= end:
        nearest = math.nextafter(nearest, math.inf)
    return nearest


def below(value: arb | Fraction) -> float:
    return -above(-value) + 0.0


@dataclass(frozen=True)
class Bracket:
    """Certified: lower <= the true value <= upper."""

    lower: float
    upper: float
