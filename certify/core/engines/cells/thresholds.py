"""Integrates out uniform noise that is only compared with thresholds, as in accept/reject."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import pairwise

from certify.core.graph import (
    ONE,
    OPERATORS,
    ZERO,
    Node,
    affine_form,
    apply,
    combination,
    constant,
    mask,
    reduced,
    substitute,
    total,
    variable,
    walk,
)
from certify.core.model import Law, Support
from certify.core.model.extremum import enclosure

# Limits on work, as each outcome copies the graph. Any values are sound.
_MOST_INTEGRATED, _MOST_COPIES = 3, 64

Outcome = tuple[dict[Node, Node], Node]  # the value of each comparison, and the probability of that


def comparison(outputs: Sequence[Node], z: Node, law: Law) -> tuple[Node, Node] | None:
    """The one comparison through which z enters, and the probability over z that it holds."""
    if law.name != "uniform":
        return None
    tests = [n for n in walk(outputs) if n.is_inequality and n.uses & z.uses]
    if not tests or mask(substitute(outputs, {tests[0]: variable("test", 0)})) & z.uses:
        return None
    for side, (drawn, other) in enumerate((tests[0].args, tests[0].args[::-1])):
        logarithm = drawn is apply("log", z) and law.low >= 0
        if (drawn is z or logarithm) and not other.uses & z.uses:
            ceiling = apply("log", law.high)
            threshold = apply("exp", apply("min", other, ceiling)) if logarithm else other
            below = law.distribution(threshold)
            return tests[0], 1 - below if side else below
    return None


def _at_most(a: Node, b: Node, support: Support) -> bool:
    """Whether a <= b is proved, wherever both are defined."""
    signs = []
    if a.op == b.op == "div" and a.args[1] is b.args[1]:
        a, b, signs = a.args[0], b.args[0], [a.args[1]]
    return bool((enclosure([combination(affine_form(b - a)), *signs], support).low >= 0).all())


def _defined_together(edges: Collection[Node]) -> bool:
    """Whether all are defined wherever one is: they are shares of one sum, as those of `pick` are,
    or they hold no restricted operator."""
    if all(e.op == "div" for e in edges) and len(wholes := {e.args[1] for e in edges}) == 1:
        parts = set(walk(wholes, lambda node: node.op != "add"))
        if all(e.args[0] in parts or e.args[0].op == "const" for e in edges):
            return True
    return not any(n.args and OPERATORS[n.op].domain for n in walk(edges))


def _ladder(outputs: Sequence[Node], z: Node, law: Law, support: Support) -> list[Outcome]:
    """The outcomes, if z enters only through comparisons with thresholds whose order is proved."""
    tests = [n for n in walk(outputs) if n.is_inequality and z in n.args]
    if law.name != "uniform" or not 1 < len(tests) < _MOST_COPIES:
        return []
    edges = {test: test.args[test.args[0] is z] for test in tests}
    rest = substitute(outputs, dict.fromkeys(tests, variable("test", 0)))
    if mask([*rest, *edges.values()]) & z.uses or not _defined_together(edges.values()):
        return []
    for order in (tests, tests[::-1]):
        if all(_at_most(edges[a], edges[b], support) for a, b in pairwise(order)):
            levels = [ZERO, *(law.distribution(edges[test]) for test in order), ONE]
            return [
                ({t: constant((t.args[0] is z) == (k <= j)) for j, t in enumerate(order)}, b - a)
                for k, (a, b) in enumerate(pairwise(levels))
            ]
    return []


def outcomes_of(outputs: Sequence[Node], z: Node, law: Law, support: Support) -> list[Outcome]:
    if found := comparison(outputs, z, law):
        test, p = found
        return [({test: ONE}, p), ({test: ZERO}, 1 - p)]
    return _ladder(outputs, z, law, support)


def _compared(outputs: Sequence[Node]) -> int:
    """The bits of the inputs that could be one side of a comparison, alone or in a logarithm."""
    sides = (side for n in walk(outputs) if n.is_inequality for side in n.args)
    return mask(side for side in sides if side.op in ("input", "log"))


def integrate_out(outputs: Sequence[Node], support: Support) -> list[Node]:
    """Expressions with the same expectations, in which those coordinates no longer appear."""
    outputs, count, copies = list(outputs), 0, 1
    compared = _compared(outputs)
    for z, noise in zip(support.z, support.noise, strict=True):
        wanted = count < _MOST_INTEGRATED and z.uses & compared
        outcomes = outcomes_of(outputs, z, noise.law, support) if wanted else []
        if 0 < copies * len(outcomes) <= _MOST_COPIES:
            cases = [substitute(outputs, values, reduced) for values, _ in outcomes]
            outputs = [
                row[0]
                if len(set(row)) == 1
                else total(p * value for (_, p), value in zip(outcomes, row, strict=True))
                for row in zip(*cases, strict=True)
            ]
            count, copies, compared = count + 1, copies * len(outcomes), _compared(outputs)
    return outputs
