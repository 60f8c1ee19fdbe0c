"""The form of second order. docs/rare-events.md has the proof.

Let p be a point (x, z), and q the point (c, m) of its cell and box. With the jumps held,

    phi(p) = phi(q) + A (p - q) + (p - q)' B (p - q) / 2,

for some A in the gradient at q, and some B in the gradient's own derivative over the cell and box.
The mean over the box has the shape of the mean-value form, if the products (x - c)_i (x - c)_k
count as further coordinates of the state.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence

from certify.core.graph import (
    ZERO,
    Node,
    apply,
    jacobian,
    jumps,
    reduced,
    substitute,
    total,
    walk,
)


def products(d: int) -> list[tuple[int, int]]:
    return list(itertools.combinations_with_replacement(range(d), 2))


def _width(node: Node) -> Node:
    """Its enclosure runs from 0 to the width of the node's."""
    return ZERO if node.op == "const" else apply("width", node)


def second_order(
    gradient: Sequence[Node],
    moving: Sequence[Node],
    centre: Mapping[Node, Node],
    spreads: Sequence[Node],
    variances: Sequence[Node],
) -> tuple[Node, list[Node]]:
    """What to add to phi(q), and the slopes: in x, in the products, and in z.

    `moving` lists the state and then the noise. A slope in z serves only through its width, since
    the term that it bounds is at most half that width times the spread."""
    n, d = len(moving), len(moving) - len(spreads)
    held = {node: node for node in walk(gradient, jumps) if jumps(node)}
    first, second = substitute(gradient, {**centre, **held}), jacobian(gradient, moving)

    def factor(i: int, k: int) -> Node:
        """Of (p - q)_i (p - q)_k. At a kink the two orders of differentiation may differ."""
        a, b = second[i][k], second[k][i]
        return a if i != k and a is b else reduced("mul", 0.5, a if i == k else a + b)

    # A product with z_j - m_j has mean 0, so only the width of its factor counts. Two draws share
    # their product. The width of a square's factor is in the constant too; here it only guides.
    reach = [abs(x - centre[x]) for x in moving[:d]] + [0.5 * spread for spread in spreads]
    widths = (
        total(reduced("mul", _width(factor(j, k)), reach[k]) for k in range(n)) for j in range(d, n)
    )
    in_noise = [slope + width for slope, width in zip(first[d:], widths, strict=True)]
    constant = total(reduced("mul", factor(j, j), s) for j, s in enumerate(variances, d))
    return constant, [*first[:d], *(factor(i, k) for i, k in products(d)), *in_noise]
