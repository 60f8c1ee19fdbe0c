"""Lists the states that can be reached from some starts, with their transitions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from certify.core import Bools, Floats, Ints, NotCertified, TooLarge, memory, runtime
from certify.core.engines.matrix.index import Index
from certify.core.engines.matrix.listing import Listing
from certify.core.engines.matrix.masses import TooManyOutcomes
from certify.core.engines.matrix.outcomes import Step
from certify.core.graph import ONE, Node, mask
from certify.core.interval import Box
from certify.core.model import Chain
from certify.core.tape import compiled

MOST_STATES, MOST_TRANSITIONS = 5 << 20, 5 << 22  # together they take about 3 GB
# On an unbounded domain the list is likely to be endless, so it is given up sooner.
_MOST_UNBOUNDED, _MOST_ROUNDS, _MOST_UNBOUNDED_ROUNDS = 1 << 20, 50_000, 2000

# These decide only the order of the work.
_NUMBERS_AT_ONCE, _FIRST_PIECE = 1 << 18, 64
# After so many rounds with a thin frontier, a box around the states reached is stepped from at
# once, if it is not many times larger than they are.
_PATIENCE, _THIN, _WASTE = 4, 2048, 16


@compiled("i8(i8[::1], i8, b1[::1], i8[:,::1], i4[::1])")
def _spread(stack: Ints, size: int, reached: Bools, spans: Ints, target: Ints) -> int:
    """Marks all that can be reached from the first `size` states of the stack. Those not yet
    stepped from, whose span starts at 0, are left at the stack's end. Returns their place."""
    end = len(stack)
    while size:
        size -= 1
        state = stack[size]
        if not spans[state, 0]:
            end -= 1
            stack[end] = state
        for edge in range(spans[state, 0], spans[state, 1]):
            if not reached[target[edge]]:
                reached[target[edge]], stack[size] = True, target[edge]
                size += 1
    return end


def _box(low: Floats, high: Floats) -> Floats:
    sides = (high - low + 1).astype(int)
    return np.asarray(np.array(np.unravel_index(np.arange(sides.prod()), sides)) + low[:, None])


