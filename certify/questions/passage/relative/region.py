"""The box of the relative residuals, and the grids in it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from certify.core import Floats, NotCertified
from certify.core.interval import Box
from certify.core.tape import Program
from certify.core.theorems import passage as theorems
from certify.core.theorems.relative import Confined, Ends, Exit
from certify.learn.grid import Anchor, Basis, graded_line, respaced
from certify.questions.passage.problem import Problem
from certify.questions.passage.relative import tuning, units
from certify.questions.passage.relative.collocation import Collocation, rows


def step_lengths(problem: Problem, at: Floats) -> Floats:
    """A typical length of a step along each axis, from the state that moves least."""
    data = problem.transitions(at, (), tuning.PILOT_NODES)
    lengths = np.array([data.mean(row) for row in np.abs(data.y - data.x[:, data.row])])
    least = np.where(lengths > 0, lengths, np.inf).min(axis=1, initial=np.inf)
    return np.maximum(np.where(np.isfinite(least), least, 1.0), problem.chain.integer)


@dataclass
class Region:
    """The box of the relative residuals. It grows until what lies beyond it hardly matters."""

    problem: Problem
    at: Floats
    steps: Floats
    known: Ends | None = None
    earlier: units.Fit | None = None  # a new grid is finer where its error was costly

    def __post_init__(self) -> None:
        running, region = self.problem.running_box, self.problem.question.region
        ends = np.where(np.isfinite(running), running, self.at[:, 0]).T
        seen = np.hstack([self.at, ends, np.array(region or ends)])
        self._core = Box(seen.min(axis=1), seen.max(axis=1))
        self._beyond = np.tile(tuning.FIRST_REACH * self.steps, (2, 1))

    @property
    def box(self) -> Box:
        running, whole = self.problem.running_box, self.problem.chain.integer
        low, high = self._core.low - self._beyond[0], self._core.high + self._beyond[1]
        low, high = np.where(whole, np.floor(low), low), np.where(whole, np.ceil(high), high)
        return Box(np.maximum(low, running.low), np.minimum(high, running.high))

    @property
    def confined(self) -> Confined:
        chain, question = self.problem.chain, self.problem.question
        return Confined(chain, question, theorems.clock(chain, question), self.box, self.known)

    def _gap(self, face: Exit) -> float:
        """The width of the bracket just beyond a face."""
        box = self.box
        box[1 - face.side][face.axis] = box[face.side][face.axis]
        low, high = Program([face.value], self.problem.chain.x).bounds(Box.column(*box))
        return float(high[0, 0] - low[0, 0])

    def _widen(self, k: int, factor: float) -> None:
        """Move an exit out until its bracket is narrower by the factor. If it does not narrow,
        twice the distance makes the exit rarer."""
        face = self.confined.exits[k]
        first, place = self._gap(face), (face.side, face.axis)
        start = self._beyond[place]
        while self._beyond[place] < tuning.FARTHEST * self.steps[face.axis]:
            self._beyond[place] *= tuning.REACH_GROWTH
            exits = self.confined.exits
            if len(exits) <= k or (gap := self._gap(exits[k])) * factor <= first:
                return
            if gap >= first and self._beyond[place] >= 2 * start:
                return

    def collocate(self, size: int, count: int, smooth: bool) -> Collocation:
        """The chain on a grid of about `size` states, on a box that is large enough."""
        integer, allowed = self.problem.chain.integer, self.problem.question.precision
        for _ in range(tuning.WIDENINGS):
            hats, confined = self._hats(size), self.confined
            bases = [hats, units.smooth_basis(hats, integer)][: 1 + smooth]
            found = Collocation(
                hats, rows(self.problem, confined, hats.states, bases, count), self.at
            )
            excess = [found.cost(gap) / (tuning.EXIT_SHARE * allowed) for gap in found.rows.gaps]
            if max(excess, default=0) <= 1 + smooth:
                return found
            for k in reversed(np.flatnonzero(np.array(excess) > 1).tolist()):
                self._widen(k, 2 * excess[k])
        raise NotCertified("paths leave every box that was tried, and little is known beyond it")

    def _line(self, i: int, low: float, high: float, count: int) -> Floats:
        integer, step = self.problem.chain.axes[i].integer, tuning.LAYER * self.steps[i]
        high = high if integer or high > low else low + step
        if self.earlier and (old := self.earlier.chain.hats.lines[i])[[0, -1]].tolist() == [
            low,
            high,
        ]:
            chain = self.earlier.chain
            costs = np.moveaxis(
                (chain.visits() * self.earlier.error).reshape(chain.hats.shape), i, 0
            )
            weights = costs.reshape(len(old), -1).sum(axis=1) ** tuning.RESPACING_POWER
            return respaced(old, weights, integer, count)
        anchors = []
        for place, stop in zip((low, high), self.problem.running_box, strict=True):
            anchor = Anchor(place, step, 1.0)
            if math.isinf(stop[i]):  # an exit, where steps may be far longer
                state = self.at[:, :1].copy()
                state[i] = place
                layer = tuning.LAYER * step_lengths(self.problem, state)[i]
                anchor = Anchor(place, max(layer, step), tuning.EXIT_WEIGHT)
            anchors.append(anchor)
        return graded_line(low, high, integer, anchors, count)

    def _hats(self, size: int) -> Basis:
        """Short integer axes take all their values, and the others share the rest of the grid."""
        box, integer = self.box, self.problem.chain.integer
        lengths = np.where(integer, box.high - box.low, np.inf)
        lines: dict[int, Floats] = {}
        for done, i in enumerate(np.argsort(lengths, kind="stable").tolist()):
            each = (size / math.prod(line.size for line in lines.values())) ** (
                1 / (len(integer) - done)
            )
            lines[i] = self._line(i, float(box.low[i]), float(box.high[i]), int(each) | 1)
        return Basis(tuple(lines[i] for i in sorted(lines)), (1,) * len(lines))
