"""The three witnesses of relative residuals: the solution v, the unit of its residual, and w.

The bracket's width is the sum of the unit along a path. So the unit is made large where paths
seldom go or enclosures are costly, and small elsewhere.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage

from certify.core import Bools, Floats
from certify.core.theorems.relative import Confined, Solution
from certify.core.witnesses import TableWitness
from certify.learn import trainer
from certify.learn.grid import Basis
from certify.questions.passage import tuning
from certify.questions.passage.collocation import Collocation, Rows, rows
from certify.questions.passage.problem import Problem
from certify.simulation.frame import grid


class Fit(NamedTuple):
    """The solution has these coefficients in `basis`. The other arrays are on the chain's grid:
    `wanted` is the unit that the precision allows, and `error` the residual that was measured.
    `between` is the equation at the states `middles`, which were not fitted."""

    chain: Collocation
    basis: Basis
    coefficients: Floats
    wanted: Floats
    error: Floats
    middles: Floats
    between: Rows

    def __call__(self, x: Floats) -> Floats:
        return np.asarray(self.basis.at(x) @ self.coefficients)


class Witnesses(NamedTuple):
    v: Solution
    unit: TableWitness
    w: TableWitness


def _gentle(values: Floats, shape: Sequence[int]) -> Floats:
    """The largest function below the values that changes by a bounded factor between neighbours."""
    logs = np.log(values).reshape(shape)
    for axis, n in enumerate(shape):
        ramp = math.log(tuning.UNIT_RATIO) * np.arange(n)
        moved = np.moveaxis(logs, axis, -1)
        for _ in range(2):
            moved = (np.minimum.accumulate(moved - ramp, axis=-1) + ramp)[..., ::-1]
        logs = np.moveaxis(moved, -1, axis)
    return np.exp(logs).ravel()


def _wanted(chain: Collocation, u: Floats, allowed: float) -> Floats:
    """A unit that costs the relative error `allowed`, for about the least work."""
    visits, share = chain.visits(), tuning.RARITY_POWER
    shaped = (chain.increments(u) + tuning.LEAST_VALUE) ** (1 - share) * visits**-share
    even = 1 / visits
    unit = shaped / chain.cost(shaped) + tuning.EVEN_SHARE * even / chain.cost(even)
    unit = _gentle(unit, chain.hats.shape)
    return np.asarray(unit * allowed / chain.cost(unit) + tuning.ROUNDING * np.abs(u))


def _spread(hats: Basis, x: Floats, values: Floats) -> Floats:
    """For each state of the grid, the largest of the values at the states x next to it."""
    near, found = hats.at(x).tocoo(), np.zeros(math.prod(hats.shape))
    np.maximum.at(found, near.col, values[near.row] * (near.data > 0))
    return found


def _least_squares(matrix: Floats, g: Floats, unit: Floats) -> Floats:
    weighted = matrix / unit[:, None]
    scale = np.abs(weighted).max(axis=0) + 1 / tuning.MOST_STEPS / unit.max()
    A, b = torch.from_numpy(weighted / scale), torch.from_numpy(g / unit)
    return np.asarray(trainer.solve(A, b[:, None], A[:0])[:, 0].numpy() / scale)


def _middles(line: Floats, integer: bool) -> Floats:
    middles = (line[1:] + line[:-1]) / 2
    return np.union1d(np.floor(middles), line[-1:]) if integer else middles


def smooth_basis(hats: Basis, integer: Bools) -> Basis:
    """Cubics with half the grid's knots on a real axis, so that a fit cannot hide between them."""
    listed = integer.all() | integer & [np.ptp(line) < len(line) for line in hats.lines]
    lines = [
        line if whole else np.union1d(line[::2], line[-1:])
        for line, whole in zip(hats.lines, listed, strict=True)
    ]
    return Basis(tuple(lines), tuple(1 if whole else 3 for whole in listed))


def fit(problem: Problem, confined: Confined, chain: Collocation, count: int) -> Fit:
    """`chain` has rows for the smooth basis too. The test between the grid's states takes another
    quadrature, so that it sees that error as well."""
    hats, integer = chain.hats, problem.chain.integer
    basis, allowed = smooth_basis(hats, integer), tuning.UNIT_SHARE * problem.question.precision
    middles = grid([_middles(*pair) for pair in zip(hats.lines, integer, strict=True)])
    middles = middles[:, problem.running(middles)]
    between = rows(problem, confined, middles, [hats, basis], round(tuning.TEST_NODES * count))
    here, running = basis.at(hats.states), problem.running(hats.states)
    fitted, tested = here - chain.rows.ahead[1], basis.at(middles) - between.ahead[1]
    coefficients, error = chain.u, chain.rows.gaps.sum(axis=0)
    wanted = _wanted(chain, chain.u, allowed)
    for _ in range(1 if integer.all() else tuning.FITS):
        if not integer.all():
            coefficients = _least_squares(fitted.toarray(), chain.rows.g, wanted + error)
            wanted = _wanted(chain, here @ coefficients, allowed)
        own = np.abs(chain.rows.g - fitted @ coefficients) * running + chain.rows.gaps.sum(axis=0)
        other = np.abs(between.g - tested @ coefficients) + between.gaps.sum(axis=0)
        error = np.maximum(own, _spread(hats, middles, other))
    return Fit(chain, basis, coefficients, wanted, error, middles, between)


def witnesses(found: Fit, integer: Bools) -> Witnesses:
    chain, hats = found.chain, found.chain.hats
    v = (found.basis.table if integer.all() else found.basis.freeze)(found.coefficients)
    needed = tuning.ERROR_MARGIN * found.error
    if not integer.all():
        needed = ndimage.maximum_filter(needed.reshape(hats.shape), size=np.where(integer, 1, 3))
        needed = 1 / _gentle(1 / (needed.ravel() + tuning.LEAST_VALUE), hats.shape)
    left = max(1 - chain.cost(needed) / chain.cost(found.wanted), tuning.LEAST_LEFT)
    unit = needed + left * found.wanted
    # w - Hw is the source at the grid's states. Where it falls short between them, that is raised.
    at_middles, source = hats.at(found.middles), unit.copy()
    for _ in range(tuning.DRIFT_ROUNDS):
        w = chain.total(source)
        short = at_middles @ (tuning.DRIFT_KEPT * unit - w) + found.between.ahead[0] @ w
        if short.max() <= 0:
            break
        source += _spread(hats, found.middles, tuning.DRIFT_RAISE * short)
    return Witnesses(v, hats.table(unit), hats.table(w))
