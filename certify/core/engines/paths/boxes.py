"""Carries many boxes of states through sampled maps. docs/boxes.md has the proofs.

Each column of a `Box` is one path, with its own independent maps. Copies of the chain that start
anywhere in a path's box, and all use its maps, stay in that box. This needs the step to be defined,
and to keep to the domain, at the states from which the copies step; the caller proves that.

A tick is a step or, in continuous time, a ring of a Poisson clock of the constant `rate`.
"""

from __future__ import annotations

import copy
import functools
from typing import NamedTuple

import numpy as np

from certify.core import Bools, Ints, NotCertified, memory, runtime
from certify.core.engines.paths.carry import carry
from certify.core.engines.paths.moves import UNDECIDED, Slots, Steps
from certify.core.engines.paths.parts import Layout
from certify.core.interval import Box
from certify.core.model import Chain, Support

MOST_PIECES, MOST_TICKS = 1024, 1 << 30

# Any values of these are sound.
_DRAWS_AT_ONCE = 1 << 17  # so that they stay in the cache
_OPERATIONS_AT_ONCE = 1 << 23  # between two checkpoints
_DRAW_COST = 25  # in operations


class Cuts(NamedTuple):
    """How conditions are taken case by case. Where a next value reads an integer coordinate more
    than once, its range is cut into `peeled` single values at each end and the rest. Coordinates
    are cut in turn, into at most `pieces` sub-boxes in all. Any cuts are sound."""

    peeled: int = 1
    pieces: int = 3


class Maps:
    """The random maps of a chain. It is picklable.

    A box has a row for each coordinate, and below them some flags: see `parts.py`. `within` bounds
    the rates on a part of the domain, and is valid only while the boxes stay in it.
    """

    def __init__(self, chain: Chain, within: Support | None = None) -> None:
        self._source = Steps(chain) if chain.speed is None else Slots(chain, within)
        layout, self.dimension = Layout(chain), len(chain.axes)
        self.rate: float | None = self._source.rate
        self._code, self._cuts = layout.arrays(self._source.moves), Cuts()
        ranges = [(axis.low, axis.high, axis.integer) for axis in chain.axes]
        self._limits = np.array(ranges + [(0, 1, False)] * len(layout.flag_rows), dtype=np.float64)
        self._real, self._noise = list(layout.flag_rows), len(chain.noise)
        self._length = len(self._code[0]) // max(len(self._source.moves), 1) + 1

    @property
    def can_cut(self) -> bool:
        return bool(self._code[5][:, 6].any())

    def cutting(self, cuts: Cuts) -> Maps:
        if not (0 <= cuts.peeled <= MOST_PIECES and 1 <= cuts.pieces <= MOST_PIECES):
            raise NotCertified(f"a box may be cut into {MOST_PIECES} pieces at most")
        other = copy.copy(self)
        other._cuts = cuts
        return other

    def holding(self, states: Box) -> Box:
        """Boxes for the copies that start anywhere in these intervals, within the domain."""
        low, high = self.whole(states.size)
        d, whole = self.dimension, self._limits[: self.dimension, 2:] > 0
        ends = np.fmax(states.low, low[:d]), np.fmin(states.high, high[:d])
        ends = (
            np.where(whole, np.ceil(ends[0]), ends[0]),
            np.where(whole, np.floor(ends[1]), ends[1]),
        )
        usable = ends[0] <= ends[1]
        low[:d], high[:d] = np.where(usable, ends[0], low[:d]), np.where(usable, ends[1], high[:d])
        return Box(low, high)

    def whole(self, count: int) -> Box:
        """Boxes that hold every start."""
        return Box(*(self._limits[:, k : k + 1].repeat(count, axis=1) for k in (0, 1)))

    def states(self, boxes: Box) -> Box:
        return boxes.rows(slice(self.dimension))

    def met(self, boxes: Box) -> Bools:
        """True only for a box in which all the copies are in one and the same state."""
        agree = (boxes.low == boxes.high)[: self.dimension]
        agree[self._real] |= boxes.high[self.dimension :] == 0
        return np.asarray(agree.all(axis=0))

    def ticks(self, time: float, count: int, rng: np.random.Generator) -> Ints:
        """For each of some paths, how many ticks it has in this time, or in this many whole steps.
        In continuous time their mean is rounded down, which shortens the time a little."""
        mean = time if self.rate is None else time * self.rate * (1 - 2.0**-50)
        if not 0 <= mean <= MOST_TICKS:
            raise NotCertified(f"a path may have {MOST_TICKS:,} steps at most")
        return np.full(count, int(mean)) if self.rate is None else rng.poisson(mean, count)

    def after(self, boxes: Box, ticks: int | Ints, rng: np.random.Generator) -> Box:
        """The boxes after some ticks: one number for all the paths, or one for each."""
        return self.counted(boxes, ticks, rng)[0]

    def counted(self, boxes: Box, ticks: int | Ints, rng: np.random.Generator) -> tuple[Box, int]:
        """The same, with the operations that it took. The draws depend on neither ends nor cuts."""
        count, longest, work = boxes.size, int(np.max(ticks, initial=0)), 0
        if boxes.low.shape[0] != len(self._limits):
            raise ValueError("these boxes are not of this chain")
        if count > (most := memory.columns_at_once(self._noise)):
            each, starts = np.broadcast_to(ticks, count), range(0, count, most)
            pieces = (slice(start, start + most) for start in starts)
            found = [self.counted(boxes.columns(piece), each[piece], rng) for piece in pieces]
            return Box.join([part for part, _ in found]), sum(spent for _, spent in found)
        ends = np.ascontiguousarray(np.stack([boxes.low.T, boxes.high.T], axis=-1))
        by_draws = _DRAWS_AT_ONCE // max(self._noise, 1)
        by_work = _OPERATIONS_AT_ONCE // self._length
        at_once = max(1, min(by_draws, by_work) // max(count, 1))
        for done in range(0, longest if count else 0, at_once):
            runtime.checkpoint()
            length = min(at_once, longest - done)
            chosen, z = self._source.draw(rng, length * count)
            chosen = chosen.reshape(length, count)
            undecided = (chosen == UNDECIDED).any(axis=0)
            if done + length > np.min(ticks):
                chosen = np.where(np.arange(done, done + length)[:, None] < ticks, chosen, -1)
            noise = np.empty((length * count, self._noise, 2))
            noise[..., 0], noise[..., 1] = z.low.T, z.high.T
            spent = carry(*self._code, self._limits, *self._cuts, chosen, noise, ends)
            if spent < 0:
                raise FloatingPointError("the processor is not in IEEE 754's default mode")
            ends[undecided] = self._limits[:, :2]
            work += spent + _DRAW_COST * length * count * (1 + self._noise)
        return Box(*(np.ascontiguousarray(ends[..., k].T) for k in (0, 1))), work


@functools.lru_cache(maxsize=2)
def maps_of(chain: Chain) -> Maps:
    """A run asks for them for its pilots, and again for its audits."""
    return Maps(chain)
