"""Both engines confirm a true bound, refute a false one, and keep to their looks."""

import numpy as np
import pytest

from certify.core import NotCertified
from certify.core.engines.cells.confirm import Cells
from certify.core.engines.cells.cover import LEVEL_OFFSET
from certify.core.engines.cells.inequality import Inequality, mean
from certify.core.engines.draws import Draws
from certify.core.engines.paths.points import Paths
from certify.core.graph.nodes import ONE, ZERO, apply, variable
from certify.core.model.chain import Axis, Chain
from certify.core.model.laws.catalogue import make_law
from certify.core.model.laws.noise import Noise
from certify.core.model.support import Support
from certify.search.refinement import GUIDE

X, Z = variable("state", 0), variable("noise", 0)
AXES, NOISE = (Axis("x", 0.0, 1.0),), (Noise("z", make_law("uniform", (0, 1))),)
SQUARE = Inequality(Support(AXES, NOISE), (Z * Z,), (mean(0),), ("E Z^2",))


def test_once_takes_one_look_at_a_partition():
    engine, stated = Cells(SQUARE, [-LEVEL_OFFSET - 4], GUIDE), np.array([0.345])
    first = engine.confirm(stated, None, brief=True)
    assert first.bounds[0] > stated[0] and not first.refuted
    assert engine.confirm(stated, None, brief=False).state is None


def test_cells_refute_a_false_bound_and_never_pass_nan():
    engine = Cells(SQUARE, [-LEVEL_OFFSET - 10], GUIDE)
    assert engine.confirm(np.array([0.3]), None, brief=False).refuted
    assert engine.confirm(np.array([np.nan]), None, brief=False).state is not None


def test_paths_bracket_a_mean_and_need_draws():
    """Each step stops the chain with probability 1/2, so it takes 2 steps on average."""
    chain, until = Chain(AXES, NOISE, (Z,)), apply("lt", X, 0.5)
    engine = Paths(chain, until, ONE, ZERO, ONE, 2 * ONE, 5, (1.0,), 1)
    assert len(engine.names) == 2
    assert engine.confirm(np.array([2.1, -1.9]), Draws((0,), 1e-6), brief=False).state is None
    assert engine.confirm(np.array([1.9, -1.8]), Draws((0,), 1e-6), brief=False).refuted
    with pytest.raises(NotCertified, match="prove nothing"):
        engine.confirm(np.array([9.0, 9.0]), None, brief=False)
