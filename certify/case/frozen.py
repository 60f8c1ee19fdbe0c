"""Frozen `scipy.stats` laws in terms of ours. SciPy itself is never imported here."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from certify.case.expressions import evaluate
from certify.case.messages import unknown
from certify.case.tracing.log_densities import arguments
from certify.core import InputError

# From SciPy's shape arguments, loc and scale to our family, its parameters, and the shift and the
# factor that are left to apply.
Translation = tuple[str, list[Any], Any, Any]


def _truncated(a: Any, b: Any, loc: Any, scale: Any) -> Translation:
    """SciPy gives the ends in standard deviations from the mean."""
    return "truncated_normal", [loc, scale, loc + a * scale, loc + b * scale], 0, 1


_FAMILIES: dict[str, Callable[..., Translation]] = {
    "uniform": lambda loc, scale: ("uniform", [loc, loc + scale], 0, 1),
    "triang": lambda c, loc, scale: ("triangular", [loc, loc + c * scale, loc + scale], 0, 1),
    "norm": lambda loc, scale: ("normal", [loc, scale], 0, 1),
    "beta": lambda a, b, loc, scale: ("beta", [a, b], loc, scale),
    "lognorm": lambda s, loc, scale: ("lognormal", [0, s], loc, scale),
    "expon": lambda loc, scale: ("exponential", [1 / scale], loc, 1),
    "gamma": lambda a, loc, scale: ("gamma", [a, 1 / scale], loc, 1),
    "erlang": lambda a, loc, scale: ("gamma", [a, 1 / scale], loc, 1),
    "chi2": lambda df, loc, scale: ("gamma", [df / 2, 0.5], loc, scale),
    "weibull_min": lambda c, loc, scale: ("weibull", [c, scale], loc, 1),
    "pareto": lambda b, loc, scale: ("pareto", [b, scale], loc, 1),
    "t": lambda df, loc, scale: ("student_t", [df], loc, scale),
    "cauchy": lambda loc, scale: ("cauchy", [loc, scale], 0, 1),
    "laplace": lambda loc, scale: ("laplace", [loc, scale], 0, 1),
    "logistic": lambda loc, scale: ("logistic", [loc, scale], 0, 1),
    "invgamma": lambda a, loc, scale: ("inverse_gamma", [a, scale], loc, 1),
    "truncnorm": _truncated,
    "halfnorm": lambda loc, scale: _truncated(0, np.inf, loc, scale),
    "geom": lambda p, loc, scale: ("geometric", [p], loc, 1),
    "bernoulli": lambda p, loc, scale: ("bernoulli", [p], loc, 1),
    "binom": lambda n, p, loc, scale: ("binomial", [n, p], loc, 1),
    "poisson": lambda mu, loc, scale: ("poisson", [mu], loc, 1),
    "randint": lambda low, high, loc, scale: ("integers", [high - low], low + loc, 1),
}


def is_law(entry: Any) -> bool:
    return hasattr(entry, "rvs")


def translate(law: Any) -> Translation:
    family = getattr(law, "dist", law)
    if not is_law(law) or not type(family).__module__.startswith("scipy.stats"):
        raise InputError(f'expected a law, such as "normal(0, 1)", not {law!r:.60}')
    if hasattr(family, "xk"):
        loc = getattr(law, "kwds", {}).get("loc", next(iter(getattr(law, "args", ())), 0))
        return "choice", [evaluate(family.xk, {}), evaluate(family.pk, {})], loc, 1
    if type(law).__name__ == "multivariate_normal_gen":
        raise InputError("the law must be frozen: call it, as in stats.multivariate_normal(...)")
    if type(law).__name__ == "multivariate_normal_frozen":
        return "multivariate_normal", [evaluate(law.mean, {}), evaluate(law.cov, {})], 0, 1
    name = getattr(family, "name", type(family).__name__)
    if name not in _FAMILIES:
        raise unknown("SciPy law", name, _FAMILIES)
    if family is law:
        raise InputError(f"the law must be frozen: call it, as in stats.{name}(...)")
    values = [evaluate(value, {}) for value in arguments(family, law.args, law.kwds)]
    if not np.all(values[-1] > 0):
        raise InputError(f"the scale of {name} must be positive, not {values[-1].min():g}")
    with np.errstate(all="ignore"):
        return _FAMILIES[name](*values)
