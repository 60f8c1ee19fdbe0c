"""Functions on the grids of a step's stages, and the bound cost + Pw - w <= delta."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from certify.core import Floats, NotCertified, memory
from certify.core.engines import Guide
from certify.core.engines.grid.grid import MOST_CELLS, Grid
from certify.core.engines.grid.stages import stages
from certify.core.evidence import Index, Record, increasing
from certify.core.evidence.records import Moderate
from certify.core.graph import ZERO, Node, Table, apply, power, total
from certify.core.interval import above
from certify.core.model import Chain, drift
from certify.core.tape import MOST_AXES, Program
from certify.core.witnesses.growing import Reach, mode_axes, open_sides

MOST_STAGES, HIGHEST_DEGREE, HIGHEST_LEVEL = 6, 10, 150
Levels = Annotated[
    list[Annotated[int, Field(ge=-HIGHEST_LEVEL, le=HIGHEST_LEVEL)]], Field(max_length=MOST_CELLS)
]
Positive = Annotated[float, Field(gt=1e-150, lt=1e150)]


class Layout(Record):
    """The draws that have stages of their own, and the knots along each axis of each stage."""

    late: Annotated[list[Index], Field(max_length=MOST_STAGES - 1)]
    knots: list[Annotated[list[list[Moderate]], Field(max_length=MOST_AXES)]]


class Sheet(Record):
    """A function's values at a stage's knots, and the level of its drift on each cell."""

    values: list[Moderate]
    levels: Levels


class StoredReach(Record):
    slopes: list[list[Positive]]
    starts: list[list[Moderate]]


class Lyapunov(Record):
    """At each stage w = the sheet + size * l^degree, and the far cells have the weight
    (1 + l)^weight, where l is the stage's reach. If `separate`, each is a sum of such powers, one
    for each term of l."""

    sheets: list[Sheet]
    reaches: list[StoredReach]
    size: Positive
    separate: bool
    degree: Annotated[int, Field(ge=1, le=HIGHEST_DEGREE)]
    weight: Annotated[int, Field(ge=0, le=HIGHEST_DEGREE)]


class Staged:
    """A chain's stages, with a grid on each. A function has a version at each stage."""

    def __init__(self, chain: Chain, layout: Layout, reward: Node = ZERO) -> None:
        self.chain, self.layout, self.stages = chain, layout, stages(chain, layout.late, reward)
        if len(layout.knots) != len(self.stages) or not all(map(increasing, layout.knots)):
            raise NotCertified("each axis of each stage needs two or more increasing knots")
        self.knots = [tuple(map(Table, knots)) for knots in layout.knots]
        self.grids = [
            Grid(stage, [line.values for line in knots])
            for stage, knots in zip(self.stages, self.knots, strict=True)
        ]

    def table(self, sheets: Sequence[Sheet], j: int, y: Sequence[Node]) -> Node:
        """The multilinear interpolant at stage j, which is constant beyond the knots. It is flat
        around each mode, so that the enclosure of a slope does not take in the next mode's."""
        shape = [line.values.size for line in self.knots[j]]
        if len(sheets) != len(self.stages) or len(sheets[j].values) != math.prod(shape):
            raise NotCertified("a function needs one value for each knot of each stage")
        values, knots = np.reshape(sheets[j].values, shape), list(self.knots[j])
        for i in mode_axes(self.stages[j].axes):
            line = np.add.outer(knots[i].values, [-0.25, 0.25]).ravel()
            if not (np.diff(line) > 0.25).all():
                raise NotCertified("the knots of a mode are too close")
            memory.require(2 * values.size, "a table")
            values, knots[i] = values.repeat(2, axis=i), Table(line)
        return apply("interpolate", *y, data=(tuple(knots), Table(values)))

    def _reach(self, w: Lyapunov, j: int, y: Sequence[Node]) -> list[Node]:
        axes = self.stages[j].axes
        knots = tuple(self.knots[j][i] for i in mode_axes(axes))
        shape = [math.prod(line.values.size for line in knots)] * len(open_sides(axes))
        if len(w.reaches) == len(self.stages):
            slopes, starts = w.reaches[j].slopes, w.reaches[j].starts
            if list(map(len, slopes)) == list(map(len, starts)) == shape:
                terms = Reach(axes, knots, np.array(slopes), np.array(starts)).terms(y)
                return terms if w.separate and terms else [total(terms)]
        raise NotCertified("a Lyapunov function needs a slope and a start for each side and mode")

    def tail(self, w: Lyapunov, j: int, y: Sequence[Node]) -> Node:
        return w.size * total(power(term, w.degree) for term in self._reach(w, j, y))

    def weight(self, w: Lyapunov, j: int = 0) -> Node:
        return total(power(1 + term, w.weight) for term in self._reach(w, j, self.stages[j].x))

    def lightest(self, w: Lyapunov, j: int) -> float:
        """A lower bound on the weight over the far cells."""
        grid = self.grids[j]
        found = Program([self.weight(w, j)], grid.stage.x).bounds(grid.cells)
        return max(float(found.low[0, grid.far].min(initial=1e100)), 1.0)

    def height(self, w: Lyapunov) -> Node:
        """At the first stage, w less a lower bound on it."""
        x = self.chain.x
        return self.table(w.sheets, 0, x) - min(w.sheets[0].values) + self.tail(w, 0, x)

    def change(
        self, j: int, sheets: Sequence[Sheet], w: Lyapunov | None = None, gain: Node = ZERO
    ) -> Node:
        """An integrand for the gain plus the drift, over stage j, of the sheets and of w's tail."""

        def at(k: int, y: Sequence[Node]) -> Node:
            return self.table(sheets, k, y) + (self.tail(w, k, y) if w else ZERO)

        stage = self.stages[j]
        if len(self.stages) == 1:
            return drift(stage, lambda _, y: at(0, y), gain)
        return gain + at((j + 1) % len(self.stages), stage.f) - at(j, stage.x)

    def drifts(self, w: Lyapunov, guide: Guide) -> list[Floats]:
        """Upper bounds on the drift of w, on each cell of each stage."""
        changes = [self.change(j, w.sheets, w) for j in range(len(self.stages))]
        return [
            grid.enclose(changes[j], w.sheets[j].levels, guide, self.weight(w, j)).high
            for j, grid in enumerate(self.grids)
        ]


class Balance(NamedTuple):
    """Over a whole step, cost + Pw - w <= delta. On the far cells it is at most a negative multiple
    of the weight if `inward`."""

    delta: float
    inward: bool


def balance(
    staged: Staged, w: Lyapunov, costs: Sequence[Floats], drifts: Sequence[Floats]
) -> Balance:
    """A far cell's bound is in units of the weight, and must be negative."""
    far, most = [], []
    for j, grid in enumerate(staged.grids):
        sums = np.nextafter(costs[j] + drifts[j], math.inf)
        ends = sums[grid.far].max(initial=-1e100), sums[~grid.far].max(initial=-1e100)
        if not (ends[0] < 0 and ends[1] < math.inf):
            raise NotCertified("a Lyapunov function's drift does not outweigh the cost far out")
        far.append(Fraction(ends[0]) * Fraction(staged.lightest(w, j)))
        most.append(max(far[j], Fraction(ends[1])))
    return Balance(above(sum(most, Fraction(0))), far[0] + sum(most[1:]) < 0)
