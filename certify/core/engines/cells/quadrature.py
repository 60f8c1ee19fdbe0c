"""Expectations enclosed by partitioning the noise: the grade `proved`."""

from __future__ import annotations

import functools
import math

import numpy as np

from certify.core import Floats, Ints, memory
from certify.core.engines.cells import partition as column
from certify.core.engines.cells.accumulate import accumulate
from certify.core.engines.cells.inequality import Enclosure
from certify.core.engines.cells.integrand import Integrand
from certify.core.graph import ONE, total, variables
from certify.core.interval import Box
from certify.core.tape import Program

_MOST_BOXES = 1 << 17  # for one cell
_MOST_FAR_BOXES = 1 << 14  # on an unbounded cell, where a jump may stay undecided at any fineness
_NUMBERS_AT_ONCE = 1 << 17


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


def _sum_over_boxes(
    integrand: Integrand, hoisted: Box, radius: Floats, levels: Ints
) -> tuple[Floats, Floats, Floats]:
    """Refine each cell's own partition until every box is within that cell's tolerance."""
    kept, noise = integrand.truncation.box, integrand.support.noise
    trees = [
        column.partition(noise[j].law, kept.low[j, 0], kept.high[j, 0]) for j in integrand.split
    ]
    count, (d, _), m = len(levels), radius.shape, len(trees)
    sums = np.zeros((count, integrand.outputs * (1 + d), 2))
    errors, boxes = np.zeros((d + 1, count)), np.zeros(count)
    cells, nodes = np.arange(count), np.zeros((m, count), dtype=np.int64)
    step = max(128, _NUMBERS_AT_ONCE // (integrand.outputs * (2 + d + m)))
    most = min(_MOST_FAR_BOXES if integrand.far else _MOST_BOXES, memory.columns_at_once(m))
    for depth in range(1000):
        boxes += np.bincount(cells, minlength=count)
        tolerance = np.where((boxes > most) | (depth > 200), np.inf, 2.0 ** -levels.astype(float))
        split = np.empty(len(cells), dtype=np.int64)
        for start in range(0, len(cells), step):
            part = slice(start, start + step)
            t = np.empty((7, m, len(cells[part])))
            for j, tree in enumerate(trees):
                t[:, j] = np.take(tree.table, nodes[j, part], axis=1)
            z, means = (
                Box(t[column.LOW], t[column.HIGH]),
                Box(t[column.MEAN_LOW], t[column.MEAN_HIGH]),
            )
            mass = _product(m).bounds(Box(t[column.MASS_LOW], t[column.MASS_HIGH]))
            rows = integrand.pairs.bounds(hoisted, z, means, select=[cells[part], None, None])
            geometry = (np.concatenate(mass), t[column.SPREAD], (z.high - z.low) / 2, radius)
            accumulate(*rows, cells[part], *geometry, tolerance, sums, errors, split[part])
        again = split >= 0
        if not again.any():
            break
        memory.require(2 * m * int(again.sum()), "the partition of the noise")
        cells, nodes = np.repeat(cells[again], 2), np.repeat(nodes[:, again], 2, axis=1)
        for j, tree in enumerate(trees):
            chosen = 2 * np.flatnonzero(split[again] == j)
            nodes[j, chosen] = tree.children(nodes[j, chosen])
            nodes[j, chosen + 1] = nodes[j, chosen] + 1
    errors[d, boxes > most] = 0  # a higher level would not help
    return sums, errors, boxes


def integrate(integrand: Integrand, cells: Box, levels: Ints) -> Enclosure:
    """Enclose each output's expectation over each cell. A level k allows a box the error 2^-k."""
    inputs = integrand.inputs(cells)
    finite = cells.rows(integrand.centred)
    radius, d = np.ascontiguousarray(finite.high / 2 - finite.low / 2), len(integrand.centred)
    remainder = integrand.truncation.remainder(inputs)
    lost = np.isinf(remainder.high - remainder.low).any(axis=0)
    levels = np.where(lost, -1000, levels)  # no partition could make these enclosures finite
    sums, errors, boxes = _sum_over_boxes(integrand, integrand.cells.bounds(inputs), radius, levels)
    terms = sums.reshape(cells.size, integrand.outputs, 1 + d, 2).transpose(3, 2, 1, 0)
    value = mean_value_form(d).bounds(
        Box(*terms.reshape(2, 1 + d, -1)),
        Box.join([finite, Box.point(finite.anchor)], axis=0),
        Box(*(end.reshape(1, -1) for end in remainder)),
        select=[None, np.tile(np.arange(cells.size), integrand.outputs), None],
    )
    slopes = np.abs(Box(terms[0, 1:], terms[1, 1:]).anchor).sum(axis=1)
    state_error = np.zeros(cells.low.shape)
    state_error[integrand.centred] = errors[:d] + slopes * radius
    state_error[integrand.centred] += (remainder.high - remainder.low).sum(axis=0).clip(
        0, 1e100
    ) * (radius > 0)
    fixed = len(integrand.cells) + (integrand.batch.cost if integrand.batch else 0)
    work = boxes * (len(integrand.pairs) + 40) + fixed
    value = Box(*(end.reshape(integrand.outputs, -1) for end in value))
    return Enclosure(value, state_error, errors[d] * ~lost, work, boxes)
