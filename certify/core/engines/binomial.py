"""Clopper-Pearson bounds on the chance of an event, from how often independent trials saw it."""

from __future__ import annotations

import math

import numpy as np
from flint import arb

from certify.core.interval import EPSILON, above

# Any values of these are sound.
_HALVINGS = 30  # of the logarithm of the bound, which leaves it within 1e-7 of the best
_DEVIATIONS = 12  # terms further than this below the last one are bounded, and not added up


def at_most(count: int, trials: int, chance: float) -> float:
    """At least P(B <= count), where B is binomial with these trials and this chance.

    Going down from `count`, each term is the one before it times j (1 - p) / ((n - j + 1) p). That
    factor falls with j, so if it starts below 1 no term exceeds the last one that is computed.
    """
    if not (0 <= count < trials < 2**53 and 0 < chance < 1):
        return 1.0
    j = np.arange(count, max(count - _DEVIATIONS * (math.isqrt(count) + 1), 0), -1.0)
    factors = j * (1 - chance) / ((trials - j + 1) * chance)
    if len(j) and not factors[0] < 1 - 8 * EPSILON:
        return 1.0
    terms = np.cumprod(np.concatenate([[1.0], factors]))
    # A term has 5 roundings for each factor and 1 in the sum, which is at least 1: so the
    # allowance also covers any underflow.
    ratio = (terms.sum() + (count - len(j)) * terms[-1]) * (1 + 8 * (len(j) + 2) * EPSILON)
    n, k, p = arb(trials), arb(count), arb(chance)
    ways = (n + 1).lgamma() - (k + 1).lgamma() - (n - k + 1).lgamma()
    return min(above((ways + k * p.log() + (n - k) * (-p).log1p()).exp() * float(ratio)), 1.0)


def upper_bound(count: int, trials: int, risk: float) -> float:
    """A bound that the event's chance exceeds with probability at most `risk`. `count` may also
    count trials that were left undecided."""
    low, high = max(count, 1e-3) / max(trials, 1), 1.0
    for _ in range(_HALVINGS if count < trials else 0):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if at_most(count, trials, middle) <= risk else (middle, high)
    return high


def lower_bound(count: int, trials: int, risk: float) -> float:
    """A bound that exceeds the event's chance with probability at most `risk`. `count` may leave
    out trials that were left undecided."""
    return max(math.nextafter(1 - upper_bound(trials - count, trials, risk), -1), 0.0)
