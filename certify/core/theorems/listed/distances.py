"""The total-variation distance d(t) from a listed chain's law to its stationary law.

d never grows. So the law is carried forward until d is within the tolerance, and the last stride is
bisected. If m ticks shrink the difference of any two laws by a factor c_1, and jm ticks by c_j,
then d(s + jm) <= d(s) c_j, which gives a geometric bound.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from flint import arb

from certify.core import Floats, NotCertified, OutOfTime, TooLarge
from certify.core.engines import (
    LARGEST_DENSE,
    ROUND_UP,
    Cycles,
    Flow,
    Rounded,
    Solver,
    Step,
    explore,
)
from certify.core.interval import EPSILON, Bracket, above
from certify.core.model import Chain, Question, precision
from certify.core.theorems.convergence import GeometricBound

# These decide the cost and the tightness, and any values are sound.
_STRIDE_BITS, _FEW_ROWS = (
    {True: 5, False: 2},
    256,
)  # strides to a doubling of t, for few rows or many
_RESOLUTION_BITS = 13  # of a continuous time
_SHRINKS, _BLOCKS = 0.05, 10  # the c_1 that is sought, and the largest j
_LATER_BITS = 3  # without the whole matrix, m is at most 2 to this power times the mixing time


@dataclass(frozen=True)
class _Point:
    ticks: int
    laws: Rounded
    distance: Bracket


def _start(chain: Chain, question: Question, solver: Solver) -> tuple[Cycles, Rounded]:
    """The list of states, and one row for each law to start from."""
    if question.start is None:
        if math.prod((chain.high - chain.low + 1).tolist()) > LARGEST_DENSE:
            advice = "Give a `start`."
            raise TooLarge(f"every start is followed only up to {LARGEST_DENSE:,} states", advice)
        listing = explore(chain, None)
        return Cycles(listing, solver), Rounded(np.eye(listing.size), 0.0)
    drawing = Chain(chain.axes, chain.noise + question.start_noise, question.start)
    first = Step(drawing)(np.clip(0, chain.low, chain.high)[:, None], strict=True)
    listing, (low, high) = explore(chain, first.following), first.weight
    error = ((high - low).sum() + len(low) * EPSILON) * ROUND_UP
    return Cycles(listing, solver), Rounded(
        np.bincount(listing.starts, low, listing.size)[None], error
    )


class Distances:
    """`curve` holds an enclosure of d at each of some rising times."""

    def __init__(self, chain: Chain, question: Question, solver: Solver) -> None:
        if not chain.integer.all():
            raise NotCertified("only integer states can be listed")
        self.cycles, start = _start(chain, question, solver)
        if self.cycles.classes.number > 1 or self.cycles.periods[0] > 1:
            raise NotCertified(
                f"the chain has {self.cycles.describe()}, so no one law is the limit from every "
                "state that it can reach"
            )
        self.flow, self.law = Flow(self.cycles.listing), self.cycles.law()
        self._law_error = self._stationary_error()
        self._last = self._point(0, start)
        self.curve = [(0, self._last.distance)]

    def _stationary_error(self) -> float:
        """For a set's indicator, Poisson's solution is at most the mean time to the anchor. Summing
        it against law Q gives the set's error, but for the law's total being not quite 1."""
        flow, law, time = self.flow, self.law, self.cycles.time.high
        total = abs(math.fsum(law) - 1) + EPSILON
        moved = Rounded(law, total).times(flow.jump, flow.terms)
        defect = (np.abs(moved.rows - law) * time).sum() + moved.error * time.max()
        error = float((flow.speed * defect + total) * ROUND_UP)
        if not (error < 1 and (law >= 0).all()):
            raise NotCertified("the stationary law is too sensitive to rounding to be enclosed")
        return error

    def _point(self, ticks: int, laws: Rounded) -> _Point:
        seen, error = (
            np.abs(laws.rows - self.law).sum(axis=1).max() / 2,
            laws.error / 2 + self._law_error,
        )
        error = (error + (len(self.law) + 4) * EPSILON * seen) * ROUND_UP
        if not error < 1:
            raise NotCertified("the chain mixes too slowly for its law to be enclosed in doubles")
        return _Point(
            ticks, laws, Bracket(max(float(seen - error), 0), min(float(seen + error), 1))
        )

    def _after(self, point: _Point, k: int) -> _Point:
        return self._point(point.ticks + 2**k, self.flow.advance(point.laws, k))

    def _stride(self) -> int:
        bits = _STRIDE_BITS[len(self._last.laws.rows) <= _FEW_ROWS]
        k = max(self._last.ticks.bit_length() - bits, 0)
        self._last = self._after(self._last, k)
        self.curve.append((self._last.ticks, self._last.distance))
        return k

    def within(self, tolerance: float) -> tuple[int, int | None]:
        """A tick from which d is at most the tolerance, and an earlier one at which it is not."""
        before, k = None, 0
        while (distance := self._last.distance).upper > tolerance:
            if distance.lower == 0 and self._last.laws.error + self._law_error > tolerance:
                raise NotCertified("the tolerance is below what rounding lets the tool resolve")
            before, k = self._last, self._stride()
        if before is None:
            return 0, None
        after = self._last.ticks
        finest = max(after.bit_length() - _RESOLUTION_BITS, 0) if self.flow.continuous else 0
        for j in reversed(range(finest, k)):
            if (middle := self._after(before, j)).distance.upper > tolerance:
                before = middle
            else:
                after = middle.ticks
        return after, before.ticks if before.distance.lower > tolerance else None

    def _by_powers(self, k: int) -> tuple[int, list[float]]:
        """Taking any one row from every row of P^m does not change its action on a difference of
        laws. So c_j is at most the largest absolute row sum of the jth power of what is left."""
        rounding = (self.flow.size + 2) * EPSILON

        def norm(matrix: Floats) -> float:
            return float(np.abs(matrix).sum(axis=1).max()) * ROUND_UP

        while norm(left := (power := self.flow.power(k)).rows - self.law) > _SHRINKS:
            if power.error > _SHRINKS:
                break
            k += 1
        size, first = norm(left), (power.error + EPSILON * norm(left)) * ROUND_UP
        product, error, factors = left, first, [size + first]
        while len(factors) < _BLOCKS and norm(product) > error:
            error = (error * (size + first) + norm(product) * (first + rounding * size)) * ROUND_UP
            product, error = product @ left, error + 1e-290
            factors.append(norm(product) + error)
        return k, [factor * ROUND_UP for factor in factors]

    def _by_the_anchor(self, k: int) -> tuple[int, list[float]]:
        """Doeblin's bound: c_1 is at most 1 less the least chance of being at the anchor."""
        (anchor,) = self.cycles.anchors
        chance = self.flow.advance(
            Rounded(1.0 * (np.arange(self.flow.size) == anchor)[None], 0.0), 0, True
        )
        for j in range(k + _LATER_BITS):
            chance = self.flow.advance(chance, j, backwards=True)
            if (least := chance.rows.min() - chance.error * ROUND_UP) > self.law[anchor] / 2:
                break
        return j + 1, [float(1 - least) + 2 * EPSILON]

    def bound(self, whole: int) -> GeometricBound | None:
        """A geometric bound on d. The whole matrix is used for up to `whole` states."""
        k = max(self._last.ticks - 1, 0).bit_length()
        try:
            k, factors = (self._by_powers if self.flow.size <= whole else self._by_the_anchor)(k)
            while factors[-1] < 1 and self._last.ticks < 2**k:
                self._stride()
        except OutOfTime:
            raise
        except NotCertified:
            return None
        with precision():
            tick, gap = arb(self.flow.tick), not self.flow.continuous
            rate = above(arb(factors[-1]) ** (1 / (len(factors) * 2**k * tick)))
            if not 0 < rate < 1:
                return None
            blocks = max(
                above(c / arb(rate) ** (j * 2**k * tick))
                for j, c in enumerate([1.0, *factors[:-1]])
            )
            ends = [min(ticks, 2**k) for ticks, _ in self.curve[1:]]
            within = max(
                above(d.upper / arb(rate) ** ((end - gap) * tick))
                for (ticks, d), end in zip(self.curve, ends, strict=False)
                if ticks < 2**k
            )
            constant = above(arb(blocks) * within)
        return GeometricBound(rate=rate, premultiplier=constant) if constant < math.inf else None

    def time(self, ticks: int) -> float:
        return ticks * self.flow.tick if self.flow.continuous else ticks
