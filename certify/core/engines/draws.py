"""Streams of random maps. A draw in doubles stands for all the real draws near it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from certify.core import Floats
from certify.core.graph import variables
from certify.core.interval import Box
from certify.core.model import Chain, Noise, Question, Support, draw
from certify.core.tape import Program

# How far a sampler's double may lie from the real draw that it stands for, relative to the size of
# the draw and of its law. This is an assumption about the samplers, and is not derived.
_RESOLUTION = 2.0**-48


@dataclass(frozen=True)
class Draws:
    """A stream of random maps, and the probability that a cell's enclosures may miss a mean."""

    stream: tuple[int, ...]
    risk: float

    def generator(self, *branch: int) -> np.random.Generator:
        return np.random.default_rng(
            np.random.SeedSequence(self.stream[0], spawn_key=(*self.stream[1:], *branch))
        )

    def branch(self, index: int, share: float = 1.0) -> Draws:
        """An independent stream, with a share of the risk."""
        # 1e-12 covers the few roundings, of 2^-53 each, by which the risk is shared out.
        return Draws((*self.stream, index), self.risk * share * (1 - 1e-12))


def around(noise: Sequence[Noise], draws: Floats, within: Box) -> Box:
    """Each continuous draw as a small interval, and all of them moved into a box.

    Samplers reach only a grid of doubles, on which a model can behave unlike anywhere else: the
    fractional part of 2^53 times a uniform draw is always 0.
    """
    size = np.reshape([abs(n.law.centre) + n.law.scale for n in noise], (-1, 1))
    radius = _RESOLUTION * np.minimum(np.abs(draws) + size, np.finfo(np.float64).max)
    radius[[n.law.discrete for n in noise]] = 0
    return Box(*(np.clip(end, within.low, within.high) for end in (draws - radius, draws + radius)))


class Source:
    """Draws of some noise, each as a small interval within the noise's `support`."""

    def __init__(self, noise: Sequence[Noise]) -> None:
        self._noise, self.support = noise, Support((), tuple(noise)).draws

    def __call__(self, count: int, rng: np.random.Generator) -> Box:
        return around(self._noise, draw(self._noise, rng, count), self.support)


class Start:
    """Draws from a question's start. It is picklable."""

    def __init__(self, chain: Chain, question: Question) -> None:
        assert question.start is not None
        own = variables("noise", len(chain.noise) + len(question.start_noise))[len(chain.noise) :]
        self._program, self._source = Program(question.start, own), Source(question.start_noise)

    def __call__(self, count: int, rng: np.random.Generator) -> Box:
        return self._program.bounds(self._source(count, rng))
