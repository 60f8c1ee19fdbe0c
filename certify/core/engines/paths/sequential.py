"""A confidence interval for a passage problem at one state, from as many paths as it takes."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from certify.core import Floats, OutOfTime
from certify.core.engines.looks import Looks, Reading, Sampled
from certify.core.engines.paths.walker import Cut, Walker
from certify.core.engines.wagers import Wagers
from certify.core.model import State

# Any values of these are sound.
ROOM = 0.2  # of a half-width: a check then fails at an end less than once in 10,000 times
RUN_BLOCKS, _CHECK_BLOCKS = 2, 128  # the most that are followed, as multiples of those planned
_GROWTH = 1 / 10  # a look adds this share to the blocks so far


class Plan(NamedTuple):
    """About `blocks` blocks of `size` paths should give a bracket of width `aim`. The wagers are
    placed about `centre`."""

    size: int
    blocks: int
    aim: float
    centre: float
    stake: float


class SequentialPaths(Sampled[Floats]):
    """The engine that bounds u(start) and -u(start). A run follows paths until the aim is met or
    the time is up."""

    anytime = True

    def __init__(self, walker: Walker, start: State, cut: Cut, plan: Plan, place: str) -> None:
        names = f"the upper end at {place}", f"the lower end at {place}"
        super().__init__(names, plan.blocks * plan.size, plan.size, np.array(start))
        self._walker, self._start, self._cut, self._plan = walker, start, cut, plan
        low, high, self._bias = walker.reach(cut)
        self._wagers = functools.partial(Wagers, (low, high), plan.centre, plan.stake)

    def totals(self, brief: bool) -> Iterator[int]:
        done, planned = 0, self._plan.blocks
        while done < planned * (RUN_BLOCKS if brief else _CHECK_BLOCKS):
            more = max(planned // 2 - done, 2 * math.ceil(_GROWTH * done / 2), 1)
            done += min(more, self.at_once)
            yield done * self._plan.size

    def block(self, count: int, rng: np.random.Generator) -> Floats:
        return self._wagers().sums(self._walker.payoffs(self._start, self._cut, count, rng)[0])

    def readings(self, looks: Looks[Floats], risk: float, brief: bool) -> Iterator[Reading]:
        wagers = self._wagers()
        try:
            for blocks in looks:
                for sums in blocks:
                    wagers.add(sums, self._plan.size)
                yield (found := wagers.reading(risk, ROOM, self._bias))
                if brief and (found.upper + found.room).sum() <= self._plan.aim:
                    return
        except OutOfTime:
            if not (brief and wagers.count):
                raise
