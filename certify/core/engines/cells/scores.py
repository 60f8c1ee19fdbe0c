"""The scores of an inequality, enclosed on any cells, by either grade's method."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from certify.core import Floats, Ints, NotCertified, runtime
from certify.core.engines.cells.accumulate import Guide
from certify.core.engines.cells.batches import extract
from certify.core.engines.cells.cases import Cases
from certify.core.engines.cells.inequality import Inequality
from certify.core.engines.cells.integrand import DOWNWARD, FINITE, FREE, UPWARD, Integrand
from certify.core.engines.cells.quadrature import integrate
from certify.core.engines.cells.sampling import sample
from certify.core.engines.cells.shifts import Shifts
from certify.core.engines.cells.thresholds import integrate_out
from certify.core.engines.draws import Draws
from certify.core.graph import mask, unguarded, variables
from certify.core.interval import Box, top_eigenvalue
from certify.core.tape import Program

# Block sizes. Any values are sound, but others would change the replay of a sampled proof.
_MOST_CELLS, _FEWEST_CELLS, _FEWEST_BLOCKS = 2048, 64, 4
_MOST_MAPS = 1 << 16  # over all the cells of a sampled block
_LEAST_UNIT = 1e-200  # keeps a tolerance from underflowing; any value is sound

T = TypeVar("T")


def _divide(sums: Box, weights: Box) -> Box:
    """Bounds on sum(e_m t^m) / sum(w_m t^m) for t >= 0, from the ratios of the coefficients."""
    a, b = variables("term", 2)
    shape = sums.low.shape
    flat = [
        Box(*(np.broadcast_to(end, shape).reshape(1, -1) for end in box)) for box in (sums, weights)
    ]
    low, high = Program([a / b], [a], [b]).bounds(*flat).reshape(*shape)
    positive, absent = weights.low > 0, (weights.low == 0) & (weights.high == 0)
    high = np.where(positive, high, np.where(absent & (sums.high <= 0), -np.inf, np.inf)).max(
        axis=0
    )
    low = np.where(positive, low, np.where(absent & (sums.low >= 0), np.inf, -np.inf)).min(axis=0)
    known = positive.any(axis=0)
    return Box(np.where(known, low, -np.inf), np.where(known, high, np.inf))


def _on_block(method: Callable[..., T], integrand: Integrand, block: tuple[Box, Ints]) -> T:
    with np.errstate(invalid="ignore", over="ignore"):
        return method(integrand, *block)


class Scores:
    """`sampled` chooses random maps over a partition of the noise."""

    def __init__(self, inequality: Inequality, sampled: bool) -> None:
        self.inequality, self.sampled = inequality, sampled
        support = inequality.support
        self._outputs, self.batch = integrate_out(unguarded(inequality.integrands), support), None
        if not sampled:
            self._outputs, self.batch = extract(self._outputs, support)
        state = mask(
            [*inequality.integrands, inequality.weight, *inequality.scores, inequality.active]
        )
        self.matters = np.array([bool(x.uses & state) for x in support.x], dtype=np.bool_)
        noise = mask(self._outputs)
        self.noise = [n for n, z in zip(support.noise, support.z, strict=True) if z.uses & noise]
        means = variables("mean", 2 if inequality.matrix else len(self._outputs))
        self._scores = Program(inequality.scores, support.x, means)
        self._active = Program([inequality.active], support.x)
        self._unit = Program([inequality.unit], support.x)
        self._cases = Cases(self._outputs, support, inequality.active)
        self._shifts = Shifts([] if sampled or inequality.curved else self._outputs, support)
        self._integrands: dict[tuple[int, ...], Integrand] = {}

    @property
    def independent(self) -> bool:
        """Whether the noise that is left can be partitioned coordinate by coordinate."""
        subsets = [noise.subset for noise in self.noise if noise.subset is not None]
        return len(subsets) == len(set(subsets))

    def units(self, cells: Box) -> Floats:
        """The least unit of an error on each cell."""
        return np.asarray(np.fmax(self._unit.bounds(cells).low[0], _LEAST_UNIT))

    def _integrand(self, key: tuple[int, ...]) -> Integrand:
        """The key is whether the noise is shifted, then the cell's shape, then the case."""
        if key not in self._integrands:
            weight, support = self.inequality.weight, self.inequality.support
            shape, case = key[1 : 1 + len(support.axes)], key[1 + len(support.axes) :]
            outputs = self._cases.given(case, self._shifts.outputs if key[0] else self._outputs)
            unit = float(self.units(support.domain)[0])
            self._integrands[key] = Integrand(
                outputs,
                weight,
                support,
                shape,
                self.batch,
                self.sampled,
                unit,
                self.inequality.curved,
            )
        return self._integrands[key]

    def _eigenvalues(self, means: Box) -> Box:
        d = self.inequality.matrix
        place = np.zeros((d, d), dtype=np.int64)
        place[np.triu_indices(d)] = np.arange(1, len(means.low))
        top = top_eigenvalue(Box(*(end.T[:, np.maximum(place, place.T)] for end in means)))
        return Box(np.stack([means.low[0], top.low]), np.stack([means.high[0], top.high]))

    def in_blocks(
        self, method: Callable[[Integrand, Box, Ints], T], cells: Box, levels: Ints
    ) -> Iterator[tuple[Ints, Integrand, T]]:
        """Apply a picklable method to blocks of cells that share an integrand, and yield each
        block's columns, integrand and result. An active cell is in one block for each case."""
        if not (self.sampled or self.independent):
            raise NotCertified("this inequality cannot be verified by that method")
        if not self.sampled:  # a level allows an error in the cell's own unit
            levels = levels + 1 - np.frexp(self.units(cells))[1]
        down, up = np.isinf(cells.low), np.isinf(cells.high)
        free = (down & up) | ~self.matters[:, None]
        shapes = np.select([free, up, down], [FREE, UPWARD, DOWNWARD], FINITE)
        shapes = np.vstack([self._shifts.applies(cells), shapes])
        owner, cases = self._cases.expand(cells)
        live = self._active.bounds(cells).high[0, owner] > 0
        keys = np.vstack([shapes[:, owner], cases, levels[owner] * self.sampled])[:, live]
        for group in _groups(keys):
            members = owner[live][group]
            integrand = self._integrand(tuple(keys[:-1, group[0]].tolist()))
            most = max(1, _MOST_MAPS >> int(levels[members[0]])) if self.sampled else _MOST_CELLS
            size = min(most, max(_FEWEST_CELLS, math.ceil(len(members) / _FEWEST_BLOCKS)))
            parts = np.split(members, range(size, len(members), size))
            blocks = [(cells.columns(part), levels[part]) for part in parts]
            task = functools.partial(_on_block, method, integrand)
            for part, result in zip(parts, runtime.current().blocks(task, blocks), strict=True):
                yield part, integrand, result

    def from_means(self, cells: Box, blocks: Iterable[tuple[Ints, Integrand, Box]]) -> Box:
        """The scores, from the expectations of each block's outputs: the hull over a cell's cases.

        A cell on which the inequality is nowhere active is in no block, and scores -inf.
        """
        low, high = np.full((2, len(self.inequality.scores), cells.size), -np.inf)
        seen = np.zeros(cells.size, dtype=np.bool_)
        for part, integrand, means in blocks:
            block = cells.columns(part)
            if integrand.weights is not None:
                sums = means.reshape(integrand.monomials, -1, block.size)
                weights = integrand.weights.bounds(integrand.inputs(block))
                means = _divide(sums, weights.rows((slice(None), None)))
            means = self._eigenvalues(means) if self.inequality.matrix else means
            scores = self._scores.bounds(block, means)
            low[:, part] = np.minimum(np.where(seen[part], low[:, part], np.inf), scores.low)
            high[:, part], seen[part] = np.maximum(high[:, part], scores.high), True
        return Box(low, high)

    def enclose(self, cells: Box, levels: Ints, guide: Guide, draws: Draws | None = None) -> Box:
        """A row for each score and a column for each cell. With draws, a column is wrong with
        probability at most `draws.risk` in each case."""
        if self.sampled != (draws is not None):
            raise NotCertified("this inequality cannot be verified by that method")
        if draws:
            return self.from_means(
                cells, self.in_blocks(functools.partial(sample, draws=draws), cells, levels)
            )
        blocks = self.in_blocks(functools.partial(integrate, guide=guide), cells, levels)
        return self.from_means(cells, ((part, f, found.value) for part, f, found in blocks))


def _groups(keys: Ints) -> list[Ints]:
    """The indices of equal columns."""
    order = np.lexsort(keys)
    changes = np.flatnonzero(np.diff(keys[:, order], axis=1).any(axis=0)) + 1
    return np.split(order, changes) if len(order) else []
