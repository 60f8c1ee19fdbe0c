"""Continuous laws on the whole line."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from flint import arb

from certify.core import Floats
from certify.core.graph import Node, apply
from certify.core.model.laws.balls import beta_mass, log_beta, normal_above
from certify.core.model.laws.base import Law, shifted_power
from certify.core.model.laws.parameters import LIMIT, positive, real


def _normal_moments(mean: arb, sd: arb, x: arb, degree: int) -> list[arb]:
    """E[Z^k; Z >= x] for k <= degree and Z normal, integrating by parts."""
    t = (x - mean) / sd
    boundary = sd * (-t * t / 2).exp() / (2 * arb.pi()).sqrt()
    m = [arb(0), normal_above(t)]
    for k in range(degree):
        m.append(mean * m[-1] + k * sd * sd * m[-2] + boundary)
        boundary *= x
    return m[1:]


class Normal(Law):
    name = "normal"
    signature = ("mean", "sd")

    def __init__(self, mean: object, sd: object) -> None:
        self.parameters = self.centre, self.scale = real("mean", mean), positive("sd", sd)

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.normal(self.centre, self.scale, count)

    def about_origin(self) -> tuple[float, Law]:
        return self.centre, Normal(0, self.scale)

    def density(self, z: Node) -> Node:
        square = apply("square", (z - self.centre) / self.scale)
        return apply("exp", -0.5 * square) / (self.scale * math.sqrt(2 * math.pi))

    def distribution(self, z: Node) -> Node:
        return apply("normal_cdf", (z - self.centre) / self.scale)

    def _quantile(self, u: Floats) -> Any:
        from scipy.special import ndtri

        return self.centre + self.scale * ndtri(u)

    def _partial(self, x: float, upper: bool) -> Iterable[arb]:
        sign = 1 if upper else -1
        m = _normal_moments(arb(sign * self.centre), arb(self.scale), arb(sign * x), 2)
        return m[0], sign * m[1], m[2]

    def _beyond(self, start: float, degree: int, rate: arb, sign: int) -> arb:
        """The factor exp(rate z) moves the mean by rate sd^2."""
        mean, sd = arb(sign * self.centre), arb(self.scale)
        shift = rate * sd * sd
        m = _normal_moments(mean + shift, sd, arb(start), degree)
        return (rate * (mean + shift / 2)).exp() * shifted_power(degree, m.__getitem__)


class StudentT(Law):
    name = "student_t"
    signature = ("df",)
    centre, scale = 0.0, 1.0

    def __init__(self, df: object) -> None:
        self._df = positive("df", df, LIMIT)
        self.parameters = (self._df,)

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.standard_t(self._df, count)

    def density(self, z: Node) -> Node:
        df = self._df
        log_peak = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - math.log(df * math.pi) / 2
        return apply("exp", log_peak - (df + 1) / 2 * apply("log", 1 + apply("square", z) / df))

    def _quantile(self, u: Floats) -> Any:
        from scipy.special import stdtrit

        return np.copysign(stdtrit(self._df, np.minimum(u, 1 - u)), u - 0.5)

    def _above(self, x: arb, k: int) -> arb:
        """E[Z^k; Z >= x] for k < df and x >= 0: df / (df + Z^2) has a beta law."""
        df = arb(self._df)
        a, b = (df - k) / 2, arb(k + 1) / 2
        whole = (df.log() * k / 2 + log_beta(a, b) - log_beta(df / 2, arb(0.5))).exp()
        return whole * beta_mass(a, b, df / (df + x * x), x * x / (df + x * x)) / 2

    def _partial(self, x: float, upper: bool) -> Iterable[arb]:
        """Antiderivatives, which exist even where the moments do not."""
        sign = 1 if upper else -1
        df, z = arb(self._df), arb(sign * x)
        m0 = self._above(z, 0) if z >= 0 else 1 - self._above(-z, 0)
        peak = (-log_beta(df / 2, arb(0.5))).exp() / df.sqrt()
        log_base = (z * z / df).log1p()
        power = peak * ((1 - df) / 2 * log_base).exp()
        m1 = -peak * log_base / 2 if self._df == 1 else power * df / (df - 1)
        if self._df == 2:
            m2 = z / (2 + z * z).sqrt() - (z / df.sqrt()).asinh()
        else:
            m2 = (m0 + z * power) * df / (df - 2)
        return m0, sign * m1, m2

    def _beyond(self, start: float, degree: int, rate: arb, sign: int) -> arb:
        if rate > 0 or degree >= self._df:
            return arb.pos_inf()
        return shifted_power(degree, lambda k: self._above(arb(start), k))
