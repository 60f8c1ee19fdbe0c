"""A bound on the chance that a sampled trial fails."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np

from certify.core import Floats, NotCertified, runtime
from certify.core.engines import binomial
from certify.core.engines.draws import Draws
from certify.core.engines.engine import LOOKS, Outcome

# Any values of these are sound.
ROOM = 0.4  # of a half-width: a check's last look then fails less than once in 10,000 times
_BLOCK = 1024  # trials; fewer would not pay for the overhead of each step

Trials = Callable[[int, np.random.Generator], int]


def _block(trials: Trials, count: int, draws: Draws, first: int) -> int:
    return trials(min(_BLOCK, count - first), draws.generator(first))


class Failures:
    """`trials(count, rng)` makes independent trials, and counts those that may have failed. It is
    picklable. Each further look makes four times as many."""

    def __init__(self, name: str, trials: Trials, count: int, state: Floats) -> None:
        self.names: Sequence[str] = (name,)
        self._trials, self._count, self._state = trials, count, state

    def confirm(self, stated: Floats, draws: Draws | None, brief: bool) -> Outcome:
        """With `brief` there is one look, whose bound is returned with room for other draws."""
        if draws is None:
            raise NotCertified("sampled trials prove nothing")
        for look in range(LOOKS):
            count, fresh = self._count << 2 * look, draws.branch(look, 1 / LOOKS)
            block = functools.partial(_block, self._trials, count, fresh)
            failed = sum(runtime.current().blocks(block, range(0, count, _BLOCK)))
            bound = binomial.upper_bound(failed, count, fresh.risk)
            if brief:
                return Outcome(np.array([bound + ROOM * (bound - failed / count)]), self._state)
            if bound <= stated[0]:
                return Outcome(stated)
            if binomial.lower_bound(failed, count, fresh.risk) > stated[0]:
                break
        return Outcome(np.array([bound]), self._state)
