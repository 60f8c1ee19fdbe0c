"""The cells of a grid, and an expectation enclosed on each of them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from certify.core import Bools, Floats, Ints, NotCertified, memory
from certify.core.engines import Guide, Inequality, Scores, mean
from certify.core.graph import ONE, Node
from certify.core.interval import Box
from certify.core.limits import LARGEST_WHOLE
from certify.core.model import Axis, Chain, on_box

MOST_CELLS = 1 << 20


def _intervals(axis: Axis, knots: Floats) -> Box:
    """Closed intervals that cover the axis. On an integer axis each starts at a knot."""
    edges = np.unique([axis.low, *np.clip(knots, axis.low, axis.high), axis.high])
    if not axis.integer:
        return Box(edges[:-1], edges[1:]) if len(edges) > 1 else Box(edges, edges)
    edges = np.unique(np.ceil(edges))
    if not (np.abs(edges[np.isfinite(edges)]) < LARGEST_WHOLE).all():
        raise NotCertified("a knot on an integer axis is too large")
    ends = np.append(edges[1:] - 1, edges[-1])
    return Box(edges, ends).columns(edges < math.inf)


class Grid:
    """The cells cover a stage's domain, with the last axis varying fastest. A cell is `far` if it
    is unbounded."""

    def __init__(self, stage: Chain, knots: Sequence[Floats]) -> None:
        if len(knots) != len(stage.axes):
            raise NotCertified("a grid does not match the model's dimension")
        self.stage = stage
        self.lines = [_intervals(*pair) for pair in zip(stage.axes, knots, strict=True)]
        self.shape = tuple(line.size for line in self.lines)
        if math.prod(self.shape) > MOST_CELLS:
            raise NotCertified("a grid has too many cells")
        memory.require(math.prod(self.shape) * len(knots), "the grid")
        places = np.indices(self.shape).reshape(len(knots), -1)
        rows = [line.columns(k).rows(None) for line, k in zip(self.lines, places, strict=True)]
        self.cells = Box.join(rows, axis=0)
        infinite = np.isinf(np.vstack(self.cells))
        self._kinds = 2 ** np.arange(len(infinite)) @ infinite  # which sides a cell has open
        self.far = self._kinds > 0

    def scores(self, integrand: Node, cells: Box, weight: Node = ONE) -> Scores:
        """For those cells only, so that the noise is cut to suit the states in them."""
        support = on_box(self.stage, Box(cells.low.min(axis=1), cells.high.max(axis=1)))
        return Scores(Inequality(support, (integrand,), (mean(0),), ("",), weight), sampled=False)

    def enclose(
        self,
        integrand: Node,
        levels: Sequence[int] | Ints,
        guide: Guide,
        weight: Node = ONE,
        among: Bools | bool = True,
    ) -> Box:
        """The integrand's mean on each cell; on a far cell, divided by a weight of at least 1.
        The cells that are not `among` those wanted get the whole line."""
        levels = np.asarray(levels, dtype=np.int64)
        if levels.shape != self.far.shape:
            raise NotCertified("a grid needs one level for each cell")
        low, high = np.full((2, self.cells.size), [[-math.inf], [math.inf]])
        for kind in np.unique(self._kinds[np.broadcast_to(among, levels.shape)]):
            part = (self._kinds == kind) & among
            cells = self.cells.columns(part)
            scores = self.scores(integrand, cells, weight if kind else ONE)
            low[part], high[part] = scores.enclose(cells, levels[part], guide).rows(0)
        return Box(low, high)
