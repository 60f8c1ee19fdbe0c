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
from certify.questions.passage.problem import Problem
from certify.questions.passage.relative import tuning
from certify.questions.passage.relative.collocation import Collocation, Rows, rows
from certify.simulation.frame import grid


class Tests(NamedTuple):
    """The equation at some active states. `falls` takes a function's coefficients to v - Hv."""

    states: Floats
    falls: sparse.csr_array
    g: Floats
    gaps: Floats

    @staticmethod
    def of(basis: Basis, states: Floats, found: Rows, kept: Bools | slice = slice(None)) -> Tests:
        falls = (basis.at(states) - found.ahead[-1])[kept]
        return Tests(states[:, kept], falls, found.g[kept], found.gaps.sum(axis=0)[kept])

    def plus(self, other: Tests) -> Tests:
        falls = sparse.vstack([self.falls, other.falls], format="csr")
        rest = np.append(self.g, other.g), np.append(self.gaps, other.gaps)
        return Tests(np.hstack([self.states, other.states]), falls, *rest)

    def error(self, hats: Basis, coefficients: Floats) -> Floats:
        """The largest residual around each state of the grid."""
        return _spread(hats, self.states, np.abs(self.g - self.falls @ coefficients) + self.gaps)


class Fit(NamedTuple):
    """The solution has these coefficients in `basis`. `wanted` is the unit that the precision
    allows on the chain's grid, and `error` the residual that was measured. `solve` gives the
    coefficients for any reward on the grid."""

    chain: Collocation
    basis: Basis
    coefficients: Floats
    wanted: Floats
    error: Floats
    solve: Callable[[Floats], Floats]
    tests: Tests

    def values(self, x: Floats) -> Floats:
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


def _least_squares(matrix: sparse.csr_array, unit: Floats) -> Callable[[Floats], Floats]:
    """Solves matrix @ x = g as nearly as can be, in units. QR keeps the digits that a long wait
    needs, and serves every g."""
    runtime.checkpoint()
    weighted, size = sparse.diags_array(1 / unit) @ matrix, matrix.shape[1]
    scale = abs(weighted).max(axis=0).toarray().ravel() + 1 / tuning.MOST_STEPS / unit.max()
    ridge = sparse.eye_array(size) / tuning.MOST_STEPS  # for the functions that no row sees
    stacked = sparse.vstack([weighted @ sparse.diags_array(1 / scale), ridge])
    factors, reflectors = torch.geqrf(torch.from_numpy(stacked.toarray()))
    triangle = factors[:size].triu()

    def solve(g: Floats) -> Floats:
        b = torch.from_numpy(np.pad(g / unit, (0, size)))[:, None]
        turned = torch.ormqr(factors, reflectors, b, transpose=True)[:size]
        found = torch.linalg.solve_triangular(triangle, turned, upper=True)
        return np.asarray(found[:, 0].numpy() / scale)

    return solve


def smooth_basis(hats: Basis, integer: Bools) -> Basis:
    """Cubics with half the grid's knots on a real axis, so that a fit cannot hide between them."""
    listed = integer.all() | integer & [np.ptp(line) < len(line) for line in hats.lines]
    lines = [
        line if whole else np.union1d(line[::2], line[-1:])
        for line, whole in zip(hats.lines, listed, strict=True)
    ]
    return Basis(tuple(lines), tuple(1 if whole else 3 for whole in listed))


def _near_errors(hats: Basis, weights: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Random states within a piece of the grid's, more of them near those that weigh more."""
    chosen = np.unravel_index(
        rng.choice(len(weights), count, p=weights / weights.sum()), hats.shape
    )
    places = np.array(chosen) + rng.uniform(-1, 1, (len(chosen), count))
    return np.array(
        [np.interp(p, range(len(x)), x) for p, x in zip(places, hats.lines, strict=True)]
    )


def fit(
    problem: Problem, confined: Confined, chain: Collocation, count: int, earlier: Fit | None
) -> Fit:
    """`chain` has rows for the smooth basis too. The tests between the grid's states take another
    quadrature, so that they see that error as well."""
    hats, integer = chain.hats, problem.chain.integer
    basis, allowed = smooth_basis(hats, integer), tuning.UNIT_SHARE * problem.question.precision

    def tests_at(x: Floats) -> Tests:
        x = np.where(integer[:, None], x.round(), x)
        x = np.hstack([chain.at, x[:, problem.running(x)]])
        return Tests.of(
            basis, x, rows(problem, confined, x, [basis], round(tuning.TEST_NODES * count))
        )

    tests = Tests.of(basis, hats.states, chain.rows, problem.running(hats.states))
    tests = tests.plus(tests_at(grid([(line[1:] + line[:-1]) / 2 for line in hats.lines])))
    here, error = basis.at(hats.states), _spread(hats, tests.states, tests.gaps)
    if earlier:
        error += tuning.EARLIER_ERROR * (earlier.chain.hats.at(hats.states) @ earlier.error)
    solve: Callable[[Floats], Floats] = chain.total
    wanted = _wanted(chain, chain.u, allowed)
    for _ in range(1 if earlier or integer.all() else 2):  # a second gives way where it must
        if not integer.all():
            solve = _least_squares(here - chain.rows.ahead[1], wanted + error)
        coefficients = solve(chain.rows.g)
        wanted, error = (
            _wanted(chain, here @ coefficients, allowed),
            tests.error(hats, coefficients),
        )
    # A residual that matters peaks at a kink of u, which the tests so far may have missed.
    weights = (error / (wanted + error)) ** 2
    if extra := int(min(tuning.TESTS_AT_A_PEAK * weights.sum(), len(weights))):
        tests = tests.plus(tests_at(_near_errors(hats, weights, extra, problem.task.rng)))
    return Fit(chain, basis, coefficients, wanted, tests.error(hats, coefficients), solve, tests)


def witnesses(found: Fit, integer: Bools) -> Witnesses:
    chain, hats, needed = found.chain, found.chain.hats, tuning.ERROR_MARGIN * found.error
    if not integer.all():
        needed = 1 / _gentle(1 / (needed + tuning.LEAST_VALUE), hats.shape, tuning.ERROR_RATIO)
    left = max(1 - chain.cost(needed) / chain.cost(found.wanted), tuning.LEAST_LEFT)
    unit = needed + left * found.wanted
    # w - Hw is near its source. Where it falls short of the unit, the source is raised.
    kept, source = tuning.DRIFT_KEPT * (hats.at(found.tests.states) @ unit), unit.copy()
    for _ in range(tuning.DRIFT_ROUNDS):
        w = found.solve(source)
        short = kept - found.tests.falls @ w
        if (short <= tuning.DRIFT_LOST * kept).all():
            break
        source += _spread(hats, found.tests.states, short)
    freeze = found.basis.table if integer.all() else found.basis.freeze
    return Witnesses(freeze(found.coefficients), hats.table(unit), freeze(w))
