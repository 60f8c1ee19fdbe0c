"""Expectations bounded from independent random maps: the grade `statistical`."""

from __future__ import annotations

import numpy as np

from certify.core import Floats, Ints, memory
from certify.core.engines.cells.inequality import Enclosure
from certify.core.engines.cells.integrand import Integrand
from certify.core.engines.cells.quadrature import mean_value_form
from certify.core.engines.confidence import Tally
from certify.core.engines.draws import Draws, around
from certify.core.graph import apply, variables
from certify.core.interval import Box
from certify.core.model import HUGE, draw
from certify.core.tape import Program

FEWEST_LEVEL, HIGHEST_LEVEL = 8, 26
_FEWEST_PILOT_DRAWS = 2048
_PAIRS_AT_ONCE = 1 << 13


class _Cells:
    """Encloses the outputs over some cells, for each of some noise values or boxes."""

    def __init__(self, integrand: Integrand, cells: Box, hoisted: Box) -> None:
        self._integrand, self._hoisted, self._count = integrand, hoisted, cells.size
        self._finite = cells.rows(integrand.centred)
        self._frame = Box.join([self._finite, Box.point(self._finite.anchor)], axis=0)

    def _rows(self, z: Box) -> tuple[Box, Box]:
        z = z.rows(self._integrand.split)
        cell, column = np.indices((self._count, z.size)).reshape(2, -1)
        rows = self._integrand.pairs.bounds(self._hoisted, z, z, select=[cell, column, column])
        cut = self._integrand.outputs * (2 + len(self._finite.low))
        shape = (self._integrand.outputs, -1, self._count, z.size)
        return Box(*(end[:cut].reshape(shape) for end in rows)), rows.rows(slice(cut, None))

    def __call__(self, z: Box) -> Box:
        """Indexed by output, cell and draw."""
        rows, d = self._rows(z)[0], len(self._finite.low)
        plain = rows.rows((slice(None), 0))
        terms = Box(*(np.moveaxis(end[:, 1:], 1, 0).reshape(1 + d, -1) for end in rows))
        select = [None, np.indices(plain.low.shape)[1].ravel(), None]
        centred = mean_value_form(d).bounds(terms, self._frame, Box.point([[0.0]]), select=select)
        low, high = (end.reshape(plain.low.shape) for end in centred)
        return Box(np.maximum(plain.low, low), np.minimum(plain.high, high))

    def blame(self, z: Box) -> Floats:
        """The mean width of the enclosures, shared out among the axes."""
        (rows, steering), value = self._rows(z), self(z)
        speed = np.minimum(np.maximum(-rows.low, rows.high)[:, 2:], HUGE).sum(axis=0)
        jump = np.minimum(rows.high[:, 1] - rows.low[:, 1], HUGE).sum(axis=0)
        radius = (self._finite.high - self._finite.low)[..., None] / 2
        steer = np.minimum(steering.high, HUGE).reshape(speed.shape) * radius + 1e-200 * radius
        share = (speed * radius + jump * (steer / (steer.sum(axis=0) + 1e-300))).mean(axis=-1)
        width = np.minimum(value.high - value.low, HUGE).sum(axis=0).mean(axis=-1) / 2
        return np.asarray(width * (share / (share.sum(axis=0) + 1e-300)))


def _ranges(integrand: Integrand, cells: Box, group: _Cells, count: int) -> Box:
    """Bounds on the outputs over each cell and the whole box of noise, never from a sample."""
    kept = integrand.truncation.box
    low, high = group(kept).columns(0)
    if integrand.ranges and count >= 1 << 12:
        roots = Box.join([cells, kept.columns(np.zeros(cells.size, dtype=np.int64))], axis=0)
        work = min(count // 16, 4000) * cells.size
        refined = np.array([side(roots, work=work).upper for side in integrand.ranges])
        low, high = np.maximum(low, -refined[::2]), np.minimum(high, refined[1::2])
    return Box(low, high)


def sample(integrand: Integrand, cells: Box, levels: Ints, draws: Draws) -> Enclosure:
    """Bound each output's expectation over each cell from 2^level maps; all levels are equal.

    A draw outside the truncation's box is moved onto it, and the difference that this can make is
    added to the bound with the remainder.
    """
    count, kept = 1 << int(levels[0]), integrand.truncation.box
    inputs = integrand.inputs(cells)
    group = _Cells(integrand, cells, integrand.cells.bounds(inputs))
    ranges = _ranges(integrand, cells, group, count)
    tally, rng, risk = Tally(ranges), draws.generator(), draws.risk / (2 * integrand.outputs)
    state_error = np.zeros(cells.low.shape)
    rows = integrand.outputs * (2 + len(integrand.centred)) * cells.size
    room = memory.columns_at_once(max(rows, len(integrand.support.noise)))
    step = min(max(64, _PAIRS_AT_ONCE // cells.size), room)
    while tally.count < count:
        z = draw(integrand.support.noise, rng, min(step, count - tally.count))
        points = around(integrand.support.noise, z, kept)
        if not tally.count:
            state_error[integrand.centred] = group.blame(points.columns(slice(256)))
        tally.add(group(points))
        if (
            draws.pilot
            and tally.count >= _FEWEST_PILOT_DRAWS
            and tally.range_dominates(risk, count)
        ):
            break
    value, width = tally.interval(risk, count if draws.pilot else None)
    a, b, c = variables("term", 3)
    corrected = Program([a + b - c * apply("hull", 0, integrand.truncation.outside)], [a], [b], [c])
    parts = (value, integrand.truncation.remainder(inputs), ranges)
    flat = corrected.bounds(*(Box(p.low.reshape(1, -1), p.high.reshape(1, -1)) for p in parts))
    value = Box(*(end.reshape(value.low.shape) for end in flat))
    maps = np.full(cells.size, float(count))
    return Enclosure(
        value,
        state_error,
        width.sum(axis=0),
        (tally.count + maps / 3) * (len(integrand.pairs) + 60),
        maps,
    )
