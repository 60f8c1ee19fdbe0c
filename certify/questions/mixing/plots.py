"""The figure of the distance in total variation."""

from __future__ import annotations

from collections.abc import Sequence

from certify.core import Floats
from certify.questions.distances import distance_plot, share_error
from certify.results import Curve, Plot, labels


def not_met(times: Floats, share: Floats, count: int) -> Curve:
    """The share of `count` simulated copies that had not met."""
    label = "share not met (estimate, from above)"
    return Curve(label, times, share, "dashed", error=share_error(share, count))


def mixing_plot(
    curves: Sequence[Curve],
    tolerance: float,
    explanation: str,
    steps: float | None = None,
    continuous: bool = False,
) -> Plot:
    """A curve's label must say whether it is certified or an estimate. `steps` is certified."""
    caption = f"The total-variation distance to the stationary law. {explanation}".strip()
    return distance_plot(labels.total_variation, caption, curves, tolerance, steps, continuous)
