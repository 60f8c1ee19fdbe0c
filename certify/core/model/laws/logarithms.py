"""The exact logarithms of the laws' densities, up to constants and inside their supports."""

from __future__ import annotations

from collections.abc import Callable

from certify.core import InputError
from certify.core.graph import ONE, ZERO, Node, apply, constant
from certify.core.model.laws.base import Law


def _log(z: Node) -> Node:
    return apply("log", z)


def _power(z: Node, shape: Node) -> Node:
    """log z^(shape - 1)."""
    return ZERO if shape is ONE else (shape - 1) * _log(z)


def _normal(z: Node, mean: Node, sd: Node, *ends: Node) -> Node:
    return -0.5 * apply("square", (z - mean) / sd)


def _triangular(z: Node, low: Node, mode: Node, high: Node) -> Node:
    sides = [(z - end) / (mode - end) for end in (low, high) if end is not mode]
    return apply("min", _log(sides[0]), _log(sides[-1]))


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
