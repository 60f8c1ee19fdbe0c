"""The engine that bounds a quantity from independent trials, whose outcomes are counted."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from certify.core import Ints
from certify.core.engines.looks import Looks, Reading, Sampled

# A run tests at this share of its risk, which leaves room: with 27 times the trials, a check's last
# look then fails less than once in 5,000 times. Any value up to 1 is sound.
_RUN_SHARE = 1 / 256


class Trial(Protocol):
    """It is picklable."""

    @property
    def name(self) -> str:
        """Of the quantity that it bounds."""

    def counts(self, size: int, rng: np.random.Generator) -> Ints:
        """How many of `size` independent trials had each outcome."""

    def bound(self, counts: Ints, risk: float) -> float:
        """An upper bound that is false with probability at most `risk`."""


class Trials(Sampled[Ints]):
    """`counts` and `risk` are those of the last look."""

    growth = (1, 3, 9, 27)
    at_once = 16

    def __init__(self, trial: Trial, size: int, blocks: int) -> None:
        super().__init__([trial.name], size * blocks, size)
        self._trial = trial

    def block(self, count: int, rng: np.random.Generator) -> Ints:
        with np.errstate(all="ignore"):
            return self._trial.counts(count, rng)

    def readings(self, looks: Looks[Ints], risk: float, brief: bool) -> Iterator[Reading]:
        self.counts, self.risk = np.zeros(1, dtype=np.int64), risk * (_RUN_SHARE if brief else 1)
        for blocks in looks:
            self.counts = sum(blocks, self.counts)
            yield Reading(np.array([self._trial.bound(self.counts, self.risk)]))
