"""What the questions share when the matrix engine answers them: estimates and plots."""

from __future__ import annotations

import math

import numpy as np

from certify.core import Floats
from certify.core.engines import Cycles, Listing
from certify.core.interval import Box
from certify.core.model import State
from certify.core.theorems.convergence import GeometricBound
from certify.core.theorems.listed.distances import Distances
from certify.results import Curve, Plot, Surface, Value

_MOST_BINS = {1: 1000, 2: 200}  # along one axis of a plot


def middle(low: float, high: float, at: State | None = None) -> Value:
    """The middle of an enclosure, as an estimate."""
    if math.isinf(low):
        why = "it is infinite: the chain can enter a closed class where `until` never holds"
        return Value(at=at, withheld=why)
    return Value(float(low / 2 + high / 2), at=at, error=float(high / 2 - low / 2))


def typical_size(values: Box) -> float:
    return float(np.abs(values.anchor).mean())


def over_states(name: str, caption: str, listing: Listing, values: Floats, add: bool) -> Plot:
    """A function against the first two coordinates. Over the other coordinates, and neighbouring
    states if there are many, it is added up or else averaged."""
    names, finite = [axis.name for axis in listing.chain.axes], np.isfinite(values)
    x = listing.states[:2, finite] if finite.any() else listing.states[:2]
    low, sides = x.min(axis=1), np.ptp(x, axis=1) + 1
    width = np.ceil(sides / _MOST_BINS[len(x)])
    shape = np.ceil(sides / width).astype(int)
    bins = np.ravel_multi_index(tuple(((x.T - low) // width).astype(int).T), shape)
    sums, counts = (
        np.bincount(bins, w, shape.prod()) for w in (np.resize(values[finite], len(bins)), None)
    )
    shown = np.where(counts > 0, sums / (1 if add else counts.clip(1)), np.nan).reshape(shape)
    lines = [a + (w - 1) / 2 + w * np.arange(n) for a, w, n in zip(low, width, shape, strict=True)]
    if counts.max() > 1:
        caption += (
            f" States that share a point of the plot are {'added up' if add else 'averaged'}."
        )
    if len(x) == 1:
        return Plot(name, caption, names[0], name, (Curve(name, lines[0], shown, "points"),))
    return Plot(
        name, caption, names[0], names[1], surfaces=(Surface(name, lines[0], lines[1], shown),)
    )


def law_plot(cycles: Cycles) -> Plot:
    whose = "The stationary law" + " of each closed class" * (cycles.classes.number > 1)
    return over_states("probability", f"{whose}, an estimate.", cycles.listing, cycles.law(), True)


def distance_plot(found: Distances, tolerance: float | None, bound: GeometricBound | None) -> Plot:
    time = np.array([found.time(ticks) for ticks, _ in found.curve])
    curves = [Curve("certified upper end", time, np.array([d.upper for _, d in found.curve]))]
    if bound:
        curves.append(
            Curve("geometric bound", time, bound.premultiplier * bound.rate**time, "dashed")
        )
    if tolerance:
        curves.append(Curve("tolerance", time, np.full(len(time), tolerance), "dashed"))
    label, caption = "time" if found.flow.continuous else "n", "The distance to the stationary law."
    return Plot("distance", caption, label, "total variation", tuple(curves), logarithmic=True)
