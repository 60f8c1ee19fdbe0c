"""A figure that fails is left out, with a sentence in its place, and never costs the answer."""

from __future__ import annotations

from certify.errors import LimitReached
from certify.results import Plot


def left_out(name: str, error: Exception) -> Plot:
    """A plot with nothing to draw. Its caption is the sentence."""
    cause = str(error) if isinstance(error, LimitReached) else f"it failed with {error!r:.200}"
    return Plot(name, f'The figure "{name}" is left out: {cause}.', "", "")


def is_left_out(plot: Plot) -> bool:
    return not (plot.curves or plot.surfaces)
