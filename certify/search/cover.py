"""The adaptive cover: refine the cells whose scores are highest until the goals are met."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from certify.core import Floats, Ints, OutOfTime, runtime
from certify.core.engines import DEEPEST, LEVEL_OFFSET, Draws, Scores
from certify.core.interval import Box
from certify.core.model import HUGE, Support
from certify.search import pilot, refinement, tuning

_DEEPEN, _DONE = -1, -2  # what to do with a cell, besides halving it along an axis
Limit = Literal["budget", "time limit"]


class Forecast(NamedTuple):
    """The ends that a sampled test is expected to find. They bound nothing."""

    low: Floats
    high: Floats


Value = TypeVar("Value", Box, Forecast)


class Assessment(NamedTuple, Generic[Value]):
    """The scores on some cells, one to a column, with estimates of what would narrow them."""

    value: Value
    state_error: Floats  # for each axis, the part of the width that halving it would reduce
    noise_error: Floats  # the part that a higher level would reduce
    operations: Floats  # the cost
    evaluations: Floats  # the number of noise boxes or of random maps


def _assess(
    scores: Scores, method: Callable[..., tuple[Box, Floats]], cells: Box, levels: Ints
) -> Assessment[Box]:
    rows, means = np.zeros((len(cells.low) + 3, cells.size)), []
    for part, integrand, (value, estimates) in scores.in_blocks(method, cells, levels):
        rows[:, part] = np.maximum(rows[:, part], estimates)
        means.append((part, integrand, value))
    rows[:-2] /= scores.units(cells)
    return Assessment(scores.from_means(cells, means), rows[:-3], *rows[-3:])


def assess(scores: Scores, cells: Box, levels: Ints) -> Assessment[Box]:
    """By a partition of the noise. The value is what `scores.enclose` gives under GUIDE."""
    return _assess(scores, refinement.measure, cells, levels)


def forecast(scores: Scores, cells: Box, levels: Ints, draws: Draws) -> Assessment[Forecast]:
    """From pilot draws."""
    value, *estimates = _assess(scores, partial(pilot.forecast, draws=draws), cells, levels)
    return Assessment(Forecast(*value), *estimates)


def affordable(scores: Scores) -> bool:
    """Whether a partition is likely to be fine enough: few dimensions, or few values."""
    values = (math.inf if n.law.atoms is None else len(n.law.atoms) for n in scores.noise)
    boxes = math.prod(min(count, tuning.BOXES_PER_COORDINATE) for count in values)
    return scores.independent and boxes <= tuning.MOST_BOXES


@dataclass(frozen=True)
class Goal:
    """Refinement stops at `aim`, or within `slack` of what a single state scores. It gives up once
    a state scores more than `hopeless`."""

    aim: float
    slack: float
    hopeless: float = math.inf


@dataclass(frozen=True)
class Found:
    """A cover, and what the search saw on it. Nothing here is a proved bound."""

    cover: Ints
    cells: Box
    scores: Floats  # the upper ends that a test is expected to find, with a column for each cell
    evaluations: Floats
    worst: Box  # the cell with the highest first score
    at_worst: float  # the highest first score seen at a single state
    limit: Limit | None  # what ended the search, if finer cells might still have helped


class _Search:
    """Every node of the tree has a column in each array; a leaf has no children."""

    def __init__(self, scores: Scores, goals: Sequence[Goal], draws: Draws | None) -> None:
        self._scores, self._draws = scores, draws
        self._states = Support(scores.inequality.support.axes)
        self._aims, self._slack, self._hopeless = np.array(
            [[g.aim, g.slack, g.hopeless] for g in goals]
        ).T
        self._floor = np.full(len(goals), -np.inf)
        if draws:
            first, self._last = tuning.FIRST_SAMPLED_LEVEL, tuning.LAST_SAMPLED_LEVEL
            self._deepen_ratio = tuning.DEEPEN_RATIO_SAMPLED
        else:
            level = -math.log2(goals[0].slack / tuning.BOXES_PER_SLACK)
            first = int(np.clip(level, -tuning.MOST_FIRST_LEVEL, tuning.MOST_FIRST_LEVEL))
            self._last = first + tuning.MOST_ADDED_LEVELS
            m = len(scores.noise)
            self._deepen_ratio = (
                tuning.DEEPEN_RATIO_EACH * m if m > 1 else tuning.DEEPEN_RATIO_ALONE
            )
        self.spent = 0.0
        self.limit: Limit | None = None
        self.cells, self.levels = self._states.domain, np.array([first])
        self.children = np.full((2, 1), -1)
        self.upper, self.action, self.cost, self.evaluations = self._examine(
            self.cells, self.levels
        )

    def _score(self, cells: Box, levels: Ints) -> Assessment[Box] | Assessment[Forecast]:
        if self._draws:
            return forecast(self._scores, cells, levels, self._draws)
        return assess(self._scores, cells, levels)

    def _examine(self, cells: Box, levels: Ints) -> tuple[Floats, Ints, Floats, Floats]:
        """Each cell's upper scores, the action that would lower them most, and its costs."""
        found = self._score(cells, levels)
        error, cost = np.nan_to_num(found.state_error, nan=HUGE, posinf=HUGE), found.operations
        noise = np.nan_to_num(found.noise_error, nan=HUGE, posinf=HUGE)
        infinite = np.isinf(cells.high - cells.low) & self._scores.matters[:, None]
        far = np.flatnonzero(infinite.any(axis=0) & (self._excess(found.value.high) > 0))
        if len(far):  # what a cell scores above its finite face is due to its being unbounded
            ends = (np.where(infinite, cells.anchor, end)[:, far] for end in cells)
            face = self._score(Box(*ends), levels[far])
            whole, near = found.value.high.clip(-HUGE, HUGE)[0, far], face.value.high[0]
            extra = whole - near.clip(-HUGE, HUGE / 2)
            error[:, far] = np.fmin(error[:, far], face.state_error)
            passes = self._excess(face.value.high) <= 0
            extra = np.maximum(extra, passes * error[:, far].max(axis=0) / 2)
            nearest = np.where(infinite, np.abs(cells.anchor), np.inf)[:, far].argmin(axis=0)
            error[nearest, far] = np.maximum(extra, 1e-200)
            noise[far] = np.minimum(noise[far], face.noise_error)
            cost[far] += face.operations
        width = np.minimum(cells.high - cells.low, HUGE) * self._scores.matters[:, None]
        divisible = width > tuning.NARROWEST * np.abs(cells.anchor) + 1 / HUGE
        error = (error + 1e-250 * width) * divisible  # with no other error, halve the widest axis
        total = error.sum(axis=0)
        action = np.where(total > 0, error.argmax(axis=0), _DONE)
        deepen = (noise > self._deepen_ratio * total) & (levels < self._last)
        self.spent += cost.sum() + tuning.ROUND_COST
        return found.value.high, np.where(deepen, _DEEPEN, action), cost, found.evaluations

    def _excess(self, upper: Floats) -> Floats:
        """How far each cell is above its goals, in units of their slack."""
        halfway = np.maximum(self._floor, -HUGE) / 2 + self._hopeless / 2
        targets = np.maximum(self._aims, np.minimum(self._floor + self._slack, halfway))
        return np.asarray(((upper.clip(-HUGE, HUGE).T - targets) / self._slack).max(axis=1))

    def _probe(self, nodes: Ints) -> None:
        """Score single states, and raise the floor: no cover can score less than they do."""
        points = Box.point(self._states.points(self.cells.columns(nodes)))
        levels = np.minimum(self.levels[nodes] + (0 if self._draws else 1), self._last)
        found = self._score(points, levels)
        self.spent += found.operations.sum()
        with np.errstate(invalid="ignore"):
            width = found.value.high - found.value.low
            limited = (found.noise_error > 0) & (levels < self._last)
            reached = np.where(limited, found.value.low, found.value.high)
            if not self._draws:
                share = np.minimum(tuning.PROBE_DOUBT * found.noise_error / (width[0] + 1e-300), 1)
                reached = np.where(limited, found.value.high - share * width, reached)
        self._floor = np.fmax(self._floor, np.fmax.reduce(reached, axis=1))

    def _refine(self, nodes: Ints) -> None:
        """The tree changes only after the new scores are known, since time may run out first."""
        deeper, halved = nodes[self.action[nodes] == _DEEPEN], nodes[self.action[nodes] >= 0]
        levels = self.levels[deeper] + (1 if self._draws else 2)
        halves = self._states.halve(self.cells.columns(halved), self.action[halved])
        inherited = np.tile(self.levels[halved], 2)
        assessed = self._examine(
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
            (self.upper, self.action, self.cost, self.evaluations), assessed, strict=True
        ):
            old[..., deeper] = new[..., : len(deeper)]
            arrays.append(np.concatenate([old, new[..., len(deeper) :]], axis=-1))
        self.upper, self.action, self.cost, self.evaluations = arrays

    def run(self, budget: float) -> None:
        most = min(tuning.MOST_CELLS, tuning.MOST_CELL_SIDES // len(self._states.axes))
        for turn in range(DEEPEST):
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
                ranks = np.geomspace(1, len(failing), tuning.PROBES).astype(int)
                self._probe(failing[np.unique(ranks) - 1])
            rest = tuning.ROUND_SHARE_OF_REST * (budget - self.spent)
            allowed = max(rest, tuning.ROUND_SHARE_OF_BUDGET * budget)
            count = max(1, int(np.searchsorted(np.cumsum(self.cost[failing]), allowed)))
            share = max(tuning.SMALL_ROUND, int(tuning.ROUND_SHARE_OF_CELLS * len(failing)))
            self._refine(failing[: min(count, share)])

    def _encoded(self) -> Ints:
        """The tree, as the core's `decode` reads it."""
        codes, layer = [], np.zeros(1, dtype=np.int64)
        while len(layer):
            inner = self.children[0, layer] >= 0
            codes.append(np.where(inner, self.action[layer], -(self.levels[layer] + LEVEL_OFFSET)))
            layer = self.children[:, layer[inner]].T.ravel()
        return np.concatenate(codes)

    def result(self) -> Found:
        leaves = np.flatnonzero(self.children[0] < 0)
        cells, upper = self.cells.columns(leaves), self.upper[:, leaves]
        worst, at_worst = cells.columns([upper[0].argmax()]), float(self._floor[0])
        evaluations = self.evaluations[leaves]
        return Found(self._encoded(), cells, upper, evaluations, worst, at_worst, self.limit)


def search(scores: Scores, goals: Sequence[Goal], budget: float, draws: Draws | None) -> Found:
    """`budget` counts operations, not seconds, so that a seed reproduces its run."""
    state = _Search(scores, goals, draws)
    try:
        with runtime.stopping_at_deadline():
            state.run(budget)
    except OutOfTime:
        state.limit = "time limit"
        runtime.current().hurried.set()
    return state.result()
