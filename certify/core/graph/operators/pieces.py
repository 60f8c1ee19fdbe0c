"""The operator `piecewise`, whose enclosure is in `certify.core.tape.pieces`."""

from __future__ import annotations

from typing import NamedTuple

from certify.core.graph.nodes import Node, Table, apply
from certify.core.graph.record import Operator


class Pieces(NamedTuple):
    """A polynomial on each piece of a grid, in the distances from the piece's first knots. Each
    pair of tables holds the two ends of intervals.

    `slopes` has its derivative along each axis if it is continuous, and is otherwise empty.
    """

    knots: tuple[Table, ...]
    coefficients: Table  # for each axis a piece and a power, and last the end
    ranges: tuple[Table, Table]  # on each piece
    slopes: tuple[Pieces, ...]


def _slopes(y: Node, *args: Node) -> list[Node]:
    if not y.data.slopes:
        raise ValueError("a piecewise polynomial that may jump has no slopes")
    return [apply("piecewise", *args, data=slope) for slope in y.data.slopes]


# Its arguments must lie within the knots.
Operator("piecewise", None, slopes=_slopes, public=False)
