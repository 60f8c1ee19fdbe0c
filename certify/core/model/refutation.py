"""Shows that some inequalities cannot hold together, by cases and in exact arithmetic.

Branch and bound cannot see that U >= a and U < a exclude each other, however small the box. Here
each comparison and kink is taken both ways. A case is closed if its inequalities contradict each
other as linear ones in their atoms, the nonlinear nodes, each of which lies in its enclosure.

An operation outside its domain counts as 0 here, so that every node has a value at every point.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from certify.core.graph import (
    ONE,
    OPERATORS,
    ZERO,
    Node,
    affine_form,
    apply,
    choose,
    combination,
    conditions,
    constant,
    in_domain,
    is_linear,
    mask,
    reduced,
    substitute,
    walk,
)
from certify.core.interval import above
from certify.core.model.elimination import Row, contradictory, primitive, row
from certify.core.model.extremum import enclosure
from certify.core.model.support import Support, integers

# Limits on work. Any values are sound, since giving up proves nothing.
_LARGEST_GRAPH, _MOST_VISITS = 2000, 40_000  # in nodes: of one case, and of all the cases
_MOST_QUOTIENTS = 12  # that are compared in pairs

# Values that an operator never takes, though its enclosures reach them.
LIMITS = {"exp": (0,), "softplus": (0,), "sigmoid": (0, 1), "normal_cdf": (0, 1), "tanh": (-1, 1)}


class Fact(NamedTuple):
    """The node is at most 0, or below 0 if `strict`."""

    node: Node
    strict: bool = False


def holds(condition: Node) -> Fact:
    return Fact(1 - condition)


def _given(facts: Sequence[Fact], values: dict[Node, Node]) -> list[Fact]:
    nodes = substitute([fact.node for fact in facts], values, reduced)
    return [Fact(node, fact.strict) for node, fact in zip(nodes, facts, strict=True)]


def _everywhere_defined(node: Node) -> Node:
    return choose(inside, node, ZERO) if (inside := in_domain(node)) else node


def _ranges(
    nodes: Sequence[Node], rows: Sequence[Row], support: Support
) -> dict[Node, tuple[float, float]]:
    """Encloses each node where the rows hold. An input, or an argument of a nonlinear operation, is
    cut to the bound of any row whose terms are a multiple of its own."""
    bounds = {frozenset(r.terms.items()): r.bound for r in sorted(rows, key=lambda r: -r.bound)}

    def cut(node: Node, value: Node) -> Node:
        terms, factor, offset = primitive(affine_form(node))
        for sign, op in ((1, "min"), (-1, "max")):
            bound = bounds.get(frozenset((a, sign * w) for a, w in terms.items()))
            if bound is not None and math.isfinite(end := above(factor * bound + sign * offset)):
                value = apply(op, value, sign * end)
        return value

    new: dict[Node, Node] = {}
    for node in nodes:
        if not node.args:
            new[node] = cut(node, node) if node.uses else node
        else:
            args = [new[a] if is_linear(node) else cut(a, new[a]) for a in node.args]
            built = apply(node.op, *args, data=node.data)
            new[node] = _everywhere_defined(built) if built.op == node.op else built
    low, high = enclosure(list(new.values()), support)
    return dict(zip(new, zip(low.tolist(), high.tolist(), strict=True), strict=True))


def _gaps(atoms: Sequence[Node]) -> dict[Node, Node]:
    """a / w - b / w as (a - b) / w, in which terms cancel, and a / w - 1 likewise. This puts
    cumulative probabilities in order."""
    quotients = [atom for atom in atoms if atom.op == "div"][:_MOST_QUOTIENTS]

    def over(a: Node, w: Node) -> Node:
        return combination(affine_form(a)) / w

    gaps = {}
    for k, p in enumerate(quotients):
        a, w = p.args
        gaps[p - 1] = choose(apply("eq", w, 0), -ONE, over(a - w, w))
        gaps |= {p - q: over(a - q.args[0], w) for q in quotients[:k] if q.args[1] is w}
    return gaps


def _range_rows(
    node: Node, low: float, high: float, support: Support, whole: set[Node]
) -> Iterator[Row]:
    law = support.continuous.get(node)
    limits = (law.low, law.high) if law else LIMITS.get(node.op, ())
    for sign, end in ((1, high), (-1, low)):
        if math.isfinite(end):
            yield row(affine_form(sign * (node - end)), end in limits, whole)


def _rarely_zero(node: Node, support: Support) -> bool:
    """Whether the node is a multiple of a continuous draw, plus terms that do not use that draw."""
    form = affine_form(node)
    draws = (atom for atom in form if atom in support.continuous)
    return any(not z.uses & mask(atom for atom in form if atom is not z) for z in draws)


def _outermost(nodes: Sequence[Node], facts: Sequence[Fact]) -> Node | None:
    """The comparison or kink to take both ways. Any choice is sound."""
    logical, seen = conditions(nodes), set()
    stack = [fact.node for fact in reversed(facts)]
    while stack:
        node = stack.pop()
        if node.args and node not in seen:
            if node.is_comparison or (OPERATORS[node.op].kink and node not in logical):
                return node
            seen.add(node)
            stack.extend(reversed(node.args))
    return None


def _cases(node: Node, support: Support, ties: bool) -> list[tuple[Node, Fact]]:
    """The values that a comparison or kink can take, each with a fact that then holds."""
    if kink := OPERATORS[node.op].kink:
        a, b, p, q = kink(*node.args)
        return [(p, Fact(a - b, True)), (q, Fact(b - a))]
    gap = node.args[0] - node.args[1]
    untied = not ties and _rarely_zero(gap, support)
    if node.op == "eq":
        return [(ONE, Fact(abs(gap), untied)), (ZERO, Fact(-abs(gap), True))]
    strict = node.op == "lt"
    return [(ONE, Fact(gap, strict or untied)), (ZERO, Fact(-gap, not strict or untied))]


def impossible(facts: Sequence[Fact], support: Support, ties: bool = True) -> bool:
    """True only if the facts hold together at no point of the support, apart from those where a
    continuous draw is at an end of its range. Without `ties`, they may also hold where a comparison
    ties, if at each state that has probability 0. The first fact is taken apart first."""
    waiting, visits = [list(facts)], 0
    declared = dict(zip(support.inputs, np.hstack(support.whole).tolist(), strict=True))
    while waiting:
        case = waiting.pop()
        nodes = walk(fact.node for fact in case)
        visits += len(nodes)
        if len(nodes) > _LARGEST_GRAPH or visits > _MOST_VISITS:
            return False
        if any(node.op == "const" and not math.isfinite(node.data) for node in nodes):
            return False
        whole = integers(nodes, support)
        rows = [row(affine_form(fact.node), fact.strict, whole) for fact in case]
        atoms = list(dict.fromkeys([atom for r in rows for atom in r.terms]))
        gaps = _gaps(atoms)
        ranges = _ranges(walk([*nodes, *gaps.values()]), rows, support)
        for atom in atoms:
            low, high = declared.get(atom, ranges[atom])
            rows += _range_rows(atom, low, high, support, whole)
        for difference, gap in gaps.items():
            rows += _range_rows(difference, *ranges[gap], support, whole)
        if contradictory(rows, whole):
            continue
        points = (n for n in nodes if n.op != "const" and ranges[n][0] == ranges[n][1])
        fixed = {n: constant(ranges[n][0]) for n in points}
        if fixed:
            waiting.append(_given(case, fixed))
        elif (node := _outermost(nodes, case)) is not None:
            for value, fact in _cases(node, support, ties):
                waiting.append([*_given(case, {node: value}), fact])
        else:
            return False
    return True
