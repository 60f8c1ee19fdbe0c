"""Equal expressions that intervals can bound as one coordinate of the state goes to infinity.

Plain intervals give x / (1 + x^2) no finite enclosure on a half-line. Far out, each node is written
exactly as c |x|^p, where c has no positive power of |x| that arithmetic can cancel.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

from certify.core.graph import ONE, Node, apply, choose, power, rational, variable, walk
from certify.core.model.chain import Axis

# The form is used where |x| is at least this. Any positive value is sound, but another would change
# what a cover proves.
_FROM = 1024.0
_HIGHEST_POWER = 64  # that is formed by multiplication


def far_axis(axes: Sequence[Axis]) -> int | None:
    """The unbounded coordinate, if there is exactly one."""
    unbounded = [i for i, axis in enumerate(axes) if math.isinf(axis.high - axis.low)]
    return unbounded[0] if len(unbounded) == 1 else None


def _scaled(c: Node, p: Fraction, size: Node) -> Node:
    if p.denominator == 1 and abs(p) <= _HIGHEST_POWER:
        return c * power(size if p > 0 else 1 / size, abs(int(p)))
    return c * apply("exp", rational(p) * apply("log", size))


def _absorbed(
    c: Node, p: Fraction, size: Node, powers: dict[Node, tuple[Node, Fraction]]
) -> Node | None:
    """c size^p, if c has a factor exp(b size^q) with q > 0, which `powers` maps to (b, q). That
    factor times size^p is exp(size^q (b + p log(size) / size^q))."""
    if c in powers:
        b, q = powers[c]
        # log s <= (2 / q) s^(q / 2), so the minimum is its first term; the second bounds it.
        ratio = apply(
            "min", _scaled(apply("log", size), -q, size), _scaled(rational(2 / q), -q / 2, size)
        )
        return apply("exp", _scaled(b + rational(p) * ratio, q, size))
    for k in range({"mul": 2, "div": 1, "neg": 1}.get(c.op, 0)):
        if (inner := _absorbed(c.args[k], p, size, powers)) is not None:
            return apply(c.op, *c.args[:k], inner, *c.args[k + 1 :])
    return None


def far_form(roots: Sequence[Node], axes: Sequence[Axis], decay: bool = False) -> list[Node]:
    """With `decay`, an exponential also takes in the power that multiplies it, as in x exp(-x)."""
    if (i := far_axis(axes)) is None:
        return list(roots)
    x, zero = variable("state", i), Fraction(0)
    size = apply("max", abs(x), _FROM)
    found = {x: (choose(apply("lt", x, 0), -ONE, ONE), Fraction(1))}
    powers: dict[Node, tuple[Node, Fraction]] = {}
    for node in walk(roots):
        if not node.uses & x.uses:
            found[node] = node, zero
        elif node.args:
            args = [found[arg] for arg in node.args]
            if node.op == "hyperbola":
                args = [(ONE, zero), *args]
            (_, p), (b, q) = args[0], args[-1]
            orders = {
                "neg": p,
                "abs": p,
                "mul": p + q,
                "div": p - q,
                "square": 2 * p,
                "sqrt": p / 2,
            }
            if node.op in orders or node.op == "pow":
                order = p * Fraction(b.data) if node.op == "pow" else orders[node.op]
                parts = [c for c, _ in args]
            else:  # a positive factor can be taken out of these, and out of no other operator
                linear = node.op in ("add", "sub", "min", "max", "hypot", "hyperbola")
                order = max(p, q) if linear else zero
                parts = [_scaled(c, own - order, size) for c, own in args]
            op = "hypot" if node.op == "hyperbola" else node.op
            found[node] = apply(op, *parts, data=node.data), order
            c = found[node][0]
            if decay and op == "exp" and p > 0:
                powers[c] = args[0]
            elif decay and order > 0 and (whole := _absorbed(c, order, size, powers)) is not None:
                found[node] = whole, zero
    near = apply("lt", abs(x), _FROM)
    return [choose(near, root, _scaled(*found[root], size)) for root in roots]
