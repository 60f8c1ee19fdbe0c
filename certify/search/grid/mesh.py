"""The knots of one stage, and how values pass between its knots and its cells."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.ndimage import correlate1d, maximum_filter1d

from certify.core import Floats, Ints, NotCertified
from certify.core.engines.grid.grid import Grid
from certify.core.witnesses.growing import mode_axes, open_sides
from certify.search.grid import tuning
from certify.search.grid.moves import long_axes
from certify.search.grid.survey import Site
from certify.simulation.frame import grid
from certify.simulation.tuning import TINY


def spaced(points: Floats, counts: Floats, integer: bool) -> Floats:
    """Knots from the first point to the last, with about counts[k] cells in the k-th gap."""
    total = np.append(0, np.cumsum(counts))
    knots = np.interp(np.linspace(0, total[-1], max(round(total[-1]), 1) + 1), total, points)
    knots[[0, -1]] = points[[0, -1]]
    return np.unique(np.round(knots) if integer else knots)


def interpolation(knots: Sequence[Floats], y: Floats) -> tuple[Ints, Floats]:
    """The knots around each state, and their multilinear weights, with a row for each corner."""
    index, weight = np.zeros((1, y.shape[1]), dtype=np.int64), np.ones((1, y.shape[1]))
    for line, values in zip(knots, y, strict=True):
        k = (np.searchsorted(line, values, "right") - 1).clip(0, len(line) - 2)
        t = ((values - line[k]) / (line[k + 1] - line[k])).clip(0, 1)
        index = index * len(line) + k
        if ((t == 0) | (t == 1)).all():
            index = index + t.astype(np.int64)
        else:
            index, weight = (
                np.vstack([index, index + 1]),
                np.vstack([weight - weight * t, weight * t]),
            )
    return index, weight


def matrix(
    knots: Sequence[Floats], y: Floats, row: Ints, weight: Floats, rows: int
) -> sparse.csr_array:
    """Row i gives the weighted sum of an interpolant's values at the states with that row."""
    index, shares = interpolation(knots, y)
    places = np.tile(row, len(index)), index.ravel()
    size = int(np.prod([len(line) for line in knots]))
    return sparse.csr_array(((shares * weight).ravel(), places), shape=(rows, size))


