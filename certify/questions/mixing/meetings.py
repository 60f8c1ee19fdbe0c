"""Simulated times at which copies of a chain met, and what they say about the distance."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from certify.core import Floats
from certify.core.model import Chain
from certify.questions.mixing.plots import mixing_plot, not_met
from certify.results import Curve, Plot, numbers

_RESOLUTION = 0.02  # of a meeting time, relative to its size
_TAIL = 0.1  # an exponential law is fitted to this share of the times, the longest
_ENOUGH = 20  # a quantile with fewer times beyond it is read from that fit
_PLOTTED = 200  # points of a curve


def stages() -> Iterator[int]:
    """The ticks after which paths are looked at."""
    ticks = 0
    while True:
        yield (ticks := ticks + 1 + int(_RESOLUTION * ticks))


def span(chain: Chain, time: float) -> str:
    """A length of time in words."""
    if chain.speed is None:
        return f"{math.ceil(time):,} steps"
    return f"a time of {numbers.duration(float(time))}"


@dataclass(frozen=True)
class MeetingTimes:
    """One time for each path, in order. It is infinite if the copies were not seen to meet."""

    times: Floats
    continuous: bool

    @staticmethod
    def of(ticks: Floats, rate: float | None, rng: np.random.Generator) -> MeetingTimes:
        if rate is not None:
            seen = np.isfinite(ticks)
            ticks = np.where(seen, rng.gamma(np.where(seen, ticks, 1)) / rate, np.inf)
        return MeetingTimes(np.sort(ticks), rate is not None)

    def exceeded_by(self, share: float) -> float:
        """The time at which this share of all paths is still apart. It may be infinite."""
        count = len(self.times)
        time = float(self.times[count - 1 - int(share * count)])
        if share < _TAIL and share * count < _ENOUGH and np.isfinite(self.times[-1]):
            first, *tail = self.times[-int(_TAIL * count) - 2 :]
            fitted = first + (np.mean(tail) - first) * math.log(_TAIL / share)
            time = max(float(fitted), float(self.times[max(count - 3 - int(3 * share * count), 0)]))
        return time if self.continuous or math.isinf(time) else math.ceil(time)

    def plot(
        self,
        tolerance: float,
        caption: str,
        certified: tuple[Curve, ...] = (),
        steps: float | None = None,
    ) -> Plot:
        times = np.unique(self.times[np.isfinite(self.times)])
        times = np.append(0, times[np.unique(np.linspace(0, len(times) - 1, _PLOTTED).astype(int))])
        apart = 1 - np.searchsorted(self.times, times, "right") / len(self.times)
        curves = (*certified, not_met(times, apart, len(self.times)))
        return mixing_plot(curves, tolerance, caption, steps, self.continuous)
