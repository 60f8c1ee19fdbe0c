"""Simulation to set beside a bound: two copies of the chain, driven by the same noise."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from certify.core import Floats, NotCertified, runtime
from certify.core.model import Chain
from certify.core.theorems.convergence import GeometricBound, PolynomialBound
from certify.questions import distances
from certify.questions.convergence import tuning
from certify.results import Curve, Estimate, Plot, labels
from certify.simulation.pilot import Pilot
from certify.simulation.stepper import Stepper
from certify.simulation.tuning import PILOT_PATHS

Bound = GeometricBound | PolynomialBound
_FROM_BELOW = "distance of means (estimate, from below)"
_ROUNDING = 1e-9  # a distance below this share of the largest is not drawn


def _curve(bound: Bound, n: Floats) -> Floats:
    if isinstance(bound, GeometricBound):
        return np.asarray(bound.premultiplier * bound.rate**n)
    return np.asarray(
        bound.constant / math.prod((1 + n / k for k in range(1, bound.order)), start=n * 0 + 1)
    )


def _distances(x: Floats, groups: int) -> list[float]:
    """The fields of `Coupling` at one time, for the group of pairs that is furthest apart."""
    apart = np.subtract(*np.split(x, 2, axis=1)).reshape(len(x), groups, -1)
    lengths = np.linalg.norm(apart, axis=0)
    k, count = int(lengths.mean(axis=1).argmax()), lengths.shape[1]
    spread = float(np.linalg.norm(apart[:, k].std(axis=1))) / math.sqrt(min(count, PILOT_PATHS))
    return [
        lengths[k].mean(),
        lengths[k].std() / math.sqrt(count),
        float(np.linalg.norm(apart[:, k].mean(axis=1))),
        spread + 1e-12 * np.abs(x).max(),
    ]


@dataclass(frozen=True)
class Coupling:
    """One copy starts at the start, and one is stationary. Their mean distance is at least W, and
    the distance between their means at most W. Each comes with its standard error."""

    pairs: int
    n: Floats
    mean_distance: Floats
    mean_distance_error: Floats
    between_means: Floats
    between_means_error: Floats

    @staticmethod
    def simulate(
        chain: Chain,
        starts: Sequence[Floats],
        pilot: Pilot,
        decay: float,
        tolerance: float,
        rng: np.random.Generator,
    ) -> Coupling | None:
        """`starts` has a sample of each start to try. The pilot may not be stationary yet along a
        slow direction, so it is run on first. If that cannot be afforded, there is no result."""
        stepper, groups = Stepper(chain), len(starts)
        reach = np.abs(np.hstack(starts) - pilot.centre[:, None]).max() + pilot.spread.max()
        horizon, burn_in = tuning.MARKS, 0
        if decay > 0:
            horizon = max(tuning.SHORTEST, int((2 + math.log(max(reach / tolerance, 2))) / decay))
            burn_in = max(0, int(tuning.BURN_IN / decay) - pilot.steps // 2)
        affordable = tuning.MOST_BUDGET / (stepper.cost * groups * tuning.FEWEST_PAIRS)
        if 2 * burn_in > affordable or (pilot.trend and not decay > 0):
            return None
        horizon = min(horizon, max(tuning.SHORTEST, int(affordable - burn_in) // 2))
        count = tuning.USUAL_BUDGET / (stepper.cost * groups * (2 * horizon + burn_in))
        count = int(np.clip(count, tuning.FEWEST_PAIRS, tuning.MOST_PAIRS))
        settled = stepper.after(pilot.pick(groups * count, rng), burn_in, rng)
        x = np.hstack([*(start[:, :count] for start in starts), settled])
        stride, rows = horizon // tuning.MARKS + 1, [_distances(x, groups)]
        marks = int(min(tuning.OVERRUN * horizon, max(horizon, affordable / 2))) // stride
        for later in stepper.every(x, stride, marks, rng, copies=2):
            rows.append(_distances(later, groups))
            close = len(rows) * stride > horizon and rows[-1][0] < tolerance / 2
            if close or runtime.current().expired:
                break
        return Coupling(count, stride * np.arange(len(rows), dtype=float), *np.array(rows).T)

    def steps_to(self, tolerance: float) -> Estimate | None:
        """When the copies come within the tolerance of each other, if they were seen to."""
        distance, error = self.mean_distance, self.mean_distance_error
        found = distances.estimated_crossing(self.n, distance, error, tolerance, whole=True)
        # Where only a few pairs are still apart, none may be, and the standard error is then 0.
        if found and (few := error > distance / 3).any():
            return Estimate(found.value, max(found.error, found.value - float(self.n[few][0])))
        return found

    def require_agreement(self, bounds: Sequence[Bound]) -> None:
        least = self.between_means - tuning.SURE * self.between_means_error
        for bound in bounds:
            if (above := least > _curve(bound, self.n)).any():
                raise NotCertified(
                    "internal error: simulation contradicts the bound at "
                    f"n = {self.n[above.argmax()]:.0f}, so it is not issued",
                    "Please report this, with the case file.",
                )


def bound_curves(bounds: Sequence[Bound], n: Floats) -> list[Curve]:
    curves = []
    if geometric := [bound for bound in bounds if isinstance(bound, GeometricBound)]:
        envelope = np.min([_curve(bound, n) for bound in geometric], axis=0)
        curves.append(Curve("certified geometric bound", n, envelope))
    polynomial = [bound for bound in bounds if isinstance(bound, PolynomialBound)]
    return curves + [
        Curve(f"certified bound of order {p.order}", n, _curve(p, n)) for p in polynomial
    ]


def distance_plot(
    coupling: Coupling | None, bounds: Sequence[Bound], tolerance: float, steps: float | None
) -> tuple[Plot, ...]:
    """The certified bounds and the simulated distances, if there are any."""
    curves = bound_curves(bounds, distances.times(steps, False, coupling.n[-1] if coupling else 0))
    caption = "The Wasserstein-1 distance to the stationary law."
    if coupling:
        seen = coupling.mean_distance > _ROUNDING * coupling.mean_distance.max()
        simulated = {
            distances.FROM_ABOVE: (coupling.mean_distance, coupling.mean_distance_error),
            _FROM_BELOW: (coupling.between_means, coupling.between_means_error),
        }
        curves += [
            Curve(label, coupling.n[seen], y[seen], "dashed", error=error[seen])
            for label, (y, error) in simulated.items()
        ]
        caption += (
            f" The dashed curves come from {coupling.pairs:,} pairs of simulated chains with "
            "common noise, one from the start and one from a long run. If that run was stationary, "
            "the true distance lies between them, up to sampling error."
        )
    if not curves:
        return ()
    return (distances.distance_plot(labels.wasserstein, caption, curves, tolerance, steps),)
