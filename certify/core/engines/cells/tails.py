"""What an integrand can contribute from beyond a far cut of the noise.

The graph gives an envelope

    |phi(x, z)| <= A(x, z) * product over j of (1 + |z_j|)^k_j exp(t_j |z_j|),

in which A stays bounded as z ranges over its whole support. The laws integrate the product.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from certify.core import Floats, memory
from certify.core.graph import ONE, OPERATORS, ZERO, Node, apply, choose, constant, mask, walk
from certify.core.interval import Box
from certify.core.model import Law, Support
from certify.core.tape import Program

# An exponent is nonnegative, and each step takes at most three roundings of 2^-53: a reciprocal, a
# sum or product, and the product with _UP itself.
_UP = 1 + 2.0**-48
# A product over the noise's coordinates, or a sum of under a million nonnegative terms, takes under
# a million roundings of 2^-53, which is under 1e-9 in all.
_UP_MANY = 1 + 1e-9
_UNDERFLOW = 1e-300  # more than a product can lose by underflow

# Limits on work, and the search for a cut. Any cut is sound, since what lies beyond it is bounded.
_FIRST_CUT = 2  # in units of the law's scale
_CUT_FACTORS = [1.3] * 20 + [2.0] * 40  # small steps suit light tails, and large ones heavy tails
_HIGHEST_DEGREE = 1000


class Envelope(NamedTuple):
    size: Node
    degree: Floats
    rate: Floats


class _Line(NamedTuple):
    """An upper bound offset + sum of slope_j |z_j|."""

    offset: Node
    slope: Floats


class _Growth:
    """`typical` is a bounded box of the other inputs. It only decides which nodes to treat as
    bounded: they stay in the envelope's size, which is enclosed anew on each cell."""

    def __init__(
        self, outputs: Sequence[Node], support: Support, others: Sequence[Node], typical: Box
    ) -> None:
        nodes = walk(outputs)
        program = Program(nodes, others, support.z)
        everywhere = Box(*np.broadcast_to([[[-np.inf]], [[np.inf]]], (2, len(others), 1)))
        near, far = (program.bounds(box, support.draws).columns(0) for box in (typical, everywhere))
        self._near = dict(zip(nodes, zip(*near, strict=True), strict=True))
        self._far = dict(zip(nodes, np.maximum(-far.low, far.high), strict=True))
        self._noise, self._none = mask(support.z), np.zeros(len(support.noise))
        self._lines: dict[tuple[Node, int], _Line | None] = {}
        self.envelopes: dict[Node, Envelope | None] = {}
        growing = [node for node in nodes if not self._bounded(node)]
        if all(map(self._bounded, outputs)):
            nodes = list(outputs)  # the envelope of a bounded node rests on no other
        else:
            memory.require(2 * len(growing) * len(support.noise), "the bound on the noise's tails")
        for node in nodes:
            self._lines[node, 1], self._lines[node, -1] = self._line(node, 1), self._line(node, -1)
            self.envelopes[node] = self._envelope(node)

    def _bounded(self, node: Node) -> bool:
        return not node.uses & self._noise or all(map(math.isfinite, self._near[node]))

    def _unit(self, node: Node) -> Floats:
        return np.asarray(np.arange(len(self._none)) == node.data[1], dtype=np.float64)

    def _line(self, node: Node, sign: int) -> _Line | None:
        """An upper bound on sign * node."""
        if not node.uses & self._noise or math.isfinite(self._near[node][sign > 0]):
            return _Line(sign * node, self._none)
        if node.op == "input":
            return _Line(ZERO, self._unit(node))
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
            case "mul" if a.op == "const":
                return _scaled(self._lines[b, sign if a.data > 0 else -sign], abs(a), abs(a.data))
            case "mul":
                factor, other = (a, b) if self._far[a] <= self._far[b] else (b, a)
                line = _highest([self._lines[other, 1], self._lines[other, -1]])
                return _scaled(line, abs(factor), self._far[factor])
        return None

    def _envelope(self, node: Node) -> Envelope | None:
        if self._bounded(node):
            return Envelope(abs(node), self._none, self._none)
        if node.op == "input":
            return Envelope(ONE, self._unit(node), self._none)
        if node.op == "exp":
            line = self._lines[node.args[0], 1]
            return line and Envelope(apply("exp", line.offset), self._none, line.slope)
        parts = [self.envelopes[arg] for arg in node.args]
        p, q = parts[0], parts[-1]
        if p and node.op == "div":
            return p._replace(size=p.size / abs(node.args[1]))
        if p is None or q is None or (r := parts[-2] if node.op == "where" else p) is None:
            return None
        if growth := OPERATORS[node.op].growth:
            return p._replace(size=growth(node, p.size))
        match node.op:
            case "where":
                return Envelope(choose(node.args[0], r.size, q.size), *np.maximum(r[1:], q[1:]))
            case "add" | "sub" | "min" | "max" | "hypot" | "hull":
                return Envelope(r.size + q.size, *np.maximum(r[1:], q[1:]))
            case "logaddexp":
                return Envelope(r.size + q.size + 1, *np.maximum(r[1:], q[1:]))
            case "gammaln":  # |gammaln(a)| <= a^2 + max(-log a, 0) for a > 0
                size = p.size * p.size + apply("max", -apply("log", node.args[0]), 0)
                return Envelope(size, 2 * p.degree, 2 * p.rate)
            case "mul" | "square":
                return Envelope(p.size * q.size, p.degree + q.degree, (p.rate + q.rate) * _UP)
            case "sqrt" | "pow" if (k := 0.5 if node.op == "sqrt" else node.args[1].data) > 0:
                # A whole degree times a multiple of 1/4 is exact, up to _HIGHEST_DEGREE.
                degree = np.ceil(p.degree * k * (1 if (4 * k).is_integer() else _UP))
                return Envelope(apply("pow", p.size, k), degree, _times(p.rate, k))
        return None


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
        return np.where(rates > 0, rates * factor * _UP + _UNDERFLOW, 0.0)


