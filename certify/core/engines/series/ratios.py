"""Rewrites a likelihood ratio, or its logarithm, so that the draw appears in it once.

Both rules are identities: a exp(s) / (b exp(t)) = (a / b) exp(s - t), and a sum of squares
c (a z + r)^2 in which the terms in z^2 cancel is the sum of c r (2 a z + r).
"""

from __future__ import annotations

from collections import defaultdict
from fractions import Fraction

from certify.core.graph import (
    Form,
    Node,
    affine_form,
    apply,
    combination,
    rational,
    rebuilt,
    rewritten,
)


def _without_squares(node: Node, z: Node) -> Node:
    form: Form = defaultdict(Fraction, affine_form(node))
    squares = [atom for atom in form if atom.op == "square" and atom.uses & z.uses]
    quadratic = Fraction(0)
    for square in squares:
        c, inner = form.pop(square), affine_form(square.args[0])
        a = inner.pop(z, Fraction(0))
        if any(atom.uses for atom in inner):
            return node
        quadratic += c * a * a
        for atom, weight in inner.items():
            form[atom * z] += 2 * c * a * weight
        form[apply("square", combination(inner))] += c
    return node if quadratic or not squares else combination(form)


def _collected(node: Node, draws: tuple[Node, ...]) -> Node:
    if node.op in ("add", "sub"):
        for z in draws:
            node = _without_squares(node, z) if node.uses & z.uses else node
    elif node.op == "div":
        top, bottom = (list(affine_form(arg).items()) for arg in node.args)
        if [atom.op for atom, _ in top + bottom] == ["exp", "exp"] and top and bottom:
            (s, a), (t, b) = top + bottom
            return rational(a / b) * apply("exp", _collected(s.args[0] - t.args[0], draws))
    return node


def collected(root: Node, draws: tuple[Node, ...]) -> Node:
    return rewritten([root], lambda node, args: _collected(rebuilt(node, args), draws))[0]
