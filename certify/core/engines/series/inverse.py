"""Solves an expression for the draw, by undoing its operations from the outside in.

The outer operations involve only constants. What they leave is the expression's *carrier*, such as
x + Z in x + Z - k. Conditions that share a carrier are bounds on one quantity, so that their order
is that of constants, and does not change with x.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from certify.core import Bools, NotCertified
from certify.core.engines.series.densities import Z
from certify.core.graph import (
    ONE,
    ZERO,
    Node,
    affine_form,
    apply,
    combination,
    rational,
    reduced,
    substitute,
    variable,
)
from certify.core.interval import Box
from certify.core.tape import Program

X, S = variable("state", 0), variable("carrier", 0)
Signs = Mapping[Node, int]


class Unsigned(Exception):
    """The answer depends on the sign of a factor that does not use the draw."""

    def __init__(self, factor: Node) -> None:
        self.factor = factor


class _Layer(NamedTuple):
    """A strictly monotone function of `inner`. If `positive`, its values fill (0, inf)."""

    inner: Node
    undo: Callable[[Node], Node]
    sign: int
    positive: bool = False


class Inverse:
    """Of a function of `inner` that rises or falls with `sign`. It takes the value S where `inner`
    is `formula`, provided that each guard is positive. Where the first guard fails that does, S is
    out of range, and the function passes it where `inner` is the guard's side times infinity."""

    def __init__(self, node: Node, layers: list[_Layer]) -> None:
        self.inner = layers[-1].inner if layers else node
        self.formula, self.sign, guards = S, 1, []
        for layer in layers:
            guards += [(self.formula, self.sign)] * layer.positive
            self.formula, self.sign = layer.undo(self.formula), self.sign * layer.sign
        self._guards = [(guard, -outer * self.sign) for guard, outer in guards]

    @functools.cached_property
    def _program(self) -> Program:
        return Program([self.formula, *(guard for guard, _ in self._guards)], [X], [S])

    def bounds(self, x: Box, s: Box) -> Box:
        """Flat arrays. Here both ends may be the same infinity."""
        if self.formula is S:
            return s
        never: list[Bools] = [s.high == -np.inf, s.low == np.inf]
        finite = Box(*(np.where(never[0] | never[1], 0.0, end)[None] for end in s))
        lows, highs = self._program.bounds(x.rows(None), finite)
        found = Box(lows[0], highs[0])
        for k, (_, side) in reversed(list(enumerate(self._guards, 1))):
            found = _infinite(found, side, highs[k] <= 0, lows[k] <= 0)
        found = _infinite(found, -self.sign, never[0], s.low == -np.inf)
        return _infinite(found, self.sign, never[1], s.high == np.inf)


def _infinite(box: Box, side: int, surely: Bools, maybe: Bools) -> Box:
    first, second = (maybe, surely) if side < 0 else (surely, maybe)
    return Box(np.where(first, side * np.inf, box.low), np.where(second, side * np.inf, box.high))


def _linear(node: Node, fixed: Callable[[Node], bool]) -> tuple[Node | None, Node, Node]:
    """(atom, a, b), where the node is a * atom + b, and a and b are fixed."""
    if fixed(node):
        return None, ZERO, node
    if node.op in ("add", "sub"):
        (first, a, b), (second, c, d) = (_linear(arg, fixed) for arg in node.args)
        if first is None or second is None or first is second:
            return first or second, reduced(node.op, a, c), reduced(node.op, b, d)
    elif node.op == "neg":
        atom, a, b = _linear(node.args[0], fixed)
        return atom, -a, -b
    elif node.op in ("mul", "div"):
        part, factor = node.args[:: -1 if node.op == "mul" and fixed(node.args[0]) else 1]
        if fixed(factor):
            atom, a, b = _linear(part, fixed)
            return atom, reduced(node.op, a, factor), reduced(node.op, b, factor)
    return node, ONE, ZERO


def _sign(factor: Node, signs: Signs) -> int:
    if factor.op in ("const", "hull") and isinstance(factor.data, float | Fraction) and factor.data:
        return 1 if factor.data > 0 else -1
    if factor not in signs:
        raise Unsigned(factor)
    return signs[factor]


def _layer(node: Node, fixed: Callable[[Node], bool], signs: Signs) -> _Layer | None:
    atom, a, b = _linear(node, fixed)
    if atom is not None and atom is not node:
        return _Layer(atom, lambda s: (s - b) / a, _sign(a, signs))
    named: Any = node.op, *node.args
    match named:
        case "exp", inner:
            return _Layer(inner, lambda s: apply("log", s), 1, True)
        case "log", inner:
            return _Layer(inner, lambda s: apply("exp", s), 1)
        case "sqrt", inner:
            return _Layer(inner, lambda s: s * s, 1, True)
        case "softplus", inner:
            return _Layer(inner, lambda s: s + apply("log", 1 - apply("exp", -s)), 1, True)
        case "pow", inner, p:
            return _Layer(inner, lambda s: apply("exp", apply("log", s) / p), _sign(p, signs), True)
    return None


class Solver:
    """For one set of signs. It gives carriers that are equal as affine forms the same node."""

    def __init__(self, signs: Signs) -> None:
        self._signs = signs
        self._carriers: dict[frozenset[tuple[Node, Fraction]], Node] = {}

    def to_carrier(self, node: Node) -> tuple[Inverse, Node]:
        """The node as a function of its carrier: the inverse, and the function itself, of S."""
        layers, inner = [], node
        while True:
            form = affine_form(inner)
            moving = {atom: c for atom, c in form.items() if atom.uses}
            lead = next((c for atom, c in moving.items() if atom.uses & Z.uses), None)
            if lead is None:
                raise NotCertified("the draw cancels out of an expression")
            a, b = rational(lead), combination({k: c for k, c in form.items() if not k.uses})
            scaled = {atom: c / lead for atom, c in moving.items()}
            atom = self._carriers.setdefault(frozenset(scaled.items()), combination(scaled))
            undo = functools.partial(lambda a, b, s: (s - b) / a, a, b)
            layers.append((_Layer(atom, undo, 1 if lead > 0 else -1), a * S + b))
            layer = _layer(atom, lambda n: not n.uses, self._signs) if len(moving) == 1 else None
            if layer is None:
                break
            layers.append((layer, substitute([atom], {layer.inner: S})[0]))
            inner = layer.inner
        forward = functools.reduce(lambda f, g: substitute([f], {S: g})[0], [f for _, f in layers])
        return Inverse(node, [layer for layer, _ in layers]), forward

    def to_draw(self, carrier: Node) -> Inverse:
        layers, inner = [], carrier
        while inner is not Z:
            if (layer := _layer(inner, lambda n: not n.uses & Z.uses, self._signs)) is None:
                raise NotCertified("an expression cannot be solved for the draw")
            layers.append(layer)
            inner = layer.inner
        return Inverse(carrier, layers)
