"""Expectations enclosed by partitioning the noise: the grade `proved`."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from certify.core import Floats, Ints, memory
from certify.core.engines.cells import partition as column
from certify.core.engines.cells.accumulate import Guide, NoiseBoxes, accumulate
from certify.core.engines.cells.integrand import Integrand
from certify.core.graph import ONE, total, variables
from certify.core.interval import Box
from certify.core.tape import Program

# Limits on work, and the size of a block. Any values are sound.
_MOST_BOXES = 1 << 17  # for one cell
_MOST_FAR_BOXES = 1 << 14  # on an unbounded cell, where a jump may stay undecided at any fineness
_MOST_SPLITS = 200  # that lead to one box
_NUMBERS_AT_ONCE, _FEWEST_BOXES_AT_ONCE = 1 << 17, 128


class Integral(NamedTuple):
    """`value` encloses each output's expectation on each cell. The other fields are two of its
    terms: the slopes along each bounded axis, and what the tails of the noise add."""

    value: Box
    slopes: Box
    tails: Box


@functools.cache
def _product(count: int) -> Program:
    factors = variables("factor", count)
    return Program([math.prod(factors, start=ONE)], factors)


@functools.cache
def mean_value_form(d: int) -> Program:
    """base + slopes . (x - c) + remainder, from (base, slopes), (x, c) and the remainder."""
    (base, *slopes), (rest,) = variables("term", 1 + d), variables("rest", 1)
    x, c = variables("state", d), variables("anchor", d)
    value = base + total(g * (a - b) for g, a, b in zip(slopes, x, c, strict=True)) + rest
    return Program([value], [base, *slopes], x + c, [rest])


def _read_only(array: Any) -> Any:
    view = array.view()
    view.flags.writeable = False
    return view


def _sum_over_boxes(
    integrand: Integrand, hoisted: Box, radius: Floats, tolerance: Floats, guide: Guide
) -> Floats:
    """Each cell starts with one box of noise. A box is added to the cell's sums or replaced by its
    two halves, until none is left. So the boxes added are a partition, whatever the guide says."""
    kept, noise = integrand.truncation.box, integrand.support.noise
    trees = [
        column.partition(noise[j].law, kept.low[j, 0], kept.high[j, 0]) for j in integrand.split
    ]
    (d, count), m = radius.shape, len(trees)
    sums, seen, depth = np.zeros((count, integrand.outputs, 1 + d, 2)), np.zeros(count), 0
    cells, nodes = np.arange(count), np.zeros((m, count), dtype=np.int64)
    step = max(_FEWEST_BOXES_AT_ONCE, _NUMBERS_AT_ONCE // (integrand.outputs * (2 + d + m)))
    room = max(memory.columns_at_once(m), memory.LARGEST_ARRAY // max(2 * m * count, 1))
    most = min(_MOST_FAR_BOXES if integrand.far else _MOST_BOXES, room)
    while True:
        seen += np.bincount(cells, minlength=count)
        tolerance = np.where((seen > most) | (depth > _MOST_SPLITS), np.inf, tolerance)
        split = np.empty(len(cells), dtype=np.int64)
        for start in range(0, len(cells), step):
            part = slice(start, start + step)
            t = np.empty((column.ROWS, m, len(cells[part])))
            for j, tree in enumerate(trees):
                t[:, j] = np.take(tree.table, nodes[j, part], axis=1)
            z, means = (
                Box(t[column.LOW], t[column.HIGH]),
                Box(t[column.MEAN_LOW], t[column.MEAN_HIGH]),
            )
            if integrand.curved:
                variances = Box(t[column.VAR_LOW], t[column.VAR_HIGH])
                means = Box.join([means, Box.point(t[column.SPREAD]), variances], axis=0)
            mass = np.concatenate(_product(m).bounds(Box(t[column.MASS_LOW], t[column.MASS_HIGH])))
            rows = integrand.pairs.bounds(hoisted, z, means, select=[cells[part], None, None])
            sizes = t[column.SPREAD], (z.high - z.low) / 2, radius
            boxes = NoiseBoxes(*map(_read_only, (*rows, cells[part], mass, *sizes, tolerance)))
            centred = np.empty((integrand.outputs, z.size), dtype=np.bool_)
            split[part], centred[:] = guide(boxes)  # copied, which also checks their shapes
            accumulate(tuple(boxes), split[part], centred, sums)
        again, depth = np.flatnonzero(split >= 0), depth + 1
        if not len(again):
            return sums
        memory.require(2 * m * len(again), "the partition of the noise")
        twice, split = again.repeat(2), split[again]
        cells, nodes = cells[twice], nodes.take(twice, axis=1)
        for j, (tree, row) in enumerate(zip(trees, nodes, strict=True)):
            chosen = 2 * np.flatnonzero(split == j)
            first = tree.children(row[chosen])
            row[chosen], row[chosen + 1] = first, first + 1


def integrate(integrand: Integrand, cells: Box, levels: Ints, guide: Guide) -> Integral:
    """Enclose each output's expectation over each cell. A level k allows a box the error 2^-k."""
    inputs, (finite, anchor) = integrand.inputs(cells), integrand.coordinates(cells)
    radius, d = np.ascontiguousarray(finite.high / 2 - finite.low / 2), len(finite.low)
    tails = integrand.truncation.remainder(inputs)
    infinite = np.isinf(tails.high - tails.low).any(axis=0)  # no partition could mend these
    tolerance = np.where(infinite, np.inf, 2.0 ** -levels.astype(float))
    terms = _sum_over_boxes(integrand, integrand.cells.bounds(inputs), radius, tolerance, guide).T
    value = mean_value_form(d).bounds(
        Box(*terms.reshape(2, 1 + d, -1)),
        Box.join([finite, anchor], axis=0),
        tails.reshape(1, -1),
        select=[None, np.tile(np.arange(cells.size), integrand.outputs), None],
    )
    return Integral(value.reshape(*tails.low.shape), Box(*terms[:, 1:]), tails)
