"""Quantile functions whose parameters may move, and the operators that restrict a parameter.

docs/models.md proves the enclosures.
"""

import math
from functools import partial
from math import inf
from typing import Any

import numpy as np

from certify.core.graph.nodes import ONE, ZERO, apply
from certify.core.graph.operators.special import _quantile_at
from certify.core.graph.record import Operator
from certify.core.interval import Pair, larger, scalar, smaller

_NEGLIGIBLE = 2.0**-56  # a sum of probabilities stops at this share of the mode's
_TERM_ERROR = 2.0**-48  # bounds the error in a distribution function, for each term summed
_WIDEST = 2.0**16  # the largest variance at which probabilities are summed
_MOST_TRIALS = 2.0**52  # below it, whole numbers add exactly
_PADDING = 2.0**-40  # relative; it covers the few roundings in Chebyshev's bound


def _unless_negative(a: Any, test: Any) -> Any:
    return a + 0 * np.sqrt(np.minimum(test, 1.0))


def _first(al: float, ah: float, tl: float, th: float) -> Pair:
    return al, ah


# Each of these equals its first argument, and is defined only where the second has that sign.
_guard = partial(
    Operator,
    arity=2,
    value=_unless_negative,
    slopes=lambda y, a, t: [ONE, ZERO],
    ball=lambda a, t: a,
)
_guard("if_positive", domain=lambda y, a, t: (t, "positive"))(_first)
_guard("if_nonnegative", domain=lambda y, a, t: (t, "nonnegative"))(_first)


@scalar
def _summed(u: float, side: float, mode: float, a: float, b: float, c: float) -> float:
    """The least k with F(k) > u, for the law with p(k + 1) / p(k) = c (a - b k) / (k + 1).
    With a `side` of -1 or 1 it is a lower or an upper bound, which may be infinite."""
    below, weight, first = 0.0, 1.0, mode
    while first > 0 and weight > _NEGLIGIBLE:
        weight *= first / (c * (a - b * (first - 1)))
        below, first = below + weight, first - 1
    above, weight, last = 1.0, 1.0, mode
    while weight > _NEGLIGIBLE:
        weight *= c * (a - b * last) / (last + 1)
        above, last = above + weight, last + 1
    level = u + side * _TERM_ERROR * (last - first + 2)
    if side != 0 and not 0 < level < 1:
        return 0.0 if side < 0 else inf
    excess, weight, k = below + 1 - level * (below + above), 1.0, mode
    while k > first and excess > weight:
        excess, weight, k = excess - weight, weight * (k / (c * (a - b * (k - 1)))), k - 1
    while k < last and excess <= 0:
        weight *= c * (a - b * k) / (k + 1)
        excess, k = excess + weight, k + 1
    return k


@scalar
def _from_moments(u: float, side: float, mean: float, variance: float, skew: float) -> float:
    """Chebyshev's bound on a quantile, or with a `side` of 0 its Cornish-Fisher expansion.
    `skew` is the third cumulant over the second."""
    tail = u if side < 0 else 1 - u
    if side == 0:
        z = _quantile_at(smaller(larger(u, 1e-300), 1 - 2.0**-53))
        return larger(np.floor(mean + z * math.sqrt(variance) + skew * (z * z - 1) / 6 + 0.5), 0.0)
    if tail <= 0:
        return 0.0 if side < 0 else inf
    reach = math.sqrt((variance + 1) / tail)
    return larger(np.floor(mean + side * (reach + _PADDING * (mean + reach) + 1)), 0.0)


@scalar
def _binomial_at(u: float, side: float, trials: float, p: float) -> float:
    n = np.floor(larger(trials, 0.0))
    if n == 0 or p <= 0:
        return 0.0
    if p >= 1 or n == inf:
        return n
    mean, variance = n * p, n * p * (1 - p)
    if variance > _WIDEST or n > _MOST_TRIALS:
        return smaller(_from_moments(u, side, mean, variance, 1 - 2 * p), n)
    return smaller(_summed(u, side, smaller(np.floor(mean + p), n), n, 1.0, p / (1 - p)), n)


@scalar
def _poisson_at(u: float, side: float, mean: float) -> float:
    if mean <= 0 or mean == inf:
        return larger(mean, 0.0)
    if mean > _WIDEST:
        return _from_moments(u, side, mean, mean, 1.0)
    return _summed(u, side, np.floor(mean), 1.0, 0.0, mean)


@scalar
def _level(u: float) -> float:
    return smaller(larger(u, 0.0), 1.0)


_count = partial(Operator, integer="always", loops=True)


@_count(
    "binomial",
    3,
    lambda u, n, p: _binomial_at(u, 0.0, n, p) if n >= 0 and 0 <= p <= 1 else math.nan,
    domain=lambda y, u, n, p: (apply("min", n, apply("min", p, 1 - p)), "nonnegative"),
)
def _binomial(ul: float, uh: float, nl: float, nh: float, pl: float, ph: float) -> Pair:
    """The quantile at u of the successes in floor(n) trials. It increases in u, n and p."""
    return _binomial_at(_level(ul), -1.0, nl, pl), _binomial_at(_level(uh), 1.0, nh, ph)


@_count(
    "poisson",
    2,
    lambda u, mean: _poisson_at(u, 0.0, mean) if mean >= 0 else math.nan,
    domain=lambda y, u, mean: (mean, "nonnegative"),
)
def _poisson(ul: float, uh: float, ml: float, mh: float) -> Pair:
    """The quantile at u. It increases in u and in the mean."""
    return _poisson_at(_level(ul), -1.0, ml), _poisson_at(_level(uh), 1.0, mh)
