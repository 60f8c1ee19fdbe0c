"""A bracket from residuals that are measured in a unit that depends on the state.
docs/rare-events.md has the proof.

The chain is stopped as it leaves a bounded box, and is paid u there, which an earlier bracket
encloses. Let H and g belong to that problem. If, wherever the chain goes on,

    w - Hw >= e unit   and   -b' unit <= g + Hv - v <= b unit,

with w >= 0, unit > 0 and e > 0, then v - max(b', 0) w / e <= u <= v + max(b, 0) w / e.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from certify.core import NotCertified
from certify.core.engines import Inequality, mean
from certify.core.evidence import Audit, Moderate, Proof, Record, StoredWitness, increasing
from certify.core.graph import ONE, ZERO, Node, Table, apply, choose, fold, reduced, substitute
from certify.core.interval import Box, decimals
from certify.core.limits import LARGEST_WHOLE
from certify.core.model import Chain, Clock, extent, flow, on_box, support_of
from certify.core.tape import Program
from certify.core.theorems import crossings
from certify.core.theorems.escape import Coordinates
from certify.core.theorems.stopping import Passage
from certify.core.witnesses import TableWitness
from certify.core.witnesses.cubic import CubicWitness

_MOST_CUBIC_VALUES = 1 << 18  # a limit on an untrusted file
Solution = TableWitness | CubicWitness


class Ends(NamedTuple):
    """Nodes in the state, between which u lies wherever the chain has not stopped."""

    lower: Node
    upper: Node

    def meet(self, other: Ends | None) -> Ends:
        if other is None:
            return self
        return Ends(apply("max", self.lower, other.lower), apply("min", self.upper, other.upper))


class StoredCubic(Record):
    knots: Annotated[list[list[Moderate]], Field(min_length=1, max_length=2)]
    values: Annotated[list[Moderate], Field(max_length=_MOST_CUBIC_VALUES)]

    @staticmethod
    def of(witness: CubicWitness) -> StoredCubic:
        knots = [line.values.tolist() for line in witness.knots]
        return StoredCubic(knots=knots, values=witness.values.values.ravel().tolist())

    def load(self, dimension: int) -> CubicWitness:
        shape = [2 * len(line) for line in self.knots]
        if len(shape) != dimension or math.prod(shape) != len(self.values):
            raise NotCertified("a cubic witness does not match its knots, or the model")
        if not increasing(self.knots):
            raise NotCertified("each axis of a cubic witness needs two or more increasing knots")
        return CubicWitness(tuple(map(Table, self.knots)), Table(np.reshape(self.values, shape)))


class Evidence(Record):
    witness: StoredWitness | StoredCubic
    proof: Proof

    @staticmethod
    def of(witness: Solution, proof: Proof) -> Evidence:
        if isinstance(witness, CubicWitness):
            return Evidence(witness=StoredCubic.of(witness), proof=proof)
        return Evidence(witness=StoredWitness.of(witness), proof=proof)


class Relative(Record):
    """The box runs from `low` to `high`. `size` bounds E|G|, `lyapunov` gives -e, and `residual`
    gives b and b'."""

    low: Coordinates
    high: Coordinates
    unit: StoredWitness
    size: Proof
    lyapunov: Evidence
    residual: Evidence


class Exit(NamedTuple):
    """A face of the box, beyond which the chain may not have stopped."""

    axis: int
    side: int  # 0 for the lower face
    face: float
    value: Node  # its enclosure holds u there

    def beyond(self, y: Sequence[Node]) -> Node:
        pair = (self.face, y[self.axis]) if self.side else (y[self.axis], self.face)
        return apply("lt", *pair)


