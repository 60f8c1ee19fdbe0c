"""Expectations bounded from independent random maps: the grade `statistical`."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from certify.core import Ints, memory
from certify.core.engines.cells.integrand import Integrand
from certify.core.engines.cells.quadrature import mean_value_form
from certify.core.engines.confidence import Tally
from certify.core.engines.draws import Draws, around
from certify.core.graph import apply, variables
from certify.core.interval import Box
from certify.core.model import draw
from certify.core.tape import Program

LOWEST_LEVEL, HIGHEST_LEVEL = 8, 26  # a level k stands for 2^k maps

# Block sizes, and limits on the branch and bound that narrows the ranges. Any values are sound, but
# other block sizes would deal the draws differently, and so change a replay.
_PAIRS_AT_ONCE, _FEWEST_MAPS_AT_ONCE = 1 << 13, 64
_FEWEST_MAPS_TO_NARROW, _MAPS_PER_BOX, _MOST_BOXES = 1 << 12, 16, 4000


class Sampler:
    """The outputs over some cells, under `count` random maps that the cells share.

    A draw beyond the cut of the tails is moved onto it. `ranges` bound the outputs over each cell
    and all the noise within the cut, and never come from a sample.
    """

    def __init__(self, integrand: Integrand, cells: Box, count: int) -> None:
        self._integrand, self._count, self._inputs = integrand, count, integrand.inputs(cells)
        self._hoisted, finite = integrand.cells.bounds(self._inputs), cells.rows(integrand.centred)
        self._frame = Box.join([finite, Box.point(finite.anchor)], axis=0)
        kept = integrand.truncation.box
        low, high = self.values(kept).columns(0)
        if integrand.ranges and count >= _FEWEST_MAPS_TO_NARROW:
            roots = Box.join([cells, kept.columns(np.zeros(cells.size, dtype=np.int64))], axis=0)
            most = min(count // _MAPS_PER_BOX, _MOST_BOXES) * cells.size
            narrow = np.array([side(roots, most_boxes=most).upper for side in integrand.ranges])
            low, high = np.maximum(low, -narrow[::2]), np.minimum(high, narrow[1::2])
        self.ranges = Box(low, high)

    def noise(self, rng: np.random.Generator) -> Iterator[Box]:
        """All the draws, a block at a time."""
        integrand, noise, cells = self._integrand, self._integrand.support.noise, self._frame.size
        rows = integrand.outputs * (2 + len(integrand.centred)) * cells
        room = memory.columns_at_once(max(rows, len(noise)))
        step = min(max(_FEWEST_MAPS_AT_ONCE, _PAIRS_AT_ONCE // cells), room)
        for done in range(0, self._count, step):
            z = draw(noise, rng, min(step, self._count - done))
            yield around(noise, z, integrand.truncation.box)

    def rows(self, z: Box) -> tuple[Box, Box]:
        """`Integrand.pairs`, indexed by output, row, cell and draw; and its rows for the jumps."""
        integrand, z = self._integrand, z.rows(self._integrand.split)
        cell, column = np.indices((self._frame.size, z.size)).reshape(2, -1)
        rows = integrand.pairs.bounds(self._hoisted, z, z, select=[cell, column, column])
        cut = integrand.outputs * (2 + len(integrand.centred))
        shape = (integrand.outputs, -1, self._frame.size, z.size)
        return Box(*(end[:cut].reshape(shape) for end in rows)), rows.rows(slice(cut, None))

    def values(self, z: Box) -> Box:
        """The plain and the centred enclosure, intersected. Indexed by output, cell and draw."""
        rows, d = self.rows(z)[0], len(self._integrand.centred)
        plain = rows.rows((slice(None), 0))
        terms = Box(*(np.moveaxis(end[:, 1:], 1, 0).reshape(1 + d, -1) for end in rows))
        select = [None, np.indices(plain.low.shape)[1].ravel(), None]
        centred = mean_value_form(d).bounds(terms, self._frame, Box.point([[0.0]]), select=select)
        return plain.meet(centred.reshape(*plain.low.shape))

    def with_tails(self, means: Box) -> Box:
        """Add what the noise beyond the cut contributes, and take away what the moved draws did."""
        truncation, (a, b, c) = self._integrand.truncation, variables("term", 3)
        corrected = Program([a + b - c * apply("hull", 0, truncation.outside)], [a], [b], [c])
        parts = (means, truncation.remainder(self._inputs), self.ranges)
        return corrected.bounds(*(part.reshape(1, -1) for part in parts)).reshape(*means.low.shape)


def sample(integrand: Integrand, cells: Box, levels: Ints, draws: Draws) -> Box:
    """Bound each output's expectation over each cell from 2^level maps; all levels are equal."""
    sampler = Sampler(integrand, cells, 1 << int(levels[0]))
    tally = Tally(sampler.ranges, draws.risk / (2 * integrand.outputs))
    for z in sampler.noise(draws.generator()):
        tally.add(sampler.values(z))
    return sampler.with_tails(tally.interval())
