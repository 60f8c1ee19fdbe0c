"""A passage problem on a range of the line, as the terms that the engine of series integrates.

A side of the range is *closed* if no step leads past it to a state that has not stopped. Past any
other side lies the *tail*, and there may be one. The terms are those of the chain that is stopped
there too.
"""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from certify.core import NotCertified
from certify.core.engines.series.cases import branched
from certify.core.engines.series.operator import atoms
from certify.core.engines.series.terms import terms
from certify.core.graph import (
    ZERO,
    Node,
    affine_form,
    apply,
    choose,
    combination,
    constant,
    jacobian,
    reduced,
    substitute,
    unguarded,
)
from certify.core.interval import Box
from certify.core.model import Chain, enclosure, extent, premises, support_of
from certify.core.tape import Program
from certify.core.theorems.passage import transition
from certify.core.theorems.stopping import Passage

REWARD, ENTERS, DEPTH, NEXT_DEPTH = range(4)  # gains; the last three come with a tail


def on_range(chain: Chain, low: float, high: float) -> Chain:
    """The chain's formulas on the part of its domain between two ends."""
    (axis,) = chain.axes
    return replace(chain, axes=(replace(axis, low=max(low, axis.low), high=min(high, axis.high)),))


def _over(chain: Chain, node: Node) -> tuple[float, float]:
    low, high = enclosure(unguarded([node]), support_of(chain))
    return float(low[0]), float(high[0])


def _past(chain: Chain, end: float, side: int) -> Chain:
    return on_range(chain, *sorted((end, side * math.inf)))


def stops_past(chain: Chain, until: Node, end: float, side: int) -> bool:
    """Whether no state beyond the end is in the domain and has not stopped."""
    if side * end >= side * (chain.axes[0].low if side < 0 else chain.axes[0].high):
        return True
    return _over(_past(chain, end, side), until)[0] > 0


def never_passes(chain: Chain, end: float, side: int) -> bool:
    """Whether no step from this side of the end leads past it."""
    return side * _over(_past(chain, end, -side), chain.f[0])[side > 0] <= side * end


class Tail(NamedTuple):
    """The states past `end` on this `side`. There `most` bounds |g|. With one draw, the step from x
    leads further out than that from the end by at most |x - end| + `lead`."""

    end: float
    side: int
    most: float
    lead: float


def _lead(far: Chain, end: float, side: int) -> float:
    (x,), (f,) = far.x, unguarded(far.f)
    with suppress(NotCertified):
        premises.continuous(far)
        if _over(far, jacobian([f], [x])[0][0])[1] <= 1:
            return 0.0
    gap = side * (f - substitute([f], {x: constant(end)})[0] - x + end)
    return max(_over(far, combination(affine_form(gap)))[1], 0.0)


def _tail(chain: Chain, question: Passage, end: float, side: int) -> Tail:
    far = _past(chain, end, side)
    most, lead = max(map(abs, _over(far, transition(chain, question)[0]))), _lead(far, end, side)
    if not (_over(far, question.until)[1] == 0 and most + lead < math.inf):
        raise NotCertified(f"the states past {chain.place([end])} are not shown to lead back")
    return Tail(end, side, most, lead)


class Problem:
    """`points` holds the atoms, then any tail's end, and then the states of `at` that are
    `running`."""

    def __init__(self, chain: Chain, question: Passage, low: float, high: float) -> None:
        if len(chain.axes) != 1 or chain.integer.any() or chain.speed is not None:
            raise NotCertified("high-order enclosures need steps of one real coordinate")
        if not chain.low[0] <= low < high <= chain.high[0]:
            raise NotCertified("the knots must lie in the domain")
        self.chain, self.question, self.ends = chain, question, (low, high)
        until, (y,) = question.until, chain.next
        discount = choose(until, ZERO, question.discount)
        self.substochastic = extent(discount, support_of(chain))[1] <= 1
        tails = [
            _tail(chain, question, end, side)
            for end, side in ((low, -1), (high, 1))
            if not (stops_past(chain, until, end, side) or never_passes(chain, end, side))
        ]
        if len(tails) > self.substochastic:
            raise NotCertified("the states that have not stopped reach too far")
        self.tail = tails[0] if tails else None

        stops, final = substitute([until, question.final], {chain.x[0]: y})
        stops = branched(stops, y.uses)
        lump = choose(stops, reduced("mul", question.discount, final), ZERO)
        self.gains = [terms(chain, question.reward, False) + terms(chain, lump, False)]
        goes_on = choose(stops, ZERO, question.discount)
        if self.tail:
            end, side, *_ = self.tail
            start = high if side < 0 else low
            inside, depth = apply("le", side * y, side * end), (y - start) / (end - ZERO - start)
            depth = choose(apply("lt", side * start, side * y), depth * depth, ZERO)
            enters = choose(inside, ZERO, goes_on)
            weights = enters, choose(inside, ZERO, goes_on * depth), depth
            self.gains += [terms(chain, weight, False) for weight in weights]
            goes_on = choose(inside, goes_on, ZERO)
        self.moves = terms(chain, goes_on, True)
        self.gains.append(terms(chain, 1 - goes_on, False))

        at = chain.columns(question.at)
        stopped, self.final = (
            Program([node], chain.x).bounds(Box.point(at)).rows(0)
            for node in (until, choose(until, question.final, ZERO))
        )
        self.running = stopped.high == 0
        if (stopped.low < stopped.high).any():
            raise NotCertified("rounding leaves undecided whether a state of `at` has stopped")
        asked = at[0, self.running]
        landing = Program([*atoms(self.moves), ZERO], chain.x).bounds(Box.point([[low]]))
        fixed = Box.point(np.concatenate([[tail.end for tail in tails], asked]))
        self.points = Box.join([landing.rows(slice(-1)).columns(0), fixed])
        if not ((low <= asked) & (asked <= high)).all():
            raise NotCertified("the knots must surround the states of `at`")
