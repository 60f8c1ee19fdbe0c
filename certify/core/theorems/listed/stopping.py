"""The law of the stopping time T on the listed states. docs/stopping-times.md has the proofs."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from certify.core import Bools, Floats, NotCertified, OutOfTime
from certify.core.engines import Equations, Function, Listing, Solver, reaching
from certify.core.engines.absorption.jumps import Jumps
from certify.core.engines.absorption.law import Absorption
from certify.core.engines.matrix.rare import enclosed
from certify.core.graph import Node, apply
from certify.core.interval import Box
from certify.core.tape import calculate
from certify.core.theorems.stopping import LawAt, LawKeys, Span, quantile_from_below

# Any values of these are sound.
HORIZON = 2.0**500  # quantiles are sought up to here
_ROOM = 0.25  # of its width, by which a run widens an enclosure: a check may add in another order
_WIDE = 1e-7  # a relative width at which the second formula for the variance is tried too


def _reaching(listing: Listing, goal: Bools, edges: Bools | None = None) -> Bools:
    return reaching(listing, goal, edges) if goal.any() else goal


class ListedLaw:
    """A live state may yet stop, and a lost one never can. Starts are numbered as in `at`.
    `failure` is why some claim is missing, if one is."""

    def __init__(self, listing: Listing, until: Node, solver: Solver, issuing: bool) -> None:
        self.listing, self._solver, self._room = listing, solver, _ROOM * issuing
        self.going = listing.values(until).low == 0  # past a box's edge it may be undecided
        self._live = self.going & _reaching(listing, ~self.going)
        self._lost = self.going & ~self._live
        self._watched = np.unique(listing.starts[self._live[listing.starts]])
        self._equations: dict[bytes, Equations] = {}
        self.failure: NotCertified | None = None

    def _on(self, free: Bools) -> Equations:
        if (key := free.tobytes()) not in self._equations:
            whole = self._live.tobytes()  # each holds a factorisation, so no more than two are kept
            self._equations = {k: e for k, e in self._equations.items() if k == whole}
            self._equations[key] = Equations(self.listing, free, self._solver)
        return self._equations[key]

    def _roomy(self, low: float, high: float) -> tuple[float, float]:
        room = self._room * (high - low) if low < high < math.inf else 0.0
        return max(low - room, 0.0), high + room

    @functools.cached_property
    def ever(self) -> Box:
        """Encloses P(T < inf) at each state."""
        doubtful = ~_reaching(self.listing, ~self.going, self.listing.weight.low > 0)
        known = Box(*np.array([~_reaching(self.listing, doubtful), ~self._lost], np.float64))
        if self._lost.any() and self._live.any():
            with suppress(NotCertified):
                equations = self._on(self._live)
                return known.meet(enclosed(equations, equations.zero, Box.point(~self.going)))
        return known

    def ending_in(self, goal: Bools) -> Floats:
        """From each start, at least the chance of stopping in the goal."""
        equations = self._on(self._live)
        ends = enclosed(equations, equations.zero, Box.point(goal)).columns(self.listing.starts)
        return np.asarray(ends.high + self._room * (ends.high - ends.low))

    @functools.cached_property
    def _absorption(self) -> Absorption:
        jumps = Jumps(self.listing, self.going, self._live)
        ever = self.ever.columns(self._watched)
        return Absorption(jumps, jumps.place[self._watched], ever, self._on)

    def limit(self, cost: float) -> None:
        """From now on, spend no more than this on further jumps."""
        if len(self._watched):
            self._absorption.budget = min(self._absorption.budget, self._absorption.spent + cost)

    def within(self, k: int, t: float) -> tuple[float, float]:
        """Encloses P(T <= t) from start k."""
        if not self._live[state := self.listing.starts[k]]:
            return (0.0, 0.0) if self.going[state] else (1.0, 1.0)
        row = int(np.searchsorted(self._watched, state))
        low, high = self._roomy(*self._absorption.within(t, row))
        return low, min(high, 1.0)

    def quantile(self, k: int, level: float) -> Span:
        if self._roomy(*map(float, self.ever.columns(self.listing.starts[k])))[1] < level:
            return Span.of(math.inf, math.inf)
        whole = self.listing.chain.speed is None
        enclose = functools.cache(functools.partial(self.within, k))
        return quantile_from_below(enclose, level, whole, HORIZON)

    @functools.cached_property
    def _sd(self) -> Box:
        """With u = E T, the variance is the expected sum of (u(X') - u(X) + 1)^2, without the 1 in
        continuous time. It is also E T^2 - u^2, where the reward 2u - 1, or 2u, gives E T^2."""
        listing, step = self.listing, float(self.listing.chain.speed is None)
        free = self.going & ~_reaching(listing, self._lost)
        equations = self._on(free)
        u = enclosed(equations, Box.point(free), equations.zero)
        u = Box(*(np.where(free, end, 0) for end in u))
        steps = Box.point(np.full(len(listing.target), step))
        spread = listing.change(Function.of(u), steps, squared=True)
        variance = enclosed(equations, spread, equations.zero)
        if (variance.high - variance.low > _WIDE * variance.high)[listing.starts].any():
            with suppress(NotCertified):
                second = enclosed(equations, calculate(lambda u: 2 * u - step, u), equations.zero)
                variance = variance.meet(calculate(lambda a, u: a - u * u, second, u))
        sd = calculate(lambda v: apply("sqrt", apply("max", v, 0)), variance)
        return Box(np.where(free, sd.low, 0), np.where(free, sd.high, math.inf))

    @functools.cached_property
    def _may_never_stop(self) -> Bools:
        return _reaching(self.listing, self._lost, self.listing.weight.low > 0)

    def sd(self, k: int) -> Span:
        if self._may_never_stop[state := self.listing.starts[k]]:
            return Span.of(math.inf, math.inf)
        return Span.of(*self._roomy(*map(float, self._sd.columns(state))))

    def _claim(self, find: Callable[..., Span], *entry: float) -> Span | None:
        """An entry that fails leaves the others standing."""
        try:
            return None if isinstance(self.failure, OutOfTime) else find(*entry)
        except NotCertified as failure:
            self.failure = failure
            return None

    def claims(self, keys: LawKeys, starts: int) -> list[LawAt]:
        def within(k: int, t: float) -> Span:
            return Span.of(*self.within(k, t))

        return [
            LawAt(
                sd=self._claim(self.sd, k) if keys.sd else None,
                within=[self._claim(within, k, t) for t in keys.within],
                quantiles=[self._claim(self.quantile, k, q) for q in keys.quantiles],
            )
            if self.going[self.listing.starts[k]]
            else LawAt.stopped(keys)
            for k in range(starts)
        ]
