"""A confidence interval for a passage problem at one state, from as many paths as it takes."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from certify.core import Floats, NotCertified, OutOfTime, runtime
from certify.core.engines.draws import Draws
from certify.core.engines.engine import Outcome
from certify.core.engines.paths.walker import Cut, Walker
from certify.core.engines.wagers import Wagers
from certify.core.model import State

# Any values of these are sound.
ROOM = 0.2  # of a half-width: a check then fails at an end less than once in 10,000 times
RUN_BLOCKS, _CHECK_BLOCKS = 2, 128  # the most that are followed, as multiples of those planned
_GROWTH, _MOST_AT_ONCE = 1 / 10, 256  # a round adds this share to the blocks so far


class Plan(NamedTuple):
    """About `blocks` blocks of `size` paths should give a bracket of width `aim`. The wagers are
    placed about `centre`."""

    size: int
    blocks: int
    aim: float
    centre: float
    stake: float


class SequentialPaths:
    """The engine that bounds u(start) and -u(start). It is picklable."""

    def __init__(self, walker: Walker, start: State, cut: Cut, plan: Plan, place: str) -> None:
        self.names: Sequence[str] = f"the upper end at {place}", f"the lower end at {place}"
        self._walker, self._start, self._cut, self._plan = walker, start, cut, plan

    def _block(self, wagers: Wagers, draws: Draws, number: int) -> Floats:
        rng = draws.generator(number)
        return wagers.sums(self._walker.payoffs(self._start, self._cut, self._plan.size, rng)[0])

    def _rounds(self, wagers: Wagers, draws: Draws, most: int) -> Iterator[None]:
        """Add blocks to the wagers, and pause after each round."""
        done, follow = 0, functools.partial(self._block, wagers, draws)
        while done < most:
            more = max(self._plan.blocks // 2 - done, 2 * math.ceil(_GROWTH * done / 2), 1)
            numbers = range(done, done + min(more, _MOST_AT_ONCE))
            for sums in runtime.current().blocks(follow, numbers):
                wagers.add(sums, self._plan.size)
            done = numbers.stop
            yield

    def confirm(self, stated: Floats, draws: Draws | None, brief: bool) -> Outcome:
        """Follow paths until the bounds (upper, -lower) are established or refuted. With `brief`
        they are ignored: paths are followed until the aim is met or the time is up, and the bounds
        that are returned leave room for other draws to pass."""
        if draws is None:
            raise NotCertified("simulated paths are samples, and prove nothing")
        (*reach, bias), plan = self._walker.reach(self._cut), self._plan
        wagers = Wagers((reach[0], reach[1]), plan.centre, plan.stake, draws.risk)
        known, state = np.full(2, np.inf), np.array(self._start)
        try:
            for _ in self._rounds(
                wagers, draws, plan.blocks * (RUN_BLOCKS if brief else _CHECK_BLOCKS)
            ):
                (low, high), (least, most) = wagers.interval(), wagers.means()
                found = np.nextafter(np.array([high, -low]) + bias, np.inf)
                if brief:
                    known = found + ROOM * np.fmax([high - most, least - low], 0)
                    if known.sum() <= plan.aim:
                        break
                elif ((known := np.fmin(known, found)) <= stated).all():
                    return Outcome(stated)
                elif (-known[::-1] > stated).any():
                    return Outcome(np.maximum(known, stated), state, refuted=True)
        except OutOfTime:
            if not (brief and wagers.count):
                raise
        return Outcome(known if brief else np.maximum(known, stated), state)
