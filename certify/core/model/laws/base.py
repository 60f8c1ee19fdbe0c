"""What every scalar law offers, and the part of `moments` and `tail` that all laws share.

Partial moments are differences of antiderivatives, which vanish at the nearer end of the support
so that tails do not cancel. A tail is the weight w(z) = (1 + |z|)^degree exp(rate |z|) integrated
over two pieces: bounded ones by bisection, and half-lines by each law's own formula.
"""

from __future__ import annotations

import heapq
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import numpy as np
from flint import arb, ctx

from certify.core import Floats, InputError, NotCertified, runtime
from certify.core.graph import Node
from certify.core.interval import above, below
from certify.core.model.laws.balls import BITS, precision

Moments = tuple[arb, arb, arb]

_ACCURACY = 100  # relative bits wanted of a partial moment
_PRECISIONS = (BITS, 2 * BITS, 4 * BITS, 16 * BITS)
_TAIL_FACTOR = 4
_TAIL_SPLITS = 200


class Law(ABC):
    """A scalar law. Immutable, hashable, picklable, equal when name and parameters are equal."""

    name: ClassVar[str]
    signature: ClassVar[tuple[str, ...]]
    discrete: ClassVar[bool] = False
    parameters: tuple[float | tuple[float, ...], ...]  # make_law(name, parameters) == law
    low: float = -math.inf  # closed hull of the support
    high: float = math.inf
    integer: bool = False  # every value is an integer
    centre: float  # a typical value, in the support
    scale: float  # a typical spread, positive

    @property
    def atoms(self) -> Floats | None:
        """The sorted values of positive probability, if there are finitely many."""
        return None

    @abstractmethod
    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        """Independent draws."""

    def quantile(self, u: Floats) -> Floats:
        """The inverse distribution function, finite for 0 < u < 1. It is not rigorous."""
        most = sys.float_info.max
        with np.errstate(over="ignore", divide="ignore"):
            values = self._quantile(np.asarray(u, dtype=np.float64))
        return np.asarray(np.clip(values, max(self.low, -most), min(self.high, most)), np.float64)

    def density(self, z: Node) -> Node:
        """The Lebesgue density, defined at every z. Its constants are rounded to doubles."""
        raise InputError(f"{self} is discrete, so it has no density")

    def distribution(self, z: Node) -> Node:
        """P(Z <= z) exactly, at every z, for a continuous law that has a formula for it.

        The matrix engine reads it at +-1e300 for the ends, where its enclosures must hold 0 and 1.
        """
        raise NotCertified(f"a comparison with a draw of {self} cannot be listed")

    def moments(self, low: float, high: float) -> Moments:
        """Enclosures of E[Z^k; low <= Z <= high] for k = 0, 1, 2. The ends must be finite."""
        runtime.checkpoint()
        ends = max(low, self.low), min(high, self.high)
        if not (math.isfinite(ends[0]) and math.isfinite(ends[1])):
            raise ValueError(f"moments need finite ends, got {low} and {high}")
        low, high = float(ends[0]), float(ends[1])
        if low > high or (low == high and not self.discrete):
            return arb(0), arb(0), arb(0)
        for bits in _PRECISIONS:
            with precision(bits):
                m = self._moments(low, high)
            finite = all(ball.is_finite() for ball in m)
            if finite and min(m[0].rel_accuracy_bits(), m[2].rel_accuracy_bits()) >= _ACCURACY:
                return m
        if finite:
            return m
        with precision():
            mass, z = arb(0).union(arb(1)), arb(low).union(arb(high))
            return mass, mass * z, mass * z * z

    def tail(self, cut: float, degree: int, rate: float) -> float:
        """An upper bound on E[(1 + |Z|)^degree exp(rate |Z|); |Z - centre| >= cut].

        It is inf only if that is infinite or overflows a double. cut = 0 gives the whole moment.
        """
        if not (0 <= cut < math.inf and degree >= 0 and 0 <= rate < math.inf):
            raise ValueError(f"a tail needs finite arguments >= 0, got {cut}, {degree}, {rate}")
        runtime.checkpoint()
        with precision():
            total = arb(0)
            for sign, end in ((1, self.high), (-1, -self.low)):
                exact = arb(sign * self.centre) + cut
                if exact > end:
                    continue
                start = min(below(exact), sys.float_info.max)
                if cut == 0 and sign < 0 and self.discrete:  # the centre is already counted
                    start = math.nextafter(start, math.inf)
                if end == math.inf:
                    total += self._beyond(max(start, 0.0), degree, arb(rate), sign)
                    if start >= 0:
                        continue
                    end = 0.0
                low, high = (start, end) if sign > 0 else (-end, -start)
                total += self._between(low, high, degree, rate)
            return above(total)

    def about_origin(self) -> tuple[float, Law]:
        """(c, the law of Z - c), for a c from which the tails of Z are best measured."""
        return 0.0, self

    def inverse_moment(self, power: arb, sign: int) -> arb:
        """At least E[d^-power] for a power > 0, where d is the distance from Z to the upper end of
        its support if `sign` is 1, and to the lower if it is -1. It need not be finite."""
        return arb.pos_inf()

    def _between(self, low: float, high: float, degree: int, rate: float) -> arb:
        """At least E[w(Z); low <= Z <= high]. Bisects until a lower bound is near."""

        def weight(z: float) -> arb:
            return (1 + arb(z)) ** degree * (arb(rate) * z).exp()

        def piece(a: float, b: float) -> tuple[arb, float, float, arb]:
            mass = self.moments(a, b)[0]
            top, bottom = mass * weight(max(-a, b)), mass * weight(max(a, -b, 0.0))
            return -top.upper(), a, b, bottom.mid()

        pieces = [piece(low, high)]
        for _ in range(_TAIL_SPLITS):
            _, a, b, _ = pieces[0]
            middle = a / 2 + b / 2
            if not a <= middle < b or sum(p[0] + _TAIL_FACTOR * p[3] for p in pieces) >= 0:
                break
            after = math.nextafter(middle, math.inf) if self.discrete else middle
            heapq.heapreplace(pieces, piece(a, middle))
            heapq.heappush(pieces, piece(after, b))
        return -sum((p[0] for p in pieces), arb(0))

    def _moments(self, low: float, high: float) -> Moments:
        return self._difference(low, high, upper=low > self.centre)

    def _difference(self, low: float, high: float, upper: bool) -> Moments:
        a, b = self._cached(low, upper, ctx.prec), self._cached(high, upper, ctx.prec)
        return b[0] - a[0], b[1] - a[1], b[2] - a[2]

    @cached_property
    def _cached(self) -> Callable[[float, bool, int], Moments]:
        @lru_cache(maxsize=2**15)
        def antiderivatives(x: float, upper: bool, bits: int) -> Moments:
            m0, m1, m2 = self._partial(x, upper)
            return (-m0, -m1, -m2) if upper else (m0, m1, m2)

        return antiderivatives

    @abstractmethod
    def _partial(self, x: float, upper: bool) -> Iterable[arb]:
        """E[Z^k; Z >= x] if `upper`, else E[Z^k; Z < x], for k = 0, 1, 2, each up to a constant."""

    @abstractmethod
    def _quantile(self, u: Floats) -> Any: ...

    def _beyond(self, start: float, degree: int, rate: arb, sign: int) -> arb:
        """At least E[w(Z); sign Z >= start], for start >= 0, on a side where Z is unbounded."""
        return arb.pos_inf()

    def __setattr__(self, name: str, value: object) -> None:
        if name in self.__dict__:
            raise AttributeError(f"the {name} of a law cannot be changed")
        super().__setattr__(name, value)

    @cached_property
    def _hash(self) -> int:
        return hash((self.name, self.parameters))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.parameters == other.parameters

    def __reduce__(self) -> tuple[type[Law], tuple[object, ...]]:
        return type(self), self.parameters

    def __repr__(self) -> str:
        shown = (list(p) if isinstance(p, tuple) else p for p in self.parameters)
        named = zip(self.signature, shown, strict=True)
        texts = (f"rate={p!r}" if key == "rate" else repr(p) for key, p in named)
        return f"{self.name}({', '.join(texts)})"


def shifted_power(degree: int, moment: Callable[[int], arb]) -> arb:
    """The integral of (1 + z)^degree, from those of z^k."""
    return sum((math.comb(degree, k) * moment(k) for k in range(degree + 1)), arb(0))
