"""A chain as a list of states and transitions, and sums over those transitions."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from certify.core import Floats, Ints, NotCertified, memory, runtime
from certify.core.engines.matrix.index import Index
from certify.core.engines.matrix.outcomes import undefined
from certify.core.graph import Node
from certify.core.interval import Box
from certify.core.interval import arithmetic as iv
from certify.core.model import Chain
from certify.core.tape import Program, calculate, compiled


class Function(NamedTuple):
    """A function of the listed states, as the exact sum of a double and a number in an interval."""

    head: Floats
    tail: Box

    @staticmethod
    def of(values: Box) -> Function:
        return Function(np.zeros(values.size), values)


@compiled(f"void(i8[::1], i4[::1], {'f8[::1], ' * 7}b1, f8[:,::1])")
def _sums(
    first: Ints,
    target: Ints,
    weight_low: Floats,
    weight_high: Floats,
    head: Floats,
    tail_low: Floats,
    tail_high: Floats,
    extra_low: Floats,
    extra_high: Floats,
    squared: bool,
    out: Floats,
) -> None:
    for x in range(len(head)):
        low, high = 0.0, 0.0
        for e in range(first[x], first[x + 1]):
            y, term = target[e], (0.0, 0.0)
            if y != x:
                term = iv.rough_add(head[y], head[y], -head[x], -head[x])
                rest = iv.rough_add(tail_low[y], tail_high[y], -tail_high[x], -tail_low[x])
                term = iv.rough_add(*term, *rest)
            if len(extra_low):
                term = iv.rough_add(*term, extra_low[e], extra_high[e])
            if squared:
                term = iv.square(*term)
            low, high = iv.rough_add(low, high, *iv.rough_mul(*term, weight_low[e], weight_high[e]))
        out[0, x], out[1, x] = low, high


@dataclass(frozen=True)
class Listing:
    """The transitions from state x are numbered from `first[x]` up to `first[x + 1]`. A `weight` is
    a probability, or in continuous time a rate. A state that has stopped has no transitions.

    `starts` holds the numbers of the states asked for, and `earned` each transition's reward, if
    that uses the noise.
    """

    chain: Chain
    states: Floats
    starts: Ints
    first: Ints
    target: Ints
    weight: Box
    earned: Box | None

    @property
    def size(self) -> int:
        return len(self.first) - 1

    @cached_property
    def source(self) -> Ints:
        return np.repeat(np.arange(self.size, dtype=np.int32), np.diff(self.first))

    @cached_property
    def _index(self) -> Index:
        index = Index(len(self.states))
        index(self.states)
        return index

    def numbers(self, states: Floats) -> Ints:
        """The number of each state. One that is not listed gets `size` or more."""
        return self._index(states) if states.size else np.zeros(0, dtype=np.int64)

    def matrix(self, entries: Floats) -> Any:
        """A sparse matrix with an entry for each transition. Those between the same two states are
        added up, without which SciPy's graph routines may never return."""
        from scipy import sparse  # slow to import, so only where it is used

        parts = entries, self.target, self.first.astype(np.int32)
        found = sparse.csr_array(parts, (self.size, self.size), copy=True)
        found.sum_duplicates()
        found.eliminate_zeros()
        return found

    def values(self, node: Node) -> Box:
        """A function of the state, which is proved to be defined at each listed state."""
        program, parts = Program([undefined(self.chain, [node]), node], self.chain.x), []
        for piece in memory.pieces(self.size, len(self.states)):
            parts.append(program.bounds(Box.point(self.states[:, piece.start : piece.stop])))
        found = Box.join(parts)
        if (bad := (found.high[0] > 0) | ~np.isfinite(found.high[1] - found.low[1])).any():
            place = self.chain.place(self.states[:, bad.argmax()])
            raise NotCertified(f"at {place}, the question is not proved to be defined and finite")
        return found.rows(1)

    def change(self, v: Function, extra: Box | None = None, squared: bool = False) -> Box:
        """At each x, the sum of weight * (v(y) - v(x) + extra), or of weight times its square, over
        the transitions to any y. With no options that is Pv - v, or the generator's Qv.

        The weights of a step sum to 1 exactly, and in this form their rounding cannot hide that.
        """
        runtime.checkpoint()
        ends = [*self.weight, v.head, *v.tail, *(extra or np.empty((2, 0)))]
        if not all(np.isfinite(end).all() for end in ends[2:]):
            raise NotCertified("a value is past the range of doubles")
        out = np.empty((2, self.size))
        _sums(
            self.first,
            self.target,
            *(np.require(e, np.float64, ["C", "W"]) for e in ends),
            squared,
            out,
        )
        return Box(*out)

    def mean_reward(self, reward: Node) -> Box:
        """At each state, for one step or one unit of time."""
        if self.earned is None:
            return self.values(reward)
        if self.chain.speed is not None:
            raise NotCertified("in continuous time a reward cannot use the noise")
        return self.change(Function.of(Box.point(np.zeros(self.size))), self.earned)

    def premise(self) -> tuple[str, str]:
        how = f"{self.size:,} states and {len(self.target):,} transitions were listed"
        return "The model is defined, and the list is closed", how


def plus(a: Box, b: Box) -> Box:
    return calculate(lambda a, b: a + b, a, b)
