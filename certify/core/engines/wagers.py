"""Confidence bounds on a bounded mean that hold at every sample size at once. See docs/paths.md.

If Y <= c + 1 / b, the product of (1 + b (c - Y_i)) / (1 + b (c - E Y)) is a nonnegative martingale.
Unlike Bernstein's bound, the result has no term for the range once the stake b is small enough.
"""

from __future__ import annotations

import math

import numpy as np
from flint import arb

from certify.core import Floats, NotCertified
from certify.core.interval import EPSILON, Box, above

# Any values in (0, 1), and any count, are sound.
BOLDEST = 0.9  # the share of its capital that a wager may lose on one draw
_STAKES = 7  # each is half the one before, and gets half its risk; small ones suit long tests
_LARGEST = 1e100  # of a range, and of a stake; a sum that overflows leaves only the range


class Wagers:
    """Running sums for independent draws of one law, each known only as an interval in `bounds`.

    All the arguments must be fixed before the draws. Except with probability `risk`, an end of
    `interval` is right however many draws have been added, so a test may stop when it likes.
    """

    def __init__(
        self, bounds: tuple[float, float], centre: float, stake: float, risk: float
    ) -> None:
        self._low, self._high = bounds
        if not (-_LARGEST < self._low <= self._high < _LARGEST and 1 / _LARGEST < stake < _LARGEST):
            raise NotCertified("the payoff of a path has no finite range")
        self._centre, self._risk = min(max(centre, self._low), self._high), risk
        reach = np.array([self._high - self._centre, self._centre - self._low])
        self._stakes = stake / np.maximum(1, stake * reach / BOLDEST)
        self._sums, self.count = np.zeros((2, 2)), 0

    def sums(self, draws: Box) -> Floats:
        """For the upper end and then the lower, the sums of the gains t and of t^2 / min(1, 1 + t).
        Half of that term is at least t - log(1 + t)."""
        high = np.fmax(np.fmin(draws.high, self._high), self._low)
        low = np.fmin(np.fmax(draws.low, self._low), self._high)
        gains = self._stakes[:, None] * np.stack([self._centre - high, low - self._centre])
        losses = np.square(gains) / np.minimum(1 + gains, 1)
        return np.stack([gains.sum(axis=1), losses.sum(axis=1)], axis=1)

    def add(self, sums: Floats, count: int) -> None:
        self._sums += sums
        self.count += count

    def _excess(self, side: int) -> float:
        """How far the mean can lie past the centre, on one side."""
        n, (gain, loss) = self.count, map(arb, self._sums[side].tolist())
        # A gain errs by 2 roundings. As 1 + t >= 0.09, its loss errs by under 40. Adding n terms
        # in any order takes n more, each of EPSILON / 2. By Cauchy-Schwarz the gains' sizes add up
        # to at most sqrt(n loss). The 1e-9 covers every underflow.
        rounding = arb(n + 100) * EPSILON
        loss = loss * (1 + rounding) + 1e-9
        gain -= rounding * (n * loss).sqrt()
        logarithm, stake = -arb(self._risk).log(), n * arb(self._stakes[side])
        return min(
            above(
                ((logarithm + (j + 1) * arb(2).log()) * 2**j + loss / 2 ** (j + 1) - gain) / stake
            )
            for j in range(_STAKES)
        )

    def interval(self) -> tuple[float, float]:
        if not self.count:
            return self._low, self._high
        high = math.nextafter(self._centre + self._excess(0), math.inf)
        low = math.nextafter(self._centre - self._excess(1), -math.inf)
        return max(low, self._low), min(high, self._high)

    def means(self) -> tuple[float, float]:
        """The sample means of the draws' lower and upper ends. They are no bounds."""
        up, down = (self._sums[:, 0] / self._stakes / max(self.count, 1)).tolist()
        return self._centre + down, self._centre - up
