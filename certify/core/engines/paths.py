"""A confidence interval for a passage problem at one state, from paths simulated in intervals."""

from __future__ import annotations

import functools

import numpy as np

from certify.core import Floats, memory, runtime
from certify.core.engines.cells.confirm import LOOKS, Outcome
from certify.core.engines.confidence import Tally
from certify.core.engines.draws import Draws, around
from certify.core.graph import ZERO, Node, apply, choose, variables
from certify.core.interval import Box
from certify.core.model import Chain, State, draw, support_of
from certify.core.tape import Program
from certify.core.theorems.passage import Passage

BLOCK = 1 << 15
_BLOCKS_AT_ONCE = 16
_ROOM = 0.4  # of a half-width: a check's last look then fails less than once in 10,000 times


class Paths:
    """Follows paths for some steps, and closes those still running with `closing`, a node in the
    state whose enclosure contains u(x) wherever the chain has not stopped. It is picklable.

    A path carries its state, its discount so far, and its payoff. The discount becomes 0 when the
    path stops; where `until` is undecided, the enclosures hold both outcomes.
    """

    def __init__(self, chain: Chain, question: Passage, closing: Node, steps: int) -> None:
        weight, payoff = carried = variables("carried", 2)
        stop, inputs = question.until, chain.x + carried
        moved = [
            apply("min", apply("max", f, axis.low), axis.high)
            for f, axis in zip(chain.f, chain.axes, strict=True)
        ]
        discounted = choose(stop, ZERO, weight * question.discount)
        earned = payoff + weight * choose(stop, question.final, question.reward)
        self._step = Program([*moved, discounted, earned], inputs, chain.z)
        self._close = Program([payoff + weight * choose(stop, question.final, closing)], inputs)
        self._support, self._steps = support_of(chain), steps
        self.inputs = len(inputs) + len(chain.noise)

    def payoffs(self, start: State, count: int, rng: np.random.Generator | None) -> Box:
        """One enclosure for each path. With no generator, one that holds every possible path."""
        paths = Box.point(np.repeat([[*start, 1.0, 0.0]], count, axis=0).T)
        running, result = np.arange(count), Box(*np.empty((2, count)))
        for _ in range(self._steps):
            z = self._support.draws
            if rng is not None:
                z = around(self._support.noise, draw(self._support.noise, rng, paths.size), z)
            paths = self._step.bounds(paths, z)
            ended = (paths.high[-2] == 0) & (paths.low[-2] == 0)
            if 8 * ended.sum() > len(ended):
                result.low[running[ended]], result.high[running[ended]] = paths.rows((-1, ended))
                alive = np.flatnonzero(~ended)
                paths, running = Box(*(end.take(alive, axis=1) for end in paths)), running[alive]
                if not len(alive):
                    return result
        result.low[running], result.high[running] = self._close.bounds(paths).rows(0)
        return result

    def interval(self, start: State, blocks: int, draws: Draws) -> tuple[Box, Floats]:
        """From `blocks` * BLOCK paths. Each end fails with probability at most `draws.risk`.
        Also the half-width that is due to sampling."""
        tally = Tally(self.payoffs(start, 1, None))
        for first in range(0, blocks, _BLOCKS_AT_ONCE):
            numbers = range(first, min(blocks, first + _BLOCKS_AT_ONCE))
            for found in runtime.current().blocks(
                functools.partial(_block, self, start, draws), numbers
            ):
                tally.add(found.rows(None))
        return tally.interval(draws.risk)

    def confirm(
        self, start: State, blocks: int, stated: Floats, draws: Draws, once: bool = False
    ) -> Outcome:
        """Test the bounds (upper, -lower), with twice the paths at each further look. With `once`
        there is one look, which must leave room for other draws to pass."""
        known = np.full(2, np.inf)
        for look in range(1 if once else LOOKS):
            found, width = self.interval(start, blocks << look, draws.branch(look, 1 / LOOKS))
            low, high = found.columns(0)
            known = np.fmin(known, np.array([high, -low]) + once * _ROOM * width)
            if (known <= stated).all():
                return Outcome(stated)
            if refuted := bool(low > stated[0] or -high > stated[1]):
                break
        return Outcome(np.maximum(known, stated), np.array(start), refuted)


def _block(paths: Paths, start: State, draws: Draws, number: int) -> Box:
    rng, parts = draws.generator(number), memory.pieces(BLOCK, paths.inputs)
    found = [paths.payoffs(start, len(part), rng) for part in parts]
    return Box(*map(np.concatenate, zip(*found, strict=True)))