def _grow(array: Any, size: int) -> None:
    if len(array) < size:
        array.resize((size + size // 4, *array.shape[1:]), refcheck=False)


class _Explorer:
    """Transition 0 is a placeholder. A row of `_ends` holds the ends of a transition's weight, and
    of its reward if that uses the noise."""

    def __init__(self, chain: Chain, active: Node, reward: Node | None) -> None:
        self._chain, self._step = chain, Step(chain, active, reward)
        self.most = most_states(chain)
        self.index, self._edges, self._piece = Index(len(chain.axes)), 1, _FIRST_PIECE
        self._spans, self._target = np.zeros((0, 2), np.int64), np.zeros(1, np.int32)
        self._ends = np.zeros((1, 2 if reward is None else 4))
        self._reached, self._faulty = np.zeros(0, np.bool_), np.zeros(0, np.bool_)
        self._stack = np.zeros(0, np.int64)

    def _numbered(self, states: Floats) -> Ints:
        numbers = self.index(states)
        if self.index.count > self.most:
            raise TooLarge(f"more than {self.most:,} states can be reached")
        for array in (self._spans, self._reached, self._faulty, self._stack):
            _grow(array, self.index.count)
        return numbers

    def _step_from(self, numbers: Ints) -> None:
        while len(numbers):
            part = numbers[: self._piece]
            try:
                found = self._step(self.index.states[:, part])
            except TooManyOutcomes:
                if len(part) == 1:
                    raise
                self._piece = len(part) // 2
                continue
            first, self._edges = self._edges, self._edges + len(found.parent)
            if self._edges > MOST_TRANSITIONS:
                raise TooLarge(f"there are more than {MOST_TRANSITIONS:,} transitions")
            for array in (self._target, self._ends):
                _grow(array, self._edges)
            self._target[first : self._edges] = self._numbered(found.following)
            for column, end in enumerate([*found.weight, *np.vstack(found.reward)]):
                self._ends[first : self._edges, column] = end
            cuts = first + np.searchsorted(found.parent, np.arange(len(part) + 1))
            self._spans[part, 0], self._spans[part, 1] = cuts[:-1], cuts[1:]
            self._faulty[part], numbers = found.faulty, numbers[len(part) :]
            fitting = _NUMBERS_AT_ONCE * len(part) // (found.following.size + len(part)) + 1
            self._piece = min(fitting, 2 * self._piece)

    def _step_from_around(self) -> None:
        x = self.index.states[:, self._reached[: self.index.count]]
        low, high = x.min(axis=1), x.max(axis=1)
        margin = np.ceil((high - low) / 2)
        low, high = (
            np.maximum(low - margin, self._chain.low),
            np.minimum(high + margin, self._chain.high),
        )
        size = math.prod((high - low + 1).tolist())
        if size <= min(_WASTE * x.shape[1], self.most - self.index.count + x.shape[1]):
            numbers = self._numbered(_box(low, high))
            self._step_from(numbers[self._spans[numbers, 0] == 0])

    def explore(self, starts: Floats) -> Listing:
        numbers = self._numbered(starts)
        frontier, guess = np.flatnonzero(np.bincount(numbers)), _PATIENCE
        self._reached[frontier] = True
        for turn in range(_MOST_ROUNDS if self._chain.bounded else _MOST_UNBOUNDED_ROUNDS):
            self._step_from(frontier)
            if turn >= guess and len(frontier) < _THIN:
                before = self._edges
                self._step_from_around()
                guess = turn + 1 if self._edges > before else turn + max(_PATIENCE, turn // 2)
            self._stack[: len(frontier)] = frontier
            end = _spread(self._stack, len(frontier), self._reached, self._spans, self._target)
            if not len(frontier := self._stack[end:].copy()):
                return self._listing(numbers)
        raise TooLarge("the search for the states that can be reached did not end")

    def _listing(self, starts: Ints) -> Listing:
        kept, place = np.flatnonzero(self._reached), np.cumsum(self._reached, dtype=np.int32) - 1
        states = self.index.states[:, kept]
        if self._faulty[kept].any():
            self._step(states[:, [self._faulty[kept].argmax()]], strict=True)
            raise NotCertified("a step could not be followed")
        begin, end = self._spans[kept].T
        first = np.append(0, np.cumsum(end - begin))
        edges = np.repeat(begin - first[:-1], end - begin) + np.arange(first[-1])
        weight, *reward = np.ascontiguousarray(self._ends.T[:, edges]).reshape(
            self._ends.shape[1] // 2, 2, -1
        )
        target, earned = place[self._target[edges]], Box(*reward[0]) if reward else None
        return Listing(
            self._chain, states, place[starts].astype(int), first, target, Box(*weight), earned
        )


def most_states(chain: Chain) -> int:
    most = MOST_STATES if chain.bounded else _MOST_UNBOUNDED
    return min(most, memory.LARGEST_ARRAY // len(chain.axes))


def domain_size(chain: Chain) -> int:
    """It raises TooLarge if the whole domain cannot be listed."""
    if (size := math.prod((chain.high - chain.low + 1).tolist())) > most_states(chain):
        raise TooLarge(f"the domain has more than {most_states(chain):,} states")
    return int(size)


def explore(chain: Chain, starts: Floats | None, active: Node = ONE, reward: Node = ONE) -> Listing:
    """`starts` is None for every state. It proves that each step from an active state in the list
    is defined, and ends in the list."""
    if not chain.integer.all():
        raise NotCertified("only integer states can be listed")
    runtime.current().progress("listing the states")
    if starts is None:
        domain_size(chain)
        starts = _box(chain.low, chain.high)
    return _Explorer(chain, active, reward if reward.uses & mask(chain.z) else None).explore(starts)
