"""Simulation in floating point: for plots, training and estimates, never for a certificate."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from certify.arrays import Floats
from certify.chain.graph import Node, variables
from certify.chain.laws import draw
from certify.chain.model import Case, Chain, Convergence, Question
from certify.errors import Escapes
from certify.interval.box import Box
from certify.kernels.program import Program

_ROUNDING = 1e-9
_DRAWS_AT_ONCE = 1 << 16


class Stepper:
    """One step of the chain from many states, with further expressions of the same step."""

    def __init__(self, chain: Chain, extra: Sequence[Node] = ()) -> None:
        self.chain = chain
        self._program = Program([*chain.f, *extra], chain.x, chain.drawn)
        self._low, self._high = chain.low[:, None], chain.high[:, None]
        sides = ((-1, np.minimum.reduce, chain.low), (1, np.maximum.reduce, chain.high))
        self._faces = [
            (i, sign, pick, end)
            for sign, pick, ends in sides
            for i, end in enumerate(ends)
            if np.isfinite(end)
        ]

    def __call__(self, x: Floats, z: Floats) -> tuple[Floats, Floats]:
        """The next states and the extra values. A state outside the domain is bad input."""
        out = self._program.values(x, self.chain.opaque(x, z) if self.chain.opaque else z)
        y = out[: len(x)]
        if y.size and not all(
            sign * pick(y[i]) <= sign * end for i, sign, pick, end in self._faces
        ):
            inside = np.clip(y, self._low, self._high)
            escaped = np.abs(y - inside) > _ROUNDING * (1 + np.abs(inside))
            if escaped.any():
                axis, column = np.argwhere(escaped)[0]
                raise Escapes(self.chain.escape(axis, x[:, column], y[axis, column]))
            y = inside
        return y, out[len(x) :]

    def noise(self, rng: np.random.Generator, count: int) -> Iterator[Floats]:
        """An endless supply of draws for `count` paths."""
        steps = max(1, _DRAWS_AT_ONCE // (count * max(1, len(self.chain.noise))))
        while True:
            z = draw(self.chain.noise, rng, steps * count)
            yield from (z[:, k * count : (k + 1) * count] for k in range(steps))

    def run(self, x: Floats, rng: np.random.Generator) -> Iterator[Floats]:
        """The states after 1, 2, ... steps."""
        for z in self.noise(rng, x.shape[1]):
            x = self(x, z)[0]
            yield x


def paths(chain: Chain, start: Floats, steps: int, rng: np.random.Generator) -> Floats:
    """An array of shape (steps + 1, coordinates, paths)."""
    return np.stack([start, *islice(Stepper(chain).run(start, rng), steps)])


def first_states(chain: Chain, question: Question, count: int, rng: np.random.Generator) -> Floats:
    """States from the question's start, or its first `at` point, or the middle of the domain."""
    if not isinstance(question, Convergence):
        if question.at:
            return np.repeat(np.array(question.at[0], dtype=np.float64)[:, None], count, axis=1)
    elif question.start is not None:
        inputs = variables("noise", len(chain.noise) + len(question.start_noise))
        program = Program(question.start, inputs[len(chain.noise) :])
        return program.values(draw(question.start_noise, rng, count))
    middle = Box(chain.low, chain.high).anchor
    return np.repeat(np.where(chain.integer, np.floor(middle), middle)[:, None], count, axis=1)


def starts(case: Case, count: int, rng: np.random.Generator) -> Floats:
    return first_states(case.chain, next(iter(case.questions.values())), count, rng)
