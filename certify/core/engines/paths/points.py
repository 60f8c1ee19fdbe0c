"""A confidence interval for a passage problem at one state, from paths simulated in intervals."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from certify.core import memory
from certify.core.engines.confidence import Tally
from certify.core.engines.draws import Source
from certify.core.engines.looks import ROOM, Looks, Reading, Sampled
from certify.core.graph import ZERO, Node, apply, choose, variables
from certify.core.interval import Box
from certify.core.model import Chain, State
from certify.core.tape import Program

BLOCK = 1 << 15  # a certificate counts its paths in blocks of this size

_ENDED_SHARE = 1 / 8  # of the paths; once more have stopped, they are set aside


class Paths(Sampled[Box]):
    """The engine that bounds u(start) and -u(start) from `blocks` * BLOCK paths.

    It follows paths for some steps, and closes those still running with `closing`, a node in the
    state whose enclosure contains u(x) wherever the chain has not stopped.

    A path carries its state, its discount so far, and its payoff. The discount becomes 0 when the
    path stops; where `until` is undecided, the enclosures hold both outcomes.
    """

    growth = (1, 3, 7, 15)  # as in format 1, a look has twice the new paths, and reads only those
    at_once = 16

    def __init__(
        self,
        chain: Chain,
        until: Node,
        reward: Node,
        final: Node,
        discount: Node,
        closing: Node,
        steps: int,
        start: State,
        blocks: int,
    ) -> None:
        place = chain.place(start)
        names = f"the upper end at {place}", f"the lower end at {place}"
        super().__init__(names, blocks * BLOCK, BLOCK, np.array(start))
        weight, payoff = carried = variables("carried", 2)
        inputs = chain.x + carried
        moved = [
            apply("min", apply("max", f, axis.low), axis.high)
            for f, axis in zip(chain.f, chain.axes, strict=True)
        ]
        discounted = choose(until, ZERO, weight * discount)
        earned = payoff + weight * choose(until, final, reward)
        self._step = Program([*moved, discounted, earned], inputs, chain.z)
        self._close = Program([payoff + weight * choose(until, final, closing)], inputs)
        self._source, self._steps, self._start = Source(chain.noise), steps, start
        self._height = len(inputs) + len(chain.noise)

    def payoffs(self, count: int, rng: np.random.Generator | None) -> Box:
        """One enclosure for each path. With no generator, one that holds every possible path."""
        paths = Box.point(np.repeat([[*self._start, 1.0, 0.0]], count, axis=0).T)
        running, result = np.arange(count), Box(*np.empty((2, count)))
        for _ in range(self._steps):
            z = self._source.support if rng is None else self._source(paths.size, rng)
            paths = self._step.bounds(paths, z)
            ended = (paths.high[-2] == 0) & (paths.low[-2] == 0)
            if ended.sum() > _ENDED_SHARE * len(ended):
                result.low[running[ended]], result.high[running[ended]] = paths.rows((-1, ended))
                alive = np.flatnonzero(~ended)
                paths, running = Box(*(end.take(alive, axis=1) for end in paths)), running[alive]
                if not len(alive):
                    return result
        result.low[running], result.high[running] = self._close.bounds(paths).rows(0)
        return result

    def block(self, count: int, rng: np.random.Generator) -> Box:
        parts = memory.pieces(count, self._height)
        return Box.join([self.payoffs(len(part), rng) for part in parts])

    def readings(self, looks: Looks[Box], risk: float, brief: bool) -> Iterator[Reading]:
        for blocks in looks:
            tally = Tally(self.payoffs(1, None), risk)
            for found in blocks:
                tally.add(found.rows(None))
            low, high = tally.interval().columns(0)
            room = ROOM * np.add(*tally.half_widths()).max()
            yield Reading.of_pairs(np.array([high, -low]), room)
