"""Confidence bounds on the mean of independent, bounded draws."""

from __future__ import annotations

import math

import numpy as np

from certify.core import Floats
from certify.core.interval import EPSILON, Box

_LARGEST = 1e100  # below this no sum of squares overflows; larger bounds are returned as they are


class Tally:
    """Running sums for draws that are each known only as an interval, inside a known `bounds`.

    `bounds` must be fixed before the draws and hold for every possible one. A draw's enclosure is
    clipped to it, and no draw is ever dropped. Each end of `interval` fails with probability at
    most `risk`.
    """

    def __init__(self, bounds: Box, risk: float) -> None:
        self._usable = np.maximum(-bounds.low, bounds.high) < _LARGEST
        self._given, self._logarithm = bounds, math.log(2 / risk)
        self._bounds = Box(*(np.where(self._usable, end, 0.0) for end in bounds))
        self._shift = np.zeros((2, *bounds.low.shape))
        self._sums = np.zeros((2, 2, *bounds.low.shape))
        self.count = 0

    def add(self, draws: Box) -> None:
        """The draws lie along the last axis."""
        low, high = (end[..., None] for end in self._bounds)
        ends = np.stack(
            [np.fmin(np.fmax(draws.low, low), high), np.fmax(np.fmin(draws.high, high), low)]
        )
        if not self.count:  # sums about a typical value lose less to cancellation
            self._shift = ends.mean(axis=-1).clip(*self._bounds)
        ends -= self._shift[..., None]
        self._sums += ends.sum(axis=-1), np.square(ends).sum(axis=-1)
        self.count += ends.shape[-1]

    def half_widths(self) -> tuple[Floats, Floats]:
        """The variance's and the range's term in the empirical Bernstein bound of Maurer and Pontil
        (2009), Theorem 4, for the lower ends of the draws and for the upper ends."""
        n, (first, second) = self.count, self._sums
        # Let u = EPSILON / 2, and let R be the range, which bounds each shifted draw. To first
        # order, `second` errs by (n + 2) u second. `first` errs by n u sqrt(n second), by
        # Cauchy-Schwarz, so first^2 / n errs by (2 n + 2) u second. The mean errs by (n + 1) u R.
        # `rounding` is 8 (n + 8) u: over twice their need, which covers the higher orders.
        rounding = 4 * (n + 8) * EPSILON
        variance = np.maximum(second * (1 + rounding) - first**2 / n, 0) / (n - 1)
        factor = 7 * self._logarithm / (3 * (n - 1)) + rounding
        span = self._bounds.high - self._bounds.low
        return np.sqrt(2 * variance * self._logarithm / n), span * factor

    def widened(self, width: Floats) -> Box:
        """The sample means of the two ends, each moved outward by at least its width."""
        # 1e-9 covers the dozen relative roundings in the width. The two sums below each err by
        # u (|shift| + R + width), of which only |shift| is not yet allowed for. A square that
        # underflows loses under 1e-323, and so the variance's term loses under 1e-150.
        width = width * (1 + 1e-9) + 4 * EPSILON * np.abs(self._shift) + 1e-150
        mean = self._shift + self._sums[0] / self.count
        low = np.where(self._usable, mean[0] - width[0], -np.inf)
        high = np.where(self._usable, mean[1] + width[1], np.inf)
        return Box(low, high).meet(self._given)

    def interval(self) -> Box:
        """The confidence interval for the mean."""
        return self.widened(np.add(*self.half_widths()))
