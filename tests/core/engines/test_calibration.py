"""A claim that is just false passes the statistical test no more often than its budget allows."""

import numpy as np
import pytest

from certify.core import runtime
from certify.core.engines.cells.confirm import Cells
from certify.core.engines.cells.inequality import Inequality, mean
from certify.core.engines.draws import Draws
from certify.core.engines.engine import LOOKS
from certify.core.graph.nodes import variable, variables
from certify.core.model.chain import Axis
from certify.core.model.laws.catalogue import make_law
from certify.core.model.laws.noise import Noise
from certify.core.model.support import Support
from certify.search.refinement import GUIDE

RISK = 0.2
COVER = [-208]  # one cell, with 256 maps at the first look
x, (coin, rare) = variable("state", 0), variables("noise", 2)
NOISE = (
    Noise("coin", make_law("bernoulli", (0.5,))),
    Noise("rare", make_law("bernoulli", (2**-12,))),
)
# 94 first looks in 100 see no rare value, and so a mean and a variance of 0.
INTEGRANDS, SUPREMA = (x * coin, 4096 * rare), np.array([0.5, 1.0])


def outcomes(stated, seeds):
    support = Support((Axis("x", 0.0, 1.0),), NOISE)
    inequality = Inequality(support, INTEGRANDS, (mean(0), mean(1)), ("even", "skewed"))
    engine = Cells(inequality, COVER, GUIDE)
    with runtime.using(blocks=runtime.threads(1)):
        return [engine.confirm(stated, Draws((k,), RISK), brief=False) for k in range(seeds)]


@pytest.mark.parametrize(("looks", "seeds"), [(2, 500), (LOOKS, 100)])
def test_false_claims_pass_within_their_budget(monkeypatch, looks, seeds):
    """A run may read its bounds off a failed test, so each bound counts, whatever the verdict.

    The last looks take most of the time, so the longer series splits its budget over two.
    """
    monkeypatch.setattr("certify.core.engines.cells.confirm.LOOKS", looks)
    found = outcomes(np.nextafter(SUPREMA, 0), seeds)
    assert sum((outcome.bounds < SUPREMA).any() for outcome in found) <= RISK * seeds


def test_true_claims_with_a_margin_pass():
    assert all(outcome.state is None for outcome in outcomes(np.array([0.53, 12.0]), 10))
