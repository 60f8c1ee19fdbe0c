"""Curves of the distance to the stationary law: when they reach a tolerance, and their figure."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from certify.core import Floats
from certify.results import Curve, Estimate, Plot, labels, numbers

FROM_ABOVE = "coupled chains (estimate, from above)"
_POINTS = 200  # of a bound's curve
_BEYOND = 1.1  # a bound is drawn up to this multiple of the certified steps
_DEPTH = 1e-3  # the axis ends at this multiple of the tolerance, so that the claim fills it
_STRETCHED = 12  # time is logarithmic if one curve is so many times as long as another
_STEEPEST = 1e3  # in logarithms, a distance counts as at least the tolerance over this


def times(steps: float | None, continuous: bool, seen: float = 0.0) -> Floats:
    """Times at which to draw a bound: past the certified steps, and as far as a simulation saw."""
    last = max(_BEYOND * (steps or 0), seen, 0 if continuous else (steps or 0) + 1) or 1.0
    found = np.linspace(0, last, _POINTS)
    if 0 < _STRETCHED * seen < last:
        found = np.append(found, np.geomspace(seen / _POINTS, last, _POINTS))
    return np.unique(np.append(found if continuous else found.round(), steps or 0))


def share_error(share: Floats, count: int) -> Floats:
    """The standard error of a share of independent paths."""
    return np.asarray(np.sqrt((share * (1 - share)).clip(0) / count))


def crossing(times: Floats, distance: Floats, tolerance: float) -> float:
    """The time from which a simulated distance stays within the tolerance, or else inf."""
    above = np.flatnonzero(~(distance <= tolerance))
    if not len(above) or above[-1] == len(distance) - 1:
        return math.inf if len(above) else float(times[0])
    ends = slice(above[-1], above[-1] + 2)
    heights = -np.log(np.maximum(distance[ends], tolerance / _STEEPEST))
    return float(np.interp(-math.log(tolerance), heights, times[ends]))


def estimated_crossing(
    times: Floats, distance: Floats, error: Floats, tolerance: float, whole: bool
) -> Estimate | None:
    """Its error is how far a standard error of the distance moves it. `whole` rounds times up."""
    found = [crossing(times, distance + k * error, tolerance) for k in (-1, 0, 1)]
    soonest, usual, latest = np.ceil(found).tolist() if whole else found
    return Estimate(usual, max(usual - soonest, latest - usual)) if latest < math.inf else None


def distance_plot(
    distance: Callable[[bool], str],
    caption: str,
    curves: Sequence[Curve],
    tolerance: float,
    steps: float | None = None,
    continuous: bool = False,
) -> Plot:
    """`distance` gives the label of the axis. `steps` must be certified, as it is marked so."""
    ends = [float(curve.x.max()) for curve in curves if len(curve.x)]
    last, top = max([*ends, steps or 0]), max(curve.y.max(initial=0) for curve in curves)
    marks = [Curve(f"tolerance {tolerance}", np.array([0, last]), np.full(2, tolerance), "level")]
    if steps is not None:
        label = f"certified {'time' if continuous else 'steps'}: {numbers.duration(steps)}"
        marks.append(Curve(label, np.array([steps], float), np.array([tolerance]), "mark"))
    return Plot(
        "distance",
        caption,
        labels.time(continuous),
        distance(continuous),
        (*curves, *marks),
        logarithmic=True,
        floor=_DEPTH * min(tolerance, top),
        stretched=0 < _STRETCHED * min(ends, default=0) < last,
    )
