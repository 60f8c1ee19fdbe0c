"""A witness with continuous slopes, for enclosures of second order: a cubic Hermite spline."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from certify.core import Floats
from certify.core.graph import Node, Table, apply, clipped, variables
from certify.core.graph.operators.pieces import Pieces
from certify.core.interval import Box
from certify.core.model import Axis
from certify.core.tape import Program


def _each(outputs: Sequence[Node], terms: Sequence[Box]) -> Box:
    """Formulas in the inputs "term", on arrays that broadcast together. Each gets a row."""
    given = Box(*(np.stack(np.broadcast_arrays(*end)) for end in zip(*terms, strict=True)))
    found = Program(outputs, variables("term", len(terms))).bounds(given.reshape(len(terms), -1))
    return found.reshape(len(outputs), *given.low.shape[1:])


def _moved(box: Box, source: int | tuple[int, ...], target: int | tuple[int, ...]) -> Box:
    return Box(*(np.moveaxis(end, source, target) for end in box))


def _ends(knots: Floats) -> list[Box]:
    return [Box.point(knots[:-1]), Box.point(knots[1:])]


def _coefficients(knots: Sequence[Table], values: Floats) -> Box:
    """Hermite's cubic along one axis after another. An axis gives way to a piece and a power."""
    f0, d0, f1, d1, a, b = variables("term", 6)
    h, chord = b - a, (f1 - f0) / (b - a)
    powers = [f0, d0, (3 * chord - 2 * d0 - d1) / h, (d0 + d1 - 2 * chord) / (h * h)]
    found = Box.point(values)
    for i, line in enumerate(knots):
        last = _moved(found, 2 * i, -1)
        given = [last.columns(slice(k, k + 2 * line.values.size - 2, 2)) for k in range(4)]
        found = _moved(_each(powers, given + _ends(line.values)), (-1, 0), (2 * i, 2 * i + 1))
    return found


def _ranges(knots: Sequence[Table], coefficients: Box) -> Box:
    """By Horner's rule along each axis."""
    for i, line in enumerate(knots):
        powers = _moved(coefficients, (i + 1, i), (0, -1))
        *terms, a, b = variables("term", len(powers.low) + 2)
        t = apply("hull", 0, b - a)
        value = functools.reduce(lambda rest, term: rest * t + term, reversed(terms))
        found = _each([value], [*map(powers.rows, range(len(terms))), *_ends(line.values)])
        coefficients = _moved(found.rows(0), -1, i)
    return coefficients


def _pieces(knots: tuple[Table, ...], coefficients: Box, derivatives: int) -> Pieces:
    slopes = []
    for i in range(len(knots) if derivatives else 0):
        higher = _moved(coefficients, 2 * i + 1, -1).columns(slice(1, None))
        term, power = variables("term", 2)
        found = _each([term * power], [higher, Box.point(np.arange(1, higher.size + 1))])
        slopes.append(_pieces(knots, _moved(found.rows(0), -1, 2 * i + 1), derivatives - 1))
    low, high = _ranges(knots, coefficients)
    table = Table(np.stack(coefficients, axis=-1))
    return Pieces(knots, table, (Table(low), Table(high)), tuple(slopes))


@dataclass(frozen=True)
class CubicWitness:
    """A function of one or two coordinates that is constant beyond its knots. Along each axis,
    entry 2k of `values` is the value at knot k, and entry 2k + 1 is the derivative there."""

    knots: tuple[Table, ...]
    values: Table

    @functools.cached_property
    def _pieces(self) -> Pieces:
        """The spline and its first derivatives are continuous, so each has slopes."""
        return _pieces(self.knots, _coefficients(self.knots, self.values.values), 2)

    def at(self, axes: Sequence[Axis], y: Sequence[Node]) -> Node:
        inside = (
            clipped(a, float(line.values[0]), float(line.values[-1]))
            for a, line in zip(y, self.knots, strict=True)
        )
        return apply("piecewise", *inside, data=self._pieces)

    def describe(self) -> str:
        return f"a cubic spline on {' x '.join(str(k.values.size) for k in self.knots)} knots"
