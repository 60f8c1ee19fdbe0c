"""Nodes as linear forms in the nonlinear nodes under them, with coefficients that are enclosed."""

from __future__ import annotations

from collections.abc import Sequence

from certify.core.graph import ONE, Node, walk
from certify.core.interval import EPSILON
from certify.core.interval.balls import Ball, up
from certify.core.tape.nodes import enclosed

Number = tuple[float, float]  # a midpoint and a radius
Form = dict[Node, Number]  # the constant term belongs to ONE
_PLUS, _MINUS, _NONE = (1.0, 0.0), (-1.0, 0.0), (0.0, 0.0)


def is_linear(node: Node) -> bool:
    """Whether the node is a sum of its arguments, or a constant multiple of one."""
    if node.op == "mul":
        return not (node.args[0].uses and node.args[1].uses)
    return node.op in ("add", "sub", "neg") or (node.op == "div" and not node.args[1].uses)


def _times(a: Number, b: Number) -> Number:
    if a is _PLUS or b is _PLUS:
        return b if a is _PLUS else a
    mid = a[0] * b[0]
    return mid, up(abs(a[0]) * b[1] + a[1] * (abs(b[0]) + b[1]) + EPSILON * abs(mid))


def _add_to(form: Form, node: Node, term: Number) -> None:
    if (known := form.get(node)) is not None:
        mid = known[0] + term[0]
        term = mid, up(known[1] + term[1] + EPSILON * abs(mid))
    form[node] = term


class LinearForms:
    """Of any node under the roots. `nonlinear` lists the other nodes, arguments first."""

    def __init__(self, roots: Sequence[Node]) -> None:
        nodes = walk(roots, lambda node: not node.uses)
        varying = [node for node in nodes if node.uses and node.args]
        self.nonlinear = [node for node in varying if not is_linear(node)]
        self._inverses = {n: 1 / n.args[1] for n in varying if n.op == "div" and is_linear(n)}
        fixed = [*(node for node in nodes if not node.uses), *self._inverses.values()]
        self._values = {node: (node.data, 0.0) for node in fixed if node.op == "const"}
        others = [node for node in fixed if node.op != "const"]
        found = Ball.of(enclosed(others).columns(0))
        self._values |= zip(
            others, zip(found.mid.tolist(), found.radius.tolist(), strict=True), strict=True
        )
        self._forms: dict[Node, Form] = {}

    def _terms(self, node: Node) -> list[tuple[Node, Number]]:
        a, b = node.args[0], node.args[-1]
        match node.op:
            case "mul":
                return [(a, self._values[b]) if a.uses else (b, self._values[a])]
            case "div":
                return [(a, self._values[self._inverses[node]])]
            case "neg":
                return [(a, _MINUS)]
        return [(a, _PLUS), (b, _PLUS if node.op == "add" else _MINUS)]

    def __call__(self, root: Node) -> Form:
        if root in self._forms:
            return self._forms[root]
        form, weights = dict[Node, Number](), {root: _PLUS}
        for node in reversed(walk([root], lambda node: not (node.uses and is_linear(node)))):
            if (weight := weights.get(node)) is None:
                continue
            if not node.uses:
                _add_to(form, ONE, _times(weight, self._values[node]))
            elif not is_linear(node):
                form[node] = weight
            else:
                for arg, factor in self._terms(node):
                    if factor != _NONE:
                        _add_to(weights, arg, _times(weight, factor))
        self._forms[root] = form or {ONE: _NONE}
        return self._forms[root]
