"""A confidence interval for a passage problem at one state, from paths simulated in intervals."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from certify.core import Floats, NotCertified, memory, runtime
from certify.core.engines.confidence import Tally
from certify.core.engines.draws import Draws, around
from certify.core.engines.engine import LOOKS, Outcome
from certify.core.graph import ZERO, Node, apply, choose, variables
from certify.core.interval import Box
from certify.core.model import Chain, State, draw, support_of
from certify.core.tape import Program

BLOCK = 1 << 15  # a certificate counts its paths in blocks of this size

# Any values of these are sound.
_BLOCKS_AT_ONCE = 16
_ENDED_SHARE = 1 / 8  # of the paths; once more have stopped, they are set aside
_ROOM = 0.4  # of a half-width: a check's last look then fails less than once in 10,000 times


class Paths:
    """The engine that bounds u(start) and -u(start) from `blocks` * BLOCK paths. It is picklable.

    It follows paths for some steps, and closes those still running with `closing`, a node in the
    state whose enclosure contains u(x) wherever the chain has not stopped.

    A path carries its state, its discount so far, and its payoff. The discount becomes 0 when the
    path stops; where `until` is undecided, the enclosures hold both outcomes.
    """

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
        self.names: Sequence[str] = f"the upper end at {place}", f"the lower end at {place}"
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
        self._support, self._steps = support_of(chain), steps
        self._start, self._blocks = start, blocks

    def payoffs(self, count: int, rng: np.random.Generator | None) -> Box:
        """One enclosure for each path. With no generator, one that holds every possible path."""
        paths = Box.point(np.repeat([[*self._start, 1.0, 0.0]], count, axis=0).T)
        running, result = np.arange(count), Box(*np.empty((2, count)))
        for _ in range(self._steps):
            z = self._support.draws
            if rng is not None:
                z = around(self._support.noise, draw(self._support.noise, rng, paths.size), z)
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

    def _block(self, draws: Draws, number: int) -> Box:
        height = len(self._support.inputs) + 2
        rng, parts = draws.generator(number), memory.pieces(BLOCK, height)
        return Box.join([self.payoffs(len(part), rng) for part in parts])

    def _tally(self, blocks: int, draws: Draws) -> Tally:
        tally = Tally(self.payoffs(1, None), draws.risk)
        for first in range(0, blocks, _BLOCKS_AT_ONCE):
            numbers = range(first, min(blocks, first + _BLOCKS_AT_ONCE))
            for found in runtime.current().blocks(functools.partial(self._block, draws), numbers):
                tally.add(found.rows(None))
        return tally

    def confirm(self, stated: Floats, draws: Draws | None, brief: bool) -> Outcome:
        """Test the bounds (upper, -lower), with twice the paths at each further look. With `brief`
        there is one look, which must leave room for other draws to pass."""
        if draws is None:
            raise NotCertified("simulated paths are samples, and prove nothing")
        known = np.full(2, np.inf)
        for look in range(1 if brief else LOOKS):
            tally = self._tally(self._blocks << look, draws.branch(look, 1 / LOOKS))
            low, high = tally.interval().columns(0)
            room = _ROOM * np.add(*tally.half_widths()).max() if brief else 0.0
            known = np.fmin(known, np.array([high, -low]) + room)
            if (known <= stated).all():
                return Outcome(stated)
            if refuted := bool(low > stated[0] or -high > stated[1]):
                break
        return Outcome(np.maximum(known, stated), np.array(self._start), refuted)
