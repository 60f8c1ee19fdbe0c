"""The engine that bounds a quantity from independent trials, whose outcomes are counted."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from certify.core import Floats, Ints, NotCertified, runtime
from certify.core.engines.draws import Draws
from certify.core.engines.engine import LOOKS, NOWHERE, Outcome

# Any values of these are sound. A run tests at a smaller risk, which leaves room: with 27 times the
# trials, a check's last look then fails less than once in 5,000 times.
_RUN_SHARE, _GROWTH = 1 / 256, 3
_BLOCKS_AT_ONCE = 16


class Trial(Protocol):
    """It is picklable."""

    @property
    def name(self) -> str:
        """Of the quantity that it bounds."""

    def counts(self, size: int, rng: np.random.Generator) -> Ints:
        """How many of `size` independent trials had each outcome."""

    def bound(self, counts: Ints, risk: float) -> float:
        """An upper bound that is false with probability at most `risk`."""


def _block(
    counts: Callable[[int, np.random.Generator], Ints], size: int, draws: Draws, number: int
) -> Ints:
    with np.errstate(all="ignore"):
        return counts(size, draws.generator(number))


class Trials:
    """Each look adds blocks to those before it. `counts` and `risk` are those of the last look."""

    def __init__(self, trial: Trial, size: int, blocks: int) -> None:
        self.names: Sequence[str] = [trial.name]
        self._trial, self._size, self._blocks = trial, size, blocks
        self.counts, self.risk = np.zeros(1, dtype=np.int64), 0.0

    def confirm(self, stated: Floats, draws: Draws | None, brief: bool) -> Outcome:
        if draws is None:
            raise NotCertified("simulated paths are samples, and prove nothing")
        block = functools.partial(_block, self._trial.counts, self._size, draws)
        self.risk, done = draws.branch(0, (_RUN_SHARE if brief else 1) / LOOKS).risk, 0
        for look in range(1 if brief else LOOKS):
            while done < (wanted := self._blocks * _GROWTH**look):
                numbers = range(done, min(wanted, done + _BLOCKS_AT_ONCE))
                self.counts = self.counts + sum(runtime.current().blocks(block, numbers))
                done = numbers.stop
            found = self._trial.bound(self.counts, self.risk)
            if found <= stated[0]:
                return Outcome(stated)
        if brief and np.isfinite(found):
            return Outcome(np.array([found]), NOWHERE)
        name = self._trial.name
        if brief:
            raise NotCertified(f"too many trials failed, or were undecided, to bound {name}")
        raise NotCertified(f"the stated bound on {name} is not established")
