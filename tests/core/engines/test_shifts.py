"""Shifting normal noise changes no expectation."""

import numpy as np
import pytest
from scipy import stats

from certify.core.engines.cells.shifts import Shifts
from certify.core.graph.nodes import apply, variable
from certify.core.model.chain import Axis
from certify.core.model.laws.catalogue import make_law
from certify.core.model.laws.noise import Noise
from certify.core.model.support import Support
from certify.simulation.points import PointProgram

X, Z, ANCHOR = variable("state", 0), variable("noise", 0), variable("anchor", 0)
SUPPORT = Support((Axis("x", -1, 1),), (Noise("z", make_law("normal", (0.5, 2))),))


@pytest.mark.parametrize(
    ("term", "truth"),
    [(Z * Z, 4.25), (X + Z, 0.8), (apply("sin", (X + Z) - Z), np.sin(0.3))],
    ids=["bare noise", "the sum compared", "a sum in which the noise cancels"],
)
def test_the_mean_is_unchanged(term, truth):
    outputs = Shifts([apply("lt", X + Z, 0), term], SUPPORT).outputs
    z = stats.norm.ppf((np.arange(200_000) + 0.5) / 200_000, 0.5, 2)
    values = PointProgram(outputs, [X, ANCHOR], [Z]).values(np.array([[0.3], [0.1]]), z[None])
    assert values.mean(axis=1) == pytest.approx([stats.norm.cdf(-0.4), truth], rel=1e-3)