class Mesh:
    """`base` has the knots of each axis, without those around the site's breaks. A function jumps
    across a sliver, and has one more on each side in which to recover. `hinges` has
    further knots for each axis, which refinement leaves in place."""

    def __init__(self, site: Site, base: list[Floats], hinges: list[Floats] | None = None) -> None:
        self.site, self.base, self.knots = site, base, []
        self.hinges = hinges or [np.zeros(0) for _ in base]
        for line, own, kept in zip(base, site.breaks, self.hinges, strict=True):
            width = tuning.SLIVER * (line[-1] - line[0])
            around = np.append(np.add.outer(own, width * np.array([-2, -1, 1, 2])), kept)
            self.knots.append(np.union1d(line, around[(around > line[0]) & (around < line[-1])]))
        self.grid, self.x = Grid(site.stage, self.knots), grid(self.knots)
        self.shape = [len(line) for line in self.knots]
        self._ends, self._widths = [], []
        for line, cells, integer in zip(
            self.knots, self.grid.lines, site.stage.integer, strict=True
        ):
            first = np.searchsorted(line, cells.low, "right") - 1
            last = np.searchsorted(line, cells.high, "left")
            self._ends.append((first.clip(0), last.clip(max=len(line) - 1)))
            width = np.nan_to_num(cells.high - cells.low, posinf=0.0) + integer
            self._widths.append(width * np.isfinite(cells.high - cells.low))

    @staticmethod
    def first(site: Site, starts: Floats, edges: Floats, degree: int, contracts: bool) -> Mesh:
        """`starts` and `edges` have a row for each open side. Where the chain contracts, its steps
        are long beyond the start."""
        stage, axes = site.stage, long_axes(site.stage)
        ends, inner = np.array([stage.low, stage.high]), np.array([stage.low, stage.high])
        for start, edge, (i, sign) in zip(starts, edges, open_sides(stage.axes), strict=True):
            end = max(edge.max(), start.max() + tuning.EDGE_STEPS * site.stride[i])
            ends[int(sign > 0), i] = sign * end
            inner[int(sign > 0), i] = sign * (start.max() if contracts else end)
        base = []
        for i, (low, high) in enumerate(ends.T):
            if i in mode_axes(stage.axes):
                base.append(np.arange(low, high + 1))
                continue
            scale = tuning.EVEN_SPREADS * site.spread[i]
            if np.isfinite(stage.high[i] - stage.low[i]):
                scale = max(scale, tuning.EVEN_SHARE * (high - low))
            first, last = np.arcsinh((ends[:, i] - site.centre[i]) / scale)
            t = np.linspace(first, last, tuning.SCAFFOLD + 1)
            points = site.centre[i] + scale * np.sinh(t)
            points[[0, -1]] = low, high
            out = np.abs(points[1:] - site.centre[i]) / (
                tuning.NEAR_SPREADS * degree * site.spread[i]
            )
            steps = np.diff(points) / (tuning.STEP_SHARE * site.stride[i] * np.sqrt(1 + out))
            steps *= (points[1:] >= inner[0, i]) & (points[:-1] <= inner[1, i])
            most = tuning.MOST_FIRST_KNOTS[axes]
            if stage.integer[i]:
                steps, most = np.diff(points), tuning.MOST_INTEGERS[axes]
                if steps.sum() <= most:
                    base.append(np.arange(np.floor(low), np.ceil(high) + 1))
                    continue
                steps = np.minimum(steps, most / tuning.SCAFFOLD)
            steps *= min(1, most / (steps.sum() + 1))
            counts = np.maximum(steps, tuning.FIRST_KNOTS[axes] / tuning.SCAFFOLD)
            base.append(spaced(points, counts, bool(stage.integer[i])))
        return Mesh(site, base)

    @staticmethod
    def flowing(site: Site, starts: Floats, edges: Floats, degree: int) -> Mesh:
        """For rates that grow, which multiply the square of a cell's width in its error. So cells
        grow only like the root of the distance, and each whole number near a start is a knot.
        In a small box every whole number is, which a higher `degree` than 1 needs."""
        stage, modes = site.stage, mode_axes(site.stage.axes)
        ends, hinges = np.array([stage.low, stage.high]), [np.zeros(0) for _ in stage.axes]
        for start, edge, (i, sign) in zip(starts, edges, open_sides(stage.axes), strict=True):
            near = np.ceil(tuning.HINGE_STEPS * max(site.stride[i], 1))
            hinges[i] = np.union1d(hinges[i], sign * start[0] + np.arange(-near, near + 1))
            ends[int(sign > 0), i] = sign * np.ceil(max(edge[0], start[0] + site.stride[i] + 1))
        points = np.linspace(ends[0], ends[1], tuning.SCAFFOLD + 1)
        out = (np.abs(points[1:] - site.centre) - tuning.EVEN_SPREADS * site.spread).clip(0)
        counts = np.diff(points, axis=0) / np.maximum(tuning.ROOT_SHARE * np.sqrt(out), 1)
        combinations = (np.diff(ends.T[modes]) + 1).prod()
        if np.delete(np.diff(ends.T), modes).prod() * combinations <= tuning.MOST_FLOW_CELLS:
            counts = np.diff(points, axis=0)
        elif degree > 1:
            raise NotCertified("a Lyapunov function of that degree needs too many cells")
        cells = np.delete(counts.sum(axis=0), modes).prod() * combinations
        counts *= min(1, np.sqrt(tuning.MOST_FLOW_CELLS / cells))
        base = [
            np.arange(ends[0, i], ends[1, i] + 1)
            if i in modes
            else spaced(points[:, i], counts[:, i], bool(integer))
            for i, integer in enumerate(stage.integer)
        ]
        return Mesh(site, base, hinges)

    def on_knots(self, values: Floats) -> Floats:
        """At each knot, the largest value on the bounded cells at it."""
        found = np.where(self.grid.far, -np.inf, values).reshape(self.grid.shape)
        for axis, ends in enumerate(self._ends):
            cells = np.moveaxis(found, axis, 0)
            knots = np.full((self.shape[axis], *cells.shape[1:]), -np.inf)
            for end in ends:
                np.maximum.at(knots, end, cells)
            found = np.moveaxis(knots, 0, axis)
        return np.where(np.isneginf(found), 0.0, found).ravel()

    def envelope(self, values: Floats, window: int) -> Floats:
        """A smooth function above values at the knots: their largest within two windows, averaged
        twice over one. What is at a jump's own knots stays there, and so does what is among cells
        of one value each."""
        found = values.reshape(self.shape)
        for axis, (line, base) in enumerate(zip(self.knots, self.base, strict=True)):
            if np.diff(line).max() <= self.site.stage.integer[axis]:
                continue  # each cell is one value
            rows = np.moveaxis(found, axis, 0)
            smooth = maximum_filter1d(rows[np.isin(line, base)], 4 * window + 1, 0, mode="nearest")
            for _ in range(2):
                smooth = correlate1d(smooth, np.ones(2 * window + 1), 0, mode="nearest")
                smooth /= 2 * window + 1
            smooth = smooth[np.searchsorted(base, line).clip(max=len(base) - 1)]
            gaps = maximum_filter1d(np.diff(line, append=line[-1]), 4 * window + 1)
            exact = gaps <= self.site.stage.integer[axis]
            smooth[exact] = rows[exact]
            found = np.moveaxis(np.maximum(smooth, rows), 0, axis)
        return found.ravel()

    def bends(self, values: Floats) -> Floats:
        """At each knot, the change of slope times the spacing, added over the axes. The error of a
        cell's enclosure is proportional to it. Jumps and the spacing 1 of integers add nothing."""
        table, found = values.reshape(self.shape), np.zeros(self.shape)
        for axis, line in enumerate(self.knots):
            gaps, rows = np.diff(line), np.moveaxis(table, axis, -1)
            wide = gaps > max(self.site.stage.integer[axis], 3 * tuning.SLIVER * np.ptp(line))
            spacing = np.maximum(gaps[1:], gaps[:-1]) * (wide[1:] & wide[:-1])
            np.moveaxis(found, axis, -1)[..., 1:-1] += (
                np.abs(np.diff(np.diff(rows) / gaps)) * spacing
            )
        return found.ravel()

    def swings(self, values: Floats) -> Floats:
        """At each knot, about how much a function varies within a cell at it."""
        table, found = values.reshape(self.shape), np.zeros(self.shape)
        for axis, line in enumerate(self.knots):
            share = (1 - self.site.stage.integer[axis] / np.diff(line)).clip(0)
            rises = np.abs(np.diff(np.moveaxis(table, axis, -1))) * share
            rises = np.concatenate([rises[..., :1], rises, rises[..., -1:]], axis=-1)
            np.moveaxis(found, axis, -1)[...] += np.maximum(rises[..., 1:], rises[..., :-1])
        return found.ravel()

    def on_cells(self, values: Floats) -> Floats:
        """On each cell, the largest value at its knots."""
        found = values.reshape(self.shape)
        for axis, (first, last) in enumerate(self._ends):
            found = np.maximum(found.take(first, axis), found.take(last, axis))
        return found.ravel()

    def masses(self, law: Floats) -> Floats:
        """Each knot's probability, shared among its bounded cells by their widths."""
        found = law.reshape(self.shape)
        for axis, ((first, last), width) in enumerate(zip(self._ends, self._widths, strict=True)):
            n = self.shape[axis]
            around = np.bincount(first, width, n) + np.bincount(last, width, n) + TINY
            knots = np.moveaxis(found, axis, -1) / around
            found = np.moveaxis((knots[..., first] + knots[..., last]) * width, -1, axis)
        return found.ravel()

    def taken_from(self, other: Mesh, values: Floats) -> Floats:
        """Values on another mesh's cells, on those of this one."""
        found = values.reshape(other.grid.shape)
        for axis, (new, old) in enumerate(zip(self.grid.lines, other.grid.lines, strict=True)):
            inside = np.where(np.isinf(new.low), -np.inf, new.anchor)
            found = found.take((np.searchsorted(old.low, inside, "right") - 1).clip(0), axis)
        return found.ravel()
