"""Figures as data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from certify.core import Floats, LimitReached


@dataclass(frozen=True)
class Curve:
    """A line, a set of points, or a band from `y` to `upper`."""

    label: str
    x: Floats
    y: Floats
    style: Literal["line", "dashed", "points", "band"] = "line"
    upper: Floats | None = None


@dataclass(frozen=True)
class Surface:
    """values[i, j] belongs to (x[i], y[j]). The axes may be uneven; NaN is left blank."""

    label: str
    x: Floats
    y: Floats
    values: Floats


@dataclass(frozen=True)
class Plot:
    """A figure as data: curves on one pair of axes, or surfaces on one colour scale."""

    name: str
    caption: str
    x_label: str
    y_label: str
    curves: tuple[Curve, ...] = ()
    surfaces: tuple[Surface, ...] = ()
    logarithmic: bool = False


def left_out(name: str, error: Exception) -> Plot:
    """A plot with nothing to draw. Its caption is the sentence."""
    cause = str(error) if isinstance(error, LimitReached) else f"it failed with {error!r:.200}"
    return Plot(name, f'The figure "{name}" is left out: {cause}.', "", "")


def is_left_out(plot: Plot) -> bool:
    return not (plot.curves or plot.surfaces)
