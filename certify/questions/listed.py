"""What the questions share when the matrix engine answers them: estimates and plots."""

from __future__ import annotations

import math

import numpy as np

from certify.core import Floats
from certify.core.engines import Cycles, Listing
from certify.core.interval import Box
from certify.core.model import State
from certify.core.theorems.listed.convergence import ListedConvergence, ListedMixing
from certify.core.theorems.listed.distances import Distances
from certify.core.theorems.listed.transport import diameter
from certify.questions import distances
from certify.results import Curve, Plot, Surface, Value, labels
from certify.results.labels import Formula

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
    label = labels.PROBABILITY if add else Formula(name)
    if len(x) == 1:
        return Plot(name, caption, names[0], label, (Curve("estimate", lines[0], shown, "points"),))
    surface = Surface("estimate", lines[0], lines[1], shown)
    return Plot(name, caption, names[0], names[1], surfaces=(surface,), colour_label=label)


def law_plot(cycles: Cycles) -> Plot:
    whose = "The stationary law" + " of each closed class" * (cycles.classes.number > 1)
    return over_states("probability", f"{whose}, an estimate.", cycles.listing, cycles.law(), True)


def distance_plot(found: Distances, claims: ListedMixing | ListedConvergence) -> Plot:
    """The total variation never grows, so each upper end holds until the next."""
    continuous, label = found.flow.continuous, labels.total_variation
    time = np.array([found.time(ticks) for ticks, _ in found.curve], dtype=float)
    upper = np.array([d.upper for _, d in found.curve])
    caption = "The total-variation distance to the stationary law, from the chain's matrix."
    if isinstance(claims, ListedConvergence):
        upper, label = upper * diameter(found.cycles.listing.states), labels.wasserstein
        caption = (
            "The Wasserstein-1 distance to the stationary law is at most the total-variation "
            "distance times the diameter of the states. A sharper bound may give the steps."
        )
    curves = [Curve("certified bound, from the matrix", time, upper, "stairs")]
    for bound in claims.bounds[:1]:
        n = distances.times(claims.steps, continuous, time[-1])
        curves.append(Curve("certified geometric bound", n, bound.premultiplier * bound.rate**n))
    return distances.distance_plot(
        label, caption, curves, claims.tolerance, claims.steps, continuous
    )
