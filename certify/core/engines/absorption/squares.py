"""P(T <= t) from the matrices for 1, 2, 4, ... ticks, for a chain with few states.

A tick is a step, or in continuous time 1 / speed. The relative width grows with the ticks, but not
where the chain merely waits: each diagonal entry is also 1 less the rest of its row.
"""

from __future__ import annotations

import numpy as np

from certify.core import runtime
from certify.core.engines.absorption.jumps import Jumps, Poisson, outward, rest
from certify.core.interval import Box

MOST_STATES, MOST_TICKS = 1024, 2.0**53  # the matrices then take at most 0.9 GB


def _tightened(matrix: Box) -> Box:
    stay = Box(*(end.diagonal().copy() for end in matrix))
    for end in matrix:
        np.fill_diagonal(end, 0)
    others = outward(matrix.low.sum(axis=1), matrix.high.sum(axis=1), _terms(matrix))
    for end, value in zip(matrix, stay.meet(rest(others)), strict=True):
        np.fill_diagonal(end, value)
        end[-2:] = np.eye(2, len(end), len(end) - 2)
    return matrix


def _terms(matrix: Box) -> int:
    """Adding 0 is exact, so only the other terms of a row count."""
    return int(np.count_nonzero(matrix.high, axis=1).max())


class Squares:
    def __init__(self, jumps: Jumps) -> None:
        from scipy import sparse

        self._jumps, rows = jumps, jumps.size + 2
        low, high = (sparse.csr_array((e, jumps.column, jumps.first)) for e in jumps.entries)
        if not jumps.continuous:
            self._powers = [Box(low.toarray(), high.toarray())]
            return
        counts, terms = Poisson.of(1.0), int(np.diff(jumps.first).max())
        power, tick, early = Box.point(np.eye(rows)), np.zeros((2, rows, rows)), []
        for least, most in zip(*counts.weights, strict=True):
            runtime.checkpoint()
            early.append(np.array(power.columns(jumps.size)))
            tick += least * power.low, most * power.high
            power = outward(low @ power.low, high @ power.high, terms)
        self._early = Box(*np.stack(early, axis=1))  # P(N <= n), for n = 0, 1, ...
        self._powers = [_tightened(outward(tick[0], tick[1] + counts.missing, len(early) + 1))]

    def _power(self, k: int) -> Box:
        while len(self._powers) <= k:
            runtime.checkpoint()
            low, high = last = self._powers[-1]
            self._powers.append(_tightened(outward(low @ low, high @ high, _terms(last))))
        return self._powers[k]

    def within(self, ticks: float) -> Box:
        """At each row, for at most MOST_TICKS."""
        whole, rows = int(ticks), self._jumps.size + 2
        v = Box.point(np.arange(rows) == self._jumps.size)
        if ticks > whole:
            v = Poisson.of(ticks - whole).mixture(self._early)
        for k in range(whole.bit_length()):
            if whole >> k & 1:
                low, high = self._power(k)
                v = outward(low @ v.low, high @ v.high, rows)
        return v
