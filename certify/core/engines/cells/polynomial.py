"""An expression as a polynomial in the distances from the finite faces of an unbounded cell.

The rewriting is an identity. Its coefficients may still depend on the state, through conditions and
bounded functions, but terms that grow with the distance cancel before anything is enclosed.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from certify.core.graph import (
    ZERO,
    Node,
    Switches,
    affine_form,
    apply,
    choose,
    combination,
    is_linear,
    mask,
    reduced,
    total,
    walk,
)

Monomial = tuple[int, ...]  # the sorted axes of its factors, with repeats
Polynomial = dict[Monomial, Node]
_HIGHEST_DEGREE = 10  # a limit on work; any value is sound


def _merge(p: Polynomial, q: Polynomial, rule: Callable[[Node, Node], Node]) -> Polynomial:
    return {m: rule(p.get(m, ZERO), q.get(m, ZERO)) for m in p | q}


def _product(p: Polynomial, q: Polynomial) -> Polynomial:
    result: Polynomial = {}
    for m, a in p.items():
        for n, b in q.items():
            key = tuple(sorted(m + n))
            result[key] = result.get(key, ZERO) + reduced("mul", a, b)
    return result


def _degree(p: Polynomial) -> int:
    return max(map(len, p), default=0)


class _Collector:
    def __init__(self, seeds: Mapping[Node, Polynomial], distances: Mapping[int, Node]) -> None:
        self._known = dict(seeds)
        self._distances = distances
        self._far = mask(seeds)
        self._switches = Switches()

    def __call__(self, root: Node) -> Polynomial:
        for node in walk([root], lambda n: n in self._known or not n.uses & self._far):
            if node not in self._known:
                p = self._expand(node) if node.uses & self._far else {(): node}
                tidy = {m: _cancelled(c) if node.op in ("add", "sub") else c for m, c in p.items()}
                self._known[node] = {m: c for m, c in tidy.items() if c is not ZERO}
        return self._known[root]

    def _rebuilt(self, p: Polynomial) -> Node:
        terms = []
        for monomial, term in p.items():
            for axis in monomial:
                term = term * self._distances[axis]
            terms.append(term)
        return total(terms)

    def _expand(self, node: Node) -> Polynomial:
        parts = [self._known[arg] for arg in node.args]
        p, q = parts[0], parts[-1]
        if any(map(_degree, parts)):
            match node.op:
                case "add" | "sub":
                    return _merge(p, q, lambda a, b: reduced(node.op, a, b))
                case "neg":
                    return {m: -c for m, c in p.items()}
                case "mul" | "square" if _degree(p) + _degree(q) <= _HIGHEST_DEGREE:
                    return _product(p, q)
                case "div" if not _degree(q):
                    return {m: c / self._rebuilt(q) for m, c in p.items()}
                case "logaddexp":  # the maximum, and a bounded term
                    a, b = node.args
                    rest = apply("softplus", -abs(self._rebuilt(self(a - b))))
                    return _merge(self(apply("max", a, b)), {(): rest}, lambda c, d: c + d)
            if branches := node.args if node.op == "where" else self._switches.branches(node):
                switch, yes, no = map(self, branches)
                condition = self._rebuilt(switch)
                return _merge(yes, no, lambda a, b: choose(condition, a, b))
        if node.is_comparison:
            return {(): reduced(node.op, self._rebuilt(self(node.args[0] - node.args[1])), 0)}
        return {(): reduced(node.op, *map(self._rebuilt, parts), data=node.data)}


def _cancelled(node: Node) -> Node:
    return combination(affine_form(node)) if is_linear(node) else node


def collect(
    outputs: Sequence[Node], x: Sequence[Node], faces: Sequence[Node], signs: Mapping[int, int]
) -> list[Polynomial]:
    """The outputs as polynomials in t_i = signs[i] * (x_i - faces[i]), each >= 0 on the cell."""
    seeds = {x[i]: {(): faces[i], (i,): ZERO + sign} for i, sign in signs.items()}
    distances = {i: sign * (x[i] - faces[i]) for i, sign in signs.items()}
    return list(map(_Collector(seeds, distances), outputs))
