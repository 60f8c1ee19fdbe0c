"""The test of stated bounds on a cover that was fixed beforehand.

If a bound is false, it is false at one state, and only the cell that holds that state can let it
through. So the risk is split over the looks at one cell, and not over the cells.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from certify.core import Floats, NotCertified
from certify.core.engines.cells.accumulate import Guide
from certify.core.engines.cells.cover import decode
from certify.core.engines.cells.inequality import Inequality
from certify.core.engines.cells.sampling import HIGHEST_LEVEL, LOWEST_LEVEL
from certify.core.engines.cells.scores import Scores
from certify.core.engines.draws import Draws
from certify.core.engines.engine import BRIEF_LOOKS, LOOKS, Outcome
from certify.core.interval import Box
from certify.core.model import Support

_CELLS_PROBED = 8  # in search of a state that refutes a bound; any value is sound


class Cells:
    """The engine that bounds an inequality's scores on each cell of a cover."""

    def __init__(self, inequality: Inequality, cover: Sequence[int], guide: Guide) -> None:
        self.names: Sequence[str] = inequality.names
        self._inequality, self._cover, self._guide = inequality, cover, guide

    def confirm(self, stated: Floats, draws: Draws | None, brief: bool) -> Outcome:
        """A cell that fails is looked at again two levels higher, on new draws."""
        scores = Scores(self._inequality, sampled=draws is not None)
        states = Support(self._inequality.support.axes)
        cells, levels = decode(np.array(self._cover, dtype=np.int64), states)
        if draws and (
            levels.min() < LOWEST_LEVEL or levels.max() + 2 * (LOOKS - 1) > HIGHEST_LEVEL
        ):
            raise NotCertified("the cover asks for a number of maps that is out of range")
        upper = np.full((len(stated), cells.size), np.inf)
        for look in range(BRIEF_LOOKS if brief else LOOKS):
            fresh = draws and draws.branch(look, 1 / LOOKS)
            upper = np.fmin(upper, scores.enclose(cells, levels, self._guide, fresh).high)
            failing = ~(stated >= upper.T).all(axis=1)
            if not failing.any():
                return Outcome(stated)
            cells, levels, upper = cells.columns(failing), levels[failing], upper[:, failing]
            # A lower bound at a single state can refute a stated bound, but never lets one pass.
            worst = np.unique((upper.T - stated).argsort(axis=0)[-_CELLS_PROBED:])
            points = states.points(cells.columns(worst))
            fresh = draws and draws.branch(LOOKS + look)
            lower = scores.enclose(Box.point(points), levels[worst], self._guide, fresh).low
            false = (stated < lower.T).any(axis=1)
            if false.any():
                break
            levels = levels + 2
        bounds = np.maximum(stated, upper.max(axis=1))
        return Outcome(bounds, points[:, false.argmax()], bool(false.any()))
