"""Rewrites a sum or a function that vanishes at an end, so that intervals see its sign and size
next to that end. The new form is exactly equal: 1 - x^2 becomes (1 - x) (1 + x), and sin(x) becomes
max(sin(x), 0.99 x) where x is small.
"""

from __future__ import annotations

from collections.abc import Sequence

from flint import fmpq, fmpq_poly

from certify.core.graph import (
    ONE,
    OPERATORS,
    ZERO,
    Node,
    apply,
    jacobian,
    jumps,
    substitute,
    variable,
    walk,
)
from certify.core.interval import Box
from certify.core.model import Axis
from certify.core.model.sampler import OpenEnd, end_of
from certify.core.tape import Program

_HIGHEST_DEGREE = 8  # a limit on work
_MOST_TRIED = 256  # nodes, for one coordinate; a limit on work
_NEAR = 2.0**-20  # of the range, or of 1: so near to an end, a slope is all but constant


def _is_product(node: Node) -> bool:
    return bool(node.args) and (node.op == "neg" or OPERATORS[node.op].product)


def _exact(value: float) -> fmpq:
    return fmpq(*value.as_integer_ratio())


def _polynomials(roots: Sequence[Node], x: Node) -> dict[Node, fmpq_poly]:
    """The nodes that are polynomials in x alone."""
    found = {x: fmpq_poly([0, 1])}
    for node in walk(roots):
        if node.op == "const" and abs(node.data) < float("inf"):
            found[node] = fmpq_poly([_exact(node.data)])
        elif node.args and all(arg in found for arg in node.args):
            a, b = found[node.args[0]], found[node.args[-1]]
            if node.op in ("add", "sub"):
                found[node] = a + b if node.op == "add" else a - b
            elif node.op == "neg":
                found[node] = -a
            elif node.op in ("mul", "square") and a.degree() + b.degree() <= _HIGHEST_DEGREE:
                found[node] = a * b
            elif node.op == "div" and b.degree() == 0:
                found[node] = a // b
    return found


def _product(polynomial: fmpq_poly, x: Node, roots: Sequence[float]) -> Node | None:
    """None unless it has one of the roots, and doubles hold the other factor exactly."""
    factors, rest = ONE, ZERO
    for root in roots:
        while polynomial(_exact(root)) == 0:
            polynomial, factors = polynomial // fmpq_poly([-_exact(root), 1]), factors * (x - root)
    denominator = int(polynomial.denom())
    whole = [int(c) for c in polynomial.numer().coeffs()]
    if factors is ONE or any(c.bit_length() > 53 for c in (denominator, *whole)):
        return None
    for c in reversed(whole):
        rest = (ZERO if rest is ZERO else rest * x) + c
    return factors * (rest / denominator)


def _beside_line(node: Node, x: Node, axis: Axis, sign: int, form: Node) -> Node:
    """`form` equals the node. If that leaves 0 at the end with a slope of one sign, the mean value
    theorem keeps it beyond a line."""
    end, below = end_of(axis, sign), walk([node])
    edge = end - sign * _NEAR * min(axis.high - axis.low, 1)
    at_end = Program([node], [x]).bounds(Box.point([[end]]))
    if at_end.low.item() or at_end.high.item() or any(map(jumps, below)):
        return form
    rules = ((n, OPERATORS[n.op].domain) for n in below if n.args)
    restricted = [rule(n, *n.args)[0] for n, rule in rules if rule]
    slope, near = jacobian([node], [x])[0][0], Box.column([min(end, edge)], [max(end, edge)])
    low, high = Program([-sign * slope, *restricted], [x]).bounds(near).columns(0)
    if not ((low[1:] > 0).all() and (low[0] > 0 or high[0] < 0)):
        return form
    op, least = ("max", low[0]) if low[0] > 0 else ("min", high[0])
    beyond = apply(op, node, float(-sign * least) * (x - end))
    return apply("where", apply("le", sign * edge, sign * x), beyond, form)


def with_plain_zeros(root: Node, axes: Sequence[Axis], ends: Sequence[OpenEnd]) -> Node:
    """Only what lies in a logarithm, a power or a denominator is rewritten."""
    restricted = {"log": 0, "sqrt": 0, "pow": 0, "div": 1}
    arguments = [n.args[restricted[n.op]] for n in walk([root]) if n.op in restricted]
    nodes = walk(arguments, lambda n: not _is_product(n))
    nodes = [n for n in nodes if n.args and not _is_product(n)]
    new = {}
    for i in dict(ends):
        x, signs = variable("state", i), [sign for j, sign in ends if j == i]
        own = [node for node in nodes if node.uses == x.uses][:_MOST_TRIED]
        found = _polynomials(own, x)
        for node in own:
            form = node
            if node not in found:
                for sign in signs:
                    form = _beside_line(node, x, axes[i], sign, form)
            elif found[node].degree() > 1:
                form = _product(found[node], x, [end_of(axes[i], s) for s in signs]) or node
            if form is not node:
                new[node] = form
    return substitute([root], new)[0]
