"""The density of a draw, or of a linear combination of draws, as exact analytic pieces."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from certify.core import Floats, NotCertified
from certify.core.engines.series.convolution import Summands, convolution
from certify.core.graph import ZERO, Node, apply, constant, power, rational, variable
from certify.core.interval import above, below
from certify.core.model import precision
from certify.core.model.laws.balls import log_beta, normal_above

Z = variable("draw", 0)
_HIGHEST_POWER = 40  # beyond it a power goes through a logarithm, so that it cannot overflow
_FURTHEST = 2.0**120  # scales from the centre; the mass beyond is bounded, whatever it is

_exp, _log, _square = (functools.partial(apply, op) for op in ("exp", "log", "square"))


class Piece(NamedTuple):
    """Between its ends, which may be infinite, the density at Z is `formula`."""

    low: Fraction | float
    high: Fraction | float
    formula: Node


def _real(value: arb) -> Node:
    if not math.isfinite(above(abs(value))):
        raise NotCertified("a constant of the density is out of the range of doubles")
    return apply("hull", below(value), above(value), data=value.str(40))


def _product(exponent: Node, *powers: tuple[Node, Fraction]) -> Node:
    """exp(exponent) times some powers. A whole power stays analytic where its base is 0."""
    factor = constant(1)
    for base, p in powers:
        if p.denominator == 1 and 0 <= p <= _HIGHEST_POWER:
            factor = factor * power(base, int(p))
        else:
            exponent = exponent + rational(p) * _log(base)
    return factor * _exp(exponent)


def _bell(t: Node, size: arb) -> Node:
    return _exp(-0.5 * _square(t)) * _real(1 / (size * (2 * arb.pi()).sqrt()))


def _truncated_normal(mean: float, sd: float, low: float, high: float) -> Node:
    a, b = (
        normal_above((arb(end) - mean) / sd) if math.isfinite(end) else arb(int(end < 0))
        for end in (low, high)
    )
    return _bell((Z - mean) / sd, sd * (a - b))


def _gamma(shape: float, rate: float) -> Node:
    t = rate * Z
    return rate * _product(-t - _real(arb(shape).lgamma()), (t, Fraction(shape) - 1))


def _inverse_gamma(shape: float, scale: float) -> Node:
    t = Z / scale
    return _product(-1 / t - _real(arb(shape).lgamma()), (t, -Fraction(shape) - 1)) / scale


def _weibull(shape: float, scale: float) -> Node:
    t, k = Z / scale, Fraction(shape)
    return _product(-_product(ZERO, (t, k)), (t, k - 1)) * shape / scale


def _student_t(df: float) -> Node:
    peak = -log_beta(arb(df) / 2, arb(0.5)) - arb(df).log() / 2
    return _product(_real(peak), (1 + _square(Z) / df, -(Fraction(df) + 1) / 2))


def _logistic(loc: float, scale: float) -> Node:
    t = (Z - loc) / scale
    return apply("sigmoid", t) * apply("sigmoid", -t) / scale


_FORMULAS: dict[str, Callable[..., Node]] = {
    "truncated_normal": _truncated_normal,
    "gamma": _gamma,
    "inverse_gamma": _inverse_gamma,
    "weibull": _weibull,
    "student_t": _student_t,
    "logistic": _logistic,
    "lognormal": lambda mu, sigma: _bell((_log(Z) - mu) / sigma, arb(sigma)) / Z,
    "pareto": lambda a, low: _product(ZERO, (Z / low, -Fraction(a) - 1)) * a / low,
    "cauchy": lambda loc, s: _real(1 / (arb.pi() * s)) / (1 + _square((Z - loc) / s)),
    "beta": lambda a, b: _product(
        -_real(log_beta(arb(a), arb(b))), (Z, Fraction(a) - 1), (1 - Z, Fraction(b) - 1)
    ),
}


def _pieces(summands: Summands) -> list[Piece]:
    (factor, law), *others = summands
    parameters: Any = law.parameters
    if all(law.name == "normal" for _, law in summands):
        mean = sum((c * Fraction(law.centre) for c, law in summands), Fraction(0))
        variance = sum(((c * Fraction(law.scale)) ** 2 for c, law in summands), Fraction(0))
        sd = (arb(variance.numerator) / variance.denominator).sqrt()
        return [Piece(-math.inf, math.inf, _bell((Z - rational(mean)) * _real(1 / sd), sd))]
    if not others and factor == 1 and law.name in _FORMULAS:
        return [Piece(law.low, law.high, _FORMULAS[law.name](*parameters))]
    return [Piece(*piece) for piece in convolution(summands, Z)]


class Density:
    """The law of the sum of c_i Z_i, for independent draws. `centre` and `scale` are typical."""

    def __init__(self, summands: Summands) -> None:
        self._summands = summands
        with precision():
            self.pieces = _pieces(summands)
        self._centre = sum((c * Fraction(law.centre) for c, law in summands), Fraction(0))
        self.centre = float(self._centre)
        self.scale = math.hypot(*(c * law.scale for c, law in summands))
        self.tail = functools.cache(self._tail)
        self._near = functools.cache(self._mass_near)

    def _tail(self, cut: float, degree: int, rate: float) -> float:
        """At least E[(1 + |Z|)^degree exp(rate |Z|); |Z - centre| >= cut].

        With n summands, let i maximise |c_i| |Z_i - centre_i|. That is at least the cut over n, and
        |Z| <= |centre| + n |c_i| (|centre_i| + |Z_i|).
        """
        total, exact = Fraction(0), Fraction(cut) - abs(self._centre - Fraction(self.centre))
        for c, law in self._summands:
            share = len(self._summands) * abs(c)
            offset, steep = abs(self._centre) + share * abs(Fraction(law.centre)), Fraction(rate)
            part = law.tail(max(below(exact / share), 0.0), degree, above(steep * share))
            with precision():
                part = above(part * arb(above(steep * offset)).exp())
            if part == math.inf:
                return math.inf
            total += (1 + offset + share) ** degree * Fraction(part)
        return above(total)

    def reach(self, tolerance: float, degree: int = 0, rate: float = 0.0) -> float:
        """A cut whose tail is small. Any cut is sound."""
        cut = 8 * self.scale
        while cut < _FURTHEST * self.scale and tolerance < self.tail(cut, degree, rate) < math.inf:
            cut *= 4
        return cut

    def _mass_near(self, side: int, exponent: int) -> float:
        """At least the mass within 2^exponent of one end of the support."""
        law, distance = self._summands[0][1], Fraction(2) ** exponent
        if side < 0:
            return above(law.moments(law.low, above(Fraction(law.low) + distance))[0])
        return above(law.moments(below(Fraction(law.high) - distance), law.high)[0])

    def mass_at_ends(self, low: Floats, high: Floats) -> Floats:
        """At least the mass of each interval. It is small only near a finite end of the support,
        which is where a formula may be unbounded."""
        (factor, law), *others = self._summands
        mass = np.ones(len(low))
        for side, distance in ((-1, high - law.low), (1, law.high - low)) * (
            factor == 1 and not others
        ):
            near = np.flatnonzero(distance < min(self.scale, 1e300))
            exponents = np.frexp(np.maximum(distance[near], 1e-300))[1].tolist()
            mass[near] = np.minimum(mass[near], [self._near(side, e) for e in exponents])
        return mass


density = functools.lru_cache(maxsize=64)(Density)
