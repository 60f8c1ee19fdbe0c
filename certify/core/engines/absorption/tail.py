"""P(T <= t) at all late times, once the chain has forgotten its start.

N counts the jumps to the stop, H is a jump among the live states, and h_n(x) = P_x(N = n + 1), so
that h_(n+1) = H h_n. If h_m <= c v and Hv <= (1 - a) v, then h_(m+j) <= c (1 - a)^j v; and likewise
from below. Here v solves v - Hv = f / speed for some f > 0, so a is a ratio with no cancellation.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from flint import arb

from certify.core import Bools, Floats, Ints, NotCertified, runtime
from certify.core.engines.absorption.jumps import Jumps, Poisson
from certify.core.engines.matrix.equations import Equations
from certify.core.engines.matrix.rare import enclosed
from certify.core.interval import Box, above, below
from certify.core.model import precision
from certify.core.tape import calculate

# These choose f, and any values are sound.
_ROUNDS, _ROUND_BUDGET, _STILL = 60, 2e8, 1e-14  # of inverse iteration
_LEAST = 1e-60  # of f, relative to its largest value
_FASTER = 1.5  # a state whose ratio is this much larger is left out of the lower bound


class Mode(NamedTuple):
    """`v` is enclosed at the live rows, and is 0 off those `kept`. On those, v - Hv lies between
    `slowest` v and `fastest` v."""

    kept: Bools
    v: Box
    slowest: float
    fastest: float


def _mode(equations: Equations, live: Bools, f: Floats, speed: float) -> Mode:
    v, kept = enclosed(equations, Box.point(f), equations.zero), equations.free
    v = Box(*(np.where(kept, np.maximum(end, 0), 0) for end in v))
    ratio = calculate(lambda f, v: f / v / speed, Box.point(f[kept]), v.columns(kept))
    slowest, fastest = max(float(ratio.low.min()), 0.0), min(float(ratio.high.max()), 1.0)
    if not 0 <= slowest <= fastest:
        raise NotCertified("the rate at which the chain stops is not enclosed")
    return Mode(kept[live], v.columns(live), slowest, fastest)


def modes(on: Callable[[Bools], Equations], live: Bools, h: Floats, speed: float) -> list[Mode]:
    """A mode for the lower bound, and one on all the live states for the upper. Inverse iteration
    from h brings f near the eigenfunction that decays most slowly."""
    equations, f, ratio = on(live), np.zeros(len(live)), np.zeros(len(h))
    f[live] = np.maximum(h / (h.max() or 1), _LEAST)
    for _ in range(min(_ROUNDS, int(_ROUND_BUDGET / len(equations.listing.target)))):
        runtime.checkpoint()
        v = np.abs(equations.estimate(f))[live]
        if not 0 < v.max() < math.inf:
            break
        before, ratio = ratio, f[live] / np.maximum(v, _LEAST**2 * v.max())
        f[live] = np.maximum(v / v.max(), _LEAST)
        if (np.abs(ratio - before) <= _STILL * ratio).all():
            break
    upper, slow = _mode(equations, live, f, speed), live.copy()
    slow[live] = ratio <= _FASTER * ratio.min()
    return [upper if slow[live].all() else _mode(on(slow), live, f, speed), upper]


class Tail:
    """`v` holds, as in `Jumps.start`, the means of P(N <= n) and of h_n over the `window` values of
    n from m on. A window of one period evens out a periodic chain; continuous time needs none."""

    def __init__(
        self, jumps: Jumps, v: Floats, m: int, window: int, found: list[Mode], watched: Ints
    ) -> None:
        self._continuous, self._m, self._window = jumps.continuous, m, window
        self._so_far, h = Box(*v[watched, :2].T), Box(*v[: jumps.size, 2:].T)
        lower, upper = found
        least = calculate(lambda h, v: h / v, h, lower.v).low[lower.kept].min()
        most = calculate(lambda h, v: h / v, h, upper.v).high.max()
        low = calculate(lambda c, v: c * v, Box.point(least), lower.v.columns(watched)).low
        high = calculate(lambda c, v: c * v, Box.point(most), upper.v.columns(watched)).high
        self._first = Box(np.maximum(low, 0), high)
        self._rates = lower.fastest, upper.slowest
        self.spread = float(np.max(1 - low / high) + 1 - upper.slowest / lower.fastest)

    def covers(self, ticks: float) -> bool:
        if self._continuous:
            return ticks - Poisson.reach(ticks) >= self._m
        return ticks >= self._m + self._window

    def _end(self, ticks: float, so_far: arb, rest: arb, rate: float, upper: bool) -> arb:
        """From the bound so_far + rest (1 - (1 - rate)^j) on P(N <= m + j)."""
        m, mean, decay = self._m, arb(ticks), (-arb(rate)).log1p()
        if not self._continuous:
            return so_far - rest * ((mean - m - (0 if upper else self._window - 1)) * decay).expm1()
        fewer = (-((mean - m) ** 2) / (2 * mean)).exp()  # at least the chance of under m jumps
        mixed = so_far - rest * (-mean * rate - m * decay).expm1()
        return mixed + fewer * (rest * (-m * decay).exp() if upper else -abs(so_far))

    @precision()
    def within(self, ticks: float, k: int, ever: Box) -> tuple[float, float]:
        """From the kth watched state, at a time that is covered. An end may be infinite. Each is
        the better of what has stopped so far plus what follows, and `ever` less what is left."""
        fast, slow = self._rates
        least, most = arb(self._first.low[k]) / fast, arb(self._first.high[k]) / slow
        lower = (self._so_far.low[k], least, fast), (arb(ever.low[k]) - most, most, slow)
        upper = (self._so_far.high[k], most, slow), (arb(ever.high[k]) - least, least, fast)
        return (
            max(below(self._end(ticks, arb(a), b, rate, False)) for a, b, rate in lower),
            min(above(self._end(ticks, arb(a), b, rate, True)) for a, b, rate in upper),
        )
