"""Table operators inside the interpreter: ranges of arrays and multilinear interpolation.

Tables lie in one pool of doubles, and `meta[at:]` describes one use of a table:

    range:        d, tree, then (length, register) for each axis
    interpolate:  the same, then the offset of each axis's knots

A tree holds (min, max) pairs. Along an axis of length n it has 2n entries: entry n + i is element
i, and entry k < n combines entries 2k and 2k + 1. Any index box is a union of few entries.
"""

import functools
import math

import numpy as np

from certify.core import Floats, Ints
from certify.core.graph import Table
from certify.core.interval import TINY, Pair, larger, scalar, smaller

MOST_AXES = 6
SCRATCH = 128  # entries for each axis: two for each level of a tree, and counters
_COUNT, _CURSOR, _FIRST, _LAST = SCRATCH - 1, SCRATCH - 2, SCRATCH - 3, SCRATCH - 4

# The error of an interpolated value, relative to the largest |entry|, in units of 2^-53. Along each
# of 6 axes the position within a piece errs by 3, which moves the value by 6. A corner's term takes
# 12 roundings, the sum of 64 corners 63, and the widening 1. That is 112, and 2^-44 is 512.
# Nothing overflows, because a witness or a model may hold only moderate knots and entries.
_ROUNDING = 2.0**-44
# A side that spans less than this share of one piece is evaluated at its lower end only. Along it
# the value moves by at most that share of the entries' range; twice that covers the rounding.
_THIN = 2.0**-36


@functools.lru_cache(maxsize=256)
def tree(low: Table, high: Table) -> Floats:
    pairs = np.stack([low.values, -high.values], axis=-1)
    for axis, n in enumerate(low.values.shape):
        pairs = np.moveaxis(np.concatenate([pairs, pairs], axis=axis), axis, 0)
        end = n
        while end > 1:
            start = (end + 1) // 2
            children = pairs[2 * start : 2 * end]
            pairs[start:end] = np.minimum(children[::2], children[1::2])
            end = start
        pairs = np.moveaxis(pairs, 0, axis)
    return np.ravel(pairs * [1.0, -1.0])


@scalar
def count_below(pool: Floats, start: int, n: int, y: float, strict: bool) -> int:
    """How many of n sorted knots are below y, or at most y."""
    first = start
    while n > 1:
        half = n >> 1
        knot = pool[first + half - 1]
        first += half if (knot < y) | ((knot == y) & (not strict)) else 0
        n -= half
    return first - start + int((pool[first] < y) | ((pool[first] == y) & (not strict)))


@scalar
def set_span(scratch: Ints, axis: int, first: int, last: int) -> None:
    scratch[axis, _FIRST], scratch[axis, _LAST] = first, last


@scalar
def _advance(scratch: Ints, d: int) -> bool:
    """Step the cursors through all their combinations; False after the last."""
    for axis in range(d):
        scratch[axis, _CURSOR] += 1
        if scratch[axis, _CURSOR] < scratch[axis, _COUNT]:
            return True
        scratch[axis, _CURSOR] = 0
    return False


@scalar
def span_range(pool: Floats, meta: Ints, at: int, scratch: Ints) -> Pair:
    """The least and greatest element over the index spans that `set_span` stored."""
    d = meta[at]
    for axis in range(d):
        n = meta[at + 2 + 2 * axis]
        left, right, count = scratch[axis, _FIRST] + n, scratch[axis, _LAST] + n + 1, 0
        while left < right:
            scratch[axis, count] = left
            count += left & 1
            scratch[axis, count] = right - 1
            count += right & 1
            left, right = (left + 1) >> 1, right >> 1
        scratch[axis, _COUNT], scratch[axis, _CURSOR] = count, 0
    low, high = math.inf, -math.inf
    while True:
        entry = 0
        for axis in range(d):
            entry = entry * 2 * meta[at + 2 + 2 * axis] + scratch[axis, scratch[axis, _CURSOR]]
        entry = meta[at + 1] + 2 * entry
        low, high = smaller(low, pool[entry]), larger(high, pool[entry + 1])
        if not _advance(scratch, d):
            return low, high


@scalar
def _place(pool: Floats, knots: int, piece: int, y: float) -> float:
    left = pool[knots + piece]
    return smaller(larger((y - left) / (pool[knots + piece + 1] - left), 0.0), 1.0)


@scalar
def interpolate(
    pool: Floats,
    meta: Ints,
    at: int,
    low: Floats,
    high: Floats,
    lane: int,
    scratch: Ints,
    weights: Floats,
) -> Pair:
    """Enclose a multilinear interpolant, constant beyond its knots, over the box in one lane.

    It is linear along each axis between knots, so its extremes lie where each coordinate is an end
    of the box or a knot. A box that spans many pieces gets the range of the nodes around it.
    """
    d = meta[at]
    points = 1
    for axis in range(d):
        n, register = meta[at + 2 + 2 * axis], meta[at + 3 + 2 * axis]
        knots = meta[at + 2 + 2 * d + axis]
        a, b = low[register + lane], high[register + lane]
        first = min(max(count_below(pool, knots, n, a, False) - 1, 0), n - 2)
        last = first
        if b > pool[knots + first + 1]:
            last = min(count_below(pool, knots, n, b, True) - 1, n - 2)
        set_span(scratch, axis, first, last + 1)
        weights[axis, 0] = _place(pool, knots, first, a)
        weights[axis, 1] = _place(pool, knots, last, b)
        points *= last - first + 2
    least, most = span_range(pool, meta, at, scratch)
    if points > 3**d or least == most:
        return least, most
    error = _ROUNDING * larger(-least, most) + TINY
    for axis in range(d):
        pieces = scratch[axis, _LAST] - scratch[axis, _FIRST]
        thin = pieces == 1 and weights[axis, 1] - weights[axis, 0] < _THIN
        if thin:
            error += 2 * _THIN * (most - least) * (weights[axis, 1] != weights[axis, 0])
        scratch[axis, _COUNT] = 1 if thin else pieces + 1
    bottom, top = math.inf, -math.inf
    while True:
        value = 0.0
        for corner in range(1 << d):
            entry, weight = 0, 1.0
            for axis in range(d):
                n, cursor = meta[at + 2 + 2 * axis], scratch[axis, _CURSOR]
                piece, t = scratch[axis, _FIRST], weights[axis, 0]
                if cursor > 0:
                    piece += cursor - 1
                    t = weights[axis, 1] if cursor == scratch[axis, _COUNT] - 1 else 1.0
                side = (corner >> axis) & 1
                entry = entry * 2 * n + n + piece + side
                weight *= t if side else 1 - t
            value += weight * pool[meta[at + 1] + 2 * entry]
        bottom, top = smaller(bottom, value), larger(top, value)
        if not _advance(scratch, d):
            return larger(bottom - error, least), smaller(top + error, most)
