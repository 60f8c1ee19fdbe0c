"""Laws and functions carried forward in time, in floating point with a bound on the error.

An error is a bound on the l1 norm of each row's difference from the truth. A stochastic matrix does
not enlarge it. A product whose sums have k terms, in any order, errs by at most k EPSILON times the
product of the two norms; two more terms cover underflow.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from certify.core import TooLarge, runtime
from certify.core.engines.matrix.listing import Listing
from certify.core.interval import EPSILON, above
from certify.core.model import precision

ROUND_UP = 1 + 2.0**-20  # covers the rounding in a sum of up to 2^30 nonnegative terms
LARGEST_DENSE = 4096  # states, for which a power of the matrix is held in full
_MOST_HELD = 1 << 28  # numbers, in all the powers
_FLUSHED = 1e-150  # smaller entries are dropped, since subnormal numbers are slow

# These decide the cost and the resolution, and any values are sound.
_TICKS_A_JUMP = 256  # a power of 2; in continuous time, the ticks in a mean time between jumps
_LONGEST_SERIES, _DEVIATIONS = 4096, 9  # in jumps; where the Poisson weights are cut
_DENSE_SPEED, _CALL_COST = 20, 5000  # operations that cost as much as a sparse one; a call's cost
_BUDGET = 4e10  # sparse operations


class Rounded(NamedTuple):
    """Near the rows of a stochastic matrix."""

    rows: Any
    error: float

    def times(self, other: Rounded, terms: int) -> Rounded:
        added = (1 + self.error) * (other.error + (terms + 2) * EPSILON * (1 + other.error))
        return Rounded(self.rows @ other.rows, (self.error + added) * (1 + 8 * EPSILON))


class Flow:
    """Time passes in whole ticks. A tick is a step, or in continuous time a power of 2.

    `jump` is the matrix I + Q / `speed`, which for a chain with steps is P.
    """

    def __init__(self, listing: Listing) -> None:
        from scipy import sparse

        self.size, self.continuous = listing.size, listing.chain.speed is not None
        low, high = (end * (listing.source != listing.target) for end in listing.weight)
        self.speed = self.tick = 1.0
        if self.continuous:
            fastest = np.bincount(listing.source, high).max() * ROUND_UP
            self.speed = 2.0 ** math.frexp(max(fastest, _FLUSHED))[1]
            self.tick = 1 / (_TICKS_A_JUMP * self.speed)
        moves = listing.matrix(low / self.speed)
        matrix = moves + sparse.diags_array(np.maximum(1 - moves.sum(axis=1), 0))
        # A row errs by its intervals' widths, as much again on the diagonal, and by rounding.
        widths = np.bincount(listing.source, high - low).max() / self.speed * ROUND_UP
        self.jump = Rounded(matrix, 2 * (widths + (np.diff(listing.first).max() + 2) * EPSILON))
        self.terms = int(max(np.bincount(matrix.indices).max(), np.diff(matrix.indptr).max()))
        self._transposed, self._powers, self._spent = matrix.T.tocsr(), list[Rounded](), 0.0

    def _jumped(self, laws: Rounded, backwards: bool) -> Rounded:
        """The laws are held as columns here. A function's error is in the largest entry."""
        matrix = Rounded(self.jump.rows if backwards else self._transposed, self.jump.error)
        return matrix.times(laws, self.terms)

    @precision()
    def _series(self, laws: Rounded, jumps: float, backwards: bool) -> Rounded:
        """The mixture of the laws after a Poisson number of jumps, whose mean is `jumps`."""
        count = math.ceil(jumps + _DEVIATIONS * (math.sqrt(jumps) + 1))
        mass, missing, mixed = (-arb(jumps)).exp(), arb(1), np.zeros_like(laws.rows)
        slip = arb(0)
        for k in range(1, count + 1):
            if (weight := float(mass)) > _FLUSHED:
                mixed += weight * laws.rows
                missing, slip = missing - mass, slip + abs(mass - weight)
            mass, laws = mass * jumps / k, self._jumped(laws, backwards)
        added = (1 + laws.error) * (above(missing + slip) + (count + 2) * EPSILON * ROUND_UP)
        return Rounded(mixed, (laws.error + added) * (1 + 8 * EPSILON))

    def _sparse(self, laws: Rounded, ticks: int, backwards: bool = False) -> Rounded:
        laws, piece = Rounded(np.ascontiguousarray(laws.rows.T), laws.error), 1
        if self.continuous:
            piece = _LONGEST_SERIES * _TICKS_A_JUMP
        for done in range(0, ticks, piece):
            runtime.checkpoint()
            if self.continuous:
                laws = self._series(laws, min(piece, ticks - done) / _TICKS_A_JUMP, backwards)
            else:
                laws = self._jumped(laws, backwards)
        return Rounded(laws.rows.T, laws.error)

    def power(self, k: int) -> Rounded:
        """The matrix for 2^k ticks."""
        while len(self._powers) <= k:
            runtime.checkpoint()
            if self._powers:
                found = self._powers[-1].times(self._powers[-1], self.size)
            else:
                found = self._sparse(Rounded(np.eye(self.size), 0.0), 1)
            found.rows[found.rows < _FLUSHED] = 0
            self._powers.append(found)
            if self.size**2 * len(self._powers) > _MOST_HELD:
                raise TooLarge("the powers of the transition matrix would not fit in memory")
        return self._powers[k]

    def advance(self, laws: Rounded, k: int, backwards: bool = False) -> Rounded:
        """Each row is a law, and is moved on by 2^k ticks. With `backwards`, the one row is a
        function between 0 and 1, and becomes its expectation 2^k ticks later."""
        jumps = 2**k / _TICKS_A_JUMP + 2 * _DEVIATIONS if self.continuous else 2**k
        cost = jumps * (len(laws.rows) * self.jump.rows.nnz + _CALL_COST)
        squarings = max(k + 1 - len(self._powers), 0)
        dense = self.size**2 * (len(laws.rows) + self.size * squarings / 2) / _DENSE_SPEED
        if self.size <= LARGEST_DENSE and dense < cost and not backwards:
            return laws.times(self.power(k), self.size)
        self._spent += cost
        if self._spent > _BUDGET:
            raise TooLarge("the chain mixes too slowly for its law to be followed step by step")
        return self._sparse(laws, 2**k, backwards)
