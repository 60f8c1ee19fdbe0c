"""Decides whether an inequality should hold its terms in their far form."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from certify.core.graph import Node
from certify.core.interval import Box
from certify.core.model import Support
from certify.core.model.far import far_axis, far_form
from certify.core.tape import Program

_FAR = 1e9  # from here on, the two forms are compared
_WIDE, _GAIN = 0.01, 4  # the far form must divide a width above the first by the second
_TYPICAL = 0.7  # the quantile of a typical draw; at a median of 0, terms would vanish


def needs_far_form(nodes: Sequence[Node], support: Support, decay: bool = False) -> bool:
    """Whether, for typical draws, that form is much tighter on the last cells. It doubles the
    work on every cell, so it is not used without need."""
    if (i := far_axis(support.axes)) is None:
        return False
    ends = [(-np.inf, -_FAR), (_FAR, np.inf)]
    ends = [e for e in ends if support.axes[i].low <= e[0] and e[1] <= support.axes[i].high]
    low, high = (support.domain.anchor.repeat(len(ends), axis=1) for _ in range(2))
    low[i], high[i] = np.reshape(ends, (-1, 2)).T
    typical = np.array([noise.law.quantile(np.array(_TYPICAL)) for noise in support.noise])
    z = Box.point(typical.reshape(-1, 1))

    def width(form: Sequence[Node]) -> float:
        found = Program(form, support.x, support.z).bounds(Box(low, high), z)
        return float(np.nan_to_num(found.high - found.low, nan=np.inf, posinf=np.inf).sum())

    plain = width(nodes) if ends else 0.0
    return plain > _WIDE and _GAIN * width(far_form(nodes, support.axes, decay)) < plain
