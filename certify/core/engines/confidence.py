"""Confidence bounds on the mean of independent, bounded draws."""

from __future__ import annotations

import math

import numpy as np

from certify.core import Floats
from certify.core.interval import EPSILON, Box


class Tally:
    """Running sums for draws that are each known only as an interval, inside a known `bounds`.

    `bounds` must be fixed before the draws and hold for every possible one. A draw's enclosure is
    clipped to it, and no draw is ever dropped.
    """

    def __init__(self, bounds: Box) -> None:
        self._usable = np.maximum(-bounds.low, bounds.high) < 1e100
        self._given = bounds
        self._bounds = Box(*(np.where(self._usable, end, 0.0) for end in bounds))
        self._shift: Floats | None = None
        self._sums = np.zeros((2, 2, *bounds.low.shape))
        self.count = 0

    def add(self, draws: Box) -> None:
        """The draws lie along the last axis."""
        low, high = (end[..., None] for end in self._bounds)
        ends = np.stack(
            [np.fmin(np.fmax(draws.low, low), high), np.fmax(np.fmin(draws.high, high), low)]
        )
        if self._shift is None:
            self._shift = ends.mean(axis=-1)
        ends -= self._shift[..., None]
        self._sums += ends.sum(axis=-1), np.square(ends).sum(axis=-1)
        self.count += ends.shape[-1]

    def _terms(self, risk: float, planned: int) -> tuple[Floats, Floats]:
        """The parts of the half-width that are due to the variance and to the range."""
        n, (first, second) = self.count, self._sums
        rounding = 4 * (n + 8) * EPSILON
        variance = np.maximum(second * (1 + rounding) - first**2 / n, 0) / (n - 1)
        logarithm = math.log(2 / risk)
        span = self._bounds.high - self._bounds.low
        return np.sqrt(2 * variance * logarithm / n), span * (
            7 * logarithm / (3 * (planned - 1)) + rounding
        )

    def range_dominates(self, risk: float, planned: int) -> bool:
        """Whether the remaining draws would change little but the part due to the range."""
        variance, span = self._terms(risk, planned)
        return bool((variance <= span / 2).all())

    def interval(self, risk: float, planned: int | None = None) -> tuple[Box, Floats]:
        """Each end fails with probability at most `risk`; also the half-width due to sampling.

        This is the empirical Bernstein bound of Maurer and Pontil (2009), Theorem 4, applied to the
        lower ends and to the upper ends of the draws. With `planned`, it is no bound, but a
        forecast of the bound from that many draws.
        """
        assert self._shift is not None
        variance, span = self._terms(risk, planned or self.count)
        width = (variance + span) * (1 + 1e-9) + 4 * EPSILON * np.abs(self._shift) + 1e-150
        mean = self._shift + self._sums[0] / self.count
        low = np.where(
            self._usable, np.maximum(mean[0] - width[0], self._bounds.low), self._given.low
        )
        high = np.where(
            self._usable, np.minimum(mean[1] + width[1], self._bounds.high), self._given.high
        )
        return Box(low, high), np.where(self._usable, width.max(axis=0), 0.0)
