"""How fast the law of some steps moves with their first state, in total variation.

A *moved draw* is a node D = a + b Z, where a and b use the state, earlier moved draws, and other
draws, which are conditioned on. If the last state is a function of the D's and those other draws,
its law moves no faster than that of the D's. That speed is at most half the root of their Fisher
information. docs/last-step.md has the proofs.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

from certify.core import NotCertified
from certify.core.graph import (
    ONE,
    ZERO,
    Node,
    apply,
    constant,
    fold,
    jacobian,
    mask,
    rational,
    reduced,
    substitute,
    total,
    variable,
    walk,
)
from certify.core.model import premises
from certify.core.model.chain import Axis, Chain
from certify.core.model.laws.base import Law
from certify.core.model.slopes import root_of_squares, with_bounded_slopes
from certify.core.model.support import Support

Vector = list[Node]


class Information(NamedTuple):
    """At least the Fisher information of a law about a shift, and about the logarithm of a factor.

    With a `shift`, the law is symmetric about its `centre`, and the factor acts about that.
    Otherwise it lives on (0, inf), and a shift would move its support.
    """

    shift: Node | None
    factor: Node


def _square(node: Node) -> Node:
    return apply("square", node)


_LAWS: dict[str, Callable[..., Information]] = {
    "normal": lambda mean, sd: Information(1 / _square(sd), constant(2)),
    "laplace": lambda loc, scale: Information(1 / _square(scale), ONE),
    "logistic": lambda loc, scale: Information(1 / _square(scale) / 3, constant(1.43)),
    "cauchy": lambda loc, scale: Information(0.5 / _square(scale), constant(0.5)),
    "student_t": lambda df: Information((df + 1) / (df + 3), 2 * df / (df + 3)),
    "exponential": lambda rate: Information(None, ONE),
    "gamma": lambda shape, rate: Information(None, shape),
    "inverse_gamma": lambda shape, scale: Information(None, shape),
    "lognormal": lambda mu, sigma: Information(None, 1 / _square(sigma)),
    "weibull": lambda shape, scale: Information(None, _square(shape)),
}


def information(law: Law) -> Information | None:
    """None unless the law has a positive density on the whole line, or on (0, inf)."""
    rule = _LAWS.get(law.name)
    return rule(*map(constant, law.parameters)) if rule else None  # type: ignore[arg-type]


class Moved(NamedTuple):
    """`node` equals a + b z, or b / z if it is `inverse`. Neither a nor b uses the draw z."""

    node: Node
    z: Node
    a: Node
    b: Node
    inverse: bool = False


def _log_slopes(b: Node, inputs: Sequence[Node]) -> Vector:
    """The gradient of log |b|, factor by factor, so that common factors cancel exactly."""
    varying, products = mask(inputs), ("mul", "div", "neg", "abs", "square", "sqrt", "pow")
    powers: dict[Node, Fraction] = defaultdict(Fraction, {b: Fraction(1)})
    slopes = [ZERO] * len(inputs)
    for node in reversed(walk([b], lambda n: n.op not in products or not n.uses & varying)):
        if not (node.uses & varying and (p := powers[node])):
            continue
        if node.op in products:
            own = {"mul": (1, 1), "div": (1, -1), "square": (2,), "sqrt": (0.5,)}.get(node.op, (1,))
            own = (node.args[1].data,) if node.op == "pow" else own
            for arg, k in zip(node.args, own, strict=False):
                powers[arg] += p * Fraction(k)
            continue
        if node.op == "exp":
            top, bottom = node.args[0], ONE
        elif root := root_of_squares(node):
            top, bottom, p = root, root, 2 * p
        else:
            top = bottom = node
        (gradient,) = jacobian(with_bounded_slopes([top]), inputs)
        terms = (reduced("mul", rational(p), reduced("div", g, bottom)) for g in gradient)
        slopes = [s + term for s, term in zip(slopes, terms, strict=True)]
    return slopes


def _require_regular(support: Support, moved: Sequence[Moved]) -> None:
    """For almost all other draws, each a and b is defined and continuous, and b is not 0, at every
    state and every value of the moved draws. So those draws are read as further coordinates."""
    d, names = len(support.axes), {}
    for k, m in enumerate(moved):
        free = variable("state", d + k)
        names[m.z] = free if support.noise[m.z.data[1]].law.low < 0 else apply("exp", free)
    parts = substitute([m.a for m in moved] + [m.b for m in moved], names)
    axes = (*support.axes, *(Axis("a moved draw", -math.inf, math.inf) for _ in moved))
    larger = Chain(axes, support.noise, tuple(parts))
    premises.defined(larger, premises.support_of(larger), parts)
    premises.continuous(larger)
    if not all(premises.nonzero(b, premises.support_of(larger)) for b in set(parts[len(moved) :])):
        raise NotCertified("the factor of a moved draw is not proved to differ from 0")


def _require_cut(support: Support, last: Sequence[Node], moved: Sequence[Moved]) -> None:
    """The map from the moved draws to their nodes is triangular, and the last state uses neither
    the first state nor those draws but through the nodes."""
    later = 0
    for m in reversed(moved):
        if m.z.uses & later or mask([m.a, m.b]) & (later | m.z.uses):
            raise NotCertified("a moved draw depends on itself or on a later one")
        later |= m.z.uses
    rest = substitute(last, {m.node: variable("held", k) for k, m in enumerate(moved)})
    if mask(rest) & (mask(support.x) | later):
        raise NotCertified("the next state is not a function of the moved draws")
    premises.defined(Chain(support.axes, support.noise, None), support, last)


def speed(support: Support, last: Sequence[Node], moved: Sequence[Moved]) -> Node:
    """A node whose mean bounds the speed at which the law of `last` moves, as the state moves at
    unit Euclidean speed."""
    _require_cut(support, last, moved)
    _require_regular(support, moved)
    x, held = support.x, dict[Node, Node]()
    velocities: dict[Node, Vector] = {}  # of each moved draw, while every node D is held fixed
    together, alone = [], []

    def along(gradient: Vector, draws: Sequence[Node]) -> Vector:
        pairs = list(zip(gradient[len(x) :], draws, strict=True))
        return [
            own + total(reduced("mul", g, velocities[z][i]) for g, z in pairs)
            for i, own in enumerate(gradient[: len(x)])
        ]

    for m in moved:
        noise = support.noise[m.z.data[1]]
        if (known := information(noise.law)) is None:
            raise NotCertified(f"{noise.name} has no smooth density on a fixed support")
        if m.inverse and known.shift is not None:
            raise NotCertified(f"{noise.name} is in a denominator, and is not positive")
        a, b = substitute([m.a, m.b], held)
        draws = [z for z in velocities if z.uses & mask([a, b])]
        moves = along(jacobian(with_bounded_slopes([a]), [*x, *draws])[0], draws)
        alpha = [reduced("div", move, b) for move in moves]
        beta = along(_log_slopes(b, [*x, *draws]), draws)
        if m.inverse:  # holding b / z fixed is holding z / b fixed
            beta = [reduced("sub", ZERO, q) for q in beta]
        pairs = list(zip(alpha, beta, strict=True))
        sides = [reduced("mul", apply("sqrt", known.factor), q) for q in beta]
        if known.shift is not None:
            shifts = (p + reduced("mul", noise.law.centre, q) for p, q in pairs)
            sides += [reduced("mul", apply("sqrt", known.shift), shift) for shift in shifts]
        elif any(p is not ZERO for p in alpha):
            raise NotCertified(f"the support of the term with {noise.name} moves with the state")
        velocities[m.z] = [reduced("sub", ZERO, p + reduced("mul", m.z, q)) for p, q in pairs]
        sides = substitute(sides, {name: node for node, name in held.items()})
        if mask(sides) & mask(velocities):
            alone.append(_length(sides))
        else:  # these scores are uncorrelated, given the draws that are conditioned on
            together += sides
        held[m.node] = variable("held", len(held))
    return 0.5 * total([_length(together), *alone])


def _length(sides: Vector) -> Node:
    return fold("hypot", (abs(side) for side in sides if side is not ZERO))
