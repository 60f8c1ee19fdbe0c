"""Figures as data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from certify.core import Floats, LimitReached

ERRORS_SHOWN = 2  # standard errors, on each side of a simulated value


@dataclass(frozen=True)
class Curve:
    """A line, a set of points, or a certified band from `y` to `upper`.

    A `level` is a line for reference, and a `mark` a point that is claimed. `error` is the standard
    error of a simulated `y`.
    """

    label: str
    x: Floats
    y: Floats
    style: Literal["line", "dashed", "stairs", "points", "band", "level", "mark"] = "line"
    upper: Floats | None = None
    error: Floats | None = None


@dataclass(frozen=True)
class Surface:
    """values[i, j] belongs to (x[i], y[j]). The axes may be uneven; NaN is left blank."""

    label: str
    x: Floats
    y: Floats
    values: Floats


@dataclass(frozen=True)
class Plot:
    """A figure as data: curves on one pair of axes, or surfaces on one colour scale.

    The label of an axis or of the colours is plain text, unless it is a `labels.Formula`.
    A logarithmic axis shows nothing below `floor`. A `stretched` x axis is logarithmic, but near 0.
    """

    name: str
    caption: str
    x_label: str
    y_label: str
    curves: tuple[Curve, ...] = ()
    surfaces: tuple[Surface, ...] = ()
    logarithmic: bool = False
    floor: float = 0.0
    stretched: bool = False
    colour_label: str = "value"


def unclaimed(plot: Plot) -> Plot:
    """The plot for an answer whose bounds were computed, but are not issued as claims."""
    curves = tuple(
        replace(curve, label=curve.label.replace("certified", "uncertified"))
        for curve in plot.curves
        if curve.style != "mark"
    )
    return replace(plot, curves=curves)


def left_out(name: str, error: Exception) -> Plot:
    """A plot with nothing to draw. Its caption is the sentence."""
    cause = str(error) if isinstance(error, LimitReached) else f"it failed with {error!r:.200}"
    return Plot(name, f'The figure "{name}" is left out: {cause}.', "", "")


def is_left_out(plot: Plot) -> bool:
    return not (plot.curves or plot.surfaces)
