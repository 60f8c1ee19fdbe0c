"""Exact rewrites after which a coordinate occurs less often, so that enclosures are narrower.

In plain intervals x - min(x, s) is wider than x. Written as max(0, x - s), it is exact.
"""

from __future__ import annotations

from collections import Counter

from certify.core.graph import (
    ONE,
    ZERO,
    Node,
    always_defined,
    apply,
    choose,
    direction,
    forms,
    rebuilt,
    reduced,
    rewritten,
    substitute,
    tested,
    total,
    walk,
)

Terms = dict[Node, Node]  # the sum of coefficient * term, where no coefficient uses the state
# Limits on work; any values are sound.
_MOST_NESTED = 4  # choices that are taken out of one sum, each doubling it
_LARGEST_NARROWED = 200  # nodes, since narrowing can double them
_BRANCHES = {"min": slice(2), "max": slice(2), "where": slice(1, 3)}


class _Sums:
    """Sums whose terms use the inputs with the bits `state`."""

    def __init__(self, state: int) -> None:
        self._state = state

    def parts(self, node: Node) -> list[tuple[Node, Node]]:
        """The node as a sum of multiples of its arguments. Empty if it is not one."""
        return (forms.parts(node, self._state) or []) if node.uses & self._state else []

    def _terms(self, root: Node, factor: Node, others: Terms) -> Terms:
        """factor * root + others."""
        weights, found = {root: factor}, dict(others)
        for node in reversed(walk([root], lambda node: not self.parts(node))):
            if node not in weights:
                continue
            if parts := self.parts(node):
                for arg, multiple in parts:
                    weights[arg] = weights.get(arg, ZERO) + reduced("mul", weights[node], multiple)
            elif node.uses & self._state:
                found[node] = found.get(node, ZERO) + weights[node]
            else:
                found[ONE] = found.get(ONE, ZERO) + reduced("mul", weights[node], node)
        return {term: weight for term, weight in found.items() if weight is not ZERO}

    def _inside(self, root: Node) -> Counter[Node]:
        """How often each function of the state is an operand of the root's sums and choices."""
        count, waiting = Counter([root]), [root]
        while waiting:
            node = waiting.pop()
            branches = node.args[_BRANCHES.get(node.op, slice(0))]
            for arg in [arg for arg, _ in self.parts(node)] or branches:
                if arg.uses & self._state:
                    count[arg] += 1
                    waiting += [arg] * (count[arg] == 1)
        return count

    def _written(self, terms: Terms, depth: int) -> Node:
        """The sum. A choice that shares an operand with another term is moved outside it."""
        inside = {term: set(self._inside(term)) for term in terms} if depth else {}
        count = Counter(node for nodes in inside.values() for node in nodes)
        for term, nodes in inside.items():
            weight = terms[term]
            movable = term.op == "where" or (term.op in _BRANCHES and weight.op == "const")
            if movable and any(count[node] > 1 for node in nodes):
                rest = {other: w for other, w in terms.items() if other is not term}
                a, b = (
                    self._written(self._terms(branch, weight, rest), depth - 1)
                    for branch in term.args[_BRANCHES[term.op]]
                )
                if term.op == "where":
                    return choose(term.args[0], a, b)
                return apply("min" if (term.op == "min") == (weight.data > 0) else "max", a, b)
        return total(weight * term for term, weight in terms.items())

    def collected(self, node: Node) -> Node:
        if max(self._inside(node).values()) == 1:
            return node
        return self._written(self._terms(node, ONE, {}), _MOST_NESTED)


def _as_kink(node: Node) -> Node:
    """where(a < b, p, q) is min(p, q) if p - q is a positive multiple of a - b, and max(p, q) if it
    is a negative one. Both branches are then read everywhere, so they must be defined there."""
    if node.op != "where" or not node.args[0].is_inequality:
        return node
    condition, yes, no = node.args
    gap = direction(yes - no)
    for op, sign in (("min", 1), ("max", -1)):
        if gap == direction(sign * tested(condition)) and always_defined([yes, no]):
            return apply(op, yes, no)
    return node


def _narrowed(node: Node, state: int, real: int) -> Node:
    """Where a <= b, a equals min(a, b), and elsewhere max(a, b). So each branch of a `where` can
    read a real quantity as narrowed by its threshold."""
    if node.op != "where" or not node.args[0].is_inequality:
        return node
    condition, (a, b) = node.args[0], node.args[0].args
    (value, limit), ops = ((b, a), ("max", "min")) if b.uses & state else ((a, b), ("min", "max"))
    if limit.uses & state or not value.uses & real or len(walk([node])) > _LARGEST_NARROWED:
        return node
    yes, no = (
        substitute([branch], {value: apply(op, value, limit)})[0]
        for branch, op in zip(node.args[1:], ops, strict=True)
    )
    return choose(condition, yes, no)


def cancelled(roots: list[Node], state: int, real: int = 0) -> list[Node]:
    """Nodes that equal the roots wherever those are defined. `state` has the bits of the state,
    and `real` those of its real coordinates."""
    sums, order = _Sums(state), walk(roots, lambda n: not n.uses & state)
    ends = {*roots, *(arg for node in order if not sums.parts(node) for arg in node.args)}

    def rule(node: Node, args: tuple[Node, ...]) -> Node:
        new = _narrowed(_as_kink(rebuilt(node, args)), state, real)
        return sums.collected(new) if node in ends and sums.parts(new) else new

    return rewritten(roots, rule, state)
