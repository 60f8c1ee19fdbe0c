"""What a run keeps and says when its time is up. The clock moves only when a test moves it."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

import certify
from certify.core import OutOfTime, runtime
from certify.core.graph import nodes as graph
from certify.core.model import premises
from certify.core.model.laws.catalogue import make_law
from certify.core.model.laws.noise import Noise, draw
from certify.core.tape import program
from certify.questions import issuer, run
from certify.questions.passage.problem import Problem
from certify.search import cover as search
from certify.simulation import points

(X,) = graph.variables("state", 1)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(runtime, "time", clock)
    monkeypatch.setattr(run, "time", clock)

    def jump(owner, name, to):
        """Make the first call of a function last until the time `to`."""
        function = getattr(owner, name)

        def slow(*args, **keywords):
            clock.now = max(clock.now, to)
            return function(*args, **keywords)

        monkeypatch.setattr(owner, name, slow)

    clock.jump = jump
    return clock


def averaging():
    """The stationary mean of x^2 is 1/4 + 1/36."""
    return certify.Chain(lambda x, Z: (x + Z) / 2, {"x": (0, 1)}, {"Z": "uniform(0, 1)"})


def test_the_places_that_all_work_passes_through_stop():
    order, tape = graph.walk([X + 1]), points.PointProgram([X], [X])
    noise = [Noise("Z", make_law("uniform", [0, 1]))]
    for work in (
        lambda: X * 3,
        lambda: graph.walk([X]),
        lambda: [node.op for node in order],
        lambda: [node.op for node in reversed(order)],
        lambda: tape.values(np.zeros((1, 1))),
        lambda: draw(noise, np.random.default_rng(0), 1),
        lambda: noise[0].law.moments(0, 1),
    ):
        with runtime.using(stop=-math.inf), pytest.raises(OutOfTime):
            work()


def test_a_long_call_of_a_program_stops_between_its_pieces(clock, monkeypatch):
    monkeypatch.setattr(program, "OPERATIONS_AT_ONCE", 1)
    clock.jump(points, "evaluate", 2)
    with runtime.using(stop=1), pytest.raises(OutOfTime):
        points.PointProgram([X], [X]).values(np.zeros((1, 100)))


@pytest.mark.parametrize(("owner", "name"), [(search._Search, "__init__"), (issuer, "audits")])
def test_the_estimate_outlives_the_search_and_the_final_check(clock, owner, name):
    clock.jump(owner, name, 100)
    found = averaging().poisson("x ** 2", time_limit=10, learner="spline")
    assert found.grade == "estimate"
    assert found.mean.estimate == pytest.approx(10 / 36, rel=0.01)
    assert "time limit" in found.reason
    assert "--time-limit" in found.advice


def test_a_round_that_is_cut_short_leaves_a_valid_cover(clock):
    clock.jump(search._Search, "_refine", 10.5)
    case = averaging().case(poisson={"reward": "x ** 2"}, learner="spline")
    results = certify.run(case, time_limit=10)
    bracket = results.poisson.mean.bracket
    assert bracket.lower <= 10 / 36 <= bracket.upper
    assert certify.check(results.certificate).outcome == "confirmed"


def test_a_question_that_runs_late_leaves_time_for_the_next(clock):
    clock.jump(premises, "continuous", 7)
    case = averaging().case(convergence={}, poisson={"reward": "x ** 2"})
    results = certify.run(case, time_limit=10)
    assert "time limit" in results.convergence.reason
    assert results.poisson.grade == "proved"


def test_a_reason_found_in_a_hurry_names_the_time_limit(clock, monkeypatch):
    def hasty(chain, question, work):
        clock.now = 10.5
        assert runtime.current().expired
        raise certify.core.errors.NotCertified("the paths had not settled")

    monkeypatch.setattr("certify.questions.poisson.solve.solve", hasty)
    reason = averaging().poisson("x", time_limit=10, learner="spline").reason
    assert "time limit" in reason
    assert "had not settled" in reason


def test_a_rate_keeps_its_estimate_when_the_verifier_runs_late(clock):
    clock.jump(search._Search, "__init__", 11)
    found = averaging().convergence(time_limit=10)
    assert (found.grade, found.estimated_rate) == ("estimate", pytest.approx(0.5))
    assert "time limit" in found.reason


def test_a_late_premise_does_not_become_a_weaker_claim(clock):
    clock.jump(premises, "continuous", 100)
    found = averaging().poisson("x ** 2", time_limit=10, learner="spline")
    assert found.grade == "estimate"
    assert "time limit" in found.reason


def walk_to_zero():
    """From 1, the mean number of steps is 5. Paths leave any box, so training follows them."""
    step, noise = {"x": "max(x + 2 * B - 1, 0)"}, {"B": "bernoulli(0.4)"}
    chain = certify.Chain(step, {"x": {"range": [0, math.inf], "integer": True}}, noise)
    return chain.passage("x <= 0", at={"x": 1}, time_limit=100, estimate=True)


def test_training_paths_may_outlast_the_share_of_time_for_training(clock):
    clock.jump(Problem, "transitions", 50)
    assert walk_to_zero().values[0].estimate == pytest.approx(5, rel=0.05)


def test_training_paths_cut_short_by_the_time_limit_do_not_suggest_an_infinite_answer(clock):
    clock.jump(Problem, "transitions", 101)
    reason = walk_to_zero().reason
    assert "time limit" in reason and "infinite" not in reason
