"""A function that is given by a table, and is linear between its knots."""

from __future__ import annotations

from typing import Any

import numpy as np

from certify.case.tracing.budget import charge
from certify.case.tracing.scalars import Nodes, finite, maximum, minimum, where
from certify.core import InputError
from certify.core.graph import ONE, ZERO, Node, Table, apply, check_curve, total


def _numbers(nodes: Nodes) -> Table | None:
    constant = all(node.op == "const" for node in nodes.flat)
    return Table(np.reshape([n.data for n in nodes.flat], nodes.shape)) if constant else None


def _ramps(x: Node, knots: Nodes, values: Nodes) -> Node:
    """For values that vary, and so cannot go in a table: a sum with one term for each piece."""
    pieces = zip(knots, knots[1:], values, values[1:], strict=False)
    return finite(values[0]) + total(
        (finite(q) - p) * minimum(maximum((x - a) / (b - a), ZERO), ONE) for a, b, p, q in pieces
    )


def interp(x: Nodes, xs: Nodes, ys: Nodes, left: Any = None, right: Any = None) -> Nodes:
    """As in NumPy. With constant values each result is one node, however long the table."""
    knots, values = _numbers(xs), _numbers(ys)
    if knots is None:
        raise InputError("the knots of interp cannot depend on the state or the noise")
    if not all(end is None or isinstance(end, int | float) for end in (left, right)):
        raise InputError("the left and right of interp must be constant numbers; use np.where")
    check_curve(knots, values or Table(np.zeros(ys.shape)))
    charge(x.size * (1 if values else 6 * ys.size))

    def at(point: Node) -> Node:
        y = (
            apply("interpolate", point, data=((knots,), values))
            if values
            else _ramps(point, xs, ys)
        )
        for beyond, sides in ((left, (point, xs[0])), (right, (xs[-1], point))):
            y = y if beyond is None else where(apply("lt", *sides), ZERO + beyond, y)
        return y

    return np.array([at(finite(point)) for point in x.flat], dtype=object).reshape(x.shape)
