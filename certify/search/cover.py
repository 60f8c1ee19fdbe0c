"""The adaptive cover: refine the cells whose scores are highest until the goals are met."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from certify.core import Floats, Ints, OutOfTime, runtime
from certify.core.engines import FEWEST_LEVEL, Draws, Scores
from certify.core.engines.cells import cover
from certify.core.interval import Box
from certify.core.model import HUGE, Support

_DEEPEN, _DONE = -1, -2  # what to do with a cell, besides halving it along an axis
_MOST_CELLS = 3_000_000  # in up to four dimensions; fewer in more
_MOST_SAMPLES_LEVEL = 20
_ROUND_COST = 2e5


@dataclass(frozen=True)
class Goal:
    """Refinement stops at `aim`, or within `slack` of what a single state scores. It gives up once
    a state scores more than `hopeless`."""

    aim: float
    slack: float
    hopeless: float = math.inf


@dataclass(frozen=True)
class Found:
    """`bounds` are rigorous if the noise was partitioned. From pilot draws they are only a guess,
    to be tested on fresh ones. `worst` is the cell with the highest first score. `limit` is what
    ended the search, if finer cells might still have helped."""

    cover: Ints
    bounds: Floats
    cells: Box
    scores: Floats
    evaluations: Floats
    worst: Box
    at_worst: float
    limit: Literal["budget", "time limit"] | None


class _Search:
    """Every node of the tree has a column in each array; a leaf has no children."""

    def __init__(self, scores: Scores, goals: Sequence[Goal], draws: Draws | None) -> None:
        self._scores, self._draws = scores, draws
        self._states = Support(scores.inequality.support.axes)
        self._aims, self._slack, self._hopeless = np.array(
            [[g.aim, g.slack, g.hopeless] for g in goals]
        ).T
        self._floor = np.full(len(goals), -np.inf)
        accuracy = int(np.clip(-math.log2(goals[0].slack / 8), -100, 100))
        self._first = FEWEST_LEVEL + 1 if draws else accuracy
        self._last = _MOST_SAMPLES_LEVEL if draws else self._first + 24
        dimensions = min(len(scores.noise), 3)  # the more there are, the more a level costs
        self._balance = 1.5 if draws else 0.8 * dimensions if dimensions > 1 else 0.5
        self.spent = 0.0
        self.limit: Literal["budget", "time limit"] | None = None
        self.cells, self.levels = self._states.domain, np.array([self._first])
        self.children = np.full((2, 1), -1)
        self.upper, self.action, self.work, self.evaluations = self._assess(self.cells, self.levels)

    def _assess(self, cells: Box, levels: Ints) -> tuple[Floats, Ints, Floats, Floats]:
        found = self._scores(cells, levels, self._draws)
        blame, work = np.nan_to_num(found.state_error, nan=HUGE, posinf=HUGE), found.work
        noise = np.nan_to_num(found.noise_error, nan=HUGE, posinf=HUGE)
        infinite = np.isinf(cells.high - cells.low) & self._scores.matters[:, None]
        far = np.flatnonzero(infinite.any(axis=0) & (self._excess(found.value.high) > 0))
        if len(far):  # what a cell scores above its finite face is due to its being unbounded
            ends = (np.where(infinite, cells.anchor, end)[:, far] for end in cells)
            face = self._scores(Box(*ends), levels[far], self._draws)
            whole, near = found.value.high.clip(-HUGE, HUGE)[0, far], face.value.high[0]
            extra = whole - near.clip(-HUGE, HUGE / 2)
            blame[:, far] = np.fmin(blame[:, far], face.state_error)
            passes = self._excess(face.value.high) <= 0
            extra = np.maximum(extra, passes * blame[:, far].max(axis=0) / 2)
            nearest = np.where(infinite, np.abs(cells.anchor), np.inf)[:, far].argmin(axis=0)
            blame[nearest, far] = np.maximum(extra, 1e-200)
            noise[far] = np.minimum(noise[far], face.noise_error)
            work[far] += face.work
        width = np.minimum(cells.high - cells.low, HUGE) * self._scores.matters[:, None]
        blame = (blame + 1e-250 * width) * (width > 1e-13 * np.abs(cells.anchor) + 1e-100)
        total = blame.sum(axis=0)
        action = np.where(total > 0, blame.argmax(axis=0), _DONE)
        deepen = (noise > self._balance * total) & (levels < self._last)
        self.spent += work.sum() + _ROUND_COST
        return found.value.high, np.where(deepen, _DEEPEN, action), work, found.evaluations

    def _excess(self, upper: Floats) -> Floats:
        halfway = np.maximum(self._floor, -HUGE) / 2 + self._hopeless / 2
        targets = np.maximum(self._aims, np.minimum(self._floor + self._slack, halfway))
        return np.asarray(((upper.clip(-HUGE, HUGE).T - targets) / self._slack).max(axis=1))

    def _probe(self, nodes: Ints) -> None:
        """No cover can score less than a single state does."""
        points = Box.point(self._states.points(self.cells.columns(nodes)))
        levels = np.minimum(self.levels[nodes] + (0 if self._draws else 1), self._last)
        found = self._scores(points, levels, self._draws)
        self.spent += found.work.sum()
        with np.errstate(invalid="ignore"):
            width = found.value.high - found.value.low
            limited = (found.noise_error > 0) & (levels < self._last)
            reached = np.where(limited, found.value.low, found.value.high)
            if not self._draws:
                share = np.minimum(6 * found.noise_error / (width[0] + 1e-300), 1)
                reached = np.where(limited, found.value.high - share * width, reached)
        self._floor = np.fmax(self._floor, np.fmax.reduce(reached, axis=1))

    def _refine(self, nodes: Ints) -> None:
        """The tree changes only after the new scores are known, since time may run out first."""
        deeper, halved = nodes[self.action[nodes] == _DEEPEN], nodes[self.action[nodes] >= 0]
        levels = self.levels[deeper] + (1 if self._draws else 2)
        halves = self._states.halve(self.cells.columns(halved), self.action[halved])
        inherited = np.tile(self.levels[halved], 2)
        assessed = self._assess(
            Box.join([self.cells.columns(deeper), *halves]), np.concatenate([levels, inherited])
        )
        self.levels[deeper] = levels
        fresh = self.cells.size + np.arange(2 * len(halved))
        self.children[:, halved] = fresh.reshape(2, -1)
        self.cells = Box.join([self.cells, *halves])
        self.levels = np.concatenate([self.levels, inherited])
        self.children = np.hstack([self.children, np.full((2, len(fresh)), -1)])
        arrays: list[NDArray[Any]] = []
        for old, new in zip(
            (self.upper, self.action, self.work, self.evaluations), assessed, strict=True
        ):
            old[..., deeper] = new[..., : len(deeper)]
            arrays.append(np.concatenate([old, new[..., len(deeper) :]], axis=-1))
        self.upper, self.action, self.work, self.evaluations = arrays

    def run(self, budget: float) -> None:
        most = min(_MOST_CELLS, 4 * _MOST_CELLS // len(self._states.axes))
        for turn in range(cover.DEEPEST):
            leaves = np.flatnonzero((self.children[0] < 0) & (self.action != _DONE))
            excess = self._excess(self.upper[:, leaves])
            failing = leaves[excess > 0][np.argsort(-excess[excess > 0], kind="stable")]
            if not len(failing) or (self._floor > self._hopeless).any():
                return
            runtime.checkpoint()
            if self.spent > budget or len(leaves) > most:
                if np.isfinite(self.upper[:, failing]).all():
                    self.limit = "budget"
                return
            if turn % 2:
                self._probe(failing[np.unique(np.geomspace(1, len(failing), 12).astype(int)) - 1])
            allowed = max((budget - self.spent) / 12, budget / 100)
            count = max(1, int(np.searchsorted(np.cumsum(self.work[failing]), allowed)))
            self._refine(failing[: min(count, max(128, 2 * len(failing) // 3))])

    def result(self) -> Found:
        leaves = np.flatnonzero(self.children[0] < 0)
        upper = self.upper[:, leaves]
        codes = cover.encode(self.action, self.children, self.levels)
        worst = self.cells.columns(leaves[[upper[0].argmax()]])
        cells, evaluations = self.cells.columns(leaves), self.evaluations[leaves]
        bounds, at_worst = upper.max(axis=1), float(self._floor[0])
        return Found(codes, bounds, cells, upper, evaluations, worst, at_worst, self.limit)


def search(scores: Scores, goals: Sequence[Goal], budget: float, draws: Draws | None) -> Found:
    """`budget` counts instructions, not seconds, so that a seed reproduces its run."""
    state = _Search(scores, goals, draws)
    try:
        with runtime.stopping_at_deadline():
            state.run(budget)
    except OutOfTime:
        state.limit = "time limit"
        runtime.current().hurried.set()
    return state.result()
