"""A frozen function that is cheap to enclose: a multilinear table, with a tail beyond it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from certify.core.graph import (
    ZERO,
    Node,
    Table,
    affine_form,
    apply,
    combination,
    constant,
    jacobian,
    power,
    reduced,
    substitute,
    total,
    variables,
)
from certify.core.model import Axis


@dataclass(frozen=True)
class TableWitness:
    """s(x) = table(x) + sum over k and i of tail[k - 1] * distance_i(x)^k, or exp(s(x)).

    The table is interpolated on the knots and constant beyond them; with no knots it is one number.
    distance_i is how far x_i lies past the knots on a side where the domain is unbounded.
    """

    knots: tuple[Table, ...]
    values: Table
    tail: tuple[float, ...] = ()
    exponential: bool = False

    @staticmethod
    def flat(value: float = 0.0, exponential: bool = True) -> TableWitness:
        return TableWitness((), Table(value), (), exponential)

    def _distances(self, axes: Sequence[Axis], y: Sequence[Node]) -> list[Node]:
        beyond = []
        for axis, knots, coordinate in zip(axes, self.knots, y, strict=False):
            if axis.low == -np.inf:
                beyond.append(float(knots.values[0]) - coordinate)
            if axis.high == np.inf:
                beyond.append(coordinate - float(knots.values[-1]))
        return [apply("max", distance, 0) for distance in beyond]

    def inner(self, axes: Sequence[Axis], y: Sequence[Node]) -> Node:
        """s(y)."""
        if not self.knots:
            return constant(self.values.values.item())
        tail = total(
            reduced("mul", coefficient, power(distance, k))
            for k, coefficient in enumerate(self.tail, 1)
            for distance in self._distances(axes, y)
        )
        return apply("interpolate", *y, data=(self.knots, self.values)) + tail

    def at(self, axes: Sequence[Axis], y: Sequence[Node]) -> Node:
        inner = self.inner(axes, y)
        return apply("exp", inner) if self.exponential else inner

    def increment(
        self, axes: Sequence[Axis], x: Sequence[Node], y: Sequence[Node], short: bool
    ) -> Node:
        """s(y) - s(x). For a `short` step it is written as the displacement times the mean gradient
        on the segment, which encloses far better when the step is smaller than a cell."""
        if not short or not self.knots:
            return reduced("sub", self.inner(axes, y), self.inner(axes, x))
        points = variables("point", len(x))
        segment = {p: apply("hull", a, b) for p, a, b in zip(points, x, y, strict=True)}
        gradient = substitute(jacobian([self.inner(axes, points)], points)[0], segment)
        return total(
            apply("hull", slope, slope) * displacement(a, b)
            for slope, a, b in zip(gradient, x, y, strict=True)
            if slope is not ZERO
        )

    @property
    def bounded_above(self) -> bool:
        return all(coefficient <= 0 for coefficient in self.tail)

    @property
    def least(self) -> float:
        """A lower bound on s."""
        return float(self.values.values.min()) if min(self.tail, default=0) >= 0 else -np.inf

    def describe(self) -> str:
        if not self.knots:
            return "a constant"
        grid = " x ".join(str(knots.values.size) for knots in self.knots)
        tail = f", with a tail of degree {len(self.tail)}" if any(self.tail) else ""
        return f"{'exp of ' if self.exponential else ''}a multilinear table on {grid} knots{tail}"


def displacement(x: Node, y: Node) -> Node:
    """y - x, with the terms that cancel removed."""
    return combination(affine_form(y - x))
