"""Exact cancellation in sums, products and quotients, which intervals cannot see.

Probabilities such as p q, p (1 - q) and 1 - p, or a / (a + b) and b / (a + b), sum to 1 only so.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from fractions import Fraction

from certify.core.graph import ONE, Node, constant, power, total, unrolled, walk

_MOST_TERMS = 20_000  # in one product of polynomials; beyond it, nothing is cancelled
_ALGEBRAIC = ("add", "sub", "neg", "mul", "square", "div")

Polynomial = dict[tuple[int, ...], Fraction]  # a monomial is the sorted positions of its factors
Ratio = tuple[Polynomial, Counter[Node]]  # a numerator, and the factors of its denominator


def _sum(p: Polynomial, q: Polynomial, sign: int) -> Polynomial:
    return {key: c for key in p | q if (c := p.get(key, Fraction()) + sign * q.get(key, 0))}


def _product(p: Polynomial, q: Polynomial) -> Polynomial:
    if len(p) * len(q) + sum(map(len, (*p, *q))) > _MOST_TERMS:
        raise OverflowError
    found: Polynomial = defaultdict(Fraction)
    for left, a in p.items():
        for right, b in q.items():
            found[tuple(sorted(left + right))] += a * b
    return {key: c for key, c in found.items() if c}


def _times(p: Polynomial, factors: Counter[Node], ratios: dict[Node, Ratio]) -> Polynomial:
    """A factor stands for its own numerator."""
    for factor in factors.elements():
        p = _product(p, ratios[factor][0])
    return p


def _ratio(node: Node, position: int, ratios: dict[Node, Ratio]) -> Ratio:
    if node.op == "const":
        return {(): Fraction(node.data)} if node.data else {}, Counter()
    if node.op not in _ALGEBRAIC:
        return {(position,): Fraction(1)}, Counter()
    (p, under_p), (q, under_q) = ratios[node.args[0]], ratios[node.args[-1]]
    if node.op == "neg":
        return _sum({}, p, -1), under_p
    if node.op in ("mul", "square"):
        return _product(p, q), under_p + under_q
    if node.op == "div" and q.keys() == {()}:
        return _product(_times(p, under_q, ratios), {(): 1 / q[()]}), under_p
    if node.op == "div":
        return _times(p, under_q, ratios), under_p + Counter([node.args[1]])
    under = under_p | under_q
    sides = _times(p, under - under_p, ratios), _times(q, under - under_q, ratios)
    return _sum(*sides, 1 if node.op == "add" else -1), under


def cancelled(root: Node) -> Node:
    """The node as one quotient of polynomials, whose coefficients are then rounded to doubles."""
    order = walk(unrolled([root]), lambda node: node.op not in _ALGEBRAIC)
    ratios: dict[Node, Ratio] = {}

    def written(p: Polynomial) -> Node:
        return total(
            math.prod(
                (power(order[k], n) for k, n in Counter(key).items()), start=constant(float(c))
            )
            for key, c in p.items()
        )

    try:
        for position, node in enumerate(order):
            ratios[node] = _ratio(node, position, ratios)
        top, under = ratios[order[-1]]
        factors = (written(ratios[factor][0]) for factor in under.elements())
        return written(top) / math.prod(factors, start=ONE) if top else constant(0)
    except OverflowError:
        return root
