"""How fast an expression can grow as the noise goes far out, or nears an end of its support.

By induction over the graph, |phi(x, z)| <= A(x, z) times the product over j of

    (1 + |u_j|)^k_j exp(t_j |u_j|) * the product over its two ends of max(1, s_j / d)^m.

Here u_j is z_j less its law's origin, d is its distance from the end, and s_j is its `reach`.
A stays bounded as z ranges over its whole support. An order m may be negative.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from certify.core import Floats, memory
from certify.core.graph import (
    ONE,
    OPERATORS,
    Node,
    affine_form,
    apply,
    choose,
    constant,
    is_linear,
    mask,
    rational,
    walk,
)
from certify.core.interval import Box
from certify.core.model import Law, Support
from certify.core.tape import Program

# An exponent is nonnegative, and each step takes at most three roundings of 2^-53: a reciprocal, a
# sum or product, and the product with _UP itself.
_UP = 1 + 2.0**-48
UNDERFLOW = 1e-300  # more than a product can lose by underflow
_ORDER_GRID = 1024  # orders are rounded up to multiples of its inverse, so that sums are exact
_LOG_POWER = 2.0**-5  # a logarithm is bounded by this power; any positive value is sound

UNKNOWN = apply("hull", 0, math.inf)


def reach(law: Law) -> float:
    """A distance from a finite end, at most that to the centre of a half-line or an interval.
    It is 0 where poles are not followed."""
    if law.discrete or (math.isinf(law.low) and math.isinf(law.high)):
        return 0.0
    width = law.high - law.low
    return (width if math.isfinite(width) else min(law.centre - law.low, law.high - law.centre)) / 4


class Envelope(NamedTuple):
    """`shape` has a column for each draw, and the rows k, t, and m at the lower and upper end."""

    size: Node
    shape: Floats


class _Line(NamedTuple):
    """An upper bound offset + sum of slope_j |u_j|."""

    offset: Node
    slope: Floats


def _majorant(node: Node) -> Node | None:
    rule = OPERATORS[node.op].majorant if node.args else None
    return rule and rule(node, *node.args)


def _with_majorants(outputs: Sequence[Node]) -> list[Node]:
    """The outputs' nodes in order, each after those of its majorant."""
    nodes = walk(outputs)
    if not any(map(_majorant, nodes)):
        return nodes
    parts = (walk([bound]) if (bound := _majorant(node)) else [] for node in nodes)
    return list(
        dict.fromkeys(n for node, own in zip(nodes, parts, strict=True) for n in (*own, node))
    )


