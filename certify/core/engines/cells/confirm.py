"""The test of stated bounds on a cover that was fixed beforehand.

If a bound is false, it is false at one state, and only the cell that holds that state can let it
through. So the risk is split over the looks at one cell, and not over the cells.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from certify.core import Floats, Ints, NotCertified
from certify.core.engines.cells import cover
from certify.core.engines.cells.sampling import FEWEST_LEVEL, HIGHEST_LEVEL
from certify.core.engines.cells.scores import Scores
from certify.core.engines.draws import Draws
from certify.core.interval import Box
from certify.core.model import Support

LOOKS = 4


class Outcome(NamedTuple):
    """`bounds` were established. If they exceed those stated, `state` is where, and `refuted` says
    whether the stated bound was shown to be false there."""

    bounds: Floats
    state: Floats | None = None
    refuted: bool = False


def confirm(
    scores: Scores, codes: Ints, stated: Floats, draws: Draws | None, once: bool = False
) -> Outcome:
    """Each bound returned is false with probability at most `draws.risk`; 0 without draws.

    A cell that fails is looked at again two levels higher, on new draws, unless `once` is set.
    """
    states = Support(scores.inequality.support.axes)
    cells, levels = cover.decode(codes, states)
    if draws and not ((levels >= FEWEST_LEVEL) & (levels <= HIGHEST_LEVEL - 2 * (LOOKS - 1))).all():
        raise NotCertified("the cover asks for a number of maps that is out of range")
    upper = np.full((len(stated), cells.size), np.inf)
    for look in range(1 if once else LOOKS):
        found = scores(cells, levels + 2 * look, draws and draws.branch(look, 1 / LOOKS))
        upper = np.fmin(upper, found.value.high)
        failing = (stated < upper.T).any(axis=1)
        if not failing.any():
            return Outcome(stated)
        cells, levels, upper = cells.columns(failing), levels[failing], upper[:, failing]
        worst = np.unique((upper.T - stated).argsort(axis=0)[-8:])
        points = states.points(cells.columns(worst))
        probe = scores(
            Box.point(points), levels[worst] + 2 * look, draws and draws.branch(LOOKS + look)
        )
        false = (stated < probe.value.low.T).any(axis=1)
        if false.any():
            break
    return Outcome(
        np.maximum(stated, upper.max(axis=1)), points[:, false.argmax()], bool(false.any())
    )
