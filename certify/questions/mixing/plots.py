"""The figure that every sampled or derived bound on the distance shares."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from certify.results import Curve, Plot


def bound_plot(
    times: ArrayLike,
    distances: ArrayLike,
    tolerance: float,
    caption: str,
    label: str = "certified bound",
    extra: tuple[Curve, ...] = (),
    continuous: bool = False,
) -> Plot:
    """A bound on the total-variation distance against n, with the tolerance. The axis is
    logarithmic, so a distance of 0 is left out. `label` must say so if it is an estimate."""
    time, distance = np.asarray(times, dtype=float), np.asarray(distances, dtype=float)
    shown = distance > 0
    curves = (
        Curve(label, time[shown], np.minimum(distance[shown], 1.0)),
        *extra,
        Curve("tolerance", time, np.full(len(time), tolerance), "dashed"),
    )
    axis = "time" if continuous else "n"
    return Plot("distance", caption, axis, "total variation", curves, logarithmic=True)
