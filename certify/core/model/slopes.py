"""The Jacobian of a step, in a form that intervals can bound far out.

The slope of sqrt(a + b x^2) is a quotient of two unbounded terms. Written with `hyperbola` and
`hypot`, the same root has a slope that is a product of bounded ones.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

from certify.core.graph import (
    ONE,
    Form,
    Node,
    affine_form,
    apply,
    combination,
    fold,
    jacobian,
    rational,
    rewritten,
    unguarded,
    walk,
)
from certify.core.model.chain import Chain

_MOST_COORDINATES, _DEEPEST = 8, 16  # in one sum of squares, and in one product; limits on work


def _squares(node: Node, far: set[Node]) -> list[tuple[Fraction, Form]] | None:
    """Pairs (d, l) with node = the sum of d l^2 and each d > 0, one at most for each coordinate and
    one more. The node must be such a sum already, of affine functions of the `far` coordinates."""
    terms = []
    for atom, weight in affine_form(node).items():
        if weight < 0 or not (atom is ONE or atom.op == "square"):
            return None
        terms.append((weight, affine_form(atom.args[0]) if atom.args else {ONE: Fraction(1)}))
    keys = list(dict.fromkeys(key for _, form in terms for key in form if key is not ONE))
    if not (0 < len(keys) <= _MOST_COORDINATES and far.issuperset(keys)):
        return None
    keys.append(ONE)
    gram = {
        (a, b): sum(
            (w * form[a] * form[b] for w, form in terms if a in form and b in form), Fraction()
        )
        for a in keys
        for b in keys
    }
    found = []
    for key in keys:  # the matrix is semidefinite, so a row whose pivot is 0 is all 0
        if pivot := gram[key, key]:
            row = {other: gram[key, other] / pivot for other in keys}
            gram = {(a, b): entry - pivot * row[a] * row[b] for (a, b), entry in gram.items()}
            found.append((pivot, {other: weight for other, weight in row.items() if weight}))
    return found


def _length(squares: list[tuple[Fraction, Form]]) -> Node:
    level = squares.pop()[0] if squares[-1][1].keys() == {ONE} else None
    sides = [apply("sqrt", rational(d / (level or 1))) * combination(form) for d, form in squares]
    length = fold("hypot", sides)
    return apply("sqrt", rational(level)) * apply("hyperbola", length) if level else abs(length)


def _root(node: Node, far: set[Node], depth: int = 0) -> Node | None:
    """sqrt(|node|), if a sum of squares is among the node's factors."""
    if squares := _squares(node, far):
        return _length(squares)
    if depth == _DEEPEST or not node.args:
        return None
    if node.op in ("mul", "div"):
        roots = [_root(arg, far, depth + 1) for arg in node.args]
        if any(roots):
            pairs = zip(roots, node.args, strict=True)
            return apply(node.op, *(root or apply("sqrt", abs(arg)) for root, arg in pairs))
    return None


def root_of_squares(node: Node) -> Node | None:
    """The root of a sum of squares of affine functions of any few nodes, if the node is one."""
    squares = _squares(node, set(walk([node])))
    return _length(squares) if squares else None


def with_bounded_slopes(roots: Sequence[Node], far: set[Node] | None = None) -> list[Node]:
    """The same functions, with the roots of sums of squares of the `far` nodes, or of any,
    rewritten."""

    def rule(node: Node, args: tuple[Node, ...]) -> Node | None:
        return _root(args[0], far or set(walk(args))) if node.op == "sqrt" else None

    return rewritten(roots, rule) if far is None or far else list(roots)


def step_jacobian(chain: Chain) -> list[list[Node]]:
    pairs = zip(chain.x, chain.axes, strict=True)
    far = {x for x, axis in pairs if math.isinf(axis.high - axis.low)}
    return jacobian(with_bounded_slopes(unguarded(chain.f), far), chain.x)
