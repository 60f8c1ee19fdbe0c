"""The engine for any quantities that are bounded from independent trials, in a few looks.

docs/guarantees.md states the rule, under "The ledger".
"""

from __future__ import annotations

import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from certify.core import Floats, NotCertified, runtime
from certify.core.engines.draws import Draws
from certify.core.engines.engine import NOWHERE, Outcome

# Of a half-width: a check's last look then fails less than once in 10,000 times. Any is sound.
ROOM = 0.4

Found = TypeVar("Found")
Looks = Iterable[Iterable[Found]]  # for each look, what its new blocks found


class Reading(NamedTuple):
    """Bounds on each quantity. Those from below only refute. A run adds `room` >= 0 to those from
    above, so that a check passes on other draws."""

    upper: Floats
    lower: Floats | float = -np.inf
    room: Floats | float = 0.0

    @staticmethod
    def of_pairs(upper: Floats, room: Floats | float = 0.0) -> Reading:
        """For quantities that are each followed by their negative."""
        return Reading(upper, -upper.reshape(-1, 2)[:, ::-1].ravel(), room)


class Sampled(ABC, Generic[Found]):
    """A subclass says how to draw a `block` of trials, and what `readings` they give. It is
    picklable. The first look has `count` trials, in blocks of at most `size`.

    `anytime` may be set only if the readings hold at every sample size at once. Any values of the
    other attributes are sound, but a replay needs the trials and the blocks as they were.
    """

    anytime = False
    growth: Sequence[int] = (1, 2, 4, 8)  # the trials up to each look, as multiples of `count`
    run_looks = 1
    at_once = 256  # blocks whose findings are held together

    def __init__(self, names: Sequence[str], count: int, size: int, state: Floats = NOWHERE):
        self.names, self._count, self._size, self._state = names, count, size, state

    @abstractmethod
    def block(self, count: int, rng: np.random.Generator) -> Found:
        """What so many independent trials find."""

    @abstractmethod
    def readings(self, looks: Looks[Found], risk: float, brief: bool) -> Iterator[Reading]:
        """One for each look. Each upper bound is false with probability at most `risk`."""

    def totals(self, brief: bool) -> Iterable[int]:
        """The trials up to each look."""
        return [self._count * k for k in self.growth[: self.run_looks if brief else None]]

    def _block(self, draws: Draws, count: int, blocks: int, number: int) -> Found:
        return self.block((count + number) // blocks, draws.generator(number))

    def _blocks(self, draws: Draws, count: int) -> Iterator[Found]:
        numbers = range(-(-count // self._size))
        block = functools.partial(self._block, draws, count, len(numbers))
        for first in numbers[:: self.at_once]:
            yield from runtime.current().blocks(block, numbers[first : first + self.at_once])

    def confirm(self, stated: Floats, draws: Draws | None, brief: bool) -> Outcome:
        if draws is None:
            raise NotCertified("simulated trials are samples, and prove nothing")
        risk = draws.branch(0, 1 if self.anytime else 1 / len(self.growth)).risk
        spans = enumerate(itertools.pairwise(itertools.chain([0], self.totals(brief))))
        looks = (self._blocks(draws.branch(look), end - start) for look, (start, end) in spans)
        known, refuted = np.full(len(stated), np.inf), False
        for upper, lower, room in self.readings(looks, risk, brief):
            known = upper + room if brief else np.fmin(known, upper)
            if (known <= stated).all():
                return Outcome(stated)
            if refuted := not brief and bool((lower > stated).any()):
                break
        if brief and not (finite := np.isfinite(known)).all():
            name = self.names[int(np.argmin(finite))]
            raise NotCertified(f"too many trials failed, or were undecided, to bound {name}")
        return Outcome(np.maximum(known, stated), self._state, refuted)
