"""P(T <= t) from some listed states: jump by jump at first, and later by a tail or by squares."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from certify.core import Bools, Ints, NotCertified, OutOfTime, runtime
from certify.core.engines.absorption import squares
from certify.core.engines.absorption.jumps import Jumps, Poisson, outward
from certify.core.engines.absorption.tail import Mode, Tail, modes
from certify.core.engines.matrix.equations import Equations
from certify.core.interval import Box

# These decide the cost and the tightness, and any values are sound. A cost counts the entries of
# the matrix that jumps visit, and 2^30 of them take about a second.
_BUDGET, _BUDGET_WITH_SQUARES, _ALL_THE_WAY, _AT_ONCE = 2.0**34, 2.0**29, 2.0**28, 2**24
_MOST_HELD = 1 << 23  # enclosures, over all jumps and starts
_FIRST_TAIL, _EARLIEST_TAIL, _COST_BEFORE_TAIL = 4096, 64, 2**26  # in jumps, and as a cost
_SQUARING_COST = 4  # of all the squares, for each cube of the number of states
_LONGEST_WINDOW = 1024
_TIGHT, _NARROW, _STALLED = 1e-11, 1e-8, 1e-4  # relative widths


class Absorption:
    """`watched` are live rows, `ever` encloses their chances of ever stopping, and `on` gives
    the equations for some free states. Lowering `budget` limits further work."""

    def __init__(
        self, jumps: Jumps, watched: Ints, ever: Box, on: Callable[[Bools], Equations]
    ) -> None:
        self.jumps, self._watched, self._ever, self._on = jumps, watched, ever, on
        self.budget, self._cost = _BUDGET, len(jumps.column) + 2 * jumps.size
        self._v, self._held, self._count = jumps.start(), np.zeros((2, 1, len(watched))), 0
        self._next_tail = min(_FIRST_TAIL, max(_EARLIEST_TAIL, _COST_BEFORE_TAIL // self._cost))
        self._most_held = _MOST_HELD // len(watched)
        self._modes: list[Mode] = []
        self._tail: Tail | None = None
        self._settled = False
        self._squares: squares.Squares | None = None
        self._squared: dict[float, Box] = {}

    @property
    def spent(self) -> float:
        return float(self._count * self._cost)

    def _advance(self, count: int) -> None:
        if (end := self._count + count + 1) > self._held.shape[1]:
            held = np.empty((2, end + min(end // 2, self._most_held), len(self._watched)))
            held[:, : self._count + 1], self._held = self._held[:, : self._count + 1], held
        while self._count + 1 < end:
            runtime.checkpoint()
            piece = min(end - 1 - self._count, _AT_ONCE // self._cost + 1)
            found = self.jumps.advance(self._v, piece, self._watched)
            self._held[:, self._count + 1 : self._count + 1 + piece] = found
            self._count += piece

    def _fit_tail(self) -> None:
        jumps, m, total = self.jumps, self._count, self._v.copy()
        window = 1 if jumps.continuous else min(jumps.period(), _LONGEST_WINDOW, m)
        for _ in range(window - 1):
            self._advance(1)
            total += self._v
        mean = np.empty_like(total)
        mean[:, ::2], mean[:, 1::2] = outward(
            total[:, ::2] / window, total[:, 1::2] / window, window
        )
        self._next_tail = 2 * self._count
        try:
            if not self._modes or self._modes[0].fastest > self._modes[1].slowest * (1 + _TIGHT):
                live = jumps.place < jumps.size
                self._modes = modes(self._on, live, mean[: jumps.size, 3], jumps.speed)
        except OutOfTime:
            raise
        except NotCertified:
            return
        before = self._tail.spread if self._tail else math.inf
        self._tail = tail = Tail(jumps, mean, m, window, self._modes, self._watched)
        self._settled = tail.spread <= _TIGHT or before / 2 < tail.spread <= _STALLED

    def _by_squares(self, ticks: float) -> Box:
        self._squares = self._squares or squares.Squares(self.jumps)
        if ticks not in self._squared:
            if len(self._squared) > self._most_held // 2:
                self._squared.clear()
            self._squared[ticks] = self._squares.within(ticks).columns(self._watched)
        return self._squared[ticks]

    def _by_jumps(self, ticks: float, k: int) -> tuple[float, float]:
        held = Box(*self._held[:, : self._count + 1, k])
        if self.jumps.continuous:
            counts = Poisson.of(ticks)
            held = counts.mixture(held.rows(slice(counts.first, None)))
            return float(held.low), float(held.high)
        return float(held.low[int(ticks)]), float(held.high[int(ticks)])

    def _ticks_reached(self) -> float:
        margin = Poisson.reach(self._count) + 1 if self.jumps.continuous else 0
        return max(self._count - margin, 0.0)

    def within(self, t: float, k: int) -> tuple[float, float]:
        """Encloses P(T <= t) from the kth watched state, with as much work as that needs."""
        jumps, ceiling, ticks = self.jumps, float(self._ever.high[k]), t * self.jumps.speed
        if t == 0:
            return 0.0, 0.0
        if not (ticks / jumps.speed == t and ticks < math.inf):  # the product was not exact
            return 0.0, ceiling
        needed = ticks + Poisson.reach(ticks) * jumps.continuous
        while needed > self._count:
            low, high = self._by_jumps(early, k) if (early := self._ticks_reached()) else (0, 0)
            done, high = ceiling - low <= _TIGHT * low + 4 * (high - low), ceiling
            budget, settled = self.budget, False
            if self._tail and self._tail.covers(ticks):
                ends = self._tail.within(ticks, k, self._ever)
                low, high, settled = max(low, ends[0]), min(high, ends[1]), self._settled
                done = done or (settled and high - low <= _NARROW * low)
            late = self._tail or self._next_tail > _FIRST_TAIL
            worthwhile = self.spent >= min(_SQUARING_COST * jumps.size**3, _BUDGET_WITH_SQUARES)
            if not done and late and worthwhile and jumps.size <= squares.MOST_STATES:
                least, most = self._by_squares(min(ticks, squares.MOST_TICKS)).columns(k)
                low = max(low, float(least))
                high = min(high, float(most)) if ticks <= squares.MOST_TICKS else high
                done, budget = high - low <= _NARROW * low, min(budget, _BUDGET_WITH_SQUARES)
            # Once the tail has settled, further jumps help only if they go all the way.
            done = done or (settled and needed > min(_ALL_THE_WAY / self._cost, self._most_held))
            most_jumps = min(budget // self._cost, self._most_held)
            if done or self._count >= most_jumps:
                return low, high
            self._advance(math.ceil(min(needed, self._next_tail, most_jumps)) - self._count)
            if self._count >= min(self._next_tail, most_jumps):
                self._fit_tail()
        low, high = self._by_jumps(ticks, k)
        return low, min(high, ceiling)
