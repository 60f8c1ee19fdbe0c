"""The scores of an inequality, enclosed on any cells, by either grade's method."""

from __future__ import annotations

import functools
import math

import numpy as np

from certify.core import Ints, NotCertified, runtime
from certify.core.engines.cells.batches import extract
from certify.core.engines.cells.cases import Cases
from certify.core.engines.cells.inequality import Enclosure, Inequality
from certify.core.engines.cells.integrand import DOWNWARD, FINITE, FREE, UPWARD, Integrand
from certify.core.engines.cells.quadrature import integrate
from certify.core.engines.cells.sampling import sample
from certify.core.engines.cells.shifts import Shifts
from certify.core.engines.cells.thresholds import integrate_out
from certify.core.engines.draws import Draws
from certify.core.graph import mask, variables
from certify.core.interval import Box, top_eigenvalue
from certify.core.tape import Program


def _divide(sums: Box, weights: Box) -> Box:
    """Bounds on sum(e_m t^m) / sum(w_m t^m) for t >= 0, from the ratios of the coefficients."""
    a, b = variables("term", 2)
    shape = sums.low.shape
    flat = [
        Box(*(np.broadcast_to(end, shape).reshape(1, -1) for end in box)) for box in (sums, weights)
    ]
    low, high = (end.reshape(shape) for end in Program([a / b], [a], [b]).bounds(*flat))
    positive, absent = weights.low > 0, (weights.low == 0) & (weights.high == 0)
    high = np.where(positive, high, np.where(absent & (sums.high <= 0), -np.inf, np.inf)).max(
        axis=0
    )
    low = np.where(positive, low, np.where(absent & (sums.low >= 0), np.inf, -np.inf)).min(axis=0)
    known = positive.any(axis=0)
    return Box(np.where(known, low, -np.inf), np.where(known, high, np.inf))


def _enclose_block(integrand: Integrand, block: tuple[Box, Ints, Draws | None]) -> Enclosure:
    cells, levels, draws = block
    with np.errstate(invalid="ignore", over="ignore"):
        found = (
            sample(integrand, cells, levels, draws)
            if draws
            else integrate(integrand, cells, levels)
        )
    if integrand.weights is None:
        return found
    sums = Box(*(end.reshape(integrand.monomials, -1, cells.size) for end in found.value))
    weights = integrand.weights.bounds(integrand.inputs(cells)).rows((slice(None), None))
    return found._replace(value=_divide(sums, weights))


class Scores:
    """`sampled` chooses random maps over a partition of the noise."""

    def __init__(self, inequality: Inequality, sampled: bool) -> None:
        self.inequality, self.sampled = inequality, sampled
        support = inequality.support
        self._outputs, self.batch = integrate_out(inequality.integrands, support), None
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
        self._cases = Cases(self._outputs, support.x)
        self._shifts = Shifts([] if sampled else self._outputs, support)
        self._integrands: dict[tuple[int, ...], Integrand] = {}

    @property
    def independent(self) -> bool:
        """Whether the noise that is left can be partitioned coordinate by coordinate."""
        subsets = [noise.subset for noise in self.noise if noise.subset is not None]
        return len(subsets) == len(set(subsets))

    @property
    def affordable(self) -> bool:
        """Whether a partition is likely to be fine enough: few dimensions, or few values."""
        sizes = [64 if n.law.atoms is None else min(len(n.law.atoms), 64) for n in self.noise]
        return self.independent and math.prod(sizes) <= 64**3

    def _integrand(self, key: tuple[int, ...]) -> Integrand:
        """The key is whether the noise is shifted, then the cell's shape, then the case."""
        if key not in self._integrands:
            weight, support = self.inequality.weight, self.inequality.support
            shape, case = key[1 : 1 + len(support.axes)], key[1 + len(support.axes) :]
            outputs = self._cases.given(case, self._shifts.outputs if key[0] else self._outputs)
            self._integrands[key] = Integrand(
                outputs, weight, support, shape, self.batch, self.sampled
            )
        return self._integrands[key]

    def _eigenvalues(self, means: Box) -> Box:
        d = self.inequality.matrix
        place = np.zeros((d, d), dtype=np.int64)
        place[np.triu_indices(d)] = np.arange(1, len(means.low))
        top = top_eigenvalue(Box(*(end.T[:, np.maximum(place, place.T)] for end in means)))
        return Box(np.stack([means.low[0], top.low]), np.stack([means.high[0], top.high]))

    def __call__(self, cells: Box, levels: Ints, draws: Draws | None) -> Enclosure:
        """A cell on which the inequality is nowhere active scores -inf."""
        if self.sampled != (draws is not None) or not (self.sampled or self.independent):
            raise NotCertified("this inequality cannot be verified by that method")
        n, count = cells.size, len(self.inequality.scores)
        value = Box(np.full((count, n), np.inf), np.full((count, n), -np.inf))
        result = Enclosure(value, np.zeros(cells.low.shape), *np.zeros((3, n)))
        down, up = np.isinf(cells.low), np.isinf(cells.high)
        free = (down & up) | ~self.matters[:, None]
        shapes = np.select([free, up, down], [FREE, UPWARD, DOWNWARD], FINITE)
        live = self._active.bounds(cells).high[0] > 0
        value.low[:, ~live] = -np.inf
        shapes = np.vstack([self._shifts.applies(cells), shapes])
        owner, cases = self._cases.expand(cells)
        keys = np.vstack([shapes[:, owner], cases, levels[owner] * self.sampled])[:, live[owner]]
        for group in _groups(keys):
            members = owner[live[owner]][group]
            integrand = self._integrand(tuple(keys[:-1, group[0]].tolist()))
            most = max(1, (1 << 16) >> int(levels[members[0]])) if self.sampled else 2048
            size = min(most, max(64, -(-len(members) // 4)))
            parts = np.split(members, range(size, len(members), size))
            blocks = [(cells.columns(part), levels[part], draws) for part in parts]
            found = runtime.current().blocks(functools.partial(_enclose_block, integrand), blocks)
            for part, (means, *guides) in zip(parts, found, strict=True):
                means = self._eigenvalues(means) if self.inequality.matrix else means
                scores = self._scores.bounds(cells.columns(part), means)
                value.low[:, part] = np.minimum(value.low[:, part], scores.low)
                for whole, piece in zip(
                    [value.high, *result[1:]], [scores.high, *guides], strict=True
                ):
                    whole[..., part] = np.maximum(whole[..., part], piece)
        return result


def _groups(keys: Ints) -> list[Ints]:
    """The indices of equal columns."""
    order = np.lexsort(keys)
    changes = np.flatnonzero(np.diff(keys[:, order], axis=1).any(axis=0)) + 1
    return np.split(order, changes) if len(order) else []
