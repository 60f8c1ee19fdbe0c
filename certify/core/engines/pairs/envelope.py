"""Exact draws from a target, by rejection under a bound that holds at every state.

Where the bound is only on the mass, far out, a candidate is never placed. It ends the draw as
undecided, as a comparison does that intervals cannot settle. No draw is ever made again.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from certify.core import Bools, Floats, Ints, NotCertified, memory
from certify.core.engines.pairs.coupling import below, uniforms
from certify.core.engines.pairs.formula import Formula, surely, surely_not
from certify.core.engines.pairs.parts import Part
from certify.core.graph import apply, variables
from certify.core.interval import Box
from certify.core.model.sampler import all_of, within
from certify.core.tape import Program, calculate

# Any values of these are sound.
MOST_CANDIDATES = 1 << 14  # for each draw, on average; the draws still missing are undecided
_HEAVIEST = 2.0**40  # the integer weight of the piece with the most mass
_ROOM = 1.001  # of a weight, for rounding
_HANDLING = 60  # the work of placing one coordinate, in instructions of a tape
_FEWEST, _MOST = 256, 1 << 15  # candidates at once


class Pieces(Protocol):
    """Sets that do not overlap. A part is at most `heights` on them, and they have the logarithmic
    `volumes`. The logarithm of its mass on the rest of the domain is at most `outside`."""

    heights: Floats
    volumes: Box
    outside: float
    description: str

    def points(self, pieces: Ints, rng: np.random.Generator) -> Box:
        """A uniform draw from each of these pieces."""


class Rejection:
    """Draws the coordinates of one part. A piece is picked by an integer weight, exactly, and the
    envelope's level on it is what that weight stands for. The last piece is the outside."""

    def __init__(self, part: Part, pieces: Pieces) -> None:
        self.coordinates, self.pieces = list(part.coordinates), pieces
        heights = np.append(pieces.heights, pieces.outside)
        volumes = Box(*(np.append(end, 0.0) for end in pieces.volumes))
        unit = float((heights + volumes.high).max()) - math.log(_HEAVIEST)
        weights = np.floor(np.exp(heights + volumes.high - unit) * _ROOM) + 1
        self._levels = calculate(
            lambda w, v: apply("log", w) + unit - v, Box.point(weights), volumes
        )
        if not ((self._levels.low >= heights) & (weights <= 2 * _HEAVIEST)).all():
            raise NotCertified("its logarithm is too large for doubles to resolve")
        self._ends = np.cumsum(weights.astype(np.int64))
        self._domain, self._value = part.domain, Formula([part.node], part.x)
        value, level, u = terms = variables("term", 3)
        ranges = list(zip(*(end[:, 0].tolist() for end in part.domain), strict=True))
        test = all_of([below(u, value - level), *within(part.x, ranges)])
        self._test = Program([test], part.x, *([term] for term in terms))
        self.cost = self._value.cost + _HANDLING * (len(self.coordinates) + 2)

    def candidates(self, count: int, rng: np.random.Generator) -> tuple[Box, Bools]:
        """Those that are not surely rejected, in order, and whether each is surely accepted."""
        picked = np.searchsorted(self._ends, rng.integers(self._ends[-1], size=count), "right")
        placed = picked < len(self.pieces.heights)
        x = self.pieces.points(picked * placed, rng)
        inside = Box(*np.clip(x, *self._domain))
        u = uniforms(count, rng)
        level = self._levels.rows((None, picked))
        test = self._test.bounds(x, self._value.bounds(inside), level, u).rows(0)
        kept = ~(placed & surely_not(test))
        return inside.columns(kept), (placed & surely(test))[kept]

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Box, Bools]:
        x, decided = np.zeros((2, len(self.coordinates), count)), np.zeros(count, dtype=np.bool_)
        most, done, tried = min(_MOST, memory.columns_at_once(8 * len(self.coordinates))), 0, 0
        while done < count and tried < MOST_CANDIDATES * count:
            batch = min(_FEWEST + (count - done) * (tried + 1) // (done + 1), most)
            found, sure = self.candidates(batch, rng)
            n = min(len(sure), count - done)
            x[:, :, done : done + n], decided[done : done + n] = found.columns(slice(n)), sure[:n]
            done, tried = done + n, tried + batch
        return Box(*x), decided


def draw_parts(
    parts: Sequence[Rejection], count: int, rng: np.random.Generator
) -> tuple[Box, Bools]:
    """Independent draws from the target, and whether each was decided."""
    x = np.zeros((2, sum(len(part.coordinates) for part in parts), count))
    decided = np.ones(count, dtype=np.bool_)
    for part in parts:
        x[:, part.coordinates], sure = part.draw(count, rng)
        decided &= sure
    return Box(*x), decided
