"""The normal law, given that it lies in an interval.

The interval may be far in a tail, so doubles measure from the mode, and not from the mean. With
y = side (z - mode) / sd, the density is proportional to exp(-y (gap + y / 2)).
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from flint import arb

from certify.core import Floats
from certify.core.graph import Node, apply, clipped
from certify.core.model.laws.balls import BITS, normal_above, precision
from certify.core.model.laws.base import Law, Moments
from certify.core.model.laws.densities import supported
from certify.core.model.laws.parameters import real, reject
from certify.core.model.laws.symmetric import Normal

_NARROW = 2  # below this many decay lengths, uniform proposals are accepted often enough
_FURTHEST = 2**15  # in sd from the mean; not far beyond, Arb's erfc loses its relative accuracy
_MASS_BITS = 16 * BITS  # the mass is a difference, and two doubles can share 2100 bits


def _end(name: str, value: object, unbounded: float) -> float:
    """A certificate writes an infinite end as None."""
    infinite = value is None or (isinstance(value, float) and value == unbounded)
    return unbounded if infinite else real(name, value)


class TruncatedNormal(Law):
    name = "truncated_normal"
    signature = ("mean", "sd", "low", "high")

    def __init__(self, mean: object, sd: object, low: object, high: object) -> None:
        self._normal = Normal(mean, sd)
        self._mean, self._sd = self._normal.centre, self._normal.scale
        self.low, self.high = _end("low", low, -math.inf), _end("high", high, math.inf)
        if not self.low < self.high:
            reject("high", f"above low = {self.low}", self.high)
        self.parameters = (self._mean, self._sd, self.low, self.high)
        self._mode = min(max(self._mean, self.low), self.high)
        self._side = -1 if self._mode == self.high else 1
        self._gap = abs(self._mode - self._mean) / self._sd
        if self._gap > _FURTHEST:
            reject("the interval's distance from the mean", f"at most {_FURTHEST} sd", self._gap)
        self._decay = (self._gap + math.hypot(self._gap, 2)) / 2  # the best exponential proposal's
        self._inside = self.low < self._mean < self.high
        self.scale = min(self._sd / self._decay, (self.high - self.low) / math.sqrt(12))
        self.centre = self._mode + (0 if self._inside else self._side * self.scale)
        self._mass = self._normal_mass()

    def _normal_mass(self) -> arb:
        """The probability of the interval before truncation, from the tail that does not cancel."""
        near, far = sorted((self._side * self.low, self._side * self.high))
        with precision(_MASS_BITS):
            mean = arb(self._side * self._mean)
            a, b = (
                normal_above((end - mean) / self._sd) if math.isfinite(end) else arb(int(end < 0))
                for end in (near, far)
            )
            return a - b

    def _proposals(self, rng: np.random.Generator, count: int) -> tuple[Floats, Any]:
        """Values of y, and minus the logarithm of the probability with which each is kept."""
        low, high = sorted(self._side * (z - self._mode) / self._sd for z in (self.low, self.high))
        if (high - low) * self._decay < _NARROW:
            y = rng.uniform(low, high, count)
            return y, y * (self._gap + y / 2)
        if self._inside:
            y = rng.standard_normal(count)
            return y, np.where((low <= y) & (y <= high), 0, np.inf)
        y = rng.standard_exponential(count) / self._decay
        return y, np.where(y <= high, (y - 1 / self._decay) ** 2 / 2, np.inf)

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        """By rejection, which keeps more than a third of the proposals."""
        kept = np.empty(0)
        while missing := count - len(kept):
            y, cost = self._proposals(rng, 2 * missing + 8)
            kept = np.append(kept, y[rng.standard_exponential(len(y)) >= cost][:missing])
        return np.clip(self._mode + self._side * self._sd * kept, self.low, self.high)

    def density(self, z: Node) -> Node:
        with precision():
            t = (arb(self._mode) - self._mean) / self._sd
            peak = float((-t * t / 2).exp() / ((2 * arb.pi()).sqrt() * self._sd * self._mass))
        y = (clipped(z, self.low, self.high) - self._mode) / (self._side * self._sd)
        exponent = -0.5 * apply("square", y)
        return supported(self, z, peak * apply("exp", exponent - self._gap * y))

    def _quantile(self, u: Floats) -> Any:
        from scipy.special import log_ndtr, ndtri_exp

        sd = self._side * self._sd
        first, last = (log_ndtr((self._mean - end) / sd) for end in (self.low, self.high))
        return self._mean - sd * ndtri_exp(np.logaddexp(first + np.log1p(-u), last + np.log(u)))

    def _moments(self, low: float, high: float) -> Moments:
        return self._difference(low, high, upper=low > self._mean)

    def _partial(self, x: float, upper: bool) -> Iterable[arb]:
        return (m / self._mass for m in self._normal._partial(x, upper))

    def _beyond(self, start: float, degree: int, rate: arb, sign: int) -> arb:
        return self._normal._beyond(start, degree, rate, sign) / self._mass
