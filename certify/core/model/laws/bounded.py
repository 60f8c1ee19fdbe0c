"""Continuous laws on an interval."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from flint import arb

from certify.core import Floats
from certify.core.graph import Node, apply, clipped, constant
from certify.core.model.laws.balls import beta_mass, log_beta
from certify.core.model.laws.base import Law
from certify.core.model.laws.densities import log_power, supported
from certify.core.model.laws.parameters import LIMIT, positive, real, reject


def _interval(low: object, high: object) -> tuple[float, float]:
    a, b = real("low", low), real("high", high)
    if not a < b:
        reject("high", f"above low = {a}", b)
    return a, b


def _power_integral(a: arb, b: arb, k: int) -> arb:
    """The integral of z^k from a to b."""
    return (b ** (k + 1) - a ** (k + 1)) / (k + 1)


def _flat_inverse_moment(law: Law, power: arb) -> arb:
    """That of the uniform law on the same interval."""
    return 1 / ((arb(law.high) - law.low) ** power * (1 - power)) if power < 1 else arb.pos_inf()


class Uniform(Law):
    name = "uniform"
    signature = ("low", "high")

    def __init__(self, low: object, high: object) -> None:
        self.parameters = self.low, self.high = _interval(low, high)
        self.centre = self.low + (self.high - self.low) / 2
        self.scale = (self.high - self.low) / math.sqrt(12)

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        return self.quantile(rng.random(count))

    def density(self, z: Node) -> Node:
        return supported(self, z, 1 / (self.high - self.low))

    def distribution(self, z: Node) -> Node:
        return clipped((z - self.low) / (constant(self.high) - self.low), 0, 1)

    def _quantile(self, u: Floats) -> Any:
        return self.low + (self.high - self.low) * u

    def _partial(self, x: float, upper: bool) -> Iterable[arb]:
        a, b = (x, self.high) if upper else (self.low, x)
        width = arb(self.high) - self.low
        return (_power_integral(arb(a), arb(b), k) / width for k in range(3))

    def inverse_moment(self, power: arb, sign: int) -> arb:
        return _flat_inverse_moment(self, power)


class Triangular(Law):
    name = "triangular"
    signature = ("low", "mode", "high")

    def __init__(self, low: object, mode: object, high: object) -> None:
        self.low, self.high = _interval(low, high)
        self.centre = real("mode", mode)
        if not self.low <= self.centre <= self.high:
            reject("mode", f"between {self.low} and {self.high}", self.centre)
        self.parameters = (self.low, self.centre, self.high)
        self.scale = (self.high - self.low) / math.sqrt(24)

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        return self.quantile(rng.random(count))

    def density(self, z: Node) -> Node:
        sides = [(z - end) / (self.centre - end) for end in self._feet]
        height = apply("max", apply("min", sides[0], sides[-1]), 0)
        return supported(self, z, height * (2 / (self.high - self.low)))

    @property
    def _feet(self) -> list[float]:
        """The ends at which the density falls to 0."""
        return [end for end in (self.low, self.high) if end != self.centre]

    def _quantile(self, u: Floats) -> Any:
        width = self.high - self.low
        left = (self.centre - self.low) / width
        rising = self.low + width * np.sqrt(u * left)
        return np.where(u < left, rising, self.high - width * np.sqrt((1 - u) * (1 - left)))

    def _partial(self, x: float, upper: bool) -> Iterable[arb]:
        start, stop = (x, self.high) if upper else (self.low, x)
        m = [arb(0)] * 3
        for foot in self._feet:
            a = arb(max(start, min(foot, self.centre)))
            b = arb(min(stop, max(foot, self.centre)))
            if a < b:
                slope = 2 / ((arb(self.high) - self.low) * (arb(self.centre) - foot))
                powers = [_power_integral(a, b, k) for k in range(4)]
                m = [m[k] + slope * (powers[k + 1] - foot * powers[k]) for k in range(3)]
        return m

    def inverse_moment(self, power: arb, sign: int) -> arb:
        """The density is at most 2 / width, and at most that times d / (the mode's distance)."""
        gap = abs(arb(self.high if sign > 0 else self.low) - self.centre)
        if gap > 0:
            return 2 * _flat_inverse_moment(self, power - 1) / gap
        return 2 * _flat_inverse_moment(self, power)


class Beta(Law):
    name = "beta"
    signature = ("a", "b")
    low, high = 0.0, 1.0

    def __init__(self, a: object, b: object) -> None:
        self.parameters = self._a, self._b = positive("a", a, LIMIT), positive("b", b, LIMIT)
        total = self._a + self._b
        self.centre = self._a / total
        self.scale = math.sqrt(self.centre * (self._b / total) / (total + 1))

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.beta(self._a, self._b, count)

    def density(self, z: Node) -> Node:
        a, b = self._a, self._b
        log_constant = math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
        inside = clipped(z, 0, 1)
        exponent = log_power(inside, a - 1) + log_power(1 - inside, b - 1) + log_constant
        return supported(self, z, apply("exp", exponent))

    def _quantile(self, u: Floats) -> Any:
        from scipy.special import betaincinv, betaln

        a, b = self._a, self._b
        z = betaincinv(a, b, u)  # NaN for some tiny u, where the leading term of the series serves
        return np.where(np.isnan(z), np.exp((np.log(u) + math.log(a) + betaln(a, b)) / a), z)

    def _partial(self, x: float, upper: bool) -> Iterable[arb]:
        a, b, z, y = arb(self._a), arb(self._b), arb(x), 1 - arb(x)
        for k in range(3):
            mass = beta_mass(b, a + k, y, z) if upper else beta_mass(a + k, b, z, y)
            yield mass * a.rising(k) / (a + b).rising(k)

    def inverse_moment(self, power: arb, sign: int) -> arb:
        near, far = map(arb, (self._a, self._b)[::-sign])
        if not power < near:
            return arb.pos_inf()
        return (log_beta(near - power, far) - log_beta(near, far)).exp()
