"""The three witnesses of relative residuals: the solution v, the unit of its residual, and w.

The bracket's width is the sum of the unit along a path. So the unit is made large where paths
seldom go or enclosures are costly, and small elsewhere.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse

from certify.core import Bools, Floats, runtime
from certify.core.theorems.relative import Confined, Solution
from certify.core.witnesses import TableWitness
from certify.learn.grid import Basis
from certify.questions.passage import tuning
from certify.questions.passage.collocation import Collocation, rows
from certify.questions.passage.problem import Problem
from certify.simulation.frame import grid


class Fit(NamedTuple):
    """The solution has these coefficients in `basis`. `wanted` is the unit that the precision
    allows on the chain's grid, and `error` the residual that was measured.

    `solve` gives coefficients for any reward on the grid. `tested` are the states that are active,
    of the grid and between its states, and `falls` takes coefficients to v - Hv there.
    """

    chain: Collocation
    basis: Basis
    coefficients: Floats
    wanted: Floats
    error: Floats
    solve: Callable[[Floats], Floats]
    tested: Floats
    falls: sparse.csr_array

    def __call__(self, x: Floats) -> Floats:
        return np.asarray(self.basis.at(x) @ self.coefficients)


class Witnesses(NamedTuple):
    v: Solution
    unit: TableWitness
    w: Solution


def _gentle(values: Floats, shape: Sequence[int], ratio: float) -> Floats:
    """The largest function below the values that changes by at most `ratio` between neighbours."""
    logs = np.log(values).reshape(shape)
    for axis, n in enumerate(shape):
        ramp = math.log(ratio) * np.arange(n)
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
    unit = _gentle(unit, chain.hats.shape, tuning.UNIT_RATIO)
    return np.asarray(unit * allowed / chain.cost(unit) + tuning.ROUNDING * np.abs(u))


def _spread(hats: Basis, x: Floats, values: Floats) -> Floats:
    """For each state of the grid, the largest of the values at the states x next to it."""
    near, found = hats.at(x).tocoo(), np.zeros(math.prod(hats.shape))
    np.maximum.at(found, near.col, values[near.row] * (near.data > 0))
    return found


def _least_squares(matrix: Floats, unit: Floats) -> Callable[[Floats], Floats]:
    """Solves matrix @ x = g as nearly as can be, in units. QR keeps the digits that a long wait
    needs, and serves every g."""
    runtime.checkpoint()
    weighted = matrix / unit[:, None]
    scale, size = np.abs(weighted).max(axis=0) + 1 / tuning.MOST_STEPS / unit.max(), matrix.shape[1]
    ridge = np.eye(size) / tuning.MOST_STEPS  # for the functions that no row sees
    factors, reflectors = torch.geqrf(torch.from_numpy(np.vstack([weighted / scale, ridge])))
    triangle = factors[:size].triu()

    def solve(g: Floats) -> Floats:
        b = torch.from_numpy(np.pad(g / unit, (0, size)))[:, None]
        turned = torch.ormqr(factors, reflectors, b, transpose=True)[:size]
        return np.asarray(torch.linalg.solve_triangular(triangle, turned, upper=True)[:, 0]) / scale

    return solve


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
    between = rows(problem, confined, middles, [basis], round(tuning.TEST_NODES * count))
    here, running = basis.at(hats.states), np.flatnonzero(problem.running(hats.states))
    fitted, tested = here - chain.rows.ahead[1], np.hstack([hats.states[:, running], middles])
    falls = sparse.vstack([fitted[running], basis.at(middles) - between.ahead[0]], format="csr")
    g = np.append(chain.rows.g[running], between.g)
    gaps = np.hstack([chain.rows.gaps[:, running], between.gaps]).sum(axis=0)
    solve, error, wanted = (
        chain.total,
        _spread(hats, tested, gaps),
        _wanted(chain, chain.u, allowed),
    )
    for _ in range(1 if integer.all() else tuning.FITS):
        if not integer.all():
            solve = _least_squares(fitted.toarray(), wanted + error)
        coefficients = solve(chain.rows.g)
        wanted = _wanted(chain, here @ coefficients, allowed)
        error = _spread(hats, tested, np.abs(g - falls @ coefficients) + gaps)
    return Fit(chain, basis, coefficients, wanted, error, solve, tested, falls)


def witnesses(found: Fit, integer: Bools) -> Witnesses:
    chain, hats, needed = found.chain, found.chain.hats, tuning.ERROR_MARGIN * found.error
    if not integer.all():
        needed = 1 / _gentle(1 / (needed + tuning.LEAST_VALUE), hats.shape, tuning.ERROR_RATIO)
    left = max(1 - chain.cost(needed) / chain.cost(found.wanted), tuning.LEAST_LEFT)
    unit = needed + left * found.wanted
    # w - Hw is near its source. Where it falls short of the unit, the source is raised.
    kept, source = tuning.DRIFT_KEPT * (hats.at(found.tested) @ unit), unit.copy()
    for _ in range(tuning.DRIFT_ROUNDS):
        w = found.solve(source)
        short = kept - found.falls @ w
        if (short <= tuning.DRIFT_LOST * kept).all():
            break
        source += _spread(hats, found.tested, tuning.DRIFT_RAISE * short)
    freeze = found.basis.table if integer.all() else found.basis.freeze
    return Witnesses(freeze(found.coefficients), hats.table(unit), freeze(w))
