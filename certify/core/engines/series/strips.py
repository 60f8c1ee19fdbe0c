"""Over each piece, cuts a term's range of draws into strips between two analytic curves.

A strip's ends are bounds of carriers. Where it is undecided which bound is the tightest, the range
is cut into a part between constants that it surely holds, and two fringes that it may hold.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from certify.core import Bools, Floats, Ints, NotCertified, memory
from certify.core.engines.series.terms import Term
from certify.core.interval import Box

_GROWTH = 4.0  # of the lengths of the strips that fill an infinite range
_MOST_STRIPS = 64  # in one such range; it is more than `Density.reach` can ask for


class Strips(NamedTuple):
    """The draws from where the carrier `first` is `start` to where the carrier `last` is `end`.
    They lead from `piece` into `cell`. All count if `sure`; otherwise any part of them may."""

    piece: Ints
    cell: Ints
    first: Ints
    last: Ints
    start: Floats  # the two ends of an enclosure, as columns
    end: Floats
    sure: Bools

    def part(self, which: Bools | Ints) -> Strips:
        return Strips(*(array[which] for array in self))  # type: ignore[arg-type]

    @staticmethod
    def join(parts: list[Strips]) -> Strips:
        return Strips(*map(np.concatenate, zip(*parts, strict=True)))


class Cut(NamedTuple):
    """`beyond` has the piece and cell of each range that was cut off at the reach. `crossing` has
    the pieces where the order of the bounds is undecided."""

    strips: Strips
    beyond: tuple[Ints, Ints]
    crossing: Ints


def _between(piece: Ints, cell: Ints, start: Floats, end: Floats, sure: Bools) -> Strips:
    """Strips between constant draws, less those that are empty."""
    own = np.zeros(len(piece), dtype=np.int64)
    low, high = (np.column_stack([value, value]) for value in (start, end))
    return Strips(piece, cell, own, own, low, high, sure).part(start < end)


def _bounds(term: Term, x: Box, knots: Floats, cell: Ints) -> tuple[Floats, Floats, Bools]:
    """For each carrier, its bounds and the draws at which they are met, as arrays by carrier, by
    lower and upper draw, by end of the enclosure and by range; and which ranges are empty."""
    constants, draws = np.empty((2, len(term.carriers), 2, 2, len(cell)))
    empty = np.zeros(len(cell), dtype=np.bool_)
    for k, carrier in enumerate(term.carriers):
        if term.move and term.move.carrier == k:
            outer, here = term.move.inverse, Box.point(knots)
            values = outer.bounds(here, here)
            carrier = carrier.within(values.rows(cell), outer.sign)
            carrier = carrier.within(values.rows(cell + 1), -outer.sign)
        empty |= carrier.low.low >= carrier.high.high
        high = Box(*map(np.maximum, carrier.low, carrier.high))  # the same range, in order
        for side, bound in enumerate((carrier.low, high)[:: carrier.inverse.sign]):
            constants[k, side] = bound
            draws[k, side] = carrier.inverse.bounds(x, Box(*constants[k, side]))
    return constants, draws, empty


def _greatest(low: Floats, high: Floats) -> tuple[Ints, Bools]:
    """Of some enclosures, the likely greatest, and whether it is finite and surely that."""
    best, each = low.argmax(axis=0), np.arange(low.shape[1])
    rivals = np.where(np.arange(len(low))[:, None] == best, -np.inf, high).max(axis=0)
    return best, (low[best, each] >= rivals) & np.isfinite(low[best, each] + high[best, each])


def pairs(term: Term, pieces: Box, knots: Floats) -> tuple[Ints, Ints, Bools]:
    """The pieces and cells that the term may lead from and to, and whether the conditions on the
    state alone surely hold. A target that uses no draw counts for one cell that holds it."""
    lows, highs = term.of_state.bounds(pieces.rows(None))
    live, cells = np.flatnonzero(highs[0] > 0), len(knots) - 1
    if (lows[1, live] < 1).any():
        raise NotCertified("a factor of the draw may be 0")
    first, count, sure = np.zeros_like(live), np.ones_like(live), lows[0, live] > 0
    if term.move:
        count *= cells
    elif term.to_cells:
        first = (np.searchsorted(knots, lows[2, live], "right") - 1).clip(0, cells - 1)
        count += (np.searchsorted(knots, highs[2, live]) - 1).clip(first, cells - 1) - first
        sure &= count == 1
    memory.require(16 * len(term.carriers) * int(count.sum()), "the pairs of pieces and cells")
    cell = np.arange(count.sum()) + np.repeat(first - (count.cumsum() - count), count)
    return live.repeat(count), cell, sure.repeat(count)


def cut(term: Term, pieces: Box, knots: Floats, reach: float) -> Cut:
    """Draws further than `reach` from the density's centre may be left out."""
    piece, cell, sure = pairs(term, pieces, knots)
    constants, draws, empty = _bounds(term, pieces.rows(piece), knots, cell)
    kept = ~empty & (draws[:, 0, 0].max(axis=0) < draws[:, 1, 1].min(axis=0))
    piece, cell, constants, draws = piece[kept], cell[kept], constants[..., kept], draws[..., kept]
    sure, parts, beyond = sure[kept], [], []
    centre, scale = term.density.centre, term.density.scale
    lengths = scale * _GROWTH ** np.arange(1, _MOST_STRIPS)
    lengths = lengths[: np.searchsorted(lengths, reach) + 1]
    for side, sign in ((0, -1), (1, 1)):
        # With draws measured outwards, this side's bounds are upper ones.
        own, other = (sign * draws[:, k, ::sign] for k in (side, 1 - side))
        open_ = np.flatnonzero(own[:, 1].min(axis=0) == np.inf)
        inner = other[:, 1].max(axis=0)[open_]
        whole = sure[open_] & (own[:, 0].min(axis=0)[open_] == np.inf) & (inner < np.inf)
        edges = (
            np.maximum(np.where(inner < np.inf, inner, -np.inf), sign * centre)[:, None] + lengths
        )
        edges[:, -1] = np.maximum(edges[:, -1], np.nextafter(sign * centre + reach, np.inf))
        start, end = [sign * edge.ravel() for edge in (edges[:, :-1], edges[:, 1:])][::sign]
        at = np.repeat(open_, len(lengths) - 1)
        parts.append(_between(piece[at], cell[at], start, end, whole.repeat(len(lengths) - 1)))
        for array in (constants, draws):
            array[0, side][:, open_] = sign * edges[:, 0]
        beyond.append(open_)
    first, low_known = _greatest(draws[:, 0, 0], draws[:, 0, 1])
    last, high_known = _greatest(-draws[:, 1, 1], -draws[:, 1, 0])
    (start_low, start), (end, end_high) = draws[:, 0].max(axis=0), draws[:, 1].min(axis=0)
    known, each = low_known & high_known & ((first == last) | (start <= end)), np.arange(len(piece))
    lower, upper = constants[first, 0, :, each], constants[last, 1, :, each]
    parts.append(Strips(piece, cell, first, last, lower, upper, sure).part(known))
    start = np.minimum(start, end_high)
    end, unsure = np.maximum(start, end), np.zeros_like(sure)
    for a, b, flags in ((start_low, start, unsure), (start, end, sure), (end, end_high, unsure)):
        parts.append(_between(piece[~known], cell[~known], a[~known], b[~known], flags[~known]))
    cut_off = np.concatenate(beyond)
    return Cut(Strips.join(parts), (piece[cut_off], cell[cut_off]), piece[~known])
