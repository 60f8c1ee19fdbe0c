"""The densities of continuous laws as exact graphs. `Law.density` rounds its constants."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from certify.core import NotCertified
from certify.core.graph import ONE, ZERO, Node, apply, choose, constant, reduced
from certify.core.model.laws.base import Law
from certify.core.model.laws.densities import supported

_PI = apply("hull", math.pi, math.nextafter(math.pi, 4))  # the double is below pi


def _exp(a: Node) -> Node:
    return apply("exp", a)


def _log(a: Node) -> Node:
    return apply("log", a)


def _log_gamma(a: Node) -> Node:
    return apply("gammaln", a)


def _log_power(z: Node, exponent: Node) -> Node:
    return reduced("mul", exponent, _log(z))


def _positive(z: Node, value: Node) -> Node:
    return choose(apply("lt", ZERO, z), value, ZERO)


def _normal(z: Node, mean: Node, sd: Node) -> Node:
    return _exp(-0.5 * apply("square", (z - mean) / sd)) / (sd * apply("sqrt", 2 * _PI))


def _gamma(z: Node, shape: Node, rate: Node) -> Node:
    exponent = _log_power(rate * z, shape - 1) - rate * abs(z) - _log_gamma(shape)
    return _positive(z, rate * _exp(exponent))


def _weibull(z: Node, shape: Node, scale: Node) -> Node:
    exponent = _log_power(z / scale, shape - 1) - _exp(_log_power(z / scale, shape))
    return _positive(z, shape / scale * _exp(exponent))


def _beta(z: Node, a: Node, b: Node) -> Node:
    size = _log_gamma(a + b) - _log_gamma(a) - _log_gamma(b)
    value = _exp(_log_power(z, a - 1) + _log_power(1 - z, b - 1) + size)
    return _positive(z, _positive(1 - z, value))


def _student(z: Node, df: Node) -> Node:
    peak = _log_gamma((df + 1) / 2) - _log_gamma(df / 2) - _log(df * _PI) / 2
    return _exp(peak - (df + 1) / 2 * _log(1 + z * z / df))


def _logistic(z: Node, loc: Node, scale: Node) -> Node:
    t = (z - loc) / scale
    return _exp(-apply("softplus", t) - apply("softplus", -t)) / scale


def _triangular(z: Node, low: Node, mode: Node, high: Node) -> Node:
    sides = [(z - end) / (mode - end) for end in (low, high) if end is not mode]
    return apply("max", apply("min", sides[0], sides[-1]), 0) * 2 / (high - low)


def _truncated(z: Node, mean: Node, sd: Node, low: Node, high: Node) -> Node:
    below = [
        apply("normal_cdf", (end - mean) / sd) if math.isfinite(end.data) else limit
        for end, limit in ((low, ZERO), (high, ONE))
    ]
    return _normal(z, mean, sd) / (below[1] - below[0])


_FORMULAS: dict[str, Callable[..., Node]] = {
    "beta": _beta,
    "cauchy": lambda z, loc, scale: 1 / (_PI * scale * (1 + apply("square", (z - loc) / scale))),
    "exponential": lambda z, rate: rate * _exp(-rate * abs(z)),
    "gamma": _gamma,
    "laplace": lambda z, loc, scale: _exp(-abs(z - loc) / scale) / (2 * scale),
    "logistic": _logistic,
    "lognormal": lambda z, mu, s: (
        _positive(z, _normal(_log(z), mu - s * s, s)) * _exp(s * s / 2 - mu)
    ),
    "normal": _normal,
    "pareto": lambda z, a, low: a / low * _exp(-(a + 1) * _log(apply("max", z / low, 1))),
    "student_t": _student,
    "triangular": _triangular,
    "truncated_normal": _truncated,
    "uniform": lambda z, low, high: 1 / (high - low),
    "weibull": _weibull,
}


def exact_density(law: Law, z: Node) -> Node:
    """A version of the law's Lebesgue density."""
    if law.name not in _FORMULAS:
        raise NotCertified(f"no exact density is known for {law}")
    parameters = (constant(np.asarray(p).item()) for p in law.parameters)
    return supported(law, z, _FORMULAS[law.name](z, *parameters))
