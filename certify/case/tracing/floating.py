"""A traced graph in floating point, and how far rounding could move its values.

Nothing here is rigorous. It serves to compare a graph with the function that it came from, and it
runs on arrays, so that loading a model compiles nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from certify.core import Bools, Floats
from certify.core.graph import OPERATORS, Node, unrolled, walk

_TOLERANCE = 1e-11  # a smaller relative difference is put down to rounding without further study
_ROUNDING = 1e-13  # the relative error allowed to one operation, some hundreds of last bits
_UNDERFLOW = 1e-300  # and its absolute error
EXACT_INTEGERS = 2.0**53

Inputs = Mapping[Node, Floats]  # the value of each input at each of some points


def _value(node: Node, *args: Any) -> Any:
    if node.op == "where":
        return np.where(*args)
    if node.op == "interpolate":
        return np.interp(args[0], node.data[0][0].values, node.data[1].values)
    if node.op != "lookup":
        return np.asarray(OPERATORS[node.op].on_arrays(*args), dtype=np.float64)
    (index,), table = args, node.data.values
    valid = (index == np.floor(index)) & (index >= 0) & (index < len(table))
    return np.where(valid, table[np.where(valid, index, 0).astype(int)], np.nan)


def _with_error(node: Node, *args: tuple[Any, Any]) -> tuple[Any, Any]:
    """A node's value and its error, from those of its arguments. NaN stands for unknown."""
    centres, errors = zip(*args, strict=True)
    rule, value = OPERATORS[node.op], _value(node, *centres)
    # Each argument goes to both ends of its range along its own axis, which gives all corners.
    ends = [
        centre + error * np.reshape([-1, 1], (2,) + (1,) * (axis + 1))
        for axis, (centre, error) in enumerate(args)
    ]
    error = np.abs(_value(node, *ends) - value).max(axis=tuple(range(len(args))))
    if rule.wave:
        error = errors[0]
    if not (rule.jumps or rule.kink or node.op in ("neg", "where")):  # these never round
        exact = True
        for number in (value, *centres):
            exact = exact & (number == np.floor(number)) & (np.abs(number) < EXACT_INTEGERS)
        error = error + np.where(exact, 0, _ROUNDING * np.abs(value) + _UNDERFLOW)
    known = np.isfinite(value + error + (centres[0] if node.op == "where" else sum(centres)))
    if rule.jumps:
        known &= error == 0
    if node.op == "eq":
        known &= (sum(errors) == 0) | (np.abs(centres[0] - centres[1]) > sum(errors))
    if node.op == "div":
        known &= np.abs(centres[1]) > errors[1]
    return np.where(known, value, np.nan), np.where(known, error, np.nan)


def _run(
    order: Sequence[Node],
    outputs: Sequence[Node],
    leaf: Callable[[Node], Any],
    rule: Callable[..., Any],
) -> list[Any]:
    """Apply the rule to each node in turn, and drop each result after its last use."""
    last: dict[Node, Node | None] = {arg: node for node in order for arg in node.args}
    last.update(dict.fromkeys(outputs))
    held: dict[Node, Any] = {}
    with np.errstate(all="ignore"):
        for node in order:
            held[node] = rule(node, *[held[arg] for arg in node.args]) if node.args else leaf(node)
            for arg in node.args:
                if last[arg] is node:
                    held.pop(arg, None)
    return [held[node] for node in outputs]


class Evaluator:
    """Computes some nodes. Its results have a row for each of them and a column for each point."""

    def __init__(self, outputs: Sequence[Node]) -> None:
        self.outputs = unrolled(outputs)
        self.nodes = walk(self.outputs)

    def values(self, inputs: Inputs, count: int) -> Floats:
        def leaf(node: Node) -> Any:
            return np.float64(node.data) if node.op == "const" else inputs[node]

        return _table(_run(self.nodes, self.outputs, leaf, _value), count)

    def differs(self, inputs: Inputs, values: Floats, others: Floats) -> Bools:
        """Where the outputs' values differ from others by more than rounding could explain.

        A value that is undefined, overflows, or lies within rounding of a jump never differs.
        """

        def leaf(node: Node) -> Any:
            return np.float64(node.data) if node.op == "const" else inputs[node], 0.0

        with np.errstate(all="ignore"):
            excess = np.abs(values - others) - _TOLERANCE * np.abs(values)
        wrong: Bools = np.isfinite(excess) & (excess > 0)
        if wrong.any():
            pairs = _run(self.nodes, self.outputs, leaf, _with_error)
            wrong &= excess > _table([error for _, error in pairs], values.shape[1])
        return wrong


def _table(rows: Sequence[Any], count: int) -> Floats:
    table = np.empty((len(rows), count))
    for i, row in enumerate(rows):
        table[i] = row
    return table
