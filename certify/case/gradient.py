"""The gradient of a formula, in the operators that a model may hold."""

from __future__ import annotations

from collections.abc import Sequence

from certify.core import InputError
from certify.core.graph import OPERATORS, Node, Table, apply, jacobian, total, walk


def _public(node: Node, args: Sequence[Node]) -> Node:
    """An enclosed constant, such as 1 / sqrt(2 pi) or the slope of a table, becomes a double."""
    match node.op:
        case "bell":
            return apply("sigmoid", args[0]) * apply("sigmoid", -args[0])
        case "hull":
            return args[0]
        case "locate":
            return total(apply("le", knot, args[0]) for knot in node.data.values.tolist())
        case "range":
            low, high = node.data
            return apply("lookup", *args, data=Table((low.values + high.values) / 2))
    if not OPERATORS[node.op].public:
        raise InputError("the gradient needs a function that a model cannot hold, such as trigamma")
    return apply(node.op, *args, data=node.data)


def gradient(node: Node, inputs: Sequence[Node]) -> list[Node]:
    slopes = jacobian([node], inputs)[0]
    new: dict[Node, Node] = {}
    for part in walk(slopes):
        new[part] = _public(part, [new[arg] for arg in part.args]) if part.args else part
    return [new[slope] for slope in slopes]
