"""Interval arithmetic far from the origin, where each end is a function c s^p (log s)^k of a size
s. Every bound holds for all s >= R at once."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from certify.core.graph import Node, apply, variables
from certify.core.interval import Box, libm_down, libm_up
from certify.core.tape import Program

_GRID, _MOST = 2.0**20, 4096.0  # exponents are multiples of 1 / _GRID, so their sums are exact
_MARGIN = 1 + 1e-6  # with such exponents, it covers the roundings in a ratio
Order = tuple[float, float]  # p and k
CONSTANT, LOGARITHM, SIZE = (0.0, 0.0), (0.0, 1.0), (1.0, 0.0)


class Term(NamedTuple):
    c: float
    order: Order = CONSTANT

    def __neg__(self) -> Term:
        return Term(-self.c, self.order)

    @property
    def rank(self) -> tuple[float, ...]:
        """Sorts terms as their values are sorted for large s."""
        sign = (self.c > 0) - (self.c < 0)
        return sign, sign * self.order[0], sign * self.order[1], self.c


class Range(NamedTuple):
    """-down <= f <= up."""

    up: Term
    down: Term

    def __neg__(self) -> Range:
        return Range(self.down, self.up)


NOTHING, UNBOUNDED = Term(0.0), Term(math.inf, (2 * _MOST, 0.0))


def between(low: float, high: float) -> Range:
    return Range(*(Term(c) if c < math.inf else UNBOUNDED for c in (high, -low)))


def _above(c: float, p: float | Fraction, k: float | Fraction) -> Term:
    """At least the term with these exponents, and a coefficient that rounds to c."""
    c = math.nextafter(c, math.inf)
    sign = 1 if c > 0 else -1
    if not c < math.inf or max(sign * p, sign * k) > _MOST:
        return NOTHING if c < 0 else UNBOUNDED
    p, k = (sign * math.ceil(max(sign * e, -_MOST) * int(_GRID)) / _GRID for e in (p, k))
    return Term(c, (p, k))


def _product(a: Term, b: Term) -> Term:
    if a.c == 0 or b.c == 0:
        return NOTHING
    return _above(a.c * b.c, a.order[0] + b.order[0], a.order[1] + b.order[1])


def _power(a: Term, e: float, sign: int) -> Term:
    """At least sign * max(a, 0)^e."""
    if a.c <= 0 or a.c == math.inf:
        return UNBOUNDED if sign > 0 and (a.c > 0) == (e > 0) else NOTHING
    try:
        c = libm_up(sign * a.c**e, False)
    except OverflowError:
        c = sign * math.inf
    if sign < 0 <= c:
        return NOTHING
    return _above(c, *(Fraction(e) * Fraction(x) if x else 0 for x in a.order))


@functools.lru_cache(maxsize=256)
def _on_tape(op: str, arity: int, data: object) -> Program:
    terms = variables("term", arity)
    return Program([apply(op, *terms, data=data)], terms)


class Growth:
    """The arithmetic for s >= `radius`, which must be at least 16."""

    def __init__(self, radius: float) -> None:
        self.start = libm_down(math.log(radius), False)  # at most log s

    def _ratio(self, small: Order, large: Order) -> float:
        """At least the greatest ratio of two orders. L^k exp(-p L) is greatest at L = k / p."""
        p, k = large[0] - small[0], small[1] - large[1]
        at = max(self.start, k / p) if p else self.start
        exponent = k * math.log(at) - p * at
        return math.exp(max(exponent, -600)) * _MARGIN if exponent < 600 else math.inf

    def coefficient(self, a: Term, order: Order) -> float:
        """A c such that the term is at most c times that order."""
        if a.c == 0 or a.c == math.inf or a.order == order:
            return a.c
        if a.order < order:
            c = a.c * self._ratio(a.order, order) if a.c > 0 else None
        else:
            c = a.c / self._ratio(order, a.order) if a.c < 0 else math.inf
        return 0.0 if c is None else math.nextafter(c, math.inf)

    def sum(self, a: Term, b: Term) -> Term:
        if a.c == 0 or b.c == 0:
            return a if a.c else b
        order = max(a.order, b.order)
        c = self.coefficient(a, order) + self.coefficient(b, order)
        return _above(c, *order) if c else NOTHING

    def _larger(self, *terms: Term) -> Term:
        order = max(terms, key=lambda term: term.rank).order
        c = max(self.coefficient(term, order) for term in terms)
        return Term(c, order) if c < math.inf else UNBOUNDED

    def _exp(self, a: Term) -> Term:
        if a.order <= CONSTANT:
            c = self.coefficient(a, CONSTANT)
            return Term(libm_up(math.exp(c), False)) if c < 700 else UNBOUNDED
        return _above(1.0, self.coefficient(a, LOGARITHM), 0.0)

    def log(self, a: Term) -> Term:
        """As L = log s grows from e on, log(L) / L falls."""
        if not 0 < a.c < math.inf:
            return UNBOUNDED
        p, k = a.order
        slow = max(k, 0) * math.log(self.start) / self.start * _MARGIN
        powers = self.sum(Term(p, LOGARITHM), Term(slow, LOGARITHM))
        return self.sum(powers, Term(libm_up(math.log(a.c), a.c == 1)))

    def add(self, a: Range, b: Range) -> Range:
        return Range(self.sum(a.up, b.up), self.sum(a.down, b.down))

    def _mul(self, a: Range, b: Range) -> Range:
        ends = [(p, q) for p in {a.up, -a.down} for q in {b.up, -b.down}]
        up = self._larger(*(_product(p, q) for p, q in ends))
        return Range(up, self._larger(*(_product(-p, q) for p, q in ends)))

    def _max(self, a: Range, b: Range) -> Range:
        return Range(self._larger(a.up, b.up), min(a.down, b.down, key=lambda term: term.rank))

    def _abs(self, a: Range) -> Range:
        return self._max(self._max(a, -a), between(0, 0))

    def _pow(self, a: Range, e: float) -> Range:
        """For an argument that is not negative."""
        high, low = (a.up, -a.down) if e > 0 else (-a.down, a.up)
        return Range(_power(high, e, 1), _power(low, e, -1))

    def _reciprocal(self, a: Range) -> Range:
        if a.down.c <= 0 or a.up.c <= 0:
            return self._pow(a, -1) if a.down.c <= 0 else -self._pow(-a, -1)
        return between(-math.inf, math.inf)

    def _logarithm(self, a: Range) -> Range:
        return Range(self.log(a.up), self.log(_power(-a.down, -1, 1)))

    def _numbers(self, a: Range) -> tuple[float, float]:
        return -self.coefficient(a.down, CONSTANT), self.coefficient(a.up, CONSTANT)

    def _bounded(self, node: Node, args: Sequence[Range]) -> Range:
        """By the operator's own enclosure, from constant bounds on its arguments."""
        box = Box.column(*zip(*map(self._numbers, args), strict=True))
        found = _on_tape(node.op, len(args), node.data).bounds(box)
        return between(found.low.item(), found.high.item())

    def of(self, node: Node, args: Sequence[Range]) -> Range:
        """The range of a node wherever it is defined, from those of its arguments."""
        a, b = args[0], args[-1]
        match node.op:
            case "add" | "sub":
                return self.add(a, b if node.op == "add" else -b)
            case "neg":
                return -a
            case "mul" | "div":
                return self._mul(a, b if node.op == "mul" else self._reciprocal(b))
            case "abs":
                return self._abs(a)
            case "square":
                return self._pow(self._abs(a), 2)
            case "sqrt" | "pow":
                return self._pow(a, 0.5 if node.op == "sqrt" else node.args[1].data)
            case "max" | "min":
                return self._max(a, b) if node.op == "max" else -self._max(-a, -b)
            case "exp":
                return Range(self._exp(a.up), _power(self._exp(a.down), -1, -1))
            case "log":
                return self._logarithm(a)
            case "softplus" | "logaddexp":  # within log 2 of the larger argument
                larger = self._max(a, between(0, 0) if node.op == "softplus" else b)
                return self.add(larger, between(0, 0.7))
            case "gammaln" if self._numbers(a)[0] >= 1:  # Stirling's formula
                first = self._mul(self.add(a, between(-0.5, -0.5)), self._logarithm(a))
                return self.add(self.add(first, -a), between(0.9, 1.01))
            case "where":
                low, high = self._numbers(a)
                sides = [side for side, on in ((args[1], high > 0), (b, low < 1)) if on]
                return Range(*(self._larger(*ends) for ends in zip(*sides, strict=True)))
            case "lt" | "le" | "eq":
                return self._bounded(node, [self.add(a, -b), between(0, 0)])
        return self._bounded(node, args)
