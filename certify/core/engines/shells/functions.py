"""Encloses the values and slopes of scalar functions, over intervals that may be unbounded."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy as np

from certify.core import Floats
from certify.core.graph import (
    ONE,
    Node,
    apply,
    jacobian,
    jumps,
    rational,
    restriction,
    substitute,
    unrolled,
    variable,
    walk,
)
from certify.core.interval import Box
from certify.core.model import Law
from certify.core.tape import Program

ARGUMENT, _MIDDLE, _SIGN, _SIZE = (variable("argument", k) for k in range(4))
_INPUTS = (ARGUMENT, _MIDDLE, _SIGN, _SIZE)
# Where an unbounded interval is cut, from its finite end. Any cuts are valid.
_CUTS = (0.0, *np.geomspace(0.05, 100, 100), *np.geomspace(120, 1e8, 50), np.inf)


def _far_out(root: Node) -> Node:
    """The same function of t = sign * size, with size > 0. Each node is written as c * size^p, so
    that powers of the size cancel before anything is enclosed."""

    def scaled(c: Node, p: Fraction) -> Node:
        return c * apply("exp", rational(p) * apply("log", _SIZE)) if p else c

    zero = Fraction(0)
    found = {ARGUMENT: (_SIGN, Fraction(1))}
    for node in walk([root]):
        if not node.uses & ARGUMENT.uses:
            found[node] = node, zero
        elif node.args:
            args = [found[arg] for arg in node.args]
            (a, p), (b, q) = args[0], args[-1]
            if node.op in ("add", "sub"):
                top = max(p, q)
                found[node] = apply(node.op, scaled(a, p - top), scaled(b, q - top)), top
                continue
            orders = {"neg": p, "abs": p, "mul": p + q, "div": p - q}
            orders |= {"square": 2 * p, "sqrt": p / 2}
            if node.op == "pow":
                orders["pow"] = p * Fraction(b.data)
            parts = [c if node.op in orders else scaled(c, order) for c, order in args]
            found[node] = apply(node.op, *parts, data=node.data), orders.get(node.op, zero)
    return scaled(*found[root])


def _about_the_middle(slope: Node) -> list[Node]:
    """The slope by the mean value theorem, and a number that is positive if that applies."""
    nodes = [node for node in walk([slope]) if node.args and node.uses & ARGUMENT.uses]
    if any(map(jumps, nodes)):
        return [slope, ONE]
    margin = ONE
    for arg, domain in filter(None, map(restriction, nodes)):
        margin = apply("min", margin, abs(arg) if domain == "nonzero" else arg)
    curvature = jacobian([slope], [ARGUMENT])[0][0]
    return [substitute([slope], {ARGUMENT: _MIDDLE})[0] + curvature * (ARGUMENT - _MIDDLE), margin]


class Functions:
    """Functions of `ARGUMENT`, of an index, and of draws that may be anywhere in their ranges. An
    array has an entry for each function and row.

    Plain intervals give t / sqrt(1 + t^2) no finite slope. Where that happens, two more forms of
    each function are enclosed too, and an unbounded interval is taken in pieces.
    """

    def __init__(
        self, written: Sequence[Node], index: Node, rows: int, draws: Mapping[Node, Law]
    ) -> None:
        self._shape, self._others = (len(written), rows), ([index], list(draws))
        ranges = Box.column([w.low for w in draws.values()], [w.high for w in draws.values()])
        self._ranges = Box.point(np.arange(rows)[None]), ranges
        distinct = list(dict.fromkeys(written))
        plain = {
            w: [phi, jacobian([phi], [ARGUMENT])[0][0]]
            for w, phi in zip(distinct, unrolled(distinct), strict=True)
        }
        self._careful = False
        self._program = self._compiled([plain[w] for w in written], 1)
        line = np.full(self._shape, np.inf).ravel()
        self.all_slopes = self.enclose(Box(-line, line))[1]
        if not np.isfinite(self.all_slopes).all():
            more = {w: [*p, *map(_far_out, p), *_about_the_middle(p[1])] for w, p in plain.items()}
            self._careful = True
            self._program = self._compiled([more[w] for w in written], len(_INPUTS))
            self.all_slopes = self.enclose(Box(-line, line))[1]

    def _compiled(self, outputs: Sequence[Sequence[Node]], inputs: int) -> Program:
        """Each function gets its own copy of the first few of `_INPUTS`."""
        own = [[variable(f"argument {j}", k) for k in range(len(outputs))] for j in range(inputs)]
        copies = (
            substitute(nodes, {_INPUTS[j]: own[j][k] for j in range(inputs)})
            for k, nodes in enumerate(outputs)
        )
        return Program([node for nodes in copies for node in nodes], *own, *self._others)

    def _run(self, width: int, *inputs: Box) -> list[Box]:
        shaped = (box.reshape(*self._shape) for box in inputs)
        low, high = self._program.bounds(*shaped, *self._ranges)
        return [Box(low[k::width].ravel(), high[k::width].ravel()) for k in range(width)]

    def _in_three_forms(self, t: Box) -> tuple[Box, Box]:
        def meet(box: Box, other: Box, valid: Floats) -> Box:
            low, high = box.meet(other)
            usable = (valid > 0) & (low <= high)
            return Box(np.where(usable, low, box.low), np.where(usable, high, box.high))

        size = Box(np.maximum(t.low, -t.high), np.maximum(t.high, -t.low))
        middle, sign = Box.point(t.anchor), Box.point(np.sign(t.low))
        phi, slope, far_phi, far_slope, centred, margin = self._run(6, t, middle, sign, size)
        slope = meet(meet(slope, far_slope, size.low), centred, margin.low)
        return meet(phi, far_phi, size.low), slope

    def enclose(self, t: Box) -> tuple[Box, Box]:
        """The values and the slopes, where each argument lies in t."""
        if not self._careful:
            values, slopes = self._run(2, t)
            return values, slopes
        if np.isfinite(t).all():
            return self._in_three_forms(t)
        sides = (-1,) * bool((t.low < t.anchor).any()) + (1,) * bool((t.anchor < t.high).any())
        pieces = (
            Box(*np.sort(np.clip(t.anchor + side * np.array(cuts)[:, None], *t), axis=0))
            for side in sides or (1,)
            for cuts in itertools.pairwise(_CUTS)
        )
        return functools.reduce(
            lambda p, q: (p[0].hull(q[0]), p[1].hull(q[1])), map(self._in_three_forms, pieces)
        )
