"""Discrete laws."""

from __future__ import annotations

import math
from abc import abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from typing import Any, ClassVar

import numpy as np
from flint import arb, ctx, fmpz

from certify.core import Floats
from certify.core.model.laws.balls import gamma_mass, series
from certify.core.model.laws.base import Law, Moments
from certify.core.model.laws.parameters import (
    LIMIT,
    positive,
    probability,
    real,
    reject,
    vector,
    whole,
)

_ROUNDING = 1e-9
_RAREST_SUCCESS = 1e-12  # so that a geometric draw stays among the integers that doubles hold


def _weight(name: str, value: object) -> float:
    number = real(name, value)
    if not 0 <= number <= 1 + _ROUNDING:
        reject(name, "between 0 and 1", number)
    return number


def _frozen(values: Floats) -> Floats:
    values.flags.writeable = False
    return values


def _on_atoms(m: Moments, first: float, last: float) -> Moments:
    """On a single atom the mass gives the other moments, which are then exact at 0."""
    return (m[0], m[0] * first, m[0] * first * first) if first == last else m


class Choice(Law):
    """The probabilities are divided exactly by their sum."""

    name = "choice"
    signature = ("values", "probs")
    discrete = True

    def __init__(self, values: object, probs: object) -> None:
        points, weights = vector("values", values, real), vector("probs", probs, _weight)
        if len(weights) != len(points):
            reject("the length of probs", f"that of values, {len(points)}", len(weights))
        if abs(math.fsum(weights) - 1) > _ROUNDING:
            reject("the sum of probs", "1", math.fsum(weights))
        self.parameters = (points, weights)
        pairs = sorted(pair for pair in zip(points, weights, strict=True) if pair[1] > 0)
        self._values = [value for value, _ in pairs]  # a repeated value stays repeated
        self._weights = [weight for _, weight in pairs]
        self._cumulative = np.cumsum(self._weights) / math.fsum(weights)
        self._array = np.array(self._values)
        self._sums: dict[tuple[bool, int], list[list[arb]]] = {}
        self.low, self.high = self._values[0], self._values[-1]
        self.integer = all(value.is_integer() for value in self._values)
        self.centre = float(self._quantile(np.array(0.5)))
        self.scale = math.hypot(*((v - self.centre) * math.sqrt(w) for v, w in pairs)) or 1.0

    @cached_property
    def atoms(self) -> Floats:
        return _frozen(np.unique(self._array))

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        return self.quantile(rng.random(count))

    def _quantile(self, u: Floats) -> Any:
        return self._array[np.searchsorted(self._cumulative[:-1], u)]

    def _moments(self, low: float, high: float) -> Moments:
        first, stop = bisect_left(self._values, low), bisect_right(self._values, high)
        if first == stop:
            return arb(0), arb(0), arb(0)
        m = self._difference(first, stop, upper=low > self.centre)
        return _on_atoms(m, self._values[first], self._values[stop - 1])

    def _partial(self, x: float, upper: bool) -> Iterable[arb]:
        """Here x is a position in the sorted values."""
        if (upper, ctx.prec) not in self._sums:
            pairs = list(zip(self._values, self._weights, strict=True))[:: -1 if upper else 1]
            self._sums[upper, ctx.prec] = [
                list(accumulate((arb(v) ** k * w for v, w in pairs), initial=arb(0)))
                for k in range(3)
            ]
        sums = self._sums[upper, ctx.prec]
        return (row[-1 - int(x) if upper else int(x)] / sums[0][-1] for row in sums)


class _Counting(Law):
    """A law on consecutive integers."""

    discrete = True
    integer = True
    low = 0.0

    @cached_property
    def atoms(self) -> Floats | None:
        return _frozen(np.arange(self.low, self.high + 1)) if self.high < math.inf else None

    def _moments(self, low: float, high: float) -> Moments:
        first, last = math.ceil(low), math.floor(high)
        if first > last:
            return arb(0), arb(0), arb(0)
        return _on_atoms(self._difference(first, last + 1, upper=low > self.centre), first, last)

    def _partial(self, x: float, upper: bool) -> Iterable[arb]:
        m0, m1, falling = (self._falling(int(x), k, upper) for k in range(3))
        return m0, m1, m1 + falling

    @abstractmethod
    def _falling(self, x: int, k: int, upper: bool) -> arb:
        """E[Z (Z - 1) ... (Z - k + 1)] over Z >= x if `upper`, else over Z < x."""

    @cached_property
    def _bulk(self) -> Floats:
        """The values outside which a binomial or Poisson tail underflows a double."""
        reach = math.ceil(40 * self.scale) + 500
        return np.arange(
            max(self.low, self.centre - reach), min(self.high, self.centre + reach) + 1
        )


class Integers(_Counting):
    name = "integers"
    signature = ("n",)

    def __init__(self, n: object) -> None:
        self._n = whole("n", n, 1)
        self.parameters = (self._n,)
        self.high = self._n - 1.0
        self.centre = self.high // 2
        self.scale = self._n / math.sqrt(12)

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.integers(self._n, size=count).astype(np.float64)

    def _quantile(self, u: Floats) -> Any:
        return np.ceil(u * self._n) - 1

    def _falling(self, x: int, k: int, upper: bool) -> arb:
        below = math.perm(x, k + 1)
        return arb(math.perm(self._n, k + 1) - below if upper else below) / ((k + 1) * self._n)


