"""Long-run averages, from the cycles between returns to one state of each closed class."""

from __future__ import annotations

import numpy as np

from certify.core import Floats, NotCertified
from certify.core.engines.matrix.classes import closed_classes, periods
from certify.core.engines.matrix.equations import Equations, Solver
from certify.core.engines.matrix.listing import Function, Listing
from certify.core.interval import Box
from certify.core.tape import calculate

_MOST_NAMED = 5  # periods, in a sentence


class Cycles:
    """`anchors` holds one state of each closed class, and `time` the mean time to reach one.

    That time is finite, so each class holds exactly one stationary law.
    """

    def __init__(self, listing: Listing, solver: Solver) -> None:
        self.listing, self.classes = listing, closed_classes(listing)
        self.anchors = np.array(solver.often_visited(listing, self.classes.label.copy()))
        if not np.array_equal(self.classes.label[self.anchors], np.arange(self.classes.number)):
            raise NotCertified("the solver did not choose one state of each closed class")
        free = np.ones(listing.size, dtype=np.bool_)
        free[self.anchors] = False
        self.equations, self._one = Equations(listing, free, solver), Box.point(np.ones(len(free)))
        self.time = self.equations.solve(self._one)
        self.periods = periods(listing, self.classes, self.anchors)

    def _in_a_cycle(self, g: Box, until_anchor: Box) -> Box:
        return self.equations.residual(g, Function.of(until_anchor)).columns(self.anchors)

    def averages(self, g: Box) -> Box:
        """For each class, the stationary mean of g: its sum in a cycle over the cycle's length."""
        sums = self._in_a_cycle(g, self.equations.solve(g)), self._in_a_cycle(self._one, self.time)
        low, high = calculate(lambda earned, length: earned / length, *sums)
        return Box(np.maximum(low, g.low.min()), np.minimum(high, g.high.max()))

    def law(self) -> Floats:
        """An estimate of each class's stationary law, from the visits in a cycle."""
        listing, label = self.listing, self.classes.label
        leaving = ~self.equations.free[listing.source]
        entering = np.bincount(listing.target, listing.weight.low * leaving, listing.size).astype(
            float
        )
        visits = np.where(label >= 0, np.fmax(self.equations.estimate(entering, True), 0), 0)
        visits[self.anchors] = 1
        return np.asarray(visits / np.append(np.bincount(label + 1, visits)[1:], 1)[label])

    def describe(self) -> str:
        count, sizes = self.classes.number, np.bincount(self.classes.label + 1)
        parts = ["one closed class" if count == 1 else f"{count:,} closed classes"]
        if absorbing := int((sizes[1:] == 1).sum()):
            parts.append(f"{absorbing:,} absorbing state" + "s" * (absorbing > 1))
        if found := np.unique(self.periods[self.periods > 1])[:_MOST_NAMED].tolist():
            parts.append("period " + " or ".join(map(str, found)))
        if sizes[0]:
            parts.append(f"{sizes[0]:,} transient state" + "s" * int(sizes[0] > 1))
        return ", ".join(parts)
