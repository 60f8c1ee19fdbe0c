"""Confidence bounds on the law of a stopping time, from paths simulated in intervals."""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from certify.core import Floats, Ints, memory
from certify.core.engines import binomial
from certify.core.engines.confidence import Tally
from certify.core.engines.draws import Source
from certify.core.engines.looks import Looks, Reading, Sampled
from certify.core.graph import ONE, Node, apply, variable
from certify.core.interval import Box
from certify.core.model import Chain, Noise, State, Support, ahead, make_law
from certify.core.tape import Program, calculate

BLOCK = 1 << 15  # paths that share a generator
UNBOUNDED = 1e300  # stands for a missing upper bound, since a proof holds finite numbers

# Any values of these are sound.
_ENDED_SHARE = 1 / 8  # of the paths; once more have ended, they are set aside
# A run tests at the square of its risk, and at no more than this. That leaves room: a check's last
# look then fails less than once in 10,000 times.
_ROOMY_RISK = 1e-8


def clocked(chain: Chain) -> tuple[tuple[Noise, ...], Node]:
    """The noise, with one more draw in continuous time, and the wait before a step."""
    if chain.speed is None:
        return chain.noise, ONE
    noise = (*chain.noise, Noise("wait", make_law("exponential", (1,))))
    return noise, apply("max", variable("noise", len(chain.noise)) / chain.speed, 0)


class Times:
    """Encloses T for each path from the state `start`. It is picklable.

    A path is followed for at most `steps` steps, and until it is past the time `horizon`.
    """

    def __init__(self, chain: Chain, until: Node, start: State, steps: int, horizon: float) -> None:
        (noise, wait), time = clocked(chain), variable("carried", 0)
        support, self._source = Support(chain.axes, noise), Source(noise)
        ends = zip(chain.f, chain.axes, strict=True)
        moved = [apply("min", apply("max", f, axis.low), axis.high) for f, axis in ends]
        outputs = [*moved, time + wait, *ahead(chain, [until])]
        self._step = Program(outputs, (*chain.x, time), support.z)
        self._at_once = Program([until], chain.x).bounds(Box.column(start, start))
        self._start = Box.column([*start, 0.0], [*start, 0.0])
        self._steps, self._horizon, self._whole = steps, horizon, chain.speed is None
        self.cost, self.height = len(self._step), len(support.inputs) + 2

    def follow(self, count: int, rng: np.random.Generator | None) -> Box:
        """T is at least the first time at which `until` may hold, and at most the first at which it
        surely does. With no generator, the enclosure holds for every possible path."""
        early = np.full(count, 0.0 if self._at_once.high.item() > 0 else np.inf)
        late = np.full(count, 0.0 if self._at_once.low.item() > 0 else np.inf)
        paths, running = Box(*(end.repeat(count, axis=1) for end in self._start)), np.arange(count)
        ended = np.zeros(count, np.bool_)
        for _ in range(self._steps):
            z = self._source.support if rng is None else self._source(len(running), rng)
            low, high = self._step.bounds(paths, z)
            paths, may = Box(low[:-1], high[:-1]), np.flatnonzero((high[-1] > 0) & ~ended)
            sure = may[low[-1, may] > 0]
            early[running[may]] = np.minimum(early[running[may]], low[-2, may])
            late[running[sure]], ended[sure] = np.minimum(late[running[sure]], high[-2, sure]), True
            if len(past := np.flatnonzero((low[-2] > self._horizon) & ~ended)):
                self._leave(early, running[past], low[-2, past])
                ended[past] = True
            if np.count_nonzero(ended) > _ENDED_SHARE * len(ended):
                kept = np.flatnonzero(~ended)
                paths = Box(*(end.take(kept, axis=1) for end in paths))
                running, ended = running[kept], ended[kept]
                if not len(kept):
                    break
        self._leave(early, running[~ended], paths.low[-1, ~ended])
        return Box(np.ceil(early), np.floor(late)) if self._whole else Box(early, late)

    def _leave(self, early: Floats, paths: Ints, times: Floats) -> None:
        """A path that cannot have stopped yet takes at least one more step."""
        early[paths] = np.minimum(early[paths], np.ceil(times) + 1 if self._whole else times)


