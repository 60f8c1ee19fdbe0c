"""The logarithms of SciPy's densities, on traced values and constants alike.

A formula cannot take the value -inf, so outside a law's support its logarithm is undefined.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from certify.case.tracing.traced import Traced, is_traced, nodes
from certify.core import InputError

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


def operand(value: Any) -> Any:
    return Traced(nodes(value)) if is_traced(value) else np.asarray(value, dtype=np.float64)


def _special(name: str, x: Any) -> Any:
    from scipy import special

    return getattr(special, name)(x)


def _gammaln(x: Any) -> Any:
    return _special("gammaln", x) + (0 if is_traced(x) else 0 * np.log(x))


def _from(y: Any, end: Any) -> Any:
    """0 where y >= end, and undefined elsewhere. A constant end may be -inf."""
    if is_traced(end):
        return 0 * np.sqrt(y - end)
    bounded = np.asarray(end) != -np.inf
    return 0 * np.sqrt((y - np.where(bounded, end, 0)) * bounded) if bounded.any() else 0


def _log_power(y: Any, exponent: Any) -> Any:
    """log(y^exponent) for y >= 0, with 0^0 = 1."""
    if is_traced(exponent) or np.all(exponent):
        return exponent * np.log(y)
    return exponent * np.log(y + (exponent == 0)) + _from(y, 0)


def _normal(y: Any) -> Any:
    return -(y**2) / 2 - _LOG_ROOT_TWO_PI


def _gamma(y: Any, a: Any) -> Any:
    return _log_power(y, a - 1) - y - _gammaln(a)


def _beta(y: Any, a: Any, b: Any) -> Any:
    constant = _gammaln(a + b) - _gammaln(a) - _gammaln(b)
    return _log_power(y, a - 1) + _log_power(1 - y, b - 1) + constant


def _student(y: Any, df: Any) -> Any:
    constant = _gammaln((df + 1) / 2) - _gammaln(df / 2) - np.log(df * np.pi) / 2
    return constant - (df + 1) / 2 * np.log1p(y**2 / df)


def _triangular(y: Any, c: Any) -> Any:
    if not is_traced(c) and c.size == 1 and c.item() in (0, 1):
        return np.log(2 * (y if c.item() else 1 - y)) + _from(y, 0) + _from(-y, -1)
    return np.log(2 * np.minimum(y / c, (1 - y) / (1 - c))) + _from(c * (1 - c), 0)


def _truncated(y: Any, a: Any, b: Any) -> Any:
    if is_traced([a, b]):
        mass = np.log(_special("ndtr", -a) - _special("ndtr", -b))
    else:  # from the tail that does not cancel
        near, far = (_special("log_ndtr", np.where(a > 0, p, q)) for p, q in ((-a, b), (-b, a)))
        mass = near + np.log(-np.expm1(far - near))
    return _normal(y) - mass + _from(y, a) + _from(-y, -b)


def _binomial(k: Any, n: Any, p: Any) -> Any:
    if is_traced(n):
        raise InputError("logpmf can be traced only if the number of trials is constant")
    ways = _gammaln(n + 1) - _gammaln(k + 1) - _gammaln(n - k + 1) + _from(-(n % 1), 0)
    return ways + _log_power(p, k) + _log_power(1 - p, n - k)


# By SciPy's name, with loc = 0 and scale = 1.
_CONTINUOUS: dict[str, Callable[..., Any]] = {
    "uniform": lambda y: _from(y, 0) + _from(-y, -1),
    "triang": _triangular,
    "norm": _normal,
    "halfnorm": lambda y: _normal(y) + math.log(2) + _from(y, 0),
    "truncnorm": _truncated,
    "beta": _beta,
    "lognorm": lambda y, s: _normal(np.log(y) / s) - np.log(y) - np.log(s),
    "expon": lambda y: _from(y, 0) - y,
    "gamma": _gamma,
    "erlang": _gamma,
    "chi2": lambda y, df: _gamma(y / 2, df / 2) - math.log(2),
    "invgamma": lambda y, a: -(a + 1) * np.log(y) - 1 / y - _gammaln(a),
    "weibull_min": lambda y, c: np.log(c) + _log_power(y, c - 1) - y**c,
    "pareto": lambda y, b: np.log(b) - (b + 1) * np.log(y) + _from(y, 1),
    "t": _student,
    "cauchy": lambda y: -np.log1p(y**2) - math.log(math.pi),
    "laplace": lambda y: -np.abs(y) - math.log(2),
    "logistic": lambda y: -np.logaddexp(0, y) - np.logaddexp(0, -y),
}
_DISCRETE: dict[str, Callable[..., Any]] = {
    "bernoulli": lambda k, p: _binomial(k, np.ones(()), p),
    "binom": _binomial,
    "poisson": lambda k, mu: _log_power(mu, k) - mu - _gammaln(k + 1),
    "geom": lambda k, p: _log_power(1 - p, k - 1) + np.log(p) + _from(k, 1),
}


def arguments(family: Any, args: Any, options: dict[str, Any]) -> list[Any]:
    """The shape arguments of a SciPy law, then its loc and its scale."""
    keys = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {"loc": 0, "scale": 1} | dict(zip(keys, args, strict=False)) | options
    if len(args) > len(keys) or given.keys() != set(keys):
        raise InputError(f"{family.name} takes the arguments {', '.join(keys)}")
    return [given[key] for key in keys]


def _formula(family: Any, method: str, known: dict[str, Callable[..., Any]]) -> Callable[..., Any]:
    if family.name not in known or not type(family).__module__.startswith("scipy.stats"):
        raise InputError(
            f"{method} can be traced for {', '.join(known)}, but not for {family.name}"
        )
    return known[family.name]


def logpdf(family: Any, x: Any, *args: Any, **options: Any) -> Any:
    formula = _formula(family, "logpdf", _CONTINUOUS)
    *shapes, loc, scale = map(operand, arguments(family, args, options))
    return formula((operand(x) - loc) / scale, *shapes) - np.log(scale)


def logpmf(family: Any, k: Any, *args: Any, **options: Any) -> Any:
    formula = _formula(family, "logpmf", _DISCRETE)
    *shapes, loc, _ = map(operand, arguments(family, args, options))
    if is_traced([k, loc]) or ((operand(k) - loc) % 1).any():
        raise InputError("logpmf can be traced only at constant whole numbers, such as data")
    return formula(operand(k) - loc, *shapes)


def of_normal(method: str, family: Any, x: Any, *args: Any, **options: Any) -> Any:
    """The method pdf, cdf, sf or ppf."""
    _formula(family, method, {"norm": _normal})
    if method == "pdf":
        return np.exp(logpdf(family, x, *args, **options))
    loc, scale = map(operand, arguments(family, args, options))
    if method == "ppf":
        return loc + scale * _special("ndtri", operand(x)) + 0 * np.log(scale)
    y = (operand(x) - loc) / scale
    return _special("ndtr", y if method == "cdf" else -y) + 0 * np.log(scale)


def multivariate_normal(x: Any, mean: Any = None, cov: Any = 1) -> Any:
    """At one point, or at each row of a matrix."""
    x, cov = operand(x), operand(cov)
    size = (len(cov) if cov.ndim else 1) if mean is None else np.size(operand(mean))
    if x.ndim > 2 or (size > 1 and x.shape[-1:] != (size,)):
        raise InputError(f"a normal law of {size} coordinates has no density at shape {x.shape}")
    factor = np.linalg.cholesky(cov if cov.ndim == 2 else np.diag(cov * np.ones(size)))
    centred = x.reshape(-1, size) - (0 if mean is None else operand(mean))
    y = np.linalg.solve(factor, centred.T)
    return np.squeeze(np.sum(_normal(y), axis=0)) - np.sum(np.log(np.diag(factor)))
