"""The mean of a sample and its error, with a test of the sample's tail.

If P(|Y| > y) falls like y^-a, the moments of Y are finite below the order a, which is called the
tail index. A sample's mean and standard error are finite whatever a is, so a must be looked at.
"""

from __future__ import annotations

import math

import numpy as np

from certify.core import Floats
from certify.results import Estimate
from certify.simulation import tuning
from certify.simulation.estimates import MAY_BE_INFINITE, Doubt, Finding


def tail_index(values: Floats) -> float:
    """Hill's estimate, from the values that lie furthest from the median."""
    sizes = np.abs(values - np.median(values)).ravel()
    sizes = sizes[sizes > tuning.RESOLUTION * np.abs(np.median(values))]
    count = min(tuning.TAIL_VALUES, len(sizes) // tuning.TAIL_ONE_IN)
    if count < tuning.FEWEST_EVENTS:
        return math.inf
    top = np.partition(sizes, -count - 1)[-count - 1 :]
    return 1 / max(float(np.log(top[1:] / top[0]).mean()), tuning.TINY)


def heavy(index: float, order: int) -> Doubt | None:
    """The doubt that a tail of this index casts on a mean (order 1) or a variance (order 2)."""
    if index > order + tuning.TAIL_MARGIN:
        return None
    return Doubt(
        f"the simulated values have a tail index of about {index:.2g}, and a finite "
        f"{'mean' if order == 1 else 'variance'} needs clearly more than {order}{MAY_BE_INFINITE}"
    )


def standard_mean(values: Floats, index: float = math.inf) -> Estimate:
    """The mean of independent values, whose tail has the given index.

    The error counts what the tail beyond the largest value would add, which the sample's own
    spread does not show. For a power law that is the largest value's share over index - 1.
    """
    mean, count = float(values.mean()), len(values)
    beyond = float(np.abs(values - mean).max()) / count / max(index - 1, tuning.TAIL_MARGIN / 2)
    error = float(values.std(ddof=1)) / math.sqrt(count) + beyond
    return Estimate(mean, error + tuning.RESOLUTION * abs(mean))


def unusable(values: Floats) -> Doubt | None:
    """The doubt about a sample that is not finite, or is nearly all 0."""
    if not np.isfinite(values).all():
        return Doubt(f"simulated values overflow or become undefined{MAY_BE_INFINITE}")
    if (events := np.count_nonzero(values)) < tuning.FEWEST_EVENTS:
        return Doubt.of_length(f"only {events} of {values.size:,} simulated values were not 0")
    return None


def sample_mean(values: Floats) -> Finding:
    """The mean of independent values, unless the sample suggests that there may be none."""
    if doubt := unusable(values):
        return doubt
    index = tail_index(values)
    return heavy(index, 1) or standard_mean(values, index)
