"""Operators that read a table, which is their node's `data`.

Their enclosures search the interpreter's memory, so they are in `certify.core.tape.tables`.
"""

import functools

import numpy as np

from certify.core import InputError
from certify.core.graph.nodes import Node, Table, apply
from certify.core.graph.record import Operator
from certify.core.interval import TINY

_LARGEST_ENTRY = 1e150  # so that nothing overflows in the enclosure of an interpolant


def check_curve(knots: Table, values: Table) -> None:
    """Refuse the tables unless a model may interpolate them."""
    xs, ys = knots.values, values.values
    if xs.ndim != 1 or xs.shape != ys.shape or xs.size < 2:
        raise InputError(
            "interp needs two vectors of one length, at least 2, "
            f"not the shapes {xs.shape} and {ys.shape}"
        )
    if not (np.abs([xs, ys]) <= _LARGEST_ENTRY).all():
        raise InputError(f"the tables of interp must hold numbers of size {_LARGEST_ENTRY} at most")
    if (wrong := np.flatnonzero(xs[1:] <= xs[:-1])).size:
        before, after = xs[wrong[0] : wrong[0] + 2]
        raise InputError(f"the knots of interp must increase, but {after:g} follows {before:g}")


def tables_of(node: Node) -> list[Table]:
    """The tables that a node of a model reads."""
    if node.op == "interpolate":
        return [*node.data[0], node.data[1]]
    return [node.data] if node.op == "lookup" else []


@functools.lru_cache(maxsize=64)
def _slopes(knots: tuple[Table, ...], values: Table, axis: int) -> tuple[Table, Table]:
    """The range of a partial derivative on each piece, counting the flat pieces past the knots."""
    shape = [-1 if k == axis else 1 for k in range(len(knots))]
    with np.errstate(over="ignore", invalid="ignore"):
        rise = np.diff(values.values, axis=axis)
        slope = rise / np.diff(knots[axis].values).reshape(shape)
        # Two differences, their quotient and the sum below each err by a relative 2^-53, which is
        # half of 2^-50 in all. TINY covers a quotient that underflows.
        error = np.where(rise == 0, 0.0, 2.0**-50 * np.abs(slope) + TINY)
        ends = np.fmax(np.stack([slope - error, -(slope + error)]), -np.inf)  # overflow: unbounded
    for k in range(len(knots)):
        padding = [(1, 1) if j == k + 1 else (0, 0) for j in range(ends.ndim)]
        if k == axis:
            ends = np.pad(ends, padding)
        else:
            ends = np.pad(ends, padding, mode="edge")
            ends = np.minimum(np.delete(ends, 0, k + 1), np.delete(ends, -1, k + 1))
    return Table(ends[0]), Table(-ends[1])


def _interpolant_slopes(y: Node, *args: Node) -> list[Node]:
    knots, values = y.data
    pieces = [apply("locate", arg, data=axis) for arg, axis in zip(args, knots, strict=True)]
    return [apply("range", *pieces, data=_slopes(knots, values, k)) for k in range(len(args))]


# The entry of a list at a whole index.
Operator("lookup", 1, domain=lambda y, a: (a, "index"))
# A multilinear interpolant, constant beyond its knots. In a witness it may have several arguments.
Operator("interpolate", 1, slopes=_interpolant_slopes)
# The number of the piece, among a list of knots, that holds the argument.
Operator("locate", 1, public=False)
# Some unknown number in an entry of a table of intervals.
Operator("range", None, public=False)
