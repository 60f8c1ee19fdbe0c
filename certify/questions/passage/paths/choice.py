"""Whether a control variate pays for itself, and how much variance it removes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from certify.questions.passage.paths import control, tuning
from certify.questions.passage.paths.plans import Forecast, Planner
from certify.questions.passage.paths.value import Learned


class Choice(NamedTuple):
    """`removed` has a share of the variance for each state, if a control is used."""

    forecasts: dict[int, Forecast]
    words: str
    candidate: control.Candidate | None = None
    removed: tuple[float, ...] = ()


def choose(planner: Planner, v: Learned) -> Choice:
    seen = tuning.VALUE_MARGIN * v(np.column_stack([planner.pilot.visited, planner.region.high]))
    values = min(float(seen.min()), 0.0), max(float(seen.max()), 0.0)
    plain = planner.forecasts(None, values)
    if (candidate := control.propose(planner.pilot, v, planner.cost(plain))) is None:
        return Choice(plain, "none: no function of the draws removes any of the variance")
    found = planner.forecasts(candidate, values)
    left = (
        float(found[k].payoffs.var() + 1e-300) / float(plain[k].payoffs.var() + 1e-300)
        for k in plain
    )
    removed = tuple(max(1 - share, 0.0) for share in left)
    words = (
        f"{candidate.words}, which removes {', '.join(f'{s:.1%}' for s in removed)} of the variance"
    )
    if planner.cost(found) < planner.cost(plain):
        return Choice(found, words, candidate, removed)
    return Choice(plain, f"none, since paths are cheaper without {words}")
