"""The exact logarithms of the laws' densities, up to constants and inside their supports."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from certify.core import InputError
from certify.core.graph import ONE, ZERO, Node, apply, constant, jacobian, variable
from certify.core.interval import Box
from certify.core.model.laws.base import Law
from certify.core.tape import Program

_INSIDE_ZERO = 2.0**-340  # stands for an end at 0; its cube is still a normal double


def just_inside(end: float, other: float) -> float:
    if math.isinf(end):
        return end
    return math.nextafter(end, other) if end else math.copysign(_INSIDE_ZERO, other)


def clipped(node: Node, low: float, high: float) -> Node:
    node = apply("max", node, low) if low > -math.inf else node
    return apply("min", node, high) if high < math.inf else node


def _log(z: Node) -> Node:
    return apply("log", z)


def _power(z: Node, shape: Node) -> Node:
    """log z^(shape - 1)."""
    return ZERO if shape is ONE else (shape - 1) * _log(z)


def _normal(z: Node, mean: Node, sd: Node, *ends: Node) -> Node:
    return -0.5 * apply("square", (z - mean) / sd)


def _triangular(z: Node, low: Node, mode: Node, high: Node) -> Node:
    sides = [(z - end) / (mode - end) for end in (low, high) if end is not mode]
    return _log(apply("min", sides[0], sides[-1]))


_FORMULAS: dict[str, Callable[..., Node]] = {
    "uniform": lambda z, low, high: ZERO,
    "triangular": _triangular,
    "beta": lambda z, a, b: _power(z, a) + _power(1 - z, b),
    "normal": _normal,
    "truncated_normal": _normal,
    "lognormal": lambda z, mu, sigma: _normal(_log(z), mu, sigma) - _log(z),
    "exponential": lambda z, rate: -rate * z,
    "gamma": lambda z, shape, rate: _power(z, shape) - rate * z,
    "weibull": lambda z, shape, scale: _power(z, shape) - apply("pow", z / scale, shape),
    "pareto": lambda z, shape, scale: -(shape + 1) * _log(z),
    "inverse_gamma": lambda z, shape, scale: -(shape + 1) * _log(z) - scale / z,
    "student_t": lambda z, df: -(df + 1) / 2 * _log(1 + z * z / df),
    "cauchy": lambda z, loc, scale: -_log(1 + apply("square", (z - loc) / scale)),
    "laplace": lambda z, loc, scale: -abs((z - loc) / scale),
    "logistic": lambda z, loc, s: (z - loc) / s - 2 * apply("softplus", (z - loc) / s),
}


def log_density(law: Law, z: Node) -> Node:
    """It may be undefined at an end of the support."""
    if law.name not in _FORMULAS:
        raise InputError(f"{law} is discrete, so it has no density")
    return _FORMULAS[law.name](z, *map(constant, law.parameters))  # type: ignore[arg-type]


def _at(formula: Callable[[Node], Node], point: float) -> Box:
    z = variable("term", 0)
    return Program([formula(z)], [z]).bounds(Box.point([[point]]))


@cache
def regular_range(law: Law) -> tuple[float, float]:
    """The support, with each end at which the log density is infinite moved just inside."""

    def moved(end: float, other: float) -> float:
        regular = math.isinf(end) or np.isfinite(_at(lambda z: log_density(law, z), end)).all()
        return end if regular else just_inside(end, other)

    return moved(law.low, law.high), moved(law.high, law.low)


def bounded_log_density(law: Law, z: Node) -> Node:
    """The log density, read just inside each end at which it is infinite."""
    low, high = regular_range(law)
    z = clipped(z, low if low > law.low else -math.inf, high if high < law.high else math.inf)
    return log_density(law, z)


def never_understated(law: Law) -> bool:
    """Whether `bounded_log_density` is at least `log_density` everywhere. A density that rises away
    from each end that was moved has one mode, so it rises all the way from that end."""

    def slope(z: Node) -> Node:
        return jacobian([log_density(law, z)], [z])[0][0]

    low, high = regular_range(law)
    rises = low == law.low or _at(slope, low).low.item() > 0
    return rises and (high == law.high or _at(slope, high).high.item() < 0)
