"""The values that one draw can take, and enclosures of their probabilities."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np

from certify.core import Floats, TooLarge
from certify.core.graph import apply
from certify.core.interval import EPSILON, TINY, Box, above, below
from certify.core.model import Law
from certify.core.tape import calculate

MOST_OUTCOMES = 1 << 23  # in one array
_NEGLIGIBLE = 1e-40  # the most that an unbounded law puts on its last value, which is a half-line
_HALVINGS = 133  # 2^-133 is below _NEGLIGIBLE


class Branches(NamedTuple):
    """`values` has an interval for each value, and `masses` a row for each value and a column for
    each set of parameters. A column is NaN unless its parameters are proved to be valid."""

    values: Box
    masses: Box


class TooManyOutcomes(TooLarge):
    def __init__(self) -> None:
        super().__init__(f"one step's outcomes, or their draws, number more than {MOST_OUTCOMES:,}")


def make_room(outcomes: float) -> None:
    if not outcomes <= MOST_OUTCOMES:
        raise TooManyOutcomes


def outward(low: Floats, high: Floats, roundings: int) -> Box:
    """Widens nonnegative ends that took this many roundings, each of a relative EPSILON / 2 or an
    underflow. The two roundings made here are covered too."""
    slack = (roundings + 2) * EPSILON
    return Box(np.maximum(low * (1 - slack) - TINY, 0), high * (1 + slack) + TINY)


def _counts(count: int, last: float | None = None) -> Box:
    """0, ..., count - 1. With `last`, the last value stands for all from there up to it."""
    values = np.arange(count, dtype=np.float64)
    return Box(values, values if last is None else np.append(values[:-1], last))


def weighted(weights: Box) -> Branches:
    """k has a probability in proportion to row k."""
    least, most = weights.low.sum(axis=0), weights.high.sum(axis=0)
    valid = (weights.low >= 0).all(axis=0) & (least > 0) & np.isfinite(most)
    low, high = outward(weights.low / most, weights.high / least, len(weights.low))
    high = np.where(weights.high > 0, high, 0)
    return Branches(_counts(len(low)), Box(low, np.where(valid, high, np.nan)))


def floor_of_uniform(n: Box) -> Branches:
    """The whole part of a draw that is uniform on [0, n]."""
    make_room((n.high.max() + 1) * n.size)
    k = Box.point(np.arange(max(n.high.max(), 1))[:, None])
    return weighted(calculate(lambda n, k: apply("min", apply("max", n - k, 0), 1), n, k))


def fixed(law: Law, reach: float) -> Branches:
    """A discrete law. If it is unbounded, its values are told apart at least as far as `reach`."""
    atoms, beyond = law.atoms, 0.0
    if atoms is None:
        cuts = (law.scale * 2.0**k + reach for k in itertools.count())
        cut = next(cut for cut in cuts if law.tail(cut, 0, 0) <= _NEGLIGIBLE)
        make_room(law.centre + cut - law.low)
        atoms, beyond = np.arange(law.low, math.ceil(law.centre + cut) + 2), law.tail(cut, 0, 0)
    balls = [law.moments(atom, atom)[0] for atom in atoms]
    masses = Box.column([max(below(p), 0) for p in balls], list(map(above, balls)))
    if law.atoms is not None:
        return Branches(Box.point(atoms), masses)
    masses.high[-1] = max(beyond, TINY)
    return Branches(Box(atoms, np.append(atoms[:-1], math.inf)), masses)


def _by_ratios(rises: Box, falls: Box) -> Box:
    """Weights with w[k + 1] falls[k] = w[k] rises[k], as products outwards from a weight of 1 at
    the mode. The factors are at most about 1, so an underflow is never magnified past TINY."""
    upward = np.arange(len(rises.low))[:, None] >= (rises.anchor > falls.anchor).sum(axis=0)
    top = Box(*(np.where(upward, a, b) for a, b in zip(rises, falls, strict=True)))
    bottom = Box(*(np.where(upward, b, a) for a, b in zip(rises, falls, strict=True)))
    ratios = np.where(top.high > 0, [top.low / bottom.high, top.high / bottom.low], 0)
    tame = (ratios[1] <= 1 + 1e-6).all(axis=0) & (rises.low >= 0).all(0) & (falls.low >= 0).all(0)

    def products(factors: Floats) -> Floats:
        one = np.ones_like(factors[:1])
        up = np.cumprod(np.vstack([one, np.where(upward, factors, 1)]), axis=0)
        down = np.cumprod(np.vstack([np.where(upward, 1, factors), one])[::-1], axis=0)
        return np.asarray(up * down[::-1])

    low, high = outward(products(ratios[0]), products(ratios[1]), 2 * len(upward))
    return Box(low, np.where(tame, high * products(np.sign(top.high)), np.nan))


def binomial(parameters: Box) -> Branches:
    n, p = parameters.rows(0), parameters.rows(1)
    whole = (n.low == n.high) & (n.low % 1 == 0) & (n.low >= 0)
    trials = np.where(whole, n.low, 0)
    make_room((trials.max() + 2) * p.size)
    k = np.arange(trials.max() + 1)[:, None]
    rises = calculate(lambda left, p: left * p, Box.point(np.maximum(trials - k, 0)), p)
    falls = calculate(lambda k, p: (k + 1) * (1 - p), Box.point(k), p)
    weights = _by_ratios(rises, falls)
    return weighted(Box(np.where(whole, weights.low, np.nan), weights.high))


def poisson(parameters: Box, reach: float) -> Branches:
    """Past twice the mean each mass is under half the one before, so the last value, which stands
    for all from there on, has at most twice its own mass."""
    count = 2 * max(parameters.high.max(), 0) + reach + _HALVINGS
    make_room(count * parameters.size)
    rises = Box(*(np.repeat(end, int(count), axis=0) for end in parameters))
    weights = _by_ratios(rises, Box.point(np.ones_like(rises.low).cumsum(axis=0)))
    weights.high[-1] *= 2
    return Branches(_counts(len(weights.low), math.inf), weighted(weights).masses)
