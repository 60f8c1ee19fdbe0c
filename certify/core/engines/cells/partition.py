"""A binary tree of intervals of one noise law, grown on demand, with moments from Arb."""

from __future__ import annotations

import functools
import math
import threading

import numpy as np

from certify.core import Floats, Ints
from certify.core.interval import above, below
from certify.core.model import Law, precision

# Rows of `Partition.table`. SPREAD bounds E|Z - mean| given the interval, and is 0 on an atom.
ROWS = 9
LOW, HIGH, MASS_LOW, MASS_HIGH, MEAN_LOW, MEAN_HIGH, SPREAD, VAR_LOW, VAR_HIGH = range(ROWS)
_FARTHEST_CUT = 3  # from an interval's mean, in spreads; any cut inside the interval is sound


class Partition:
    """Column 0 is the whole interval. The two children of a column share out its probability."""

    def __init__(self, law: Law, low: float, high: float) -> None:
        self._law = law
        self._lock = threading.Lock()
        self._first_child = np.zeros(1, dtype=np.int64)
        self._size = 1
        self.table: Floats = np.array([self._describe(low, high)]).T

    @precision()
    def _describe(self, low: float, high: float) -> list[float]:
        mass, first, second = self._law.moments(low, high)
        mean = first / mass
        ball = second / mass - mean * mean
        variance = [max(below(ball), 0.0), max(above(ball), 0.0)]
        # E|Z - mean| is at most half the width, and at most the deviation. Each takes two roundings
        # of 2^-53, which 2^-50 covers. The terms added cover underflow, and keep the spread
        # positive unless the interval is a single value.
        half = (high - low) / 2 * (1 + 2.0**-50)
        deviation = math.sqrt(variance[1]) * (1 + 2.0**-50)
        spread = min(half + 1e-300, deviation + 1e-150) if high > low else 0.0
        masses = [max(below(mass), 0.0), min(above(mass), 1.0)]
        return [
            low,
            high,
            *masses,
            max(below(mean), low),
            min(above(mean), high),
            spread,
            *variance,
        ]

    def _halves(self, column: int) -> list[list[float]]:
        low, high, _, _, mean_low, mean_high, spread, _, _ = self.table[:, column].tolist()
        mean, reach = mean_low / 2 + mean_high / 2, _FARTHEST_CUT * spread
        cut = min(max(low / 2 + high / 2, mean - reach, low), mean + reach, high)
        left, right = cut, cut
        if (atoms := self._law.atoms) is not None:
            after = int(np.searchsorted(atoms, min(cut, math.nextafter(high, low)), "right"))
            left, right = float(atoms[after - 1]), float(atoms[after])
        elif self._law.discrete:
            left = min(math.floor(cut), high - 1)
            right = left + 1
        return [self._describe(low, left), self._describe(right, high)]

    def children(self, columns: Ints) -> Ints:
        """The first child of each column; the second follows it. None may be a single value."""
        with self._lock:
            missing = np.unique(columns[self._first_child[columns] == 0])
            if len(missing):
                end = self._size + 2 * len(missing)
                if end > self.table.shape[1]:
                    self.table = np.pad(self.table, ((0, 0), (0, end)))
                    self._first_child = np.pad(self._first_child, (0, end))
                halves = [half for column in missing for half in self._halves(column)]
                self.table[:, self._size : end] = np.array(halves).T
                self._first_child[missing] = np.arange(self._size, end, 2)
                self._size = end
            return self._first_child[columns]


@functools.lru_cache(maxsize=64)
def partition(law: Law, low: float, high: float) -> Partition:
    return Partition(law, low, high)
