"""Takes the jump at the edge of the stopped set out of an integrand. docs/rare-events.md has the
proof.

A jump that a box of noise straddles costs a share of the box's width. Suppose that the chain stops
when a draw Z exceeds t, and that J and t do not use Z. Subtracting J (1{Z > t} - P(Z > t)) changes
no mean, and if J is the size of the jump, what is left is continuous.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from certify.core import LimitReached, NotCertified
from certify.core.graph import (
    ONE,
    ZERO,
    Node,
    affine_form,
    apply,
    choose,
    combination,
    conditions,
    direction,
    fold,
    is_linear,
    jumps,
    mask,
    rational,
    reduced,
    substitute,
    walk,
)
from certify.core.model import Chain, Law, enclosure, premises, support_of
from certify.core.model.laws.chances import chance, has_formula

_DEEPEST = 6  # a limit on the work of taking a condition apart; any value is sound


class _Test(NamedTuple):
    """excess > 0, or with `strict` false, excess >= 0."""

    excess: Node
    strict: bool

    @property
    def condition(self) -> Node:
        return apply("lt" if self.strict else "le", 0, self.excess)

    def threshold(self, z: Node) -> tuple[bool, Node] | None:
        """(rising, t), if the test is z > t or z < t apart from a tie, and t does not use z."""
        form = affine_form(self.excess)
        weight = form.pop(z, Fraction(0))
        if not weight or mask(form) & z.uses:
            return None
        return weight > 0, combination(form) / rational(-weight)


def _split(test: _Test, depth: int) -> list[_Test]:
    """Tests of which one holds exactly when this one does, with fewer kinks."""
    form = affine_form(test.excess)
    if form.keys() <= {ONE}:
        value = form.get(ONE, Fraction(0))
        return [_Test(ONE, True)] if value > 0 or (value == 0 and not test.strict) else []
    for atom, weight in form.items():
        if depth and atom.op in ("max", "min", "abs"):
            rest = combination({k: w for k, w in form.items() if k is not atom})
            choices = (atom.args[0], -atom.args[0]) if atom.op == "abs" else atom.args
            a, b = (
                _split(_Test(rest + rational(weight) * c, test.strict), depth - 1) for c in choices
            )
            if (weight > 0) != (atom.op == "min"):
                return a + b
            if [_Test(ONE, True)] in (a, b):  # both must hold, and one always does
                return b if a == [_Test(ONE, True)] else a
    return [test]


def _alternatives(chain: Chain, condition: Node, holds: bool, depth: int = _DEEPEST) -> list[_Test]:
    """Tests of which one holds exactly when the condition, which is 0 or 1, has this value."""
    op, args = condition.op, condition.args
    if depth and op == "sub" and args[0] is ONE:
        return _alternatives(chain, args[1], not holds, depth - 1)
    if depth and op == ("max" if holds else "min") and {*args} <= conditions(walk(args)):
        return [test for arg in args for test in _alternatives(chain, arg, holds, depth - 1)]
    if condition.is_inequality:
        excess = args[1] - args[0]
        return _split(_Test(excess if holds else -excess, (op == "lt") == holds), depth)
    if op == "eq":
        for excess in (args[0] - args[1], args[1] - args[0]):
            if enclosure([excess], support_of(chain)).low[0] >= 0:
                return _split(_Test(-excess if holds else excess, not holds), depth)
    return [_Test(condition if holds else 1 - condition, True)]


def _tidy(op: str, *args: Node, data: Any = None) -> Node:
    """The node, with the terms that cancel removed."""
    node = apply(op, *args, data=data)
    return combination(affine_form(node)) if is_linear(node) else node


def _given(chain: Chain, final: Node, test: _Test) -> Node:
    """`final`, where the test's excess is positive. That decides some of its comparisons."""
    known = {
        node: ONE if holds else ZERO
        for node in walk([final])
        for holds in (True, False)
        if node.is_comparison
        and direction(test.excess)
        in [direction(t.excess) for t in _alternatives(chain, node, holds)]
    }
    return substitute([final], known, reduced)[0]


def _along(
    chain: Chain, z: Node, law: Law, tests: Sequence[_Test], final: Node, other: Node, active: Node
) -> Node:
    """A node with the mean over z of `final` if a test holds and `other` if none does. Each test
    has a threshold in z."""
    edges, value, chances = {}, other, ZERO
    for rising, pick in ((True, "min"), (False, "max")):
        side = {t: found[1] for t in tests if (found := t.threshold(z)) and found[0] == rising}
        if side:
            paid = _given(chain, final, *side) if len(side) == 1 else final
            edges[rising] = fold(pick, side.values()), paid
    if len(edges) == 2:  # the two events must be disjoint
        (high, _), (low, paid) = edges.values()
        if not enclosure([_tidy("sub", high, low)], support_of(chain)).low[0] >= 0:
            edges[False] = apply("min", low, high), paid
    for rising, (t, paid) in edges.items():
        jump = substitute([paid - other], {z: t}, _tidy)[0]
        if any(jumps(n) and n.uses for n in walk(substitute([paid], {z: t}, _tidy))):
            raise NotCertified("the jump's own size may jump")
        premises.defined(chain, support_of(chain), [jump], active)
        value = choose(apply("lt", *((t, z) if rising else (z, t))), paid - jump, value)
        chances = chances + jump * chance(law, rising, t)
    return value + chances


def stopping(chain: Chain, until: Node, final: Node, other: Node, active: Node) -> Node:
    """A node whose mean is that of `final` if `until` holds and `other` if not. All three are
    functions of the state and the noise."""
    left, groups, outer = _alternatives(chain, until, True), [], 0
    for z, law in support_of(chain).continuous.items():
        tests = [test for test in left if test.threshold(z)]
        if tests and not z.uses & outer and has_formula(law):
            groups.append((z, law, tests))
            left, outer = [t for t in left if t not in tests], outer | mask(t.excess for t in tests)
    plain = value = choose(until, final, other)
    if groups:
        value = functools.reduce(lambda rest, t: choose(t.condition, final, rest), left, other)
    try:
        for z, law, tests in reversed(groups):  # no outer test uses an inner group's draw
            value = _along(chain, z, law, tests, final, value, active)
    except LimitReached:
        raise
    except NotCertified:
        return plain
    return value
