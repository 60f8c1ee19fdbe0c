"""The search meets its goals when it can, and says why when it cannot."""

import math
import pickle
import threading

import numpy as np
import pytest

from certify.case.case import Settings
from certify.core import runtime
from certify.core.engines.cells.confirm import Cells
from certify.core.engines.cells.cover import decode
from certify.core.engines.cells.inequality import Inequality, mean
from certify.core.engines.cells.scores import Scores
from certify.core.engines.draws import Draws
from certify.core.graph.nodes import apply, variable
from certify.core.interval.box import Box
from certify.core.model.chain import Axis, Chain
from certify.core.model.laws.catalogue import make_law
from certify.core.model.laws.noise import Noise
from certify.core.model.support import Support
from certify.search import cover
from certify.search.attempt import attempt
from certify.search.cover import Goal
from certify.search.refinement import GUIDE

X, Z = variable("state", 0), variable("noise", 0)
AXES, NOISE = (Axis("x", 0.0, 3.0),), (Noise("z", make_law("uniform", (0, 1))),)
WAVE = Inequality(Support(AXES, NOISE), (apply("sin", X + Z),), (mean(0),), ("the wave",))
PEAK = 2 * math.sin(0.5)  # of E sin(x + Z), at x = (pi - 1) / 2
both_methods = pytest.mark.parametrize("sampled", [False, True], ids=["partition", "sampling"])


def tried(goal, **options):
    return attempt(WAVE, [goal], Settings(), (0,), **options)


@both_methods
def test_a_reachable_goal_is_met_and_then_confirmed(sampled):
    result = tried(Goal(PEAK + 0.02, 0.01), sampled=sampled)
    assert result.sampled == sampled and result.found.limit is None
    assert PEAK <= result.bounds[0] <= PEAK + 0.021
    engine, draws = Cells(WAVE, result.proof().cover, GUIDE), Draws((1,), 0.01) if sampled else None
    assert engine.confirm(np.array(result.bounds), draws, brief=not sampled).state is None
    assert ("random maps" in result.describe()) == sampled


def test_a_hopeless_goal_is_given_up_early():
    found = tried(Goal(0.4, 1e-6, hopeless=0.5)).found
    assert 0.5 < found.at_worst <= PEAK + 1e-6
    assert found.limit is None and found.cells.size < 20


def test_the_budget_is_respected(monkeypatch):
    """The last round may overrun it, but is small."""
    costs, assess = [], cover.assess

    def counted(*arguments):
        found = assess(*arguments)
        costs.append(found.operations.sum())
        return found

    monkeypatch.setattr(cover, "assess", counted)
    flat = Inequality(WAVE.support, (apply("sin", X + 2 * math.pi * Z),), WAVE.scores, ("flat",))
    found = cover.search(Scores(flat, sampled=False), [Goal(1e-5, 1e-5)], 2e7, None)
    assert found.limit == "budget" and 5e6 < sum(costs) < 2.4e7


def test_a_failure_names_the_limit_and_the_option_that_lifts_it():
    chain, goal = Chain(AXES, NOISE, (X,)), Goal(PEAK, 1e-4)
    failure = tried(goal, effort=1e-9).failure("it fails", chain)
    assert str(failure).startswith("within the budget") and "--effort" in failure.advice
    with runtime.using(deadline=runtime.clock.now(), hurried=threading.Event()):
        failure = tried(goal).failure("it fails", chain)
    assert str(failure).startswith("within the time limit") and "--time-limit" in failure.advice


def test_the_cover_decodes_to_the_cells_that_were_scored():
    found = tried(Goal(PEAK, 1e-4)).found
    cells, levels = decode(found.cover, Support(AXES))
    stored, scored = np.argsort(cells.low[0]), np.argsort(found.cells.low[0])
    assert cells.size > 8 and np.array_equal(cells.columns(stored), found.cells.columns(scored))
    guide = pickle.loads(pickle.dumps(GUIDE))
    upper = Scores(WAVE, sampled=False).enclose(cells, levels, guide).high
    assert np.array_equal(upper[:, stored], found.scores[:, scored])


def test_a_forecast_is_near_the_test_but_is_no_enclosure():
    scores, cell, level = Scores(WAVE, sampled=True), Box.column([1], [1.01]), np.array([16])
    forecast = cover.forecast(scores, cell, level, Draws((0,), 0.01)).value
    assert not isinstance(forecast, Box)
    tested = scores.enclose(cell, level, GUIDE, Draws((1,), 0.01))
    assert forecast.high == pytest.approx(tested.high, abs=0.005)
