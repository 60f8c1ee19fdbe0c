"""Cells that each hold a polynomial, single states that each hold a number, and pieces of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from certify.core import Bools, Floats, Ints
from certify.core.engines.series import chebyshev
from certify.core.engines.series.discs import reciprocal
from certify.core.interval import Box
from certify.core.interval.balls import Ball, up

_HALF = Ball.exact(0.5)
_BLURRED = 2.0**-34  # of the knots' greatest size; in a narrower cell few digits tell states apart
_SPARE_NODES = 9  # of a piece, beyond the degree: an integral is rougher than what it integrates


def middle_and_half(intervals: Box) -> tuple[Ball, Ball]:
    low, high = map(Ball.exact, intervals)
    return (low + high) * _HALF, (high - low) * _HALF


@dataclass(frozen=True)
class Mesh:
    """A function is a column of numbers: each cell's Chebyshev coefficients, and then a value for
    each of `points`, which are enclosures of single states. Cells and points are the *sites*.

    `cuts` split the cells into pieces, on which expectations are enclosed. Each point is a piece.
    """

    knots: Floats
    cuts: Floats
    points: Box
    degree: int

    @property
    def cells(self) -> int:
        return len(self.knots) - 1

    @property
    def order(self) -> int:
        return self.degree + 1

    @property
    def nodes(self) -> int:
        """Of each piece."""
        return self.degree + _SPARE_NODES

    @property
    def size(self) -> int:
        return self.cells * self.order + self.points.size

    @cached_property
    def pieces(self) -> Box:
        ends = np.union1d(self.knots, self.cuts.clip(self.knots[0], self.knots[-1]))
        return Box.join([Box(ends[:-1], ends[1:]), self.points])

    @cached_property
    def site(self) -> Ints:
        """Of each piece."""
        inner = self.pieces.low[: self.pieces.size - self.points.size]
        cell = np.searchsorted(self.knots, inner, "right") - 1
        return np.concatenate([cell, self.cells + np.arange(self.points.size)])

    @cached_property
    def first(self) -> Ints:
        """For each site, the place of its constant term in a function."""
        points = self.cells * self.order + np.arange(self.points.size)
        return np.concatenate([self.order * np.arange(self.cells), points])

    @cached_property
    def blurred(self) -> Bools:
        """The sites that are too narrow for any polynomial but a constant to be of use."""
        narrow = np.diff(self.knots) <= _BLURRED * np.abs(self.knots).max()
        return np.append(narrow, np.zeros(self.points.size, dtype=np.bool_))

    def by_site(self, values: Floats) -> Floats:
        """The greatest of the values of each site's pieces."""
        return np.maximum.reduceat(values, np.searchsorted(self.site, np.arange(len(self.first))))

    def flat(self, values: Floats) -> Floats:
        """The functions that take these values on the sites."""
        found = np.zeros((self.size, *values.shape[1:]))
        found[self.first] = values
        return found

    def constant(self, value: float) -> Floats:
        return self.flat(np.full(len(self.first), value))

    def ranges(self, functions: Floats) -> Box:
        """On each site."""
        rest = np.abs(functions)
        rest[self.first] = 0
        return Ball(functions[self.first], up(np.add.reduceat(rest, self.first), self.order)).box

    def sizes(self, function: Floats) -> Floats:
        """At least its absolute value on each site."""
        return Ball.of(self.ranges(function)).size

    def position(self, x: Ball, cell: Ints) -> Ball:
        """In [-1, 1], if x is in the cell."""
        middle, half = middle_and_half(Box(self.knots[cell], self.knots[cell + 1]))
        return (x - middle) * reciprocal(half)

    @cached_property
    def own(self) -> tuple[Ints, Floats, Floats]:
        """For each piece: the places of its site's coefficients, their polynomials at its nodes,
        and the errors of those values."""
        middle, half = (ball.reshape(-1, 1) for ball in middle_and_half(self.pieces))
        in_cell, k = (self.site < self.cells)[:, None], np.arange(self.order)
        cell = np.minimum(self.site, self.cells - 1)[:, None]
        position = self.position(middle + half * chebyshev.nodes(self.nodes), cell)
        values = np.stack(list(chebyshev.polynomials(position.mid, self.order)), axis=-1)
        errors = np.where(in_cell, chebyshev.misplacement(position, 1, self.order), 0.0)
        places = self.first[self.site][:, None] + k * in_cell
        return places, np.where(in_cell[..., None], values, k == 0), errors
