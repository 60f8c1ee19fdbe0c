"""One step of one copy of a sampler, or of two that are coupled, followed in intervals.

A copy is an array with a column for each path. Its rows are the state, the weight there, and
whatever else its method keeps. A path is lost once a comparison is undecided.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from certify.core import Bools
from certify.core.engines.draws import Source
from certify.core.engines.pairs.formula import Formula, simplified, surely, surely_not
from certify.core.graph import ZERO, Node, apply, variable, variables
from certify.core.interval import Box
from certify.core.model import Noise
from certify.core.model.sampler import UNIFORM, SamplerChain, all_of

U = variable("uniform", 0)
_HANDLING = 40  # the work of drawing and copying one coordinate, in instructions of a tape


class Step(NamedTuple):
    """The copies after a step. Where they have `met`, they are at the same real state."""

    copies: list[Box]
    met: Bools
    lost: Bools


uniforms = Source([Noise("U", UNIFORM)])


def below(u: Node, log_chance: Node) -> Node:
    return apply("lt", apply("log", u), log_chance)


def chosen(which: Bools, yes: Box, no: Box) -> Box:
    return Box(np.where(which, yes.low, no.low), np.where(which, yes.high, no.high))


class Coupling(ABC):
    """It is picklable. `cost` is about the work for one step of one copy."""

    def __init__(self, chain: SamplerChain, kept: Sequence[Node] = ()) -> None:
        self.d, self._domain = len(chain.axes), Box.column(chain.low, chain.high)
        weight = chain.sampler.weight(chain.axes, chain.noise)
        weight, *kept = simplified([weight, *kept])
        self._read = Formula([chain.sampler.read(weight, chain.axes), *kept], chain.x)
        self.cost = self._read.cost + _HANDLING * (self.d + 3)

    def enter(self, x: Box) -> Box:
        """The copy at these states, wherever they lie in the domain."""
        x = Box(*(np.clip(end, *self._domain) for end in x))
        return Box.join([x, self._read.bounds(x)], axis=0)

    def state(self, copy: Box) -> Box:
        return copy.rows(slice(self.d))

    @abstractmethod
    def step(self, copies: Sequence[Box], rng: np.random.Generator) -> Step:
        """Each copy keeps the sampler's law. One copy alone never meets."""


class Metropolis(Coupling):
    """Couples the proposals, and tests them with one uniform draw."""

    def __init__(self, chain: SamplerChain, kept: Sequence[Node] = ()) -> None:
        super().__init__(chain, kept)
        old, new = (variables(kind, self.d + 1 + len(kept)) for kind in ("old", "new"))
        ratio = new[self.d] - old[self.d] + self._hastings(old, new)
        inside = chain.sampler.allows(chain.x, chain.axes)
        self._test = Formula([all_of([below(U, ratio), *inside])], old, new, chain.x, [U])

    def _hastings(self, old: Sequence[Node], new: Sequence[Node]) -> Node:
        return ZERO

    @abstractmethod
    def _propose(self, copies: Sequence[Box], rng: np.random.Generator) -> Step:
        """The proposed states, in place of the copies."""

    def step(self, copies: Sequence[Box], rng: np.random.Generator) -> Step:
        proposed, met, lost = self._propose(copies, rng)
        u, after = uniforms(len(met), rng), []
        for old, y in zip(copies, proposed, strict=True):
            new = self.enter(y)
            test = self._test.bounds(old, new, y, u).rows(0)
            after.append(chosen(surely(test), new, old))
            met, lost = met & surely(test), lost | ~(surely(test) | surely_not(test))
        return Step(after, met & ~lost & (len(copies) == 2), lost)
