"""Convergence in continuous time. The work is done on the chain of jumps, and then put into time.

The speed s is constant, so the number of steps by the time t is Poisson, with mean s t.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from certify.core import Floats
from certify.core.model import Chain
from certify.core.theorems.convergence import (
    ConvergenceSection,
    GeometricBound,
    time_to,
)
from certify.core.theorems.listed.convergence import ListedConvergence
from certify.questions import distances
from certify.questions.convergence.crosscheck import Coupling, bound_curves
from certify.questions.convergence.result import ConvergenceResult
from certify.results import Curve, Plot, labels, numbers
from certify.simulation.points import PointProgram

_TIMES = 400  # at which the distance is given; the crossing between two of them is interpolated
_SPAN = 3  # times the simulated steps: the slowest clocks keep the distance up for longer
_COUNTS = 200  # values of a Poisson count that stand for its law
_DEVIATIONS = 10  # of a Poisson count, beyond which it is neglected
_SHOWN = 0.1  # the simulated distance is drawn down to this share of the tolerance
_LEAST = 1e-300  # stands for a distance of 0, in logarithms


@dataclass(frozen=True, kw_only=True)
class TimedResult(ConvergenceResult):
    """A rate is a factor per unit time, and `steps` and `estimated_steps` are times."""

    INDEX, UNIT, WHEN = "t", "time", "at time t"

    def claiming(self, section: ConvergenceSection | ListedConvergence) -> Self:
        if isinstance(section, ListedConvergence):
            return super().claiming(section)
        best = min(section.bounds, key=lambda bound: time_to(bound, section.tolerance))
        return replace(super().claiming(section), best=best)

    def _duration(self, steps: float) -> str:
        return numbers.duration(float(steps))

    def _estimated_duration(self, steps: float, error: float | None) -> str:
        return numbers.estimate(steps, error)


def _mixed(n: Floats, curve: Floats, decay: float, means: Floats) -> Floats:
    """The mean of a curve at Poisson counts. Past its last point it falls at the rate `decay`."""
    from scipy.special import gammaln, xlogy

    mean = means[:, None]
    counts = np.round(mean + _DEVIATIONS * (np.sqrt(mean) + 1) * np.linspace(-1, 1, _COUNTS))
    counts = counts.clip(0)
    fresh = np.diff(counts, axis=1, prepend=-1) > 0
    weights = fresh * np.exp(xlogy(counts, mean) - mean - gammaln(counts + 1))
    heights = np.interp(counts, n, np.log(np.maximum(curve, _LEAST)))
    values = np.exp(heights - decay * (counts - n[-1]).clip(0))
    return np.asarray((weights * values).sum(axis=1) / weights.sum(axis=1))


@dataclass(frozen=True)
class Timing:
    """`distance` has the coupled copies' mean distance and its error, at each of `times`."""

    speed: float
    times: Floats
    distance: tuple[Floats, Floats] | None

    @staticmethod
    def of(chain: Chain, coupling: Coupling | None, decay: float) -> Timing:
        assert chain.speed is not None
        speed = float(PointProgram([chain.speed]).values()[0, 0])
        if coupling is None:
            return Timing(speed, np.zeros(0), None)
        means = np.linspace(0, _SPAN * coupling.n[-1], _TIMES)
        curves = coupling.mean_distance, coupling.mean_distance_error
        mean, error = (_mixed(coupling.n, curve, decay, means) for curve in curves)
        return Timing(speed, means / speed, (mean, error))

    def result(self, answer: ConvergenceResult) -> TimedResult:
        """The answer, with its estimates for steps turned into those for time."""
        entries: dict[str, Any] = {f.name: getattr(answer, f.name) for f in fields(answer)}
        if answer.estimated_rate is not None:
            rate = math.exp(-self.speed * (1 - answer.estimated_rate))
            shift = self.speed * min(answer.estimated_rate_error or 0.0, 1 - answer.estimated_rate)
            entries |= {"estimated_rate": rate, "estimated_rate_error": rate * math.expm1(shift)}
        entries |= {"estimated_steps": None, "estimated_steps_error": None}
        if self.distance and answer.estimated_steps is not None:
            tolerance = answer.tolerance
            if time := distances.estimated_crossing(self.times, *self.distance, tolerance, False):
                entries |= {"estimated_steps": time.value, "estimated_steps_error": time.error}
        return TimedResult(**entries)

    def per_step(self, bound: GeometricBound) -> GeometricBound:
        rate = max(1 + math.log(bound.rate) / self.speed, 0.0)
        return GeometricBound(rate=rate, premultiplier=bound.premultiplier)

    def plot(
        self, bounds: Sequence[GeometricBound], tolerance: float, time: float | None
    ) -> tuple[Plot, ...]:
        curves, caption, seen = [], "The Wasserstein-1 distance to the stationary law.", 0.0
        if self.distance:
            mean, error = self.distance
            shown = mean >= _SHOWN * min(tolerance, mean.max())
            t, seen = self.times[shown], self.times[shown].max(initial=0)
            curves.append(Curve(distances.FROM_ABOVE, t, mean[shown], "dashed", error=error[shown]))
            caption += " The dashed curve comes from pairs of simulated chains with common events."
        curves[:0] = bound_curves(bounds, distances.times(time, True, seen))
        if not curves:
            return ()
        return (
            distances.distance_plot(labels.wasserstein, caption, curves, tolerance, time, True),
        )
