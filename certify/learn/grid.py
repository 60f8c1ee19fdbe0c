"""Graded grids of states, and the tensor-product B-splines on them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline

from certify.core import Floats
from certify.core.graph import Table
from certify.core.witnesses import TableWitness
from certify.core.witnesses.cubic import CubicWitness
from certify.simulation.frame import grid
from certify.simulation.tuning import TINY

_SAMPLES = 2048  # from each anchor, on which a line's density is integrated
_OVERHANG = 1.0  # of an end piece: a frozen spline goes on so far, as one polynomial
_OLD_SHARE = 0.3  # of a line that is spaced anew keep the old spacing, where nothing was measured
_EVEN_SHARE = 0.25  # of a line's states ignore its anchors, so that no stretch is left empty


class Anchor(NamedTuple):
    """A line's spacing grows with the distance from `place`, once that is more than `layer`."""

    place: float
    layer: float
    weight: float


def graded_line(
    low: float, high: float, integer: bool, anchors: Sequence[Anchor], count: int
) -> Floats:
    """About `count` states. A short integer range gets all its values."""
    if integer and high - low < count:
        return np.arange(low, max(high, low + 1) + 1)
    samples = [np.linspace(low, high, _SAMPLES)]
    for place, layer, _ in anchors:
        reach = math.asinh((high - low) / layer)
        samples.append(place + layer * np.sinh(np.linspace(-reach, reach, 2 * _SAMPLES)))
    x = np.unique(np.concatenate(samples).clip(low, high))
    share = _EVEN_SHARE * (x - low) / (high - low)
    graded = np.sum([a.weight * np.arcsinh((x - a.place) / a.layer) for a in anchors], axis=0)
    share += (1 - _EVEN_SHARE) * (graded - graded[0]) / (graded[-1] - graded[0])
    line = np.interp(np.linspace(0, share[-1], count), share, x)
    return np.unique(line.round() if integer else line)


def respaced(line: Floats, weights: Floats, integer: bool, count: int) -> Floats:
    """About `count` states, closer together near those of the line that weigh more."""
    if integer and np.ptp(line) < count:
        return np.arange(line[0], line[-1] + 1)
    pieces = np.convolve(np.pad(weights, 2, mode="edge"), [1, 5, 10, 10, 5, 1], "valid") + TINY
    share = np.cumsum(np.append(0, (1 - _OLD_SHARE) * pieces / pieces.mean() + _OLD_SHARE))
    line = np.interp(np.linspace(0, share[-1], count), share, line)
    return np.unique(line.round() if integer else line)


@dataclass(frozen=True)
class Basis:
    """With degree 1 on every axis, a function's coefficients are its values on the grid."""

    lines: tuple[Floats, ...]
    degrees: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(line) + k - 1 for line, k in zip(self.lines, self.degrees, strict=True))

    @property
    def states(self) -> Floats:
        return grid(list(self.lines))

    def at(self, y: Floats) -> sparse.csr_array:
        """A row for each state, and a column for each function. Past the grid they are constant."""
        count = y.shape[1]
        columns, values = np.zeros((count, 1), np.int64), np.ones((count, 1))
        for line, degree, size, row in zip(self.lines, self.degrees, self.shape, y, strict=True):
            knots, inside = np.pad(line, degree, mode="edge"), row.clip(line[0], line[-1])
            own = BSpline.design_matrix(inside, knots, degree, extrapolate=True)
            numbers, factors = (a.reshape(count, degree + 1) for a in (own.indices, own.data))
            wide = count, columns.shape[1] * (degree + 1)
            columns = (columns[:, :, None] * size + numbers[:, None]).reshape(wide)
            values = (values[:, :, None] * factors[:, None]).reshape(wide)
        starts = np.arange(count + 1) * values.shape[1]
        return sparse.csr_array(
            (values.ravel(), columns.ravel(), starts), shape=(count, math.prod(self.shape))
        )

    def freeze(self, coefficients: Floats) -> CubicWitness:
        """The same function, if it is cubic. It goes on a little past the grid, so that it has no
        kink at the grid's edge."""
        values, knots = coefficients.reshape(self.shape), []
        for i, (line, degree) in enumerate(zip(self.lines, self.degrees, strict=True)):
            spline = BSpline(np.pad(line, degree, mode="edge"), values, degree, axis=i)
            before, after = line[[0, -1]] + _OVERHANG * (line[[0, -1]] - line[[1, -2]])
            knots.append(np.concatenate([[before], line[1:-1] if degree > 1 else line, [after]]))
            both = np.stack([spline(knots[i]), spline(knots[i], 1)], axis=i + 1)
            values = both.reshape(*values.shape[:i], -1, *values.shape[i + 1 :])
        return CubicWitness(tuple(map(Table, knots)), Table(values))

    def table(self, values: Floats) -> TableWitness:
        """The multilinear witness with these values on the grid."""
        shape = [len(line) for line in self.lines]
        return TableWitness(tuple(map(Table, self.lines)), Table(values.reshape(shape)))
