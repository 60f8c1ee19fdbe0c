"""The trials that follow a sampler's paths: until pairs meet, or to see where one copy ends."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from certify.core import InputError, Ints, NotCertified
from certify.core.engines.binomial import at_most, upper_bound
from certify.core.engines.draws import Start
from certify.core.engines.pairs.coupling import Coupling, Step
from certify.core.engines.pairs.hamiltonian import Hamiltonian
from certify.core.engines.pairs.proposals import Common, Negated, Reflected
from certify.core.engines.pairs.target import Stationary
from certify.core.interval import Box
from certify.core.model.proposals import solved
from certify.core.model.sampler import SamplerChain

_STRAGGLERS = 1 / 16  # of the tolerance: a block gives up on so few pairs. Any value is sound.


def require_density(chain: SamplerChain) -> None:
    if any(noise.law.discrete for noise in chain.noise):
        raise NotCertified(
            "the increment is discrete, so a coordinate stays on countably many values from its "
            "start, and the distance to a density is always 1"
        )
    try:
        solved(chain.sampler.proposal, chain.noise, chain.x[: len(chain.sampler.proposal)])
    except InputError as error:
        raise NotCertified(f"the proposal cannot be coupled: {error}") from None


def coupling_of(chain: SamplerChain, near: float) -> Coupling:
    require_density(chain)
    method, laws = chain.sampler.method, [noise.law for noise in chain.noise[:-1]]
    if method == "hmc":
        return Hamiltonian(chain, near)
    if method == "independence":
        return Common(chain)
    return Reflected(chain) if all(law.name == "normal" for law in laws) else Negated(chain)


def follow(coupling: Coupling, states: Sequence[Box], rng: np.random.Generator) -> Iterator[Step]:
    """One step after another. The copies of each hold only the paths that are still followed."""
    copies = list(map(coupling.enter, states))
    while copies[0].size:
        copies, met, lost = coupling.step(copies, rng)
        if (ended := met | lost).any():
            copies = [Box(*(end.compress(~ended, axis=1) for end in copy)) for copy in copies]
        yield Step(copies, met, lost)


def after(coupling: Coupling, states: Box, steps: int, rng: np.random.Generator) -> Box:
    """The states of the paths that are not lost within these steps."""
    for step in itertools.islice(follow(coupling, [states], rng), steps):
        states = coupling.state(step.copies[0])
    return states


@dataclass(frozen=True)
class Meetings:
    """The outcome is the step at which a pair meets, or else `horizon` + 1."""

    coupling: Coupling
    start: Start
    stationary: Stationary
    tolerance: float
    horizon: int
    name: str = "the steps by which all but the tolerance of pairs meet"

    def pairs(self, size: int, rng: np.random.Generator) -> list[Box]:
        """The first states of those pairs whose stationary draw was decided."""
        y, decided = self.stationary.draw(size, rng)
        return [states.columns(decided) for states in (self.start(size, rng), y)]

    def counts(self, size: int, rng: np.random.Generator) -> Ints:
        counts = np.zeros(self.horizon + 2, dtype=np.int64)
        steps = follow(self.coupling, self.pairs(size, rng), rng)
        for n, step in enumerate(itertools.islice(steps, self.horizon), 1):
            counts[n] = step.met.sum()
            if step.copies[0].size <= _STRAGGLERS * self.tolerance * size:
                break
        counts[-1] = size - counts.sum()
        return counts

    def bound(self, counts: Ints, risk: float) -> float:
        """The first n with so few pairs apart that a chance above the tolerance is ruled out."""
        trials = int(counts.sum())
        apart = (trials - np.cumsum(counts[:-1])).tolist()
        n = bisect.bisect(apart, False, key=lambda k: at_most(k, trials, self.tolerance) <= risk)
        return float(n) if n < len(apart) else math.inf


class Chance:
    """A trial that fails or does not. Its bound is on the chance that it fails."""

    @staticmethod
    def tally(size: int, passed: int) -> Ints:
        return np.array([passed, size - passed], dtype=np.int64)

    def bound(self, counts: Ints, risk: float) -> float:
        return upper_bound(int(counts[1]), int(counts.sum()), risk)


@dataclass(frozen=True)
class Reaching(Chance):
    """It fails unless the chain is surely outside the `region` after some steps."""

    coupling: Coupling
    start: Start
    region: Box
    steps: int
    name: str = "the chance that the chain is in the region"

    def counts(self, size: int, rng: np.random.Generator) -> Ints:
        x = after(self.coupling, self.start(size, rng), self.steps, rng)
        outside = ((x.high < self.region.low) | (x.low > self.region.high)).any(axis=0)
        return self.tally(size, int(outside.sum()))


@dataclass(frozen=True)
class Missing(Chance):
    """It fails unless a stationary draw is surely in the `region`."""

    stationary: Stationary
    region: Box
    name: str = "the target's mass outside the region"

    def counts(self, size: int, rng: np.random.Generator) -> Ints:
        y, decided = self.stationary.draw(size, rng)
        inside = ((self.region.low <= y.low) & (y.high <= self.region.high)).all(axis=0)
        return self.tally(size, int((decided & inside).sum()))
