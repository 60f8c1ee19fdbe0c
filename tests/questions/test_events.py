"""Chains in continuous time, on unbounded domains, against closed forms."""

import copy
import math

import numpy as np
import pytest
from typer.testing import CliRunner

import certify
from certify.cli import app
from certify.core import NotCertified
from certify.core.graph import apply
from certify.core.model import Chain, premises
from certify.simulation import averages
from certify.simulation.stepper import Stepper, jump_times, paths

COUNT = {"q": {"range": [0, math.inf], "integer": True}}
# Generator 2 (v(x + 1) - v(x)) + 3 (v(x / 2) - v(x)): the mean approaches 4/3 at the rate 1.5.
SHOT = certify.Events(
    {"add": {"rate": 2, "x": "x + 1"}, "halve": {"rate": 3, "x": lambda x: x / 2}},
    state={"x": [0, math.inf]},
)


def birth_death(birth, death):
    events = {"birth": {"rate": birth, "q": "q + 1"}, "death": {"rate": death, "q": "q - 1"}}
    return certify.Events(events, state=COUNT)


def holds(value, right):
    assert value.bracket.lower <= right <= value.bracket.upper
    assert value.bracket.upper - value.bracket.lower <= 0.01 * right
    assert abs(value.estimate - right) <= 4 * value.error + 1e-8


@pytest.fixture(scope="module")
def infinite_servers():
    return birth_death(5, "q").poisson(reward="q", at=[{"q": 0}, {"q": 3}], learner="spline")


@pytest.fixture(scope="module")
def shot_rate():
    return SHOT.convergence(start={"x": 0})


def test_infinitely_many_servers(infinite_servers):
    holds(infinite_servers.mean, 5)
    assert infinite_servers.variance.estimate == pytest.approx(10, rel=0.01)
    assert infinite_servers.values[1].estimate == pytest.approx(3, rel=0.01)
    assert infinite_servers.stationary
    assert certify.check(infinite_servers.certificate).outcome == "confirmed"


def test_unbounded_rates_need_a_proof_of_no_explosion(infinite_servers):
    certificate = copy.deepcopy(infinite_servers.certificate)
    certificate["poisson"] |= {"foster": None, "stationary": False}
    verdict = certify.check(certificate)
    assert verdict.outcome == "inconclusive"
    assert "explode" in verdict.findings[0]


def test_a_speed_must_be_the_sum_of_the_rates(infinite_servers):
    certificate = copy.deepcopy(infinite_servers.certificate)
    certificate["model"]["speed"] = certificate["poisson"]["reward"]
    assert "not a choice between events" in certify.check(certificate).findings[0]


def test_the_draw_may_only_pick_the_event():
    chain = SHOT.case(poisson={"reward": "x"}).chain
    leaky = Chain(chain.axes, chain.noise, (chain.step[0] + chain.z[0],), speed=chain.speed)
    with pytest.raises(NotCertified, match="not a choice between events"):
        premises.closed(leaky)


def test_a_time_average_with_immigration():
    holds(birth_death("1.3 + 0.3 * q", "0.7 * q").poisson(reward="q").mean, 3.25)


@pytest.mark.parametrize(
    ("rates", "keys", "right"),
    [
        (("0.5 * q", "q"), {"until": "q == 0"}, 2 * math.log(2)),
        ((2, "q"), {"reward": "q", "discount": "exp(-1)"}, 1.5),
        (  # the Laplace transform of a busy period
            (1, "2 * (q > 0)"),
            {"until": "q == 0", "reward": 0, "final": 1, "discount": "exp(-1)"},
            2 - math.sqrt(2),
        ),
    ],
)
def test_passage(rates, keys, right):
    answer = birth_death(*rates).passage(at={"q": 1}, **keys)
    assert answer.grade == "proved"
    holds(answer.values[0], right)


def test_convergence_in_real_time(shot_rate):
    """From 0 the chain rises in law, so W is the distance of the means, 4/3 exp(-1.5 t)."""
    assert math.exp(-1.5) <= shot_rate.rate <= 1.01 * math.exp(-1.5)
    assert shot_rate.premultiplier >= 4 / 3
    time = math.log(400 / 3) / 1.5
    assert time <= shot_rate.steps <= 1.02 * time
    assert shot_rate.estimated_steps == pytest.approx(time, rel=0.05)
    assert "at time t" in shot_rate._repr_markdown_()
    assert certify.check(shot_rate.certificate).outcome == "confirmed"


@pytest.mark.parametrize("claim", [{"steps": 3.2}, {"orders": [2]}])
def test_a_false_claim_about_time_is_not_confirmed(shot_rate, claim):
    certificate = copy.deepcopy(shot_rate.certificate)
    certificate["convergence"] |= claim
    assert certify.check(certificate).outcome != "confirmed"


def test_true_reasons():
    assert "finitely many" in SHOT.density().reason
    events = {"halve": {"rate": "1 + x", "x": "x / 2"}}
    moving = certify.Events(events, state={"x": [0, 1]})
    assert "depend on the state" in moving.convergence().reason


def test_simulated_time_averages_and_their_errors():
    chain, rng = birth_death(5, "q").case(poisson={"reward": "q"}).chain, np.random.default_rng(0)
    stepper = Stepper(chain, [chain.x[0], apply("div", 1, chain.speed)])
    *_, run = averages.long_runs(stepper, np.full((1, 64), 5.0), 1e8, False, rng)
    for found, right in ((run.mean, 5), (run.variance, 10)):
        assert abs(found.value - right) <= 4 * found.error <= 0.2 * right


def test_paths_keep_time():
    chain, rng = SHOT.case(poisson={"reward": "x"}).chain, np.random.default_rng(0)
    times = jump_times(chain, paths(chain, np.zeros((1, 50)), 200, rng), rng)
    assert times[-1].mean() == pytest.approx(200 / 5, rel=0.05)


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        ({}, "at least one event"),
        ({"a": {"q": "q + 1"}}, "a table with a rate"),
        ({"a": {"rate": 1, "n": 0}}, "state variable"),
        ({"a": {"rate": -1, "q": 0}}, "cannot be negative"),
        ({"a": {"rate": 1}}, "ever changes"),
        ({"a": {"rate": "3 - q", "q": 0}, "b": {"rate": 9, "q": "q + 1"}}, "negative"),
        ({"a": {"rate": 1, "q": "q - 1"}}, "leaves its declared domain"),
    ],
)
def test_bad_events(events, cause):
    with pytest.raises(certify.InputError, match=cause):
        certify.Events(events, state=COUNT).poisson(reward="q")


def test_the_template_validates_and_simulates(tmp_path):
    case = str(tmp_path / "case.toml")
    for words in (
        ["init", case, "--model", "events"],
        ["validate", case],
        ["simulate", case, "--out", str(tmp_path / "paths")],
    ):
        assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0


def test_unbounded_counts_without_a_bracket_are_advised_to_be_bounded():
    counts = dict.fromkeys("abcde", COUNT["q"])
    events = {f"in_{n}": {"rate": 1, n: f"{n} + 1"} for n in counts}
    events |= {f"out_{n}": {"rate": n, n: f"{n} - 1"} for n in counts}
    answer = certify.Events(events, state=counts).poisson("a", effort=0.02)
    assert answer.mean.bracket is None
    assert "finite `range`" in answer.advice
    assert "guard each rate" in answer.advice
