"""Upper bounds on an expression over states and noise together, by branch and bound."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from certify.core import Bools, Floats, Ints, memory
from certify.core.graph import (
    ZERO,
    Node,
    apply,
    in_domain,
    jacobian,
    jumps,
    reduced,
    tested,
    total,
    walk,
)
from certify.core.interval import Box
from certify.core.model.support import Support
from certify.core.tape import Program

# These only choose which box to halve, and when to stop. Any values are sound: the bound returned
# is the largest over boxes that cover the roots.
HUGE = 1e100  # stands for infinity
_MOST_ROUNDS, MOST_BOXES, _MOST_BOXES_FOR_EXTENT = 400, 200_000, 2000
_CLOSE_ENOUGH = 0.05  # the relative gap between a bound and a value attained
_TOP_SHARE = 0.4  # without a goal, a round halves the boxes in this top share of the gap
_CLEAR_EXCESS = 1e-9  # a value this far above the goal is not due to rounding
_LEAST_SLOPE = 1e-30  # so that among flat axes the widest is halved
_REACH = 4  # an unbounded axis counts as HUGE / (_REACH * its distance from 0) wide


class Extremum(NamedTuple):
    """For each box searched: `attained` <= the value at `point`, and the supremum <= `upper`."""

    upper: Floats
    attained: Floats
    point: Floats


class _Open(NamedTuple):
    """Boxes that may yet be halved along `axis`, with the root that each came from."""

    boxes: Box
    owner: Ints
    axis: Ints
    upper: Floats

    def part(self, which: Bools) -> _Open:
        return _Open(
            self.boxes.columns(which), self.owner[which], self.axis[which], self.upper[which]
        )

    def plus(self, other: _Open) -> _Open:
        rest = (np.concatenate(pair) for pair in zip(self[1:], other[1:], strict=True))
        return _Open(Box.join([self.boxes, other.boxes]), *rest)


def jump_slopes(outputs: Sequence[Node], inputs: Sequence[Node]) -> list[Node]:
    """For each input, how fast it moves the jumps that are undecided. It only guides refinement."""
    steps = [n for n in walk(outputs) if jumps(n) and n.uses and n.op not in ("range", "locate")]
    slopes = jacobian([tested(node) for node in steps], inputs)
    undecided = [apply("min", apply("width", node), 1) for node in steps]
    pairs = list(zip(undecided, slopes, strict=True))
    return [
        total(reduced("mul", u, abs(row[j])) for u, row in pairs if row[j] is not ZERO)
        for j in range(len(inputs))
    ]


def _breaks(root: Node) -> list[Node]:
    """Nodes that are constant on a box only if the root is continuous there, so that its slopes can
    be trusted: its jumps, and for each restricted argument whether it is within its domain."""
    found = (node if jumps(node) else in_domain(node) for node in walk([root], jumps))
    return [node for node in found if node and node.uses]


class Maximiser:
    """Bounds one expression from above, wherever it is defined. It is picklable."""

    def __init__(self, node: Node, support: Support) -> None:
        inputs = support.inputs
        undecided = total(apply("width", n) for n in _breaks(node))
        rows = [node, undecided, *jacobian([node], inputs)[0], *jump_slopes([node], inputs)]
        self._program, self._value = Program(rows, inputs), Program([node], inputs)
        self._used = np.array([bool(node.uses & v.uses) for v in inputs], dtype=np.bool_)
        self._support = support

    def _examine(self, boxes: Box) -> tuple[Box, Floats, Floats]:
        """The boxes, each shrunk to a face where the expression is monotone; their upper bounds;
        and how much each axis contributes to the excess."""
        out, n = self._program.bounds(boxes), len(self._used)
        slope, continuous = out.rows(slice(2, 2 + n)), out.high[1] == 0
        rising = continuous & (slope.low >= 0) & np.isfinite(boxes.high)
        falling = continuous & (slope.high <= 0) & np.isfinite(boxes.low) & ~rising
        boxes = Box(
            np.where(rising, boxes.high, boxes.low), np.where(falling, boxes.low, boxes.high)
        )
        speed = (
            np.minimum(np.maximum(-slope.low, slope.high) + out.high[2 + n :], HUGE) + _LEAST_SLOPE
        )
        reach = _REACH * (1 + np.abs(boxes.anchor))
        width = np.where(np.isinf(boxes.high - boxes.low), HUGE / reach, boxes.high - boxes.low)
        return boxes, self._value.bounds(boxes).high[0], speed * width * self._used[:, None]

    def __call__(self, roots: Box, goal: float = -np.inf, most_boxes: int = MOST_BOXES) -> Extremum:
        """Stops at `most_boxes`, or once every bound is at most `goal` or a value is above it."""
        left, at_once = most_boxes, memory.columns_at_once(len(self._used))
        settled, attained = np.full((2, roots.size), -np.inf)
        best = self._support.points(roots)
        boxes, owner = roots, np.arange(roots.size)
        pool = _Open(roots.columns(slice(0)), owner[:0], owner[:0], attained[:0])
        for _ in range(_MOST_ROUNDS):
            boxes, upper, excess = self._examine(boxes)
            points = self._support.points(boxes)
            value = self._value.bounds(Box.point(points)).low[0]
            np.maximum.at(attained, owner, value)
            best[:, owner[value == attained[owner]]] = points[:, value == attained[owner]]
            left -= boxes.size
            near = attained + _CLOSE_ENOUGH * np.minimum(np.abs(attained), HUGE)
            enough = near if goal == -np.inf else np.full(roots.size, goal)
            live = (upper > enough[owner]) & (excess.max(axis=0, initial=0) > 0)
            np.maximum.at(settled, owner[~live], upper[~live])
            if live.any():
                pool = pool.plus(_Open(boxes, owner, excess.argmax(axis=0), upper).part(live))
            top = settled.copy()
            np.maximum.at(top, pool.owner, pool.upper)
            high = _TOP_SHARE * enough.clip(-HUGE) + (1 - _TOP_SHARE) * top
            split = pool.upper >= (high if goal == -np.inf else enough)[pool.owner]
            refuted = goal > -np.inf and attained.max() > goal + _CLEAR_EXCESS * (1 + abs(goal))
            split &= np.cumsum(split) <= at_once // 2
            full = pool.boxes.low.size > memory.LARGEST_ARRAY
            if not split.any() or left < 2 * split.sum() or refuted or full:
                break
            chosen, pool = pool.part(split), pool.part(~split)
            boxes = Box.join(list(self._support.halve(chosen.boxes, chosen.axis)))
            owner = np.tile(chosen.owner, 2)
        return Extremum(top, attained, best)


def enclosure(nodes: Sequence[Node], support: Support) -> Box:
    """The plain interval extension over the whole support, as flat arrays."""
    return Program(nodes, support.inputs).bounds(support.whole).columns(0)


def extent(node: Node, support: Support) -> tuple[float, float]:
    """Bounds on an expression over the whole support."""
    sides = (Maximiser(side, support) for side in (-node, node))
    low, high = (side(support.whole, most_boxes=_MOST_BOXES_FOR_EXTENT).upper[0] for side in sides)
    return -float(low), float(high)
