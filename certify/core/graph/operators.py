"""What the graph knows about each operator. Enclosures are in `certify.core.interval`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from certify.core.graph.nodes import ONE, ZERO, Node, Table, apply, constant, reduced

Domain = Literal["nonzero", "positive", "nonnegative", "index"]


@dataclass(frozen=True)
class Operator:
    """An operator is smooth (`partials`), a kink (`kink`), or else it can jump.

    `partials(y, *args)` gives the derivative of the result y in each argument.
    `kink(*args)` gives (a, b, p, q): the result is p if a < b and q if not, and p = q at a = b.
    `domain(y, *args)` names the argument that is restricted, and how.
    `integer` says whether the result is an integer always, or when its arguments are.
    `public` operators may appear in a model; the others only in graphs that the verifier builds.
    """

    arity: int
    partials: Callable[..., Sequence[Node]] | None = None
    kink: Callable[..., tuple[Node, Node, Node, Node]] | None = None
    domain: Callable[..., tuple[Node, Domain]] | None = None
    integer: Literal["always", "closed", "never"] = "never"
    public: bool = True


def _normal_density(y: Node, a: Node) -> list[Node]:
    return [apply("hull", 0.3989422804014326, 0.3989422804014328) * apply("exp", a * a * -0.5)]


def _power_slope(y: Node, a: Node, p: Node) -> list[Node]:
    lowered = p - 1
    exact = lowered.op == "const"
    return [
        p * (apply("pow", a, lowered) if exact else apply("exp", lowered * apply("log", a))),
        ZERO,
    ]


def _cosine(side: Node, length: Node) -> Node:
    ratio = side / length + apply("le", length, 0) * apply("hull", -1, 1)
    return apply("min", apply("max", ratio, -1), 1)


@functools.lru_cache(maxsize=64)
def _slopes(knots: tuple[Table, ...], values: Table, axis: int) -> tuple[Table, Table]:
    """The range of a partial derivative on each piece, counting the flat pieces past the knots."""
    shape = [-1 if k == axis else 1 for k in range(len(knots))]
    with np.errstate(over="ignore", invalid="ignore"):
        rise = np.diff(values.values, axis=axis)
        slope = rise / np.diff(knots[axis].values).reshape(shape)
        error = np.where(rise == 0, 0.0, 2.0**-50 * np.abs(slope) + 2.0**-1000)
        ends = np.fmax(np.stack([slope - error, -(slope + error)]), -np.inf)  # overflow: unbounded
    for k in range(len(knots)):
        padding = [(1, 1) if j == k + 1 else (0, 0) for j in range(ends.ndim)]
        if k == axis:
            ends = np.pad(ends, padding)
        else:
            ends = np.pad(ends, padding, mode="edge")
            ends = np.minimum(np.delete(ends, 0, k + 1), np.delete(ends, -1, k + 1))
    return Table(ends[0]), Table(-ends[1])


def _interpolant_slopes(y: Node, *args: Node) -> list[Node]:
    knots, values = y.data
    pieces = [apply("locate", arg, data=axis) for arg, axis in zip(args, knots, strict=True)]
    return [apply("range", *pieces, data=_slopes(knots, values, k)) for k in range(len(args))]


OPERATORS: dict[str, Operator] = {
    "add": Operator(2, lambda y, a, b: [ONE, ONE], integer="closed"),
    "sub": Operator(2, lambda y, a, b: [ONE, constant(-1)], integer="closed"),
    "neg": Operator(1, lambda y, a: [constant(-1)], integer="closed"),
    "mul": Operator(2, lambda y, a, b: [b, a], integer="closed"),
    "square": Operator(1, lambda y, a: [2 * a], integer="closed"),
    "div": Operator(2, lambda y, a, b: [1 / b, -y / b], domain=lambda y, a, b: (b, "nonzero")),
    "sqrt": Operator(1, lambda y, a: [0.5 / y], domain=lambda y, a: (a, "nonnegative")),
    "pow": Operator(
        2, _power_slope, domain=lambda y, a, p: (a, "nonnegative" if p.data > 0 else "positive")
    ),
    "exp": Operator(1, lambda y, a: [y]),
    "log": Operator(1, lambda y, a: [1 / a], domain=lambda y, a: (a, "positive")),
    "sin": Operator(1, lambda y, a: [apply("cos", a)]),
    "cos": Operator(1, lambda y, a: [-apply("sin", a)]),
    "tanh": Operator(1, lambda y, a: [4 * apply("bell", 2 * a)]),
    "sigmoid": Operator(1, lambda y, a: [apply("bell", a)]),
    "softplus": Operator(1, lambda y, a: [apply("sigmoid", a)]),
    "normal_cdf": Operator(1, _normal_density),
    "min": Operator(2, kink=lambda a, b: (a, b, a, b), integer="closed"),
    "max": Operator(2, kink=lambda a, b: (a, b, b, a), integer="closed"),
    "abs": Operator(1, kink=lambda a: (a, ZERO, -a, a), integer="closed"),
    # The first argument of `where` is 0 or 1, so it can jump only where that argument does.
    "where": Operator(3, lambda y, c, a, b: [ZERO, c, 1 - c], integer="closed"),
    "lt": Operator(2, integer="always"),
    "le": Operator(2, integer="always"),
    "eq": Operator(2, integer="always"),
    "floor": Operator(1, integer="always"),
    "lookup": Operator(1, domain=lambda y, a: (a, "index")),
    # The derivative of the sigmoid.
    "bell": Operator(1, lambda y, a: [y * (1 - 2 * apply("sigmoid", a))], public=False),
    # The Euclidean length of a pair, whose slopes stay within [-1, 1] even at the origin.
    "hypot": Operator(2, lambda y, *pair: [_cosine(a, y) for a in pair], public=False),
    # A multilinear interpolant, constant beyond its knots. Its arity is its table's.
    "interpolate": Operator(0, _interpolant_slopes, public=False),
    # These have enclosures only: some number between the arguments, the piece of a list of knots
    # that holds the argument, an entry of a table of intervals, and the width of an enclosure.
    "hull": Operator(2, public=False),
    "locate": Operator(1, public=False),
    "range": Operator(0, public=False),
    "width": Operator(1, public=False),
}


def jumps(node: Node) -> bool:
    """Whether the node's own operator can be discontinuous."""
    rule = OPERATORS.get(node.op)
    return rule is not None and rule.partials is None and rule.kink is None


def tested(node: Node) -> Node:
    """The expression whose value decides which way a node that jumps goes."""
    return node.args[0] - node.args[1] if node.op in ("lt", "le", "eq") else node.args[0]


def conditions(nodes: Sequence[Node]) -> set[Node]:
    """Those of the nodes, given arguments first, that take only the values 0 and 1."""
    found = {ZERO, ONE}
    for node in nodes:
        negation = node.op == "sub" and node.args[0] is ONE
        logical = node.op in ("min", "max", "mul", "square", "where") or negation
        if node.op in ("lt", "le", "eq") or (logical and found.issuperset(node.args)):
            found.add(node)
    return found


def choose(condition: Node, yes: Node, no: Node) -> Node:
    return reduced("where", condition, yes, no)