class Growth:
    """`typical` is a bounded box of the other inputs. It only decides which nodes to treat as
    bounded: they stay in the envelope's size, which is enclosed anew on each cell. Without `poles`,
    so does every denominator, and all orders are 0."""

    def __init__(
        self,
        outputs: Sequence[Node],
        support: Support,
        others: Sequence[Node],
        typical: Box,
        poles: bool,
    ) -> None:
        nodes = _with_majorants(outputs)
        program = Program(nodes, others, support.z)
        everywhere = Box(*np.broadcast_to([[[-np.inf]], [[np.inf]]], (2, len(others), 1)))
        near, far = (program.bounds(box, support.draws).columns(0) for box in (typical, everywhere))
        self._near = dict(zip(nodes, zip(*near, strict=True), strict=True))
        self._far = dict(zip(nodes, np.maximum(-far.low, far.high), strict=True))
        self._least = dict(zip(nodes, np.maximum(far.low, -far.high), strict=True))
        self._noise, self._none = mask(support.z), np.zeros(len(support.noise))
        self._origins, self._poles = [n.law.about_origin()[0] for n in support.noise], poles
        self._ends = {z.uses: (z, law) for z, law in support.continuous.items() if reach(law) > 0}
        self._level = np.zeros((4, len(support.noise)))
        self.vanishing = np.zeros((2, len(support.noise)), np.bool_)  # ends where a divisor is 0
        self._inverses: dict[Node, Envelope] = {}
        self._lines: dict[tuple[Node, int], _Line | None] = {}
        self.envelopes: dict[Node, Envelope | None] = {}
        growing = [node for node in nodes if not self._bounded(node)]
        if all(map(self._bounded, outputs)):
            nodes, poles = list(outputs), False  # the envelope of a bounded node rests on no other
        else:
            rows = 4 * len(nodes if poles else growing)
            memory.require(rows * len(support.noise), "the bound on the noise's tails")
        for node in nodes:
            self._lines[node, 1], self._lines[node, -1] = self._line(node, 1), self._line(node, -1)
            self.envelopes[node] = self._envelope(node)
            if poles and (inverse := self._pole(node)):
                self._inverses[node] = inverse

    def _bounded(self, node: Node) -> bool:
        return not node.uses & self._noise or all(map(math.isfinite, self._near[node]))

    def _unit(self, node: Node) -> Floats:
        return np.asarray(np.arange(len(self._none)) == node.data[1], dtype=np.float64)

    def _origin(self, node: Node) -> Node:
        return constant(self._origins[node.data[1]])

    def _line(self, node: Node, sign: int) -> _Line | None:
        """An upper bound on sign * node."""
        if not node.uses & self._noise or math.isfinite(self._near[node][sign > 0]):
            return _Line(sign * node, self._none)
        if node.op == "input":
            return _Line(sign * self._origin(node), self._unit(node))
        a, b = node.args[0], node.args[-1]
        same = [self._lines[arg, sign] for arg in node.args]
        match node.op:
            case "add" | "sub":
                p, q = same[0], self._lines[b, sign if node.op == "add" else -sign]
                return p and q and _Line(p.offset + q.offset, (p.slope + q.slope) * _UP)
            case "neg":
                return self._lines[a, -sign]
            case "where":
                yes, no = same[1:]
                both = _highest([yes, no])
                return (
                    yes and no and both and both._replace(offset=choose(a, yes.offset, no.offset))
                )
            case "min" | "max":
                return _highest(same[-2:])
            case "logaddexp":  # it lies between the maximum and 1 more
                both = _highest(same)
                return both and both._replace(offset=both.offset + 1)
            case "abs":
                return _highest([self._lines[a, 1], self._lines[a, -1]])
            case "mul" | "div" if b.op == "const" and b.data:
                factor = b if node.op == "mul" else 1 / b
                size = abs(b.data) if node.op == "mul" else 1 / abs(b.data)
                return _scaled(self._lines[a, sign if b.data > 0 else -sign], abs(factor), size)
            case "div" if self._least[b] > 0:
                line = _highest([self._lines[a, 1], self._lines[a, -1]])
                return _scaled(line, 1 / abs(b), 1 / self._least[b])
            case "mul" if a.op == "const":
                return _scaled(self._lines[b, sign if a.data > 0 else -sign], abs(a), abs(a.data))
            case "mul":
                factor, other = (a, b) if self._far[a] <= self._far[b] else (b, a)
                line = _highest([self._lines[other, 1], self._lines[other, -1]])
                return _scaled(line, abs(factor), self._far[factor])
        return None

    def _flat(self, size: Node) -> Envelope:
        return Envelope(size, self._level)

    def _exponential(self, line: _Line | None) -> Envelope | None:
        none = self._none
        return line and Envelope(
            apply("exp", line.offset), np.stack([none, line.slope, none, none])
        )

    def _distance(self, node: Node) -> tuple[Node, Floats] | None:
        """If |node| = c d / s at one end of one draw: c, and the shape with m = 1 at that end."""
        if not (self._poles and (node.op == "input" or is_linear(node))):
            return None
        if node.uses not in self._ends:  # it uses something beside one draw
            return None
        z, law = self._ends[node.uses]
        form = affine_form(node)
        if form.keys() - {ONE} == {z}:
            for row, end in enumerate((law.low, law.high), 2):
                if math.isfinite(end) and form[z] * Fraction(end) + form.get(ONE, 0) == 0:
                    shape = self._level.copy()
                    shape[row] = self._unit(z)
                    return rational(abs(form[z]) * Fraction(reach(law))), shape
        return None

    def _envelope(self, node: Node) -> Envelope | None:
        if self._bounded(node):
            return self._flat(abs(node))
        if node.op == "input":
            shape = self._level.copy()
            shape[0] = self._unit(node)
            if near := self._distance(node):  # the end is 0, so that |z| = d
                return Envelope(apply("max", near[0], 1 + abs(self._origin(node))), shape - near[1])
            return Envelope(1 + abs(self._origin(node)), shape)
        if node.op == "exp":
            return self._exponential(self._lines[node.args[0], 1])
        if majorant := _majorant(node):
            return self.envelopes[majorant]
        parts = [self.envelopes[arg] for arg in node.args]
        p, q = parts[0], parts[-1]
        if node.op == "div":
            return _product(p, self._inverse(node.args[1]))
        if node.op == "pow" and node.args[1].data < 0:
            return _power(self._inverse(node.args[0]), -node.args[1].data)
        if p is None or q is None or (r := parts[-2] if node.op == "where" else p) is None:
            return None
        if node.op == "log" and (inverse := self._inverse(node.args[0])).shape.any():
            small = _power(inverse, _LOG_POWER)  # |log a| <= a + a^-e / e
            return _sum(p, small._replace(size=small.size / _LOG_POWER))
        if growth := OPERATORS[node.op].growth:
            size = growth(node, p.size)
            return Envelope(size, p.shape if size is p.size else np.maximum(p.shape, 0))
        match node.op:
            case "where":
                return _either(node.args[0], r, q)
            case "add" | "sub" | "min" | "max" | "hypot" | "hull":
                return _sum(r, q)
            case "logaddexp":
                return _sum(_sum(r, q), self._flat(ONE))
            case "gammaln":  # |gammaln(a)| <= a^2 + 1 / a for a > 0
                return _sum(_power(p, 2), self._inverse(node.args[0]))
            case "mul" | "square":
                return _product(p, q)
            case "sqrt" | "pow":
                return _power(p, 0.5 if node.op == "sqrt" else node.args[1].data)
        return None

    def _inverse(self, node: Node) -> Envelope:
        """An envelope of 1 / node. Its size is infinite at a zero that the noise does not cause."""
        inverse = self._inverses.get(node) or self._flat(1 / abs(node))
        self.vanishing |= inverse.shape[2:] > 0
        return inverse

    def _pole(self, node: Node) -> Envelope | None:
        """The same, if the noise can take the node near 0 and a rule says how fast."""
        low, high = self._near[node]
        if not (node.uses & self._noise and low <= 0 <= high):
            return None
        if near := self._distance(node):
            return Envelope(1 / near[0], near[1])
        if not node.args:
            return None
        a, b = node.args[0], node.args[-1]
        if node.op == "exp":
            return self._exponential(self._lines[a, -1])
        if node.op == "div":
            return _product(self.envelopes[b], self._inverse(a))
        if node.op == "pow" and b.data < 0:
            return _power(p, -b.data) if (p := self.envelopes[a]) else None
        if not any(arg in self._inverses for arg in node.args):
            return None
        match node.op:
            case "neg" | "abs":
                return self._inverse(a)
            case "mul" | "square":
                return _product(self._inverse(a), self._inverse(b))
            case "sqrt" | "pow":
                return _power(self._inverse(a), 0.5 if node.op == "sqrt" else b.data)
            case "where":
                return _either(a, self._inverse(node.args[1]), self._inverse(b))
            case "min" | "max":
                return _sum(self._inverse(a), self._inverse(b))
            case "add":  # of terms of one sign, the sum is at least as large as each
                a, b = (a, b) if a in self._inverses else (b, a)
                alike = apply("le", 0, apply("max", apply("min", a, b), -apply("max", a, b)))
                p = self._inverses[a]
                return p._replace(size=choose(alike, p.size, UNKNOWN))
        return None


