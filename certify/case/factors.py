"""Writes a polynomial that vanishes at an end as a product, such as (1 - x) (1 + x) for 1 - x^2.
The two are exactly equal, but only the product shows intervals its sign and size next to the end.
"""

from __future__ import annotations

from collections.abc import Sequence

from flint import fmpq, fmpq_poly

from certify.core.graph import ONE, ZERO, Node, substitute, variable, walk

_HIGHEST_DEGREE = 8  # a limit on work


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


def with_factors(root: Node, ends: Sequence[tuple[int, float]]) -> Node:
    """`ends` has coordinates and values. Only the arguments of logarithms, powers and denominators
    are rewritten."""
    restricted = {"log": 0, "sqrt": 0, "pow": 0, "div": 1}
    arguments = [n.args[restricted[n.op]] for n in walk([root]) if n.op in restricted]
    sums = [n for n in walk(arguments) if n.op in ("add", "sub")]
    new = {}
    for i in dict(ends):
        x, roots = variable("state", i), [end for j, end in ends if j == i]
        own = [node for node in sums if node.uses == x.uses]
        found = _polynomials(own, x)
        for node in own:
            curved = node in found and found[node].degree() > 1
            if curved and (product := _product(found[node], x, roots)):
                new[node] = product
    return substitute([root], new)[0]