def _beyond(laws: Sequence[Law], cuts: Floats, degree: Floats, rate: Floats) -> Floats:
    """For each coordinate, the product's integral over the event that it is past its cut."""
    if not (np.isfinite(rate).all() and (degree <= _HIGHEST_DEGREE).all()):
        return np.full(len(laws), np.inf)
    shapes = list(zip(laws, cuts.tolist(), degree.astype(int).tolist(), rate.tolist(), strict=True))
    tail = functools.cache(lambda law, *shape: law.tail(*shape))  # coordinates are often alike
    whole = [tail(law, 0, k, t) if k or t else 1.0 for law, _, k, t in shapes]
    if not all(map(math.isfinite, whole)):
        return np.full(len(laws), np.inf)
    tails = [tail(law, cut, k, t) if math.isfinite(cut) else 0.0 for law, cut, k, t in shapes]
    before, after = (list(accumulate(w, operator.mul, initial=1.0)) for w in (whole, whole[::-1]))
    others = [before[j] * after[len(laws) - 1 - j] for j in range(len(laws))]
    return np.array(
        [t * w * _UP_MANY + _UNDERFLOW if t else 0.0 for t, w in zip(tails, others, strict=True)]
    )


class Truncation:
    """A bounded box of noise, and a bound on each output's integral outside it. It is picklable."""

    def __init__(
        self,
        outputs: Sequence[Node],
        support: Support,
        others: Sequence[Node],
        typical: Box,
        negligible: float,
    ) -> None:
        self._draws = self.box = support.draws
        inputs = mask(outputs)
        used = np.array([bool(z.uses & inputs) for z in support.z], dtype=np.bool_)
        unbounded = used & np.isinf(self.box.high - self.box.low)[:, 0]
        self._outputs = len(outputs)
        self._program: Program | None = None
        self.outside = 0.0  # bounds the probability of the noise outside the box
        if not unbounded.any():
            return
        laws = [noise.law for noise in support.noise]
        none = np.zeros(len(laws))
        unknown = Envelope(apply("hull", 0, math.inf), none, none)
        growth = _Growth(outputs, support, others, typical)
        envelopes = [growth.envelopes[node] or unknown for node in outputs]
        sizes = Program([e.size for e in envelopes], others, support.z).bounds(typical, self.box)
        wanted = negligible / sizes.high[np.isfinite(sizes.high)].max(initial=1.0) / unbounded.sum()
        degree, rate = np.max([e[1:] for e in envelopes], axis=0)
        cuts = np.where(unbounded, [_FIRST_CUT * law.scale for law in laws], np.inf)
        shape = (
            (degree, rate) if np.isfinite(_beyond(laws, cuts, degree, rate)).all() else (none, none)
        )
        for factor in _CUT_FACTORS:
            short = _beyond(laws, cuts, *shape) > wanted
            if not short.any():
                break
            cuts[short] *= factor
        centres = np.array([law.centre for law in laws])
        kept = Box.column(
            np.nextafter(centres - cuts, -np.inf), np.nextafter(centres + cuts, np.inf)
        )
        kept = Box(np.maximum(kept.low, self.box.low), np.minimum(kept.high, self.box.high))
        self.box = Support((), support.noise).tighten(kept)

        def integral(degree: Floats, rate: Floats) -> float:
            return float(_beyond(laws, cuts, degree, rate).sum() * _UP_MANY)

        self.outside = integral(none, none)
        crude = [node * apply("hull", 0, self.outside) for node in outputs]
        grown = [e.size * constant(integral(e.degree, e.rate)) for e in envelopes]
        self._program = Program([*crude, *grown], others, support.z)

    def remainder(self, others: Box) -> Box:
        """Encloses E[output; noise outside the box] on each cell."""
        if self._program is None:
            return Box.point(np.zeros((self._outputs, others.size)))
        out = self._program.bounds(others, self._draws)
        crude, grown = out.rows(slice(self._outputs)), out.high[self._outputs :]
        return Box(np.maximum(crude.low, -grown), np.minimum(crude.high, grown))
