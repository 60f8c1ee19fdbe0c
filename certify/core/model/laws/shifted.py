"""Laws of loc + scale T, where T is a fixed law that is symmetric about 0."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
from flint import arb

from certify.core import Floats
from certify.core.graph import Node, apply
from certify.core.model.laws.base import Law, Moments
from certify.core.model.laws.parameters import positive, real


class _Shifted(Law):
    signature = ("loc", "scale")

    def __init__(self, loc: object, scale: object) -> None:
        self.parameters = self.centre, self.scale = real("loc", loc), positive("scale", scale)

    @abstractmethod
    def _density(self, t: Node) -> Node:
        """The density of T."""

    @abstractmethod
    def _lower_quantile(self, u: Floats) -> Any:
        """The quantile of T, for u <= 1/2."""

    @abstractmethod
    def _above(self, t: arb) -> Moments:
        """E[T^k; T >= t] for t >= 0, up to a constant where that is infinite."""

    def density(self, z: Node) -> Node:
        return self._density((z - self.centre) / self.scale) / self.scale

    def _quantile(self, u: Floats) -> Any:
        t = np.copysign(self._lower_quantile(np.minimum(u, 1 - u)), u - 0.5)
        return self.centre + self.scale * t

    def _partial(self, x: float, upper: bool) -> Iterable[arb]:
        sign = 1 if upper else -1
        loc, scale = arb(self.centre), sign * arb(self.scale)
        m0, m1, m2 = self._above(abs((x - loc) / scale))
        if sign * x < sign * self.centre:  # by symmetry
            half = self._above(arb(0))
            m0, m2 = 2 * half[0] - m0, 2 * half[2] - m2
        return m0, loc * m0 + scale * m1, loc * (loc * m0 + 2 * scale * m1) + scale * scale * m2


class _ExponentialTails(_Shifted):
    _height: ClassVar[float]  # the density of T is at most this times exp(-t)

    def _beyond(self, start: float, degree: int, rate: arb, sign: int) -> arb:
        """With z = start + y, the integral of y^k exp(-slower y) is k! / slower^(k + 1)."""
        scale, z = arb(self.scale), arb(start)
        slower = (1 - rate * scale) / scale
        if not slower > 0:
            return arb.pos_inf()
        terms = (
            math.perm(degree, k) * (1 + z) ** (degree - k) / slower ** (k + 1)
            for k in range(degree + 1)
        )
        first = self._height / scale * (rate * z - (z - sign * self.centre) / scale).exp()
        return first * sum(terms, arb(0))


class Laplace(_ExponentialTails):
    name = "laplace"
    _height = 0.5

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        signs = 2 * rng.integers(2, size=count) - 1
        return self.centre + self.scale * signs * rng.standard_exponential(count)

    def _density(self, t: Node) -> Node:
        return apply("exp", -abs(t)) / 2

    def _lower_quantile(self, u: Floats) -> Any:
        return np.log(2 * u)

    def _above(self, t: arb) -> Moments:
        mass = (-t).exp() / 2
        return mass, mass * (t + 1), mass * (t * (t + 2) + 2)


class Logistic(_ExponentialTails):
    name = "logistic"
    _height = 1.0

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        """Unlike the quantile of a uniform draw, this reaches doubles close together in a tail."""
        a, b = np.maximum(rng.standard_exponential((2, count)), np.finfo(np.float64).tiny)
        return np.asarray(self.centre + self.scale * (np.log(a) - np.log(b)))

    def _density(self, t: Node) -> Node:
        return apply("sigmoid", t) * apply("sigmoid", -t)

    def _lower_quantile(self, u: Floats) -> Any:
        return np.log(u) - np.log1p(-u)

    def _above(self, t: arb) -> Moments:
        """By parts: `once` and `twice` are the repeated integrals of P(T >= t) from t onwards."""
        e = (-t).exp()
        mass, once, twice = e / (1 + e), e.log1p(), -(-e).polylog(2)
        return mass, t * mass + once, t * (t * mass + 2 * once) + 2 * twice


class Cauchy(_Shifted):
    name = "cauchy"

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        return self.centre + self.scale * rng.standard_cauchy(count)

    def _density(self, t: Node) -> Node:
        return (1 / math.pi) / (1 + apply("square", t))

    def _lower_quantile(self, u: Floats) -> Any:
        return np.where(u < 0.25, -1 / np.tan(np.pi * u), np.tan(np.pi * (u - 0.5)))

    def _above(self, t: arb) -> Moments:
        mass = arb.atan2(arb(1), t) / arb.pi()
        return mass, -(t * t).log1p() / (2 * arb.pi()), -t / arb.pi() - mass

    def _beyond(self, start: float, degree: int, rate: arb, sign: int) -> arb:
        if rate > 0 or degree:
            return arb.pos_inf()
        return arb.atan2(arb(self.scale), arb(start) - sign * self.centre) / arb.pi()
