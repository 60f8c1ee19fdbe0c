"""A bound on the chance that a sampled trial fails."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from certify.core import Floats
from certify.core.engines.binomial import lower_bound, upper_bound
from certify.core.engines.looks import ROOM, Looks, Reading, Sampled

Failing = Callable[[int, np.random.Generator], int]


class Failures(Sampled[tuple[int, int]]):
    """`failing(count, rng)` makes independent trials, and counts those that may have failed."""

    growth: Sequence[int] = (1, 4, 16, 64)
    room = ROOM

    def __init__(self, name: str, failing: Failing, count: int, size: int, state: Floats) -> None:
        super().__init__([name], count, size, state)
        self._failing = failing

    def block(self, count: int, rng: np.random.Generator) -> tuple[int, int]:
        return self._failing(count, rng), count

    def readings(
        self, looks: Looks[tuple[int, int]], risk: float, brief: bool
    ) -> Iterator[Reading]:
        failed = count = 0
        for blocks in looks:
            for some, of in blocks:
                failed, count = failed + some, count + of
            high, low = upper_bound(failed, count, risk), lower_bound(failed, count, risk)
            yield Reading(np.array([high]), low, self.room * max(high - failed / count, 0))
