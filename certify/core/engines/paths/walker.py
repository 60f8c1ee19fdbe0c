"""Paths of a passage problem in intervals, with a control variate. docs/paths.md has the proofs.

A path carries its state, its weight and its sum. The weight is the discount so far, and 0 once the
chain has stopped. The sum is what the path has earned, less the control's terms. Where `until` is
undecided, the enclosures hold both outcomes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from flint import arb

from certify.core import Bools, Floats, memory
from certify.core.engines.draws import Source
from certify.core.engines.paths.cancel import cancelled
from certify.core.engines.paths.controls import Control
from certify.core.engines.paths.ranges import range_of
from certify.core.graph import ZERO, Node, apply, choose, mask, substitute, variables
from certify.core.interval import Box, above, below
from certify.core.model import Chain, State, on_box
from certify.core.tape import Program

_PATHS_AT_ONCE = 1 << 13  # so that they stay in the cache; any value is sound


class Terms(NamedTuple):
    """A passage problem for one step at a time, whose discount is between 0 and 1. The enclosure
    of `closing`, a node in the state, holds u wherever `until` is false. Those states lie in the
    box `running`."""

    until: Node
    reward: Node
    final: Node
    discount: Node
    closing: Node
    running: Box


class Shadow(NamedTuple):
    """For a chain that contracts. A path then carries one state in doubles, and is cut if a step
    moves it over `rounding` from its exact image. At each step, the true state is farther than
    `radius` from it with probability at most `miss`."""

    rounding: float
    radius: float
    miss: float


class Cut(NamedTuple):
    """A path goes on for at most `steps`, while its weight may exceed `faintest` and its sum is
    known to lie between `low` <= 0 and `high` >= 0."""

    steps: int
    faintest: float
    low: float
    high: float


def near(nodes: Sequence[Node], radius: float) -> list[Node]:
    """Unknown numbers, each within the radius of its node."""
    return [node + apply("hull", -radius, radius, data=node) for node in nodes]


class Walker:
    """Follows paths while their states are known to lie in `region`. It is picklable.

    `negligible` is about the most that the far tails of the noise are to add to a step.
    """

    def __init__(
        self,
        chain: Chain,
        terms: Terms,
        control: Control,
        region: Box,
        negligible: float,
        shadow: Shadow | None = None,
    ) -> None:
        def at(nodes: Sequence[Node], state: Sequence[Node]) -> list[Node]:
            return substitute(nodes, dict(zip(chain.x, state, strict=True)))

        def step(here: Sequence[Node], there: Sequence[Node]) -> tuple[Node, Node, Node]:
            """What a step earns, the factor on the weight, and what is left to earn."""
            reward, discount = at([terms.reward, terms.discount], here)
            stops, final, closing = at([terms.until, terms.final, terms.closing], there)
            lump = choose(stops, final, ZERO)
            earned = reward if lump is ZERO else reward + discount * lump
            return earned, choose(stops, ZERO, discount), closing

        f = cancelled(list(chain.f), mask(chain.x))
        region = region.meet(terms.running)
        g, h, left = step(chain.x, f)
        value = choose(terms.until, ZERO, g + h * left)
        self._range = range_of(value, on_box(chain, region), negligible)
        if shadow:
            g, h, left = step(near(chain.x, shadow.radius), near(f, shadow.radius))
        weight, earned = carried = variables("carried", 2)
        after = weight * h, earned + weight * (g - control.term)
        rows = [*f, *after, *at(control.inputs, f), after[1] + after[0] * left]
        self._step = Program(rows, chain.x + carried, chain.z, control.numbers)
        self._inputs, self._supply = Program(control.inputs, chain.x), control.supply
        self._source, self._shadow, self._size = Source(chain.noise), shadow, control.size
        self._region, self._d, self._floor = region, len(chain.axes), chain.low[:, None]
        self._faces = [
            (side, i, float(region[side][i]))
            for side, i in np.ndindex(2, self._d)
            if region[side][i] != terms.running[side][i]
        ]
        self._at_once = min(_PATHS_AT_ONCE, memory.columns_at_once(len(rows) + len(chain.noise)))
        self.operations = len(self._step)

    def holds(self, start: State) -> bool:
        return bool(((self._region.low <= start) & (start <= self._region.high)).all())

    def reach(self, cut: Cut) -> tuple[float, float, float]:
        """A range that every payoff is clipped to, and the most that this moves their mean."""
        found = self._range
        low = below(arb(min(cut.low, 0.0)) + found.low - self._size)
        high = above(arb(max(cut.high, 0.0)) + found.high + self._size)
        chance = arb(found.outside) + (self._shadow.miss if self._shadow else 0.0)
        return low, high, above(cut.steps * (chance * (arb(high) - low) + found.rest))

    def _going(self, paths: Box, cut: Cut) -> Bools:
        """Whether each path goes on. A shadow's state is set to a point of its enclosure."""
        (low, high), d, slack = paths, self._d, 0.0
        going = (high[d] > cut.faintest) & (low[d + 1] >= cut.low) & (high[d + 1] <= cut.high)
        if self._shadow:
            # Twice the radius, and twice the widths, more than cover the roundings here.
            going &= 2 * (high[:d] - low[:d]).sum(axis=0) <= self._shadow.rounding
            high[:d] = low[:d] = np.maximum(low[:d], self._floor)
            slack = 2 * self._shadow.radius
        for side, i, end in self._faces:
            going &= (end - high[i] if side else low[i] - end) >= slack
        return np.asarray(going)

    def payoffs(
        self, start: State, cut: Cut, count: int, rng: np.random.Generator
    ) -> tuple[Box, int]:
        """An enclosure for each path from a state of the region that has not stopped, in no fixed
        order; and the steps that they took in all. A path that ends makes way for a new one."""
        d = self._d
        inputs = self._inputs.bounds(Box.column(start, start)).low[:, 0]
        first: Floats = np.concatenate([start, [1.0, 0.0], inputs, [0.0]])[:, None]
        size = min(count, self._at_once)
        paths, deadline = Box.point(first.repeat(size, axis=1)), np.full(size, cut.steps)
        waiting, now, steps, found = count - size, 0, 0, []
        while paths.size:
            z = self._source(paths.size, rng)
            numbers = self._supply(paths.low[d + 2 : -1], z)
            paths = self._step.bounds(paths.rows(slice(d + 2)), z, numbers)
            now, steps = now + 1, steps + paths.size
            going = self._going(paths, cut) & (deadline > now)
            if len(ended := np.flatnonzero(~going)):
                found.append(Box(paths.low[-1][ended], paths.high[-1][ended]))
                fresh, waiting = ended[:waiting], max(waiting - len(ended), 0)
                for end in paths if len(fresh) else ():
                    for row, value in zip(end[:-1], first[:-1, 0], strict=True):
                        row[fresh] = value
                deadline[fresh], going[fresh] = now + cut.steps, True
                if len(fresh) < len(ended):
                    kept = np.flatnonzero(going)
                    paths = Box(*(end.take(kept, axis=1) for end in paths))
                    deadline = deadline[kept]
        return Box.join(found), steps