def _unlikely(trials: int, chance: float, risk: float) -> int:
    """A count that a binomial variable falls short of with probability at most `risk`."""
    count = bisect.bisect(
        range(trials), False, key=lambda k: binomial.at_most(k, trials, chance) > risk
    )
    return count if count and binomial.at_most(count - 1, trials, chance) <= risk else 0


@dataclass(frozen=True)
class Questions:
    """What is bounded, in this order: P(T <= t) for each of `times`; the quantile at each of
    `levels`; and, with a `centre` c, the means of min(T, cut) - c and of its square."""

    times: Sequence[float]
    levels: Sequence[float] = ()
    centre: float | None = None
    cut: float = 0.0

    @property
    def names(self) -> list[str]:
        moments = ["the mean of T, cut off", "the second moment of T, cut off"]
        return [
            *(f"P(T <= {t:g})" for t in self.times),
            *(f"the {q:g}-quantile of T" for q in self.levels),
            *(moments if self.centre is not None else ()),
        ]

    def _moments(self, centre: float, sample: Box, risk: float) -> Box:
        def powers(times: Box) -> Box:
            shifted = calculate(lambda t: apply("min", t, self.cut) - centre, times)
            square = calculate(lambda y: abs(y) * abs(y), shifted)
            return Box(*(np.stack(ends) for ends in zip(shifted, square, strict=True)))

        tally = Tally(powers(Box(np.zeros(1), np.full(1, self.cut))).columns(0), risk)
        for piece in memory.pieces(sample.size, 16):
            part = sample.columns(slice(piece.start, piece.stop))
            tally.add(powers(Box(*(np.minimum(end, self.cut) for end in part))))
        return tally.interval()

    def bounds(self, sample: Box, risk: float) -> Floats:
        """For each quantity an upper bound, and one on its negative. Each fails with probability at
        most `risk`."""
        n, early, late, found = sample.size, np.sort(sample.low), np.sort(sample.high), []
        for t in self.times:
            may, sure = (int(np.searchsorted(end, t, "right")) for end in (early, late))
            found += [binomial.upper_bound(may, n, risk), -binomial.lower_bound(sure, n, risk)]
        for q in self.levels:
            before, after = _unlikely(n, q, risk), _unlikely(n, math.nextafter(1 - q, 0), risk)
            found.append(min(late[n - after], UNBOUNDED) if after else UNBOUNDED)
            found.append(-min(early[before - 1], UNBOUNDED) if before else 0.0)
        if self.centre is not None:
            low, high = self._moments(self.centre, sample, risk)
            found += [high[0], -low[0], high[1], -low[1]]
        return np.array(found)


class TimedPaths(Sampled[Box]):
    """The engine that bounds the `Questions` from `count` paths. `place` names their start."""

    def __init__(
        self, times: Times, questions: Questions, count: int, place: str, state: Floats
    ) -> None:
        names = [
            f"the {end} end of {name} from {place}"
            for name in questions.names
            for end in ("upper", "lower")
        ]
        super().__init__(names, count, BLOCK, state)
        self._times, self._questions = times, questions

    def block(self, count: int, rng: np.random.Generator) -> Box:
        parts = memory.pieces(count, self._times.height)
        return Box.join([self._times.follow(len(part), rng) for part in parts])

    def readings(self, looks: Looks[Box], risk: float, brief: bool) -> Iterator[Reading]:
        sample, risk = Box(*np.zeros((2, 0))), min(risk**2, _ROOMY_RISK) if brief else risk
        for blocks in looks:
            sample = Box.join([sample, *blocks])
            yield Reading.of_pairs(self._questions.bounds(sample, risk))
