"""Arrays of intervals as midpoints and radii, whose products can go through BLAS.

A sum of n products, in any order and with or without fused operations, errs by at most
n EPSILON / 2 / (1 - n EPSILON / 2) times the sum of their sizes, and by n 2^-1074 for underflow.
n EPSILON covers the first and `_FLOOR` the second. Overflow gives inf or NaN, which no test passes.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from certify.core import Floats
from certify.core.interval import EPSILON, Box, top_eigenvalue

_FLOOR = 1e-100  # far above any underflow, and products of a few such radii are not subnormal


def up(value: Any, terms: int = 0) -> Any:
    """At least the exact value of a sum of products of numbers >= 0, computed as `value` with at
    most terms + 12 roundings on the way from any one operand."""
    return value * (1 + (terms + 8) * EPSILON) + _FLOOR


@dataclass(frozen=True)
class Ball:
    """Each entry is within `radius` of `mid`."""

    mid: Floats
    radius: Floats

    @staticmethod
    def exact(values: ArrayLike) -> Ball:
        mid = np.asarray(values, dtype=np.float64)
        return Ball(mid, np.zeros(mid.shape))

    @staticmethod
    def of(box: Box) -> Ball:
        mid = box.low / 2 + box.high / 2
        return Ball(mid, up(np.maximum(box.high - mid, mid - box.low)))

    @property
    def box(self) -> Box:
        low, high = self.mid - self.radius, self.mid + self.radius
        return Box(np.nextafter(low, -np.inf), np.nextafter(high, np.inf))

    @property
    def size(self) -> Floats:
        """At least the absolute value of each entry."""
        return np.asarray(up(np.abs(self.mid) + self.radius))

    @property
    def lengths(self) -> Floats:
        """At least the Euclidean length of each row."""
        return _lengths(self.size)

    @property
    def T(self) -> Ball:
        return Ball(self.mid.swapaxes(-1, -2), self.radius.swapaxes(-1, -2))

    def __getitem__(self, index: Any) -> Ball:
        return Ball(self.mid[index], self.radius[index])

    def reshape(self, *shape: int) -> Ball:
        return Ball(self.mid.reshape(shape), self.radius.reshape(shape))

    def __add__(self, other: Ball) -> Ball:
        mid = self.mid + other.mid
        return Ball(mid, up(self.radius + other.radius + EPSILON * np.abs(mid)))

    def __sub__(self, other: Ball) -> Ball:
        return self + Ball(-other.mid, other.radius)

    def __mul__(self, other: Ball) -> Ball:
        mid = self.mid * other.mid
        moved = np.abs(self.mid) * other.radius + self.radius * other.size
        return Ball(mid, up(moved + EPSILON * np.abs(mid)))

    def __truediv__(self, divisor: Floats | float) -> Ball:
        """The divisor is exact, and positive."""
        mid = self.mid / divisor
        return Ball(mid, up(self.radius / divisor + EPSILON * np.abs(mid)))

    def __matmul__(self, other: Ball) -> Ball:
        n = self.mid.shape[-1]
        slack = up(other.radius + n * EPSILON * np.abs(other.mid))
        radius = np.abs(self.mid) @ slack + self.radius @ other.size
        return Ball(self.mid @ other.mid, up(radius, n))

    def sum(self) -> Ball:
        """Along the first axis."""
        n = len(self.mid)
        radius = (self.radius + n * EPSILON * np.abs(self.mid)).sum(axis=0)
        return Ball(self.mid.sum(axis=0), up(radius, n))

    def top(self) -> float:
        """At least the largest eigenvalue of every symmetric matrix in the ball."""
        box = self.box
        low, high = np.minimum(box.low, box.low.T), np.maximum(box.high, box.high.T)
        return float(top_eigenvalue(Box(low[None], high[None])).high[0])


def _lengths(sizes: Floats) -> Floats:
    return np.asarray(up(np.sqrt(up(np.square(sizes).sum(axis=-1), sizes.shape[-1]))))


class Vectors:
    """Many rows, each within the distance `errors` of `mid`. Both have at most these `lengths`."""

    def __init__(self, rows: Ball) -> None:
        self.mid, self.lengths, self.errors = rows.mid, rows.lengths, _lengths(rows.radius)

    def outer(self, weights: Ball, other: Vectors) -> Ball:
        """The sum of w_i p_i q_i', with one product of matrices.

        No entry of p q' exceeds |p| |q|. So every entry is moved by at most the sum of
        radius(w) |p| |q| + |w| (error(p) |q| + |p| error(q)), and its rounding, with one more
        product in each term, by (n + 1) EPSILON times the sum of |w| |p| |q|.
        """
        n, size = len(self.mid), weights.size
        relative = up(weights.radius + (n + 1) * EPSILON * size)
        moved = up(self.errors * other.lengths + self.lengths * other.errors)
        radius = (relative * up(self.lengths * other.lengths) + size * moved).sum()
        underflow = _FLOOR * other.lengths.sum()  # of w p, which q then multiplies
        mid = (self.mid.T * weights.mid) @ other.mid
        return Ball(mid, np.full(mid.shape, up(radius + underflow, n)))
