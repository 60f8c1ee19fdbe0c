"""Finer meshes, from the residual's enclosure on each cell and the stationary mass there.

An error falls with the square of a cell's width. So if a slab of cells adds c to the residual's
stationary mean, it is best cut into (c / price)^(1/3) slabs, for a price that is common to all.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from certify.core import Floats
from certify.core.witnesses.growing import mode_axes
from certify.search.grid import tuning
from certify.search.grid.mesh import Mesh, spaced
from certify.search.grid.moves import long_axes
from certify.simulation.tuning import HUGE, TINY

# A price is sought over this range of logarithms, to about seven digits.
_LOG_RANGE, _BISECTIONS = 60, 30


class Errors(NamedTuple):
    """On each cell of a mesh: the bound on the residual, what each axis and the noise add to it,
    the stationary mass, the operations, and the error that a box of noise was allowed."""

    mesh: Mesh
    bound: Floats
    state: Floats
    noise: Floats
    mass: Floats
    operations: Floats
    tolerance: Floats

    @property
    def mean(self) -> float:
        return float(self.mass @ np.where(self.mesh.grid.far, 0, self.bound))


class _Plan:
    def __init__(self, errors: Errors, trouble: Floats) -> None:
        self.errors, mesh = errors, errors.mesh
        self._shape, stage = mesh.grid.shape, mesh.site.stage
        self._axes = [i for i in range(len(self._shape)) if i not in mode_axes(stage.axes)]
        shares = np.nan_to_num(errors.state[self._axes], posinf=HUGE) + TINY
        self._shares = shares / shares.sum(axis=0)
        self._load = errors.mass * np.where(mesh.grid.far, 0, errors.bound)
        self._slabs, self._loads, self._least = [], [], []
        places = np.indices(self._shape).reshape(len(self._shape), -1)
        for i, share in zip(self._axes, self._shares, strict=True):
            gaps = len(mesh.base[i]) - 1
            slab = np.searchsorted(mesh.base[i], mesh.grid.lines[i].anchor, "right") - 1
            slab = slab.clip(0, gaps - 1)[places[i]]
            self._slabs.append(slab)
            self._loads.append(_smoothed(np.bincount(slab, self._load * share, gaps)))
            self._least.append(1 + _smoothed(np.bincount(slab, trouble, gaps) > 0))

    def cuts(self, price: float) -> list[Floats]:
        pairs = zip(self._loads, self._least, strict=True)
        return [np.cbrt(load / price).clip(least, tuning.MOST_SPLIT) for load, least in pairs]

    def shrinkage(self, price: float) -> Floats:
        """The share of each cell's error that is left."""
        parts = zip(self._shares, self.cuts(price), self._slabs, strict=True)
        found = sum(
            (share / cuts[slab] ** 2 for share, cuts, slab in parts), np.zeros(len(self._load))
        )
        return found if self._axes else found + tuning.MOST_SPLIT**-2

    def mean(self, price: float) -> float:
        return float(self._load @ self.shrinkage(price))

    def _counts(self, price: float) -> list[Floats]:
        mesh = self.errors.mesh
        return [
            np.minimum(cuts, np.diff(mesh.base[i])) if mesh.site.stage.integer[i] else cuts
            for i, cuts in zip(self._axes, self.cuts(price), strict=True)
        ]

    def operations(self, price: float) -> float:
        """It is infinite if there would be too many cells."""
        errors, pairs = self.errors, zip(self._counts(price), self._slabs, strict=True)
        cells = np.prod([np.ones(len(self._load)), *(n[slab] for n, slab in pairs)], axis=0)
        if cells.sum() > max(tuning.MOST_CELLS[long_axes(errors.mesh.site.stage)], len(cells)):
            return np.inf
        boxes = self.shrinkage(price) ** (-errors.mesh.site.draws / 2)
        return float(
            cells
            @ (errors.operations * boxes + tuning.CELL_COSTS[long_axes(errors.mesh.site.stage)])
        )

    def refined(self, price: float, mean: float) -> tuple[Mesh, Floats]:
        """The new mesh, and the tolerance on its cells. No cell needs an error far below the
        residual's `mean`."""
        errors, mesh = self.errors, self.errors.mesh
        base, left = list(mesh.base), self.shrinkage(price)
        for i, counts in zip(self._axes, self._counts(price), strict=True):
            if counts.max() > 1:
                base[i] = spaced(base[i], counts, bool(mesh.site.stage.integer[i]))
        gain = np.where(
            errors.noise > 0, tuning.NOISE_SHARE * errors.bound * left / errors.noise, left
        )
        moves = -np.log2(np.nan_to_num(gain, nan=1.0) + TINY) * (1 + max(mesh.site.draws, 1) / 2)
        tolerance = errors.tolerance * 2.0 ** -moves.clip(*tuning.LEVEL_MOVES)
        tolerance = tolerance.clip(mean * tuning.LEAST_TOLERANCES[mesh.site.draws])
        finer = Mesh(mesh.site, base, mesh.hinges)
        return finer, finer.taken_from(mesh, tolerance)


def _smoothed(rough: ArrayLike) -> Floats:
    """So that neighbouring cells stay of about one size."""
    values = np.asarray(rough, dtype=np.float64)
    for _ in range(2):
        padded = np.pad(values, 1, mode="edge")
        values = np.maximum(values, (padded[:-2] + padded[2:]) / 2)
    return values


def _least_price(holds: Callable[[float], bool], top: float) -> float:
    """Of those below `top` at which a condition holds that is true of all higher ones."""
    low, high = np.log(top) - _LOG_RANGE, np.log(top)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (low, middle) if holds(np.exp(middle)) else (middle, high)
    return float(np.exp(high))


def refine(
    errors: Sequence[Errors],
    needed: float,
    wanted: float,
    effort: float,
    trouble: Sequence[Floats],
    overhead: float,
) -> list[tuple[Mesh, Floats]] | None:
    """Meshes and tolerances on which delta, which is `overhead` times the residual's mean, should
    be as `wanted` if that is cheap, and as `needed` if that is affordable. The cells in `trouble`
    are cut in any case. None, if too little can be gained."""
    plans = list(map(_Plan, errors, trouble))
    now = sum(own.mean for own in errors)

    def mean(price: float) -> float:
        return sum(plan.mean(price) for plan in plans)

    def within(budget: float) -> float:
        def affordable(price: float) -> bool:
            return sum(plan.operations(price) for plan in plans) <= budget * effort

        return _least_price(affordable, now + 1e-250)

    def reaching(aim: float) -> float:
        return _least_price(
            lambda price: mean(price) * overhead > aim * tuning.UNDERSHOOT, now + 1e-250
        )

    price = max(
        reaching(wanted), min(within(tuning.SPARE_BUDGET), reaching(needed)), within(tuning.BUDGET)
    )
    troubled = any(own.any() for own in trouble)
    troubled = troubled and sum(p.operations(price) for p in plans) <= tuning.BUDGET * effort
    if not (troubled or mean(price) * tuning.LEAST_GAIN < now):
        return None
    return [plan.refined(price, mean(price)) for plan in plans]
