"""Continuous laws of positive numbers."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
from flint import arb

from certify.core import Floats
from certify.core.graph import Node, apply
from certify.core.model.laws.balls import gamma_mass, normal_above
from certify.core.model.laws.base import Law, shifted_power
from certify.core.model.laws.densities import log_power, supported
from certify.core.model.laws.parameters import LIMIT, positive, real


class _HalfLine(Law):
    low = 0.0

    @abstractmethod
    def _moment(self, x: arb, k: int, upper: bool) -> arb:
        """E[Z^k; Z >= x] if `upper`, else E[Z^k; Z < x]."""

    def _partial(self, x: float, upper: bool) -> Iterable[arb]:
        return (self._moment(arb(x), k, upper) for k in range(3))

    def _beyond(self, start: float, degree: int, rate: arb, sign: int) -> arb:
        """For a law with no exponential moment."""
        if rate > 0:
            return arb.pos_inf()
        return shifted_power(degree, lambda k: self._moment(arb(start), k, True))


def _gamma_moment(shape: arb, rate: arb, x: arb, k: int, upper: bool) -> arb:
    return shape.rising(k) / rate**k * gamma_mass(shape + k, rate * x, upper)


def _gamma_beyond(shape: arb, decay: arb, slower: arb, start: float, degree: int) -> arb:
    """The factor exp(rate z) leaves a gamma law, whose decay is `slower` = decay - rate."""
    if not slower > 0:
        return arb.pos_inf()
    total = shifted_power(degree, lambda k: _gamma_moment(shape, slower, arb(start), k, True))
    return (decay / slower) ** shape * total


class Gamma(_HalfLine):
    name = "gamma"
    signature: ClassVar[tuple[str, ...]] = ("shape", "rate")

    def __init__(self, shape: object, rate: object) -> None:
        self._shape, self._rate = positive("shape", shape, LIMIT), positive("rate", rate)
        self.parameters = (self._shape, self._rate)[-len(self.signature) :]
        self.centre = self._shape / self._rate
        self.scale = math.sqrt(self._shape) / self._rate

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.standard_gamma(self._shape, count) / self._rate

    def density(self, z: Node) -> Node:
        log_constant = self._shape * math.log(self._rate) - math.lgamma(self._shape)
        exponent = log_power(z, self._shape - 1) - self._rate * apply("max", z, 0)
        return supported(self, z, apply("exp", exponent + log_constant))

    def _quantile(self, u: Floats) -> Any:
        from scipy.special import gammaincinv

        return gammaincinv(self._shape, u) / self._rate

    def _moment(self, x: arb, k: int, upper: bool) -> arb:
        return _gamma_moment(arb(self._shape), arb(self._rate), x, k, upper)

    def _beyond(self, start: float, degree: int, rate: arb, sign: int) -> arb:
        decay = arb(self._rate)
        return _gamma_beyond(arb(self._shape), decay, decay - rate, start, degree)

    def inverse_moment(self, power: arb, sign: int) -> arb:
        shape = arb(self._shape)
        if not power < shape:
            return arb.pos_inf()
        return self._rate**power * ((shape - power).lgamma() - shape.lgamma()).exp()


class Exponential(Gamma):
    name = "exponential"
    signature = ("rate",)

    def __init__(self, rate: object) -> None:
        super().__init__(1, rate)

    def distribution(self, z: Node) -> Node:
        return 1 - apply("exp", -self._rate * apply("max", z, 0))

    def _quantile(self, u: Floats) -> Any:
        return -np.log1p(-u) / self._rate


class Lognormal(_HalfLine):
    name = "lognormal"
    signature = ("mu", "sigma")

    def __init__(self, mu: object, sigma: object) -> None:
        self.parameters = self._mu, self._sigma = real("mu", mu), positive("sigma", sigma)
        self.centre = math.exp(self._mu)
        self.scale = self.centre * self._sigma

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.lognormal(self._mu, self._sigma, count)

    def density(self, z: Node) -> Node:
        log = log_power(z, 1)
        exponent = -0.5 * apply("square", (log - self._mu) / self._sigma) - log
        return supported(self, z, apply("exp", exponent) / (self._sigma * math.sqrt(2 * math.pi)))

    def _quantile(self, u: Floats) -> Any:
        from scipy.special import ndtri

        return np.exp(self._mu + self._sigma * ndtri(u))

    def _moment(self, x: arb, k: int, upper: bool) -> arb:
        mu, sigma = arb(self._mu), arb(self._sigma)
        whole = (k * (mu + k * sigma * sigma / 2)).exp()
        if x.is_zero():
            return whole * int(upper)
        t = (x.log() - mu) / sigma - k * sigma
        return whole * normal_above(t if upper else -t)

    def inverse_moment(self, power: arb, sign: int) -> arb:
        return (power * (power * self._sigma * self._sigma / 2 - self._mu)).exp()


class Weibull(_HalfLine):
    """Z = size U^(1 / shape), for U exponential with rate 1."""

    name = "weibull"
    signature = ("shape", "scale")

    def __init__(self, shape: object, scale: object) -> None:
        self._shape, self._size = positive("shape", shape, LIMIT), positive("scale", scale)
        self.parameters = (self._shape, self._size)
        self.centre = self._size * math.log(2) ** (1 / self._shape)
        self.scale = self._size / self._shape

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        return self._size * rng.weibull(self._shape, count)

    def density(self, z: Node) -> Node:
        y = z / self._size
        exponent = log_power(y, self._shape - 1) - apply("exp", log_power(y, self._shape))
        return supported(self, z, apply("exp", exponent) * (self._shape / self._size))

    def _quantile(self, u: Floats) -> Any:
        return self._size * (-np.log1p(-u)) ** (1 / self._shape)

    def _moment(self, x: arb, k: int, upper: bool, tilt: float = 0.0) -> arb:
        """With a further factor exp(tilt U), for tilt < 1."""
        size, decay, order = arb(self._size), 1 - arb(tilt), 1 + k / arb(self._shape)
        mass = gamma_mass(order, decay * (x / size) ** self._shape, upper)
        return size**k * order.gamma() / decay**order * mass

    def inverse_moment(self, power: arb, sign: int) -> arb:
        order = 1 - power / self._shape
        return order.gamma() / self._size**power if order > 0 else arb.pos_inf()

    def _beyond(self, start: float, degree: int, rate: arb, sign: int) -> arb:
        if rate.is_zero() or self._shape < 1:
            return super()._beyond(start, degree, rate, sign)
        shape, size = arb(self._shape), arb(self._size)
        if self._shape == 1:
            return _gamma_beyond(shape, 1 / size, (1 - rate * size) / size, start, degree)

        # rate Z is concave in U. Its tangent at u = touch(tilt) is tilt (U + (shape - 1) u).
        def touch(tilt: float) -> arb:
            return (rate * size / (shape * tilt)) ** (shape / (shape - 1))

        # Every tilt in (0, 1) gives a bound. The best touches near the mean of the tilted tail.
        first = (start / size) ** shape
        low, high = -700.0, 36.0
        for _ in range(40):
            odds = (low + high) / 2
            tilt = 1 / (1 + math.exp(-odds))
            if touch(tilt) > first + (1 + degree / shape) / (1 - tilt):
                low = odds
            else:
                high = odds
        total = shifted_power(degree, lambda k: self._moment(arb(start), k, True, tilt))
        return (tilt * (shape - 1) * touch(tilt)).exp() * total


class Pareto(_HalfLine):
    """The classical law: P(Z > z) = (scale / z)^shape for z >= scale."""

    name = "pareto"
    signature = ("shape", "scale")

    def __init__(self, shape: object, scale: object) -> None:
        self.parameters = self._shape, self.low = positive("shape", shape), positive("scale", scale)
        self.centre = self.low * 2 ** (1 / self._shape)
        self.scale = self.centre / self._shape

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        return self.low * (1 + rng.pareto(self._shape, count))

    def density(self, z: Node) -> Node:
        log = apply("log", apply("max", z / self.low, 1))
        return supported(self, z, apply("exp", -(self._shape + 1) * log) * (self._shape / self.low))

    def _quantile(self, u: Floats) -> Any:
        return self.low * np.exp(-np.log1p(-u) / self._shape)

    def _moment(self, x: arb, k: int, upper: bool) -> arb:
        """Up to a constant if k >= shape, where the upper moment is infinite."""
        shape, log = arb(self._shape), (x / self.low).log()
        factor = shape * arb(self.low) ** k
        if k == self._shape:
            return factor * (-log if upper else log)
        exponent = (k - shape) * log
        return factor * (exponent.exp() if upper else -exponent.expm1()) / (shape - k)

    def _beyond(self, start: float, degree: int, rate: arb, sign: int) -> arb:
        if degree >= self._shape:
            return arb.pos_inf()
        return super()._beyond(max(start, self.low), degree, rate, sign)


class InverseGamma(_HalfLine):
    """Z = size / G, for G gamma with rate 1."""

    name = "inverse_gamma"
    signature = ("shape", "scale")

    def __init__(self, shape: object, scale: object) -> None:
        self._shape, self._size = positive("shape", shape, LIMIT), positive("scale", scale)
        self.parameters = (self._shape, self._size)
        self.centre = self._size / self._shape
        self.scale = self.centre / math.sqrt(self._shape)

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        with np.errstate(over="ignore", divide="ignore"):
            draws = self._size / rng.standard_gamma(self._shape, count)
        return np.minimum(draws, np.finfo(np.float64).max)

    def density(self, z: Node) -> Node:
        y = apply("max", z / self._size, 1 / (2 * self._shape + 2000))  # below, it underflows
        exponent = -(self._shape + 1) * apply("log", y) - 1 / y - math.lgamma(self._shape)
        return supported(self, z, apply("exp", exponent) / self._size)

    def _quantile(self, u: Floats) -> Any:
        from scipy.special import gammainccinv

        return self._size / gammainccinv(self._shape, u)

    def _moment(self, x: arb, k: int, upper: bool) -> arb:
        """Up to a constant if k >= shape, where the upper moment is infinite."""
        shape, size = arb(self._shape), arb(self._size)
        if k < self._shape:
            mass = arb(int(upper)) if x.is_zero() else gamma_mass(shape - k, size / x, not upper)
            return size**k / (shape - k).rising(k) * mass
        below = arb(0) if x.is_zero() else size**k * (size / x).gamma_upper(shape - k)
        return (-below if upper else below) / shape.gamma()

    def inverse_moment(self, power: arb, sign: int) -> arb:
        shape = arb(self._shape)
        return ((shape + power).lgamma() - shape.lgamma()).exp() / self._size**power

    def _beyond(self, start: float, degree: int, rate: arb, sign: int) -> arb:
        if degree >= self._shape:
            return arb.pos_inf()
        return super()._beyond(start, degree, rate, sign)
