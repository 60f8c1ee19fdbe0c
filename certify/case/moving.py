"""A law whose arguments move with the state or with other draws, as a function of fixed draws.

Each rule takes the nodes of one coordinate's arguments. docs/models.md lists the rules.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from certify.case.tracing import Traced, finite, take
from certify.case.tracing.scalars import maximum, minimum
from certify.case.validity import TOLERANCE, Checks
from certify.core import InputError
from certify.core.graph import ONE, ZERO, Node, apply, constant, variable
from certify.core.model import Noise, make_law


class Mover(Checks):
    """Draws for one coordinate, and checks its arguments."""

    def fresh(self, family: str, *parameters: float) -> Node:
        name = f"draw for {self.label}"
        again = bool(self.noise) and self.noise[-1].name == name
        self.noise.append(Noise("second " * again + name, make_law(family, parameters)))
        return variable("noise", len(self.noise) - 1)

    def uniform(self) -> Node:
        return self.fresh("uniform", 0, 1)


_exp, _log, _sqrt, _floor = (partial(apply, op) for op in ("exp", "log", "sqrt", "floor"))


def _scaled(family: str, spread: str, m: Mover, centre: Node, scale: Node) -> Node:
    if scale.op == "const":
        return centre + m.fresh(family, 0, m.positive(scale, spread).data)
    return centre + m.positive(scale, spread) * m.fresh(family, 0, 1)


def _uniform(m: Mover, low: Node, high: Node) -> Node:
    width = m.require(high - low, high - low, "high - low", "at least 0")
    return minimum(low + width * m.uniform(), high)  # so that rounding cannot pass the end


def _triangular(m: Mover, low: Node, mode: Node, high: Node) -> Node:
    """The weighted mean of the least and the greatest of two uniform draws is triangular."""
    left = m.require(mode - low, mode - low, "mode - low", "at least 0")
    right = m.require(high - mode, high - mode, "high - mode", "at least 0")
    u, v = m.uniform(), m.uniform()
    return minimum(low + right * minimum(u, v) + left * maximum(u, v), high)


def _log_gamma(m: Mover, shape: Node, what: str = "shape") -> Node:
    return apply("log_gamma_ppf", m.uniform(), m.positive(shape, what))


def _over_rate(m: Mover, value: Node, rate: Node) -> Node:
    if rate.op == "div" and rate.args[0] is ONE:
        return value * m.positive(rate.args[1], "the scale, or 1 / rate,")
    return value / m.positive(rate, "rate")


def _gamma(m: Mover, shape: Node, rate: Node) -> Node:
    unit = m.fresh("gamma", shape.data, 1) if shape.op == "const" else _exp(_log_gamma(m, shape))
    return _over_rate(m, unit, rate)


def _inverse_gamma(m: Mover, shape: Node, scale: Node) -> Node:
    fixed = shape.op == "const"
    unit = m.fresh("inverse_gamma", shape.data, 1) if fixed else _exp(-_log_gamma(m, shape))
    return m.positive(scale, "scale") * unit


def _lognormal(m: Mover, mu: Node, sigma: Node) -> Node:
    if sigma.op == "const":
        return _exp(mu) * m.fresh("lognormal", 0, sigma.data)
    return _exp(_scaled("normal", "sigma", m, mu, sigma))


def _by_shape(family: str, log: Callable[[Node], Node], m: Mover, shape: Node, scale: Node) -> Node:
    """The draw is scale * exp(log(E) / shape), for a function `log` of an exponential E."""
    if shape.op == "const":
        return m.positive(scale, "scale") * m.fresh(family, shape.data, 1)
    power = log(m.fresh("exponential", 1)) / m.positive(shape, "shape")
    return m.positive(scale, "scale") * _exp(power)


def _student_t(m: Mover, df: Node) -> Node:
    half = m.positive(df, "df") / 2
    return m.fresh("normal", 0, 1) * _sqrt(half) * _exp(-0.5 * _log_gamma(m, half))


def _truncated_normal(m: Mover, mean: Node, sd: Node, low: Node, high: Node) -> Node:
    """A quantile is taken from the smaller of its two tails, where doubles are dense."""
    sd = m.positive(finite(sd), "sd")
    open_below, open_above = low is constant(-math.inf), high is constant(math.inf)
    if open_below and open_above:
        return _scaled("normal", "sd", m, mean, sd)
    if low is constant(math.inf) or high is constant(-math.inf):
        raise InputError("low must be below high")

    def mass(end: Node, sign: int) -> Node:
        return apply("normal_cdf", (end - mean if sign > 0 else mean - end) / sd)

    u, quantile = m.uniform(), partial(apply, "normal_ppf")
    if open_below:
        z = quantile(u * mass(high, 1))
    elif open_above:
        z = -quantile((1 - u) * mass(low, -1))
    else:
        sd = m.require(sd, high - low, "high - low", "positive", strict=True)
        below, above = ((1 - u) * mass(low, s) + u * mass(high, s) for s in (1, -1))
        z = quantile(apply("min", below, 0.5)) - quantile(apply("min", above, 0.5))
    return minimum(maximum(finite(mean) + sd * z, low), high)


def _bernoulli(m: Mover, p: Node) -> Node:
    p = m.probability(p, "p")
    return apply("pick", m.uniform(), 1 - p, p)


def _integers(m: Mover, n: Node) -> Node:
    n = m.count(n, "n", 1)
    return minimum(_floor(m.uniform() * n), _floor(n) - 1)


def _geometric(m: Mover, p: Node) -> Node:
    p = m.positive(m.probability(p, "p"), "p")
    failures = _floor(m.fresh("exponential", 1) / -_log(1 - p))
    return 1 + apply("where", apply("lt", p, 1), failures, ZERO)


def choice(m: Mover, values: Any, probs: Sequence[Node]) -> Node:
    weights = m.distribution(probs)
    index = apply("pick", m.uniform(), *weights) if len(probs) > 1 else _floor(0 * weights[0])
    if not isinstance(values, Traced) and np.array_equal(values, np.arange(len(probs))):
        return index
    picked: Node = take(values, Traced(index)).nodes.item()
    return picked


def fixed_cholesky(cov: Any) -> Any:
    if not np.isfinite(cov).all() or np.abs(cov - cov.T).max() > TOLERANCE * np.abs(cov).max():
        raise InputError("multivariate_normal: cov must be finite and symmetric")
    try:
        return np.linalg.cholesky(cov)
    except np.linalg.LinAlgError:
        raise InputError("multivariate_normal: cov must be positive definite") from None


def cholesky(m: Mover, cov: Any) -> Any:
    """The lower factor of a matrix of nodes, which must be symmetric and positive definite."""
    factor = np.full(cov.shape, ZERO, dtype=object)
    for i, j in zip(*np.tril_indices(len(cov)), strict=True):
        rest = cov[i, j]
        for a, b in zip(factor[i, :j], factor[j, :j], strict=True):
            rest = rest if ZERO in (a, b) else rest - a * b
        if i == j:
            wanted = "positive, since cov must be positive definite"
            factor[i, i] = _sqrt(m.require(rest, rest, f"pivot {i + 1} of cov", wanted, True))
            continue
        what = f"cov[{i}, {j}] - cov[{j}, {i}]"
        rest = m.negligible(rest, cov[i, j] - cov[j, i], what, "0, since cov must be symmetric")
        factor[i, j] = ZERO if rest is ZERO else rest / factor[j, j]
    return factor


RULES: dict[str, Callable[..., Node]] = {
    "normal": partial(_scaled, "normal", "sd"),
    **{name: partial(_scaled, name, "scale") for name in ("laplace", "logistic", "cauchy")},
    "uniform": _uniform,
    "triangular": _triangular,
    "lognormal": _lognormal,
    "exponential": lambda m, rate: _over_rate(m, m.fresh("exponential", 1), rate),
    "gamma": _gamma,
    "inverse_gamma": _inverse_gamma,
    "weibull": partial(_by_shape, "weibull", _log),
    "pareto": partial(_by_shape, "pareto", lambda e: e),
    "beta": lambda m, a, b: apply("sigmoid", _log_gamma(m, a, "a") - _log_gamma(m, b, "b")),
    "student_t": _student_t,
    "truncated_normal": _truncated_normal,
    "bernoulli": _bernoulli,
    "integers": _integers,
    "geometric": _geometric,
    "binomial": lambda m, n, p: apply(
        "binomial", m.uniform(), m.count(n, "n", 0), m.probability(p, "p")
    ),
    "poisson": lambda m, mean: apply("poisson", m.uniform(), m.nonnegative(mean, "mean")),
}
