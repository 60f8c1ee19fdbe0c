"""Knots where the solution has kinks and jumps, and pieces on which the integrals are accurate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from certify.core import Bools, Floats, NotCertified, TooLarge, runtime
from certify.core.engines.series.mesh import Mesh
from certify.core.engines.series.panels import groups
from certify.core.engines.series.strips import cut, pairs
from certify.core.engines.series.terms import Term
from certify.core.interval import Box
from certify.core.theorems.series.passage import MOST_CUTS, MOST_KNOTS
from certify.questions.passage.series import tuning


def sliver(knots: Floats) -> float:
    """The width below which an interval is not cut."""
    return float(tuning.SLIVER * np.abs(knots[[0, -1]]).max())


def thin(knots: Floats) -> float:
    """A cell narrower than this holds slivers, and its polynomial means nothing."""
    return tuning.THIN * sliver(knots)


def _undecided(terms: Sequence[Term], pieces: Box, knots: Floats, switches: bool) -> Bools:
    found = np.zeros(pieces.size, dtype=np.bool_)
    for term in terms:
        if switches:
            piece, _, sure = pairs(term, pieces, knots)
            found[piece[~sure]] = True
        else:
            found[cut(term, pieces, knots, term.density.scale).crossing] = True
    return found


def _located(terms: Sequence[Term], knots: Floats, switches: bool = False) -> Box:
    """Slivers around the states where the order of two bounds changes, or else a condition."""
    pieces, least = Box(knots[:-1], knots[1:]), sliver(knots)
    found = [pieces.rows(slice(0))]
    while pieces.size:
        pieces = pieces.rows(_undecided(terms, pieces, knots, switches))
        if pieces.size > tuning.MOST_UNDECIDED:
            raise NotCertified("two bounds on the draw are tied along a stretch of states")
        small = pieces.high - pieces.low <= least
        found.append(pieces.rows(small))
        if small.all():
            break
        low, high = pieces.rows(~small)
        parts = int(min(tuning.PARTS, np.ceil((high - low).min() / least)))
        ends = np.linspace(low, high, max(parts, 2) + 1)
        pieces = Box(ends[:-1].ravel(), ends[1:].ravel())
    low, high = map(np.sort, Box.join(found))
    apart = low[1:] > high[:-1] + (thin(knots) if switches else least)
    return Box(low[np.append(True, apart)[: len(low)]], high[np.append(apart, True)[: len(low)]])


def _with(knots: Floats, more: Floats) -> Floats:
    """The knots, and those of the others that are not very near one."""
    least, more = thin(knots), np.sort(more)
    more = more[np.abs(more[:, None] - knots).min(axis=1, initial=np.inf) > least]
    return np.union1d(knots, more[np.diff(more, prepend=-np.inf) > least])


def with_jumps(terms: Sequence[Term], knots: Floats) -> Floats:
    """The knots, with a thin cell wherever a condition on the state changes, or a next state that
    uses no draw passes a knot. Nothing useful is enclosed there, but the chain seldom comes."""
    widened = 0
    while len(knots) <= MOST_KNOTS and widened <= tuning.WIDENINGS:
        slivers = _located(terms, knots, switches=True)
        lengths = np.diff(knots)
        wide = np.append(0, np.cumsum(lengths > thin(knots)))  # cells, before each knot
        first = np.searchsorted(knots, slivers.low, "right") - 1
        last = np.searchsorted(knots, slivers.high)
        if not (new := wide[last] > wide[first]).any():
            return knots
        widened += bool((new & (wide[last] - wide[first] < last - first)).any())
        knots = np.union1d(knots, np.concatenate(slivers.rows(new)))
        narrow = np.diff(knots) <= thin(knots)
        knots = np.delete(knots, np.flatnonzero(narrow[:-1] & narrow[1:]) + 1)
    raise NotCertified("the solution may jump at too many states")


def kinks(terms: Sequence[Term], low: float, high: float) -> Floats:
    """A kink arises where an edge of the density meets an end, a jump or an earlier kink."""
    knots = with_jumps(terms, np.array([low, high]))
    for _ in range(tuning.GENERATIONS):
        more = _with(knots, _located(terms, knots).anchor)
        if len(more) == len(knots) or len(more) > tuning.MOST_KINKS:
            break
        knots = more
    return knots


def _badness(terms: Sequence[Term], mesh: Mesh, pieces: Box, tolerance: float) -> Floats:
    worst = np.zeros(pieces.size)
    for term in terms:
        found = cut(term, pieces, mesh.knots, term.density.reach(tolerance))
        for integrand, strips in groups(term, found.strips):
            panels = integrand.panels(mesh, pieces, strips, tolerance)
            np.maximum.at(worst, strips.piece[panels.strip], panels.badness)
    return worst


def with_pieces(terms: Sequence[Term], mesh: Mesh, tolerance: float, most: float) -> Mesh:
    """The mesh, cut until each piece is within the tolerance. `most` limits the matrix's size."""
    slivers, least = _located(terms, mesh.knots), sliver(mesh.knots)
    cuts = np.union1d(mesh.knots, np.concatenate(slivers))
    pieces = Box(cuts[:-1], cuts[1:])
    pieces = pieces.rows(~np.isin(pieces.low, slivers.low))
    graded = 0.5 ** np.arange(2, tuning.GRADES + 1)[:, None]
    while (pieces := pieces.rows(pieces.high - pieces.low > 2 * least)).size:
        runtime.checkpoint()
        if len(cuts) > MOST_CUTS or len(cuts) * mesh.nodes * mesh.size > most:
            raise TooLarge("the high-order enclosure needs too many pieces")
        bad = _badness(terms, mesh, pieces, tolerance) > tuning.PIECE_TOLERANCE * tolerance
        low, high = pieces.rows(bad)
        steps = graded * (high - low)
        steps = np.where(steps > least, steps, (high - low) / 2)
        after, before = np.isin(low, slivers.high), np.isin(high, slivers.low)
        toward = (low + steps)[:, after].ravel(), (high - steps)[:, before].ravel()
        new = np.setdiff1d(np.concatenate([low / 2 + high / 2, *toward]), cuts)
        cuts = np.union1d(cuts, new)
        pieces = Box(cuts[:-1], cuts[1:]).rows(np.isin(cuts[:-1], new) | np.isin(cuts[1:], new))
    return replace(mesh, cuts=np.setdiff1d(cuts, mesh.knots))


def first_knots(terms: Sequence[Term], mesh: Mesh, tolerance: float, most: float) -> Floats:
    """The pieces that suit the integrals show the scale on which u can change."""
    knots = mesh.knots
    while (long := np.diff(knots) > np.ptp(knots) / tuning.FEWEST_CELLS).any():
        if len(knots) == len(knots := halved(knots, long)):
            break
    if _located(terms, knots).size or any(t.to_cells and not t.move for t in terms):
        return knots  # the pieces crowd where an edge meets a knot, which says nothing of u
    ends = np.union1d(knots, with_pieces(terms, replace(mesh, knots=knots), tolerance, most).cuts)
    return _with(knots, ends[:: -(-len(ends) // tuning.FIRST_CELLS)])


def halved(knots: Floats, cells: Bools) -> Floats:
    return _with(knots, (knots[:-1] / 2 + knots[1:] / 2)[cells])
