"""Compiles or loads the compiled code ahead of its first use, so that no time limit pays for it."""

import numpy as np

from certify.core.engines import Inequality, Scores
from certify.core.engines.paths.boxes import Maps
from certify.core.graph import ONE
from certify.core.model import Axis, Chain, Support
from certify.search.cover import assess
from certify.simulation.points import PointProgram


def warm_up() -> None:
    """Run each compiled function on a trivial input."""
    PointProgram([ONE]).values()
    states = Support((Axis("x", 0.0, 1.0),))
    scores = Scores(Inequality(states, (ONE,), (ONE,), ("one",)), sampled=False)
    assess(scores, states.domain, np.zeros(1, dtype=np.int64))
    maps = Maps(Chain(states.axes, (), (ONE,)))
    maps.after(maps.whole(1), 1, np.random.default_rng(0))
