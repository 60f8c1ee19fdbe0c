"""A node as an exact rational combination of the nonlinear nodes under it."""

from __future__ import annotations

from collections import defaultdict
from fractions import Fraction

from certify.core.graph.nodes import ONE, Node, apply, constant, total, walk
from certify.core.interval import above, below

Form = dict[Node, Fraction]


def _parts(node: Node) -> list[tuple[Node, Fraction]] | None:
    """The node as a combination of its arguments, if it is one."""
    args, one = node.args, Fraction(1)
    match node.op:
        case "add" | "sub":
            return [(args[0], one), (args[1], one if node.op == "add" else -one)]
        case "neg":
            return [(args[0], -one)]
        case "mul" if args[0].op == "const":
            return [(args[1], Fraction(args[0].data))]
        case "mul" if args[1].op == "const":
            return [(args[0], Fraction(args[1].data))]
        case "div" if args[1].op == "const" and args[1].data:
            return [(args[0], 1 / Fraction(args[1].data))]
    return None


def is_linear(node: Node) -> bool:
    return _parts(node) is not None


def affine_form(root: Node) -> Form:
    """Coefficients by node, none of them 0. The constant term belongs to `ONE`."""
    weights: Form = defaultdict(Fraction, {root: Fraction(1)})
    form: Form = defaultdict(Fraction)
    for node in reversed(walk([root], lambda node: not is_linear(node))):
        if node.op == "const":
            form[ONE] += weights[node] * Fraction(node.data)
        elif (parts := _parts(node)) is None:
            form[node] += weights[node]
        else:
            for arg, factor in parts:
                weights[arg] += weights[node] * factor
    return {node: weight for node, weight in reversed(form.items()) if weight}


def rational(value: Fraction) -> Node:
    """A constant that no double need hold."""
    low, high = below(value), above(value)
    return constant(low) if low == high else apply("hull", low, high, data=value)


def combination(form: Form) -> Node:
    return total(rational(weight) * node for node, weight in form.items())


def direction(node: Node) -> frozenset[tuple[Node, Fraction]]:
    """Equal for two nodes if one is a positive multiple of the other."""
    form = affine_form(node)
    size = sum(map(abs, form.values()))
    return frozenset((atom, weight / size) for atom, weight in form.items())
