"""P(Z > t) and P(Z < t) as nodes, for the continuous laws that have a formula for them.

Each is defined at every t. An upper tail is not written as 1 less something, so a small one keeps
its digits.
"""

from __future__ import annotations

from collections.abc import Callable

from certify.core.graph import ONE, Node, apply, choose, clipped, constant
from certify.core.model.laws.base import Law

_MOST_PHASES = 12  # of a gamma law; a limit on work


def _erlang(t: Node, shape: float, rate: float) -> Node:
    """Fewer than `shape` points of a Poisson process come by t. Horner's rule adds up the terms."""
    mean, terms = rate * apply("max", t, 0), ONE
    for k in range(int(shape) - 1, 0, -1):
        terms = 1 + terms * mean / k
    return apply("exp", -mean) * terms


def _lognormal(t: Node, mu: float, sigma: float) -> Node:
    return choose(apply("lt", 0, t), apply("normal_cdf", (mu - apply("log", t)) / sigma), ONE)


# P(Z > t), from t and the law's parameters.
_ABOVE: dict[str, Callable[..., Node]] = {
    "normal": lambda t, mean, sd: apply("normal_cdf", (mean - t) / sd),
    "uniform": lambda t, a, b: clipped((b - t) / (constant(b) - a), 0, 1),
    "exponential": lambda t, rate: _erlang(t, 1, rate),
    "gamma": _erlang,
    "lognormal": _lognormal,
    "weibull": lambda t, k, scale: apply("exp", -apply("pow", apply("max", t, 0) / scale, k)),
    "pareto": lambda t, shape, scale: apply("pow", apply("max", t / scale, 1), -shape),
}


def has_formula(law: Law) -> bool:
    whole = law.name != "gamma" or law.parameters[0] in range(1, _MOST_PHASES + 1)
    return law.name in _ABOVE and whole


def chance(law: Law, above: bool, t: Node) -> Node:
    """P(Z > t), or P(Z < t), for a law that `has_formula`."""
    if above:
        return _ABOVE[law.name](t, *law.parameters)
    return law.distribution(t) if law.name == "normal" else 1 - chance(law, True, t)