def _binomial_above(n: int, p: arb, q: arb, x: int) -> arb:
    """P(Z >= x) for Z binomial, with q = 1 - p. The terms are summed away from the mode."""
    if x <= 0 or x > n or p.is_zero() or q.is_zero():
        return arb(int(x <= 0 or (x <= n and q.is_zero())))
    flip = x < (n + 1) * p
    if flip:
        p, q, x = q, p, n - x + 1
    odds = p / q
    log_ways = arb(n + 1).lgamma() - arb(x + 1).lgamma() - arb(n - x + 1).lgamma()
    above = (
        log_ways.exp() * p**x * q ** (n - x) * series(lambda j: odds * (n - x - j) / (x + j + 1))
    )
    return 1 - above if flip else above


class Binomial(_Counting):
    name = "binomial"
    signature: ClassVar[tuple[str, ...]] = ("n", "p")

    def __init__(self, n: object, p: object) -> None:
        self._n, self._p = whole("n", n, 0), probability("p", p)
        self.parameters = (self._n, self._p)[-len(self.signature) :]
        self.low = float(self._n if self._p == 1 else 0)
        self.high = float(self._n if self._p > 0 else 0)
        self.centre = float(round(self._n * self._p))
        self.scale = math.sqrt(self._n * self._p * (1 - self._p)) or 1.0

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.binomial(self._n, self._p, count).astype(np.float64)

    def _quantile(self, u: Floats) -> Any:
        from scipy.special import betaincc

        values = self._bulk[:-1]
        return self._bulk[np.searchsorted(betaincc(values + 1, self._n - values, self._p), u)]

    def _falling(self, x: int, k: int, upper: bool) -> arb:
        n, p, q = self._n, arb(self._p), 1 - arb(self._p)
        if k > n:
            return arb(0)
        mass = _binomial_above(n - k, *((p, q, x - k) if upper else (q, p, n - x + 1)))
        return math.perm(n, k) * p**k * mass


class Bernoulli(Binomial):
    name = "bernoulli"
    signature = ("p",)

    def __init__(self, p: object) -> None:
        super().__init__(1, p)


def _poisson_falling(mean: arb, x: int, k: int, upper: bool) -> arb:
    return mean**k * (gamma_mass(arb(x - k), mean, not upper) if x > k else int(upper))


class Poisson(_Counting):
    name = "poisson"
    signature = ("mean",)

    def __init__(self, mean: object) -> None:
        self._mean = positive("mean", mean, LIMIT)
        self.parameters = (self._mean,)
        self.centre = float(round(self._mean))
        self.scale = math.sqrt(self._mean)

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.poisson(self._mean, count).astype(np.float64)

    def _quantile(self, u: Floats) -> Any:
        from scipy.special import pdtr

        return self._bulk[np.searchsorted(pdtr(self._bulk[:-1], self._mean), u)]

    def _falling(self, x: int, k: int, upper: bool) -> arb:
        return _poisson_falling(arb(self._mean), x, k, upper)

    def _beyond(self, start: float, degree: int, rate: arb, sign: int) -> arb:
        """The factor exp(rate z) multiplies the mean by exp(rate). The coefficients of
        (1 + z)^degree in falling powers are Stirling numbers of the second kind."""
        mean, x = self._mean * rate.exp(), math.ceil(start)
        terms = (
            fmpz.stirling_s2(degree + 1, k + 1) * _poisson_falling(mean, x, k, True)
            for k in range(degree + 1)
        )
        return (self._mean * rate.expm1()).exp() * sum(terms, arb(0))


def _geometric_falling(p: arb, q: arb, x: int, k: int) -> arb:
    """Over Z >= x >= 1, with q = 1 - p. It is p q^(k - 1) times the k-th derivative in q of
    q^x / (1 - q), by Leibniz's rule."""
    terms = (math.comb(x, k - j) * (q / p) ** j for j in range(k + 1))
    return math.factorial(k) * q ** (x - 1) * sum(terms, arb(0))


class Geometric(_Counting):
    """The number of trials up to and including the first success."""

    name = "geometric"
    signature = ("p",)
    low = 1.0

    def __init__(self, p: object) -> None:
        self._p = probability("p", p)
        if self._p < _RAREST_SUCCESS:
            reject("p", f"at least {_RAREST_SUCCESS}", self._p)
        self.parameters = (self._p,)
        self.high = 1.0 if self._p == 1 else math.inf
        self.centre = float(self.quantile(np.array(0.5)))
        self.scale = math.sqrt(1 - self._p) / self._p or 1.0

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.geometric(self._p, count).astype(np.float64)

    def _quantile(self, u: Floats) -> Any:
        return np.ceil(np.log1p(-u) / np.log1p(-self._p))

    def _falling(self, x: int, k: int, upper: bool) -> arb:
        p = arb(self._p)
        above = _geometric_falling(p, 1 - p, x, k)
        return above if upper else _geometric_falling(p, 1 - p, 1, k) - above

    def _beyond(self, start: float, degree: int, rate: arb, sign: int) -> arb:
        """The factor exp(rate z) leaves a geometric law, in which 1 - p is exp(rate) times as
        large. The coefficients are as for the Poisson law."""
        q, x = (1 - arb(self._p)) * rate.exp(), max(math.ceil(start), 1)
        if not q < 1:
            return arb.pos_inf()
        terms = (
            fmpz.stirling_s2(degree + 1, k + 1) * _geometric_falling(1 - q, q, x, k)
            for k in range(degree + 1)
        )
        return self._p * rate.exp() / (1 - q) * sum(terms, arb(0))
