"""The part of a Lyapunov function that grows towards the unbounded sides of a domain."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from certify.core import Floats
from certify.core.graph import Node, Table, apply, constant
from certify.core.model import Axis


def open_sides(axes: Sequence[Axis]) -> list[tuple[int, int]]:
    """(axis, direction) for each side on which the domain is unbounded."""
    ends = [(i, ((-1, axis.low), (1, axis.high))) for i, axis in enumerate(axes)]
    return [(i, sign) for i, sides in ends for sign, end in sides if np.isinf(end)]


def mode_axes(axes: Sequence[Axis]) -> list[int]:
    """The bounded integer axes."""
    return [i for i, a in enumerate(axes) if a.integer and np.isfinite(a.high - a.low)]


@dataclass(frozen=True)
class Reach:
    """l(x) = the sum over the open sides of slope * max(direction * x_i - start, 0).

    `slopes`, which are positive, and `starts` have a table for each side, over the `knots` of the
    mode axes.
    """

    axes: tuple[Axis, ...]
    knots: tuple[Table, ...]
    slopes: Floats
    starts: Floats

    def _by_mode(self, values: Floats, y: Sequence[Node]) -> Node:
        if values.min() == values.max():  # a constant, so that like terms cancel exactly
            return constant(values.min())
        modes = (y[i] for i in mode_axes(self.axes))
        table = Table(values.reshape([knots.values.size for knots in self.knots]))
        return apply("interpolate", *modes, data=(self.knots, table))

    def terms(self, y: Sequence[Node]) -> list[Node]:
        """One for each open side."""
        sides = zip(open_sides(self.axes), self.slopes, self.starts, strict=True)
        return [
            self._by_mode(slope, y) * apply("max", sign * y[i] - self._by_mode(start, y), 0)
            for (i, sign), slope, start in sides
        ]
