"""A listed chain as two nonnegative matrices that enclose one jump, and products with them.

No sum here has terms of both signs, so even a tiny probability keeps its relative accuracy. Every
positive number is kept at or above `FLOOR`: no product underflows, and a computed 0 is exact.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from certify.core import Bools, Floats, Ints, NotCertified
from certify.core.engines.matrix.listing import Listing
from certify.core.interval import EPSILON, Box
from certify.core.tape import compiled

FLOOR = 1e-150
_FASTEST = 1e100  # rates are kept within this factor of 1, so that no time overflows
_DEVIATIONS, _MARGIN = 15, 60  # where the Poisson weights are cut; any values are sound


def outward(low: Floats, high: Floats, terms: int | Ints) -> Box:
    """Encloses probabilities, whose ends were computed as sums of so many nonnegative products."""
    slack = (terms + 2) * EPSILON
    low, high = low * (1 - slack), high * (1 + slack)
    return Box(np.where(low < FLOOR, 0, low), np.where(high > 0, high.clip(FLOOR, 1), 0))


def rest(others: Box) -> Box:
    """Encloses 1 less a probability."""
    return outward(np.maximum(1 - others.high, 0), 1 - others.low, 0)


def _totals(group: Ints, weight: Box, groups: int) -> Box:
    low, high = (np.bincount(group, end, groups).astype(np.float64) for end in weight)
    return outward(low, high, np.bincount(group, minlength=groups))


class Poisson(NamedTuple):
    """The probabilities of `first` and the counts after it. The others total at most `missing`."""

    first: int
    weights: Box
    missing: float

    @staticmethod
    def reach(mean: float) -> float:
        return _DEVIATIONS * math.sqrt(mean) + _MARGIN

    @staticmethod
    def of(mean: float) -> Poisson:
        """The weights are found relative to that of the mode, from which they fall both ways."""
        mode, reach = int(mean), int(Poisson.reach(mean))
        first = max(mode - reach, 0)
        down = np.cumprod(np.arange(mode, first, -1) / mean)[::-1]
        w = np.concatenate([down, [1], np.cumprod(mean / np.arange(mode + 1, mode + reach + 1))])
        # There are `first` terms below w[0]. Past w[-1], the ratio is at most mean / (mean + 1).
        missing = 2 * (first * w[0] + (mean + 1) * w[-1]) + FLOOR
        total = w.sum()
        weights = outward(w / (total + missing), w / total + FLOOR, 4 * len(w))
        return Poisson(first, weights, float(missing))

    def mixture(self, values: Box) -> Box:
        """The mean of a probability that is given, along the first axis, from the count `first`."""
        count = self.weights.size
        low, high = (w @ end[:count] for w, end in zip(self.weights, values, strict=True))
        return outward(low, high + self.missing, count + 1)


@compiled("void(i8[::1], i4[::1], f8[::1], f8[::1], f8[:,::1], i8[::1], f8[:,:,::1])")
def _advance(
    first: Ints, column: Ints, low: Floats, high: Floats, v: Floats, watched: Ints, out: Floats
) -> None:
    """The columns of v are the ends of two functions. Its last two rows stay as they are. Each jump
    is rounded as by `outward`, and `out` gets the first function at the watched rows."""
    old, new = v.copy(), v.copy()
    for step in range(out.shape[1]):
        for x in range(len(v) - 2):
            a = b = c = d = 0.0
            for e in range(first[x], first[x + 1]):
                y = column[e]
                a, b = a + low[e] * old[y, 0], b + high[e] * old[y, 1]
                c, d = c + low[e] * old[y, 2], d + high[e] * old[y, 3]
            slack = (first[x + 1] - first[x] + 2) * EPSILON
            a, b, c, d = a * (1 - slack), b * (1 + slack), c * (1 - slack), d * (1 + slack)
            new[x, 0], new[x, 2] = 0.0 if a < FLOOR else a, 0.0 if c < FLOOR else c
            new[x, 1] = min(max(b, FLOOR), 1.0) if b > 0 else 0.0
            new[x, 3] = min(max(d, FLOOR), 1.0) if d > 0 else 0.0
        old, new = new, old
        for k in range(len(watched)):
            out[0, step, k], out[1, step, k] = old[watched[k], 0], old[watched[k], 1]
    for x in range(len(v)):
        for k in range(4):
            v[x, k] = old[x, k]


class Jumps:
    """The matrix of one step, or in continuous time I + Q / `speed`, where that is a power of 2.

    The `live` states, which may yet stop, come first. Then the row `size` stands for all that have
    stopped, and the last row for all that never can. `place` gives each listed state's row.
    """

    def __init__(self, listing: Listing, going: Bools, live: Bools) -> None:
        self.size, self.continuous = int(live.sum()), listing.chain.speed is not None
        self.place = np.where(live, np.cumsum(live) - 1, self.size + going)
        rows, kept = self.size + 2, live[listing.source]
        if self.continuous:
            kept &= listing.source != listing.target
        source, target = self.place[listing.source[kept]], self.place[listing.target[kept]]
        weight, self.speed = listing.weight.columns(kept), 1.0
        if self.continuous and self.size:
            fastest = float(np.bincount(source, weight.high).max()) * (1 + 2.0**-20)
            if not 1 / _FASTEST < fastest < _FASTEST:
                raise NotCertified("the rates are past the range of doubles")
            self.speed = 2.0 ** math.frexp(fastest)[1]
        high = np.maximum(weight.high / self.speed, FLOOR)
        weight = outward(np.maximum(weight.low, 0) / self.speed, high, 0)

        diagonal = np.arange(rows) * (rows + 1)
        keys, slot = np.unique(np.append(source * rows + target, diagonal), return_inverse=True)
        slot, diagonal = slot[: len(source)], slot[len(source) :]
        self.entries, moves = _totals(slot, weight, len(keys)), source != target
        stay = rest(_totals(source[moves], weight.columns(moves), rows))
        if not self.continuous:
            stay = stay.meet(self.entries.columns(diagonal))
        for end, value in zip(self.entries, stay, strict=True):
            end[diagonal], end[diagonal[-2:]] = value, 1
        self.row, self.column = keys // rows, (keys % rows).astype(np.int32)
        self.first = np.searchsorted(self.row, np.arange(rows + 1))

    def start(self) -> Floats:
        """As columns, the ends of P(N <= 0) and of P(N = 1), where N counts the jumps to stop."""
        v, stops = np.zeros((self.size + 2, 4)), self.column == self.size
        v[self.row[stops], 2:] = np.transpose(self.entries.columns(stops))
        v[self.size] = 1, 1, 0, 0
        return v

    def advance(self, v: Floats, count: int, watched: Ints) -> Floats:
        """Takes v on by some jumps. Returns the ends of P(N <= n), by jump and watched row."""
        out = np.empty((2, count, len(watched)))
        _advance(self.first, self.column, *self.entries, v, watched, out)
        return out

    def period(self) -> int:
        """The period of the largest communicating class. No claim needs it to be right."""
        from scipy import sparse
        from scipy.sparse import csgraph

        used = self.entries.high > 0
        row, column = self.row[used].astype(np.int32), self.column[used]
        graph = sparse.csr_array((np.ones(len(row)), (row, column)), (self.size + 2,) * 2)
        label = csgraph.connected_components(graph, connection="strong")[1]
        inside = label == np.bincount(label[: self.size]).argmax()
        level = csgraph.dijkstra(graph, indices=inside.argmax(), unweighted=True)
        edges = inside[row] & inside[column]
        lags = level[row[edges]] + 1 - level[column[edges]]
        return max(int(np.gcd.reduce(lags.astype(int))), 1)
