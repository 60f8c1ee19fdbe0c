"""Bounds on a part of a log density outside a box: on its mass, or on its height.

Outside the box, some coordinate with an infinite end leads: it is s or -s, with s at least the
radius, and the others of its kind lie between -s and s. A singular end leads in the same way,
at the distance s^-p (`charts.py`). A cone bounds the others by terms in s. Two halves cover a cone
wherever it is cut, so the choice of cuts cannot affect the truth.
"""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from flint import arb

from certify.core import runtime
from certify.core.engines.pairs.charts import Chart, Lead, charts, measured
from certify.core.engines.pairs.growth import (
    CONSTANT,
    LOGARITHM,
    NOTHING,
    SIZE,
    Growth,
    Range,
    Term,
    between,
)
from certify.core.engines.pairs.parts import Part
from certify.core.graph import walk
from certify.core.interval import Box, above
from certify.core.tape.nodes import enclosed

# Any values of these are sound.
_MOST_CONES, _MOST_NODES = 4000, 400_000  # that are enclosed, for one radius
_DEEPEST = 20  # cuts of one side of a cone
_RUNGS = (
    *(Term(c) for c in (1.0, 16.0)),
    *(Term(c, LOGARITHM) for c in (1 / 8, 1 / 2, 4.0)),
    *(Term(1.0, (p, 0.0)) for p in (1 / 8, 1 / 4, 1 / 2, 3 / 4)),
    *(Term(c, SIZE) for c in (1 / 16, 1 / 2)),
)
_SMALL_RUNGS = (*(Term(1.0, (-p, 0.0)) for p in (2, 1, 1 / 2, 1 / 8)), Term(1 / 16))  # near an end


class Tail(NamedTuple):
    """The logarithm of a bound, and the direction in which it is worst."""

    bound: float
    direction: str
    at_an_end: bool = False


class _Cone(NamedTuple):
    chart: int
    lead: int
    way: Lead
    sides: tuple[Range, ...]
    cuts: int = 0


def _cut(low: Term, high: Term, ladder: Sequence[Term]) -> Term:
    if low.c < 0:
        return NOTHING if high.c > 0 else -_cut(-high, -low, ladder)
    if rungs := [rung for rung in ladder if low.rank < rung.rank < high.rank]:
        return rungs[len(rungs) // 2]
    if low.order == high.order:
        return Term(low.c / 2 + high.c / 2, high.order)
    if high.order == SIZE or low.order == LOGARITHM or low.order == CONSTANT:
        return Term(high.c / 4, SIZE) if high.order == SIZE else Term(4 * low.c, low.order)
    return Term(1.0, (math.floor((low.order[0] + high.order[0]) * 2**9) / 2**10, 0.0))


def _halves(cone: _Cone, ladder: Sequence[Term]) -> Iterator[_Cone]:
    others = [j for j in range(len(cone.sides)) if j != cone.lead]
    j = others[cone.cuts % len(others)]
    up, down = cone.sides[j]
    cut = _cut(-down, up, ladder)
    for half in (Range(cut, down), Range(up, -cut)):
        yield cone._replace(sides=(*cone.sides[:j], half, *cone.sides[j + 1 :]), cuts=cone.cuts + 1)


class _Charted:
    """The part as a function of one chart of each coordinate."""

    def __init__(self, part: Part, chosen: Sequence[Chart]) -> None:
        self.charts, self.root = chosen, measured(part, chosen)
        nodes = walk([self.root], lambda node: not node.uses)
        self.nodes = [node for node in nodes if node.uses and node.args]
        fixed = [node for node in nodes if not node.uses]
        ends = (end[:, 0].tolist() for end in enclosed(fixed))
        self.constants = dict(zip(fixed, map(between, *ends), strict=True))


class Tails:
    """The bounds hold outside `box`, which stops about radius^-depth short of each singular end.
    `radius` must exceed every finite end of the part's domain, and be at least 16."""

    def __init__(self, part: Part, radius: float, depth: int = 1) -> None:
        self._x, self._growth = part.x, Growth(radius)
        each, ranges = zip(*charts(part, radius, depth), strict=True)
        self.box = Box.column(*np.transpose(ranges))
        self._charted = [_Charted(part, chosen) for chosen in itertools.product(*each)]
        self.singular = any(way.at_an_end for own in each for c in own for way in c.leads)
        self._ladder = _SMALL_RUNGS * self.singular + _RUNGS

    def _cones(self) -> Iterator[_Cone]:
        for k, charted in enumerate(self._charted):
            sides = [chart.side for chart in charted.charts]
            for j, chart in enumerate(charted.charts):
                for way in chart.leads:
                    yield _Cone(k, j, way, (*sides[:j], Range(way.at, -way.at), *sides[j + 1 :]))

    def _bound(self, cone: _Cone, mass: bool) -> float:
        """If f + log(volume) + log s <= c log s with c < 0, the mass is at most R^c / -c."""
        runtime.checkpoint()
        growth, charted = self._growth, self._charted[cone.chart]
        found = charted.constants | dict(zip(self._x, cone.sides, strict=True))
        for node in charted.nodes:
            found[node] = growth.of(node, [found[arg] for arg in node.args])
        top = found[charted.root].up
        if not mass:
            return growth.coefficient(top, CONSTANT)
        for j, side in enumerate(cone.sides):
            width = cone.way.speed if j == cone.lead else growth.sum(*side)
            top = growth.sum(top, growth.log(width))
        c = growth.coefficient(top, LOGARITHM)
        return above(arb(c) * growth.start - arb(-c).log()) if c < 0 else math.inf

    def bound(self, goal: float, mass: bool) -> Tail:
        """Cut the worst cone until the bound is at most `goal`, or the work is spent."""
        number = itertools.count()

        def entry(cone: _Cone) -> tuple[float, int, _Cone]:
            """Of the cones with no bound, the newest comes first, so that a failure is quick."""
            return -self._bound(cone, mass), -next(number), cone

        def whole() -> float:
            return above(-heap[0][0] + arb(len(heap) if mass else 1).log())

        heap = sorted(map(entry, self._cones()))
        if not heap:
            return Tail(-math.inf, "")
        rounds = min(_MOST_CONES, _MOST_NODES // (len(self._charted[0].nodes) + 1)) // 2
        for _ in range(rounds * (len(self._x) > 1)):
            if whole() <= goal or heap[0][2].cuts > _DEEPEST * (len(self._x) - 1):
                break
            for half in _halves(heapq.heappop(heap)[2], self._ladder):
                heapq.heappush(heap, entry(half))
        way = heap[0][2].way
        return Tail(whole(), way.direction, way.at_an_end)