def _either(condition: Node, p: Envelope, q: Envelope) -> Envelope:
    return Envelope(choose(condition, p.size, q.size), np.maximum(p.shape, q.shape))


def _sum(p: Envelope, q: Envelope) -> Envelope:
    return Envelope(p.size + q.size, np.maximum(p.shape, q.shape))


def _product(p: Envelope | None, q: Envelope) -> Envelope | None:
    if p is None:
        return None
    shape = p.shape + q.shape
    shape[1] *= _UP
    return Envelope(p.size * q.size, shape)


def _power(p: Envelope, k: float) -> Envelope:
    """For k > 0. A whole number times a multiple of 1/4 is exact, at any degree that is used."""
    slack = 0 if (4 * k).is_integer() else _UP - 1
    degree, orders = p.shape[0] * k, p.shape[2:] * k * _ORDER_GRID
    degree, orders = (np.ceil(v + slack * np.abs(v)) for v in (degree, orders))
    shape = np.vstack([degree, _times(p.shape[1], k), orders / _ORDER_GRID])
    return Envelope(apply("pow", p.size, k), shape)


def _highest(lines: Sequence[_Line | None]) -> _Line | None:
    p, q = lines
    return p and q and _Line(apply("max", p.offset, q.offset), np.maximum(p.slope, q.slope))


def _scaled(line: _Line | None, factor: Node, size: float) -> _Line | None:
    """The line times a factor in [0, size]."""
    if line is None or not math.isfinite(size):
        return None
    return _Line(factor * line.offset, _times(line.slope, size))


def _times(rates: Floats, factor: float) -> Floats:
    """At least the product. A positive rate stays positive, or a heavy tail would seem light."""
    if not factor:
        return np.zeros(len(rates))
    with np.errstate(over="ignore"):
        return np.where(rates > 0, rates * factor * _UP + UNDERFLOW, 0.0)
