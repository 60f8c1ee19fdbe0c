"""A passage problem on a box, as a finite chain on a grid.

Each next state is shared among the grid's states around it. No entry of that chain's matrix is
negative, so its solutions keep their relative accuracy however small they are. It tells where paths
spend their time, and so where a residual must be small.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from certify.core import Floats, NotCertified, runtime
from certify.core.interval import Box
from certify.core.tape import Program
from certify.core.theorems.relative import Confined
from certify.learn.grid import Basis
from certify.questions.passage.problem import Problem
from certify.questions.passage.relative import tuning


class Rows(NamedTuple):
    """The equation at some states. `ahead` applies H to the functions of each basis. `gaps` has a
    row for each exit: how far g may be off, since u is only bracketed beyond it."""

    ahead: list[sparse.csr_array]
    g: Floats
    gaps: Floats


def _some_rows(
    problem: Problem, confined: Confined, x: Floats, bases: list[Basis], count: int
) -> Rows:
    data, n = (
        problem.transitions(x, (), count, deep=count > tuning.PILOT_NODES),
        x.shape[1],
    )
    # Stopped states are left out if the step is undefined there.
    row = data.row if data.x.shape[1] == n else np.flatnonzero(problem.running(x))[data.row]
    g, h = data.weight * data.terms[:2]
    gaps = np.zeros((len(confined.exits), n))
    for gap, face in zip(gaps, confined.exits, strict=True):
        out = np.flatnonzero((h > 0) & ((data.y[face.axis] - face.face) * (2 * face.side - 1) > 0))
        low, high = Program([face.value], problem.chain.x).bounds(Box.point(data.y[:, out])).rows(0)
        gap += np.bincount(row[out], h[out] * (high - low) / 2, n)
        g[out] += h[out] * (high + low) / 2
        h[out] = 0
    live = np.flatnonzero(h)
    starts = np.searchsorted(row[live], np.arange(n + 1))
    chances = sparse.csr_array((h[live], np.arange(len(live)), starts), shape=(n, len(live)))
    ahead = [chances @ basis.at(data.y[:, live]) for basis in bases]
    return Rows(ahead, np.bincount(row, g, n).astype(np.float64), gaps)


def rows(problem: Problem, confined: Confined, x: Floats, bases: list[Basis], count: int) -> Rows:
    """From about `count` next states for each column of x."""
    parts = []
    for part in np.array_split(x, x.shape[1] * count // tuning.TRANSITIONS_AT_ONCE + 1, axis=1):
        runtime.checkpoint()
        parts.append(_some_rows(problem, confined, part, bases, count))
    ahead, g, gaps = zip(*parts, strict=True)
    stacked = [sparse.vstack(blocks, format="csr") for blocks in zip(*ahead, strict=True)]
    return Rows(stacked, np.concatenate(g), np.hstack(gaps))


@dataclass
class Collocation:
    """The first basis of `rows` is `hats`, and its states are the grid's. `at` holds the states
    asked for that have not stopped."""

    hats: Basis
    rows: Rows
    at: Floats

    def __post_init__(self) -> None:
        moves = self.rows.ahead[0]
        matrix = sparse.csc_array(sparse.eye_array(moves.shape[0]) - moves)
        try:  # pivots on the diagonal subtract nothing but from the diagonal itself
            self._factors = splu(matrix, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
        except RuntimeError:
            raise NotCertified("the chain seems never to leave a part of the box") from None
        self.steps = self.total(np.ones(moves.shape[0]))
        if not ((self.steps > 0) & (self.steps < tuning.MOST_STEPS)).all():
            raise NotCertified("the chain seems never to leave a part of the box")
        self.u, self.starts = self.total(self.rows.g), self.hats.at(self.at)
        earned = self.starts @ self.total(np.abs(self.rows.g))
        self.sizes = np.maximum(np.abs(self.starts @ self.u), tuning.CANCELLATION * earned)
        # Where u is 0, any bracket is wide.
        self.sizes[self.sizes < tuning.LEAST_VALUE] = max(np.abs(self.u).max(), tuning.LEAST_VALUE)

    def total(self, reward: Floats) -> Floats:
        """The sum of H^k reward."""
        return np.asarray(self._factors.solve(reward))

    def cost(self, residual: Floats) -> float:
        """The largest relative error that a residual causes at the states asked for."""
        return float((self.starts @ self.total(residual) / self.sizes).max())

    def visits(self) -> Floats:
        """What a unit of residual at each state adds to the relative errors. Paths from all the
        other states count a little, so that the bracket says something there too."""
        others = tuning.OTHER_STARTS / np.maximum(np.abs(self.u), self.sizes.min()) / len(self.u)
        first = self.starts.T @ (1 / self.sizes) / len(self.sizes) + others
        return np.asarray(np.maximum(self._factors.solve(first, "T"), others))

    def increments(self, u: Floats) -> Floats:
        """About the mean size of g + h u(X_1) - u(x), with which an enclosure's width grows."""
        moves = self.rows.ahead[0].tocoo()
        within = np.bincount(moves.row, moves.data * np.abs(u[moves.col] - u[moves.row]), len(u))
        return np.asarray(within + np.abs(self.rows.g - (1 - moves.sum(axis=1)) * u))
