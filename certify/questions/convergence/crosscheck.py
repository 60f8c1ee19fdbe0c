"""Simulation to set beside a bound: two copies of the chain, driven by the same noise."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from certify.arrays import Floats
from certify.chain.model import Chain
from certify.errors import NotCertified
from certify.kernels.simulate import Stepper
from certify.learn.pilot import PATHS, Cloud
from certify.results import Curve, GeometricBound, Plot, PolynomialBound

PAIRS = 512
_LONGEST = 10_000
Bound = GeometricBound | PolynomialBound


def _curve(bound: Bound, n: Floats) -> Floats:
    if isinstance(bound, GeometricBound):
        return np.asarray(bound.premultiplier * bound.rate**n)
    return np.asarray(
        bound.constant / math.prod((1 + n / k for k in range(1, bound.order)), start=n * 0 + 1)
    )


@dataclass(frozen=True)
class Coupling:
    """One copy starts at the start, and one at a later state of the chain. The distance between
    their means is at most W, and their mean distance at least W. `doubt` is the former's error."""

    n: Floats
    between_means: Floats
    mean_distance: Floats
    doubt: Floats

    @staticmethod
    def simulate(
        chain: Chain, starts: Floats, cloud: Cloud, steps: int, rng: np.random.Generator
    ) -> Coupling:
        stepper, x = Stepper(chain), np.hstack([starts, cloud.pick(PAIRS, rng)])
        steps, rows = min(steps, _LONGEST), []
        for n, z in enumerate(islice(stepper.noise(rng, PAIRS), steps + 1)):
            if n % (steps // 200 + 1) == 0:
                apart = x[:, :PAIRS] - x[:, PAIRS:]
                doubt = (
                    6 * np.linalg.norm(apart.std(axis=1)) / math.sqrt(PATHS)
                    + 1e-11 * np.abs(x).max()
                )
                rows.append(
                    [
                        n,
                        np.linalg.norm(apart.mean(axis=1)),
                        np.linalg.norm(apart, axis=0).mean(),
                        doubt,
                    ]
                )
            x = stepper(x, np.hstack([z, z]))[0]
        return Coupling(*np.array(rows).T)

    def vet(self, bounds: Sequence[Bound]) -> None:
        for bound in bounds:
            if (above := self.between_means - self.doubt > _curve(bound, self.n)).any():
                raise NotCertified(
                    "internal error: simulation contradicts the bound at "
                    f"n = {self.n[above.argmax()]:.0f}, so it is not issued",
                    "Please report this, with the case file.",
                )

    def plot(
        self, geometric: Sequence[GeometricBound], polynomial: Sequence[PolynomialBound]
    ) -> Plot:
        curves = []
        if geometric:
            envelope = np.min([_curve(bound, self.n) for bound in geometric], axis=0)
            curves.append(Curve("certified geometric bound", self.n, envelope))
        curves += [
            Curve(f"certified, order {p.order}", self.n, _curve(p, self.n)) for p in polynomial
        ]
        seen = self.mean_distance > 1e-9 * self.mean_distance.max()
        curves += [
            Curve(
                "coupled chains (estimate, from above)",
                self.n[seen],
                self.mean_distance[seen],
                "dashed",
            ),
            Curve(
                "distance of means (estimate, from below)",
                self.n[seen],
                self.between_means[seen],
                "dashed",
            ),
        ]
        caption = (
            f"The distance to stationarity against n. The dashed curves come from {PAIRS} pairs "
            "of simulated chains with common noise. Up to sampling error, the true distance lies "
            "between them."
        )
        return Plot(
            "distance", caption, "steps n", "W(X_n, X_inf)", tuple(curves), logarithmic=True
        )
