"""Reads a graph as sums of products: which nodes are linear, and what each one is a function of."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

from certify.core.graph import ONE, ZERO, Node, apply, total, walk
from certify.core.graph.nodes import rewritten

Form = dict[Node, Node]


def parts(node: Node, varying: int) -> list[tuple[Node, Node]] | None:
    """Pairs (argument, factor) whose products add up to the node, if there are any in which no
    factor uses the inputs with the bits `varying`."""
    args = node.args
    match node.op:
        case "add" | "sub":
            return [(args[0], ONE), (args[1], ONE if node.op == "add" else -ONE)]
        case "neg":
            return [(args[0], -ONE)]
        case "div" if not args[1].uses & varying:
            return [(args[0], 1 / args[1])]
        case "mul" | "dot":
            pairs = list(zip(args[: len(args) // 2], args[len(args) // 2 :], strict=True))
            if not any(p.uses & varying and q.uses & varying for p, q in pairs):
                return [(q, p) if q.uses & varying else (p, q) for p, q in pairs]
    return None


def linear_form(
    root: Node, varying: int, whole: Callable[[Node, Node], bool] = lambda node, weight: False
) -> Form:
    """The root as a sum of node * coefficient, where no coefficient uses `varying`. The constant
    term belongs to `ONE`. A node that `whole` accepts, with its coefficient, is not taken apart."""
    split: dict[Node, list[tuple[Node, Node]] | None] = {}

    def stop(node: Node) -> bool:
        split[node] = parts(node, varying) if node.uses & varying else None
        return split[node] is None

    weights: Form = defaultdict(lambda: ZERO, {root: ONE})
    form: Form = defaultdict(lambda: ZERO)
    for node in reversed(walk([root], stop)):
        if node not in weights:  # it is only a factor
            continue
        if not node.uses & varying:
            form[ONE] += weights[node] * node if node is not ZERO else ZERO
        elif (terms := split[node]) is None or whole(node, weights[node]):
            form[node] = weights[node]
        else:
            for arg, factor in terms:
                if factor is not ZERO:
                    weights[arg] += weights[node] * factor
    return dict(form)


def _reciprocal(node: Node, numerator: Node) -> tuple[Node, Node]:
    """Two factors of numerator / node. Intervals give 1 / (1 + exp(a)) no finite slope, so it
    becomes the operator that it equals."""
    if node.op == "add":
        for one, other in (node.args, node.args[::-1]):
            if one is ONE and other.op == "exp":
                if numerator is other:
                    return ONE, apply("sigmoid", other.args[0])
                return numerator, apply("sigmoid", -other.args[0])
    return numerator, 1 / node


def factored(roots: Sequence[Node], state: int) -> list[Node]:
    """The same functions, with the factors that do not use the state moved out of each product and
    quotient of those that do. Coordinates that differ only by such a factor then share a node."""

    def peeled(node: Node) -> tuple[Node, Node]:
        factor = ONE
        while node.uses & state and len(terms := parts(node, state) or []) == 1:
            node, factor = terms[0][0], factor * terms[0][1]
        return (factor, node) if node.uses & state else (factor * node, ONE)

    def product(p: Node, q: Node) -> Node:
        (a, p), (b, q) = peeled(p), peeled(q)
        return (a * b) * (p * q)

    def rule(node: Node, args: tuple[Node, ...]) -> Node | None:
        if node.op in ("mul", "dot") and not parts(node, state):
            return total(map(product, args[: len(args) // 2], args[len(args) // 2 :]))
        if node.op == "div" and not parts(node, state):
            factor, numerator = peeled(args[0])
            return factor * product(*_reciprocal(args[1], numerator))
        return None

    return rewritten(roots, rule, state)


def arguments(roots: Sequence[Node], state: int) -> dict[Node, Node | None]:
    """For each node that uses the state, an affine function of the state through which alone it
    does so, if there is one. `state` has the state's bits."""
    found: dict[Node, Node | None] = {}
    affine: set[Node] = set()
    for node in walk(roots, lambda node: not node.uses & state):
        if node.uses & state:
            inner = [arg for arg in node.args if arg.uses & state]
            if not inner or (affine.issuperset(inner) and parts(node, state)):
                affine.add(node)
            below = {found[arg] for arg in inner}
            found[node] = below.pop() if len(below) == 1 else node if node in affine else None
    return found