class Confined:
    """A passage problem that also stops beyond the faces of a box. `known` brackets a finite u; it
    may be None if the chain has stopped everywhere beyond them."""

    def __init__(
        self, chain: Chain, question: Passage, clock: Clock, box: Box, known: Ends | None
    ) -> None:
        self.chain, self.question, self._clock, self._known = chain, question, clock, known
        whole = box.low == np.floor(box.low), box.high == np.floor(box.high)
        fits = (chain.low <= box.low) & (box.low <= box.high) & (box.high <= chain.high)
        if not (fits & (np.logical_and(*whole) | ~chain.integer)).all():
            raise NotCertified("the box of the relative residuals is not a part of the domain")
        self._support = on_box(chain, box)
        faces = (self._exit(i, side, float(box[side][i])) for i, side in np.ndindex(len(fits), 2))
        self.exits = [face for face in faces if face]

    def _exit(self, i: int, side: int, face: float) -> Exit | None:
        slab, x = support_of(self.chain).domain, self.chain.x
        if face == slab[side][i, 0]:
            return None
        step = self.chain.axes[i].integer and abs(face) < LARGEST_WHOLE
        slab[1 - side][i] = face + step * (2 * side - 1)
        if Program([self.question.until], x).bounds(slab).low[0, 0] > 0:
            return None
        if self._known is None:
            raise NotCertified("nothing bounds u beyond the box of the relative residuals")
        value = apply("hull", *self._known)
        low, high = (float(end[0, 0]) for end in Program([value], x).bounds(slab))
        value = apply("hull", low, high) if math.isfinite(high - low) else value
        return Exit(i, side, face, value)

    def _change(self, v: Solution | None, paid: Callable[[Node], Node]) -> Node:
        """Its mean, over the pace, is g + Hv - v, with `paid` applied to each term of g."""
        chain, question = self.chain, self.question
        here = after = v.at(chain.axes, chain.x) if v else ZERO
        for face in self.exits:
            after = choose(face.beyond(chain.x), paid(face.value), after)
        terms = [question.until, paid(question.final), after]

        def at(y: Sequence[Node]) -> list[Node]:
            return substitute(terms, dict(zip(chain.x, y, strict=True)))

        if chain.speed is None:
            stops, final, other = at(chain.f)
            ahead = choose(stops, final, other)
            if isinstance(v, CubicWitness):
                inside = replace(chain, axes=self._support.axes)
                ahead = crossings.stopping(inside, stops, final, other, 1 - question.until)
            return paid(question.reward) + reduced("mul", question.discount, ahead) - here
        moves = flow(chain, lambda y: reduced("sub", choose(*at(y)), here))
        return paid(question.reward) + moves - reduced("mul", self._clock.decay, here)

    def _inequality(
        self,
        change: Node,
        scores: tuple[Node, ...],
        names: tuple[str, ...],
        unit: Node = ONE,
        v: Solution | None = None,
    ) -> Inequality:
        pace, active, curved = (
            self._clock.pace,
            1 - self.question.until,
            isinstance(v, CubicWitness),
        )
        return Inequality(self._support, (change,), scores, names, pace, active, 0, unit, curved)

    def size_inequality(self) -> Inequality:
        return self._inequality(self._change(None, abs), (mean(0),), ("the size of the reward",))

    def lyapunov_inequality(self, w: Solution, unit: TableWitness) -> Inequality:
        """Scores -e; and then -w / unit, unless no discount exceeds 1, when w >= 0 follows."""
        size = unit.at(self.chain.axes, self.chain.x)
        # The unit is added, and 1 taken off the score, since the sum varies less across a cell.
        change = self._change(w, lambda term: ZERO) + size * self._clock.pace
        scores = mean(0) / size - 1, -w.at(self.chain.axes, self.chain.x) / size
        names = "the Lyapunov function's relative drift", "minus the Lyapunov function"
        discount = choose(self.question.until, ZERO, self.question.discount)
        count = 1 if extent(discount, self._support)[1] <= 1 else 2
        return self._inequality(change, scores[:count], names[:count], size, w)

    def residual_inequality(self, v: Solution, unit: TableWitness) -> Inequality:
        """Scores b and b'."""
        change, size = self._change(v, lambda term: term), unit.at(self.chain.axes, self.chain.x)
        names = tuple(f"the relative residual's {side} end" for side in ("upper", "lower"))
        return self._inequality(change, (mean(0) / size, -mean(0) / size), names, size, v)

    def ends(self, v: Solution, w: Solution, e: float, bounds: Sequence[float]) -> Ends:
        v_here, w_here = (f.at(self.chain.axes, self.chain.x) for f in (v, w))
        above, below = (reduced("mul", max(b, 0.0), w_here) / e for b in bounds)
        inside = Ends(v_here - below, v_here + above).meet(self._known)
        if not (self._known and self.exits):
            return inside
        out = fold("max", (face.beyond(self.chain.x) for face in self.exits))
        return Ends(*(choose(out, a, b) for a, b in zip(self._known, inside, strict=True)))


def establish(
    chain: Chain, question: Passage, clock: Clock, item: Relative, known: Ends | None, audit: Audit
) -> Ends:
    """The bracket `known`, narrowed on the box."""
    d = len(chain.axes)
    if not len(item.low) == len(item.high) == d:
        raise NotCertified("the box of the relative residuals does not match the model")
    problem = Confined(chain, question, clock, Box(np.array(item.low), np.array(item.high)), known)
    unit, w, v = item.unit.load(d), item.lyapunov.witness.load(d), item.residual.witness.load(d)
    if unit.exponential or not unit.least > 0:
        raise NotCertified("the unit of the relative residuals is not positive")
    audit.everywhere(chain, problem.size_inequality(), item.size)  # any finite bound will do
    fall, *depth = audit.everywhere(
        chain, problem.lyapunov_inequality(w, unit), item.lyapunov.proof
    )
    if not (max(depth, default=0) <= 0 and (e := -fall) > 0):
        raise NotCertified("the Lyapunov function is negative on the box, or has no negative drift")
    bounds = audit.everywhere(chain, problem.residual_inequality(v, unit), item.residual.proof)
    box = ", ".join(
        f"{a.name} in [{p:.6g}, {q:.6g}]"
        for a, p, q in zip(chain.axes, item.low, item.high, strict=True)
    )
    least = decimals.down(e)
    drift = f"w >= 0 falls in a step by at least {least} times a positive function of the state"
    audit.premises.append(("Foster-Lyapunov inequality on a box", f"{drift}, for {box}"))
    return problem.ends(v, w, e, bounds)
