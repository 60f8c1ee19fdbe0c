"""The matrix engine on chains with closed forms, at its limits, and with a solver that lies."""

import copy
import math
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from chains import holds, solve
from scipy import linalg, stats

import certify
from certify import InputError
from certify.core.engines.matrix import explore
from certify.search import linear, tuning


def integers(low, high, name="x"):
    return f"{name} = {{ range = [{low}, {high}], integer = true }}"


def ruin(top=20, p=0.5):
    state = {"n": {"range": (0, top), "integer": True}}
    return certify.Chain(
        lambda n, B: np.clip(n + 2 * B - 1, 0, top), state, {"B": f"bernoulli({p})"}
    )


def test_a_rare_event_has_a_small_relative_width():
    odds = 3**300
    found = ruin(300, 0.25).passage("n == 0 or n == 300", 0, "n == 300", at={"n": 1})
    holds(found.values[0], Fraction(2, odds - 1), width=1e-9)


def test_a_time_too_long_for_one_solve():
    """From k, the time to k + 1 is t_k = 4 + 3 t_(k-1), with t_0 = 4."""
    found = ruin(100, 0.25).passage("n == 100", at={"n": 0})
    holds(found.values[0], sum(2 * (3 ** (k + 1) - 1) for k in range(100)), width=1e-9)


def test_the_function_is_evaluated_off_the_list_too():
    chain = certify.Chain(
        lambda n, B: n - B, {"n": {"range": (0, 50), "integer": True}}, {"B": "bernoulli(0.5)"}
    )
    assert chain.passage("n == 0", at={"n": 3})(n=[2, 40]) == pytest.approx([4, 80])


@pytest.mark.parametrize(
    ("noise", "step", "chance"),
    [
        ('U = "uniform(0, 3)"', "U * (2 + x) < 1 + x", (1 / 6, 2 / 9)),
        ('U = "uniform(0, 1)"', "log(U) < -1 - x", (math.exp(-1), math.exp(-2))),
        ('U = "uniform(0, 1)"', "(U > 0.1 and not U <= 0.1) and U < 0.3 + x / 2", (0.2, 0.7)),
        ('U = "uniform(0, 1)"', "U * x < 0.25", (1, 0.25)),
        ('Z = "normal(1, 2)"', "x - Z > 0", stats.norm(1, 2).cdf([0, 1])),
        ('T = "exponential(rate=2)"', "T > 1 + x", (math.exp(-2), math.exp(-4))),
        ('A = "poisson(0.7)"', "min(A, 1)", (1 - math.exp(-0.7),) * 2),
        ('A = "poisson(1 + x)"', "min(A, 1)", (1 - math.exp(-1), 1 - math.exp(-2))),
        ('A = "geometric(0.3)"', "A > 1 + x", (0.7, 0.49)),
        ('A = "binomial(3 + x, 0.2 + x / 2)"', "A == 2", (3 * 0.04 * 0.8, 6 * 0.49 * 0.09)),
        ('A = "integers(3 + x)"', "A == 0", (1 / 3, 1 / 4)),
        ('U = "uniform(0, 1)"', "floor(U * (1.5 + x)) == 1", (1 / 3, 0.4)),
        ('S = "subset(4, 2)"', "S[0] + S[1] > 3 + x", (1 / 3, 1 / 6)),
    ],
)
def test_each_kind_of_draw(tmp_path, noise, step, chance):
    """`chance` is that of going to 1, from 0 and from 1."""
    run = solve(tmp_path, integers(0, 1), noise, f'x = "{step}"', '[poisson]\nreward = "x"')
    assert run.certificate["poisson"]["engine"] == "matrix"
    holds(run.answers["poisson"].mean, chance[0] / (1 + chance[0] - chance[1]), 1e-10, doubt=1e-14)


def test_a_reward_that_uses_the_noise(tmp_path):
    """The terms x + 2B are B_(n-1) + 2 B_n, so their sum has the variance 9 / 4 a step."""
    question = '[poisson]\nreward = "x + 2 * B"'
    found = solve(tmp_path, integers(0, 1), 'B = "bernoulli(0.5)"', 'x = "B"', question).answers[
        "poisson"
    ]
    holds(found.mean, 1.5, width=1e-12)
    holds(found.variance, 2.25, width=1e-12)


def test_events():
    events = {"on": {"rate": "3 * (x == 0)", "x": "x + 1"}, "off": {"rate": "x", "x": "x - 1"}}
    chain = certify.Events(events, state={"x": {"range": (0, 1), "integer": True}})
    passage = {"until": "x == 1", "discount": math.exp(-1), "final": 2, "at": [{"x": 0}]}
    run = certify.run(chain.case(poisson={"reward": "x"}, mixing={}, passage=passage))
    holds(run.poisson.mean, 0.75, width=1e-12)
    holds(run.poisson.variance, 2 * 3 / 4**3, width=1e-12)
    holds(run.passage.values[0], 1 / 4 + 2 * 3 / 4, width=1e-12, doubt=1e-15)
    assert run.mixing.longer_than < math.log(75) / 4 <= run.mixing.steps < 1.002 * math.log(75) / 4
    assert 0.95 * 4 < -math.log(run.mixing.rate) <= 4 and run.mixing.premultiplier >= 0.75
    assert certify.check(run.certificate).outcome == "confirmed"


def test_a_large_chain_mixes_from_a_random_start():
    top = 1100
    P = (
        np.diag([0.25] * top, 1)
        + np.diag([0.75] * top, -1)
        + np.diag([0.75, *[0] * (top - 1), 0.25])
    )
    found = ruin(top, 0.25).mixing({"n": "integers(5)"})
    law, pi, n = np.repeat([0.2, 0], [5, top - 4]), 2 / 3 * (1 / 3) ** np.arange(top + 1.0), 0
    while (distance := np.abs(law - pi).sum() / 2) > 0.01:
        assert found.rate is None or distance <= found.premultiplier * found.rate**n
        law, n = law @ P, n + 1
    assert (found.longer_than, found.steps) == (n - 1, n)


def test_the_rate_is_near_the_second_eigenvalue():
    P = np.diag([0.4] * 30, 1) + np.diag([0.6] * 30, -1) + np.diag([0.6, *[0] * 29, 0.4])
    gap = 1 - np.sort(np.abs(linalg.eigvals(P)))[-2]
    assert 0.85 * gap < 1 - ruin(30, 0.4).convergence().rate <= gap


@pytest.mark.parametrize("settings", [{"WIDEST_BAND": 0}, {"WIDEST_BAND": 0, "WIDEST_CUT": 0}])
def test_every_solver_gives_the_answer(monkeypatch, settings):
    for name, value in settings.items():
        monkeypatch.setattr(tuning, name, value)
    found = ruin(40).passage("n == 0 or n == 40", at={"n": 10})
    holds(found.values[0], 300, width=1e-9)


@pytest.mark.parametrize("factor", [0.0, -1.0, 0.9, 1.3, math.nan])
def test_a_solver_that_lies_gives_no_false_claim(monkeypatch, factor):
    certificate, honest = (
        ruin().passage("n == 0 or n == 20", at={"n": 5}).certificate,
        linear.inverse,
    )
    monkeypatch.setattr(linear, "inverse", lambda A: lambda b, t: factor * honest(A)(b, t))
    certificate["passage"]["values"] = [{"lower": 75.001, "upper": 1e9}]
    assert certify.check(certificate).outcome == "inconclusive"


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("passage", "values", ["inf"]),
        ("poisson", "mean", {"lower": 10.001, "upper": 11.0}),
        ("poisson", "variance", {"lower": 0.0, "upper": 1.0}),
        ("poisson", "values", [{"lower": 1.0, "upper": 2.0}]),
        ("poisson", "averages", [{"lower": 0.0, "upper": 1.0}]),
        ("mixing", "steps", 100),
        ("mixing", "longer_than", 10**6),
        ("mixing", "bounds", [{"rate": 0.5, "premultiplier": 1.0}]),
        ("convergence", "steps", 100),
    ],
)
def test_a_false_claim_is_not_confirmed(name, key, value):
    at = {"at": [{"n": 5}]}
    keys = {"passage": {"until": "n == 0", **at}, "poisson": {"reward": "n", **at}}.get(name, {})
    certificate = certify.run(ruin().case(**{name: keys})).certificate
    assert certify.check(certificate).outcome == "confirmed"
    forged = copy.deepcopy(certificate)
    forged[name][key] = value
    assert certify.check(forged).outcome == "inconclusive"


@pytest.mark.parametrize("name", ["mixing", "convergence"])
def test_a_bound_is_not_confirmed_if_either_of_its_numbers_makes_it_false(name):
    """A coin that turns over with chance 1/4 is at the distance 0.5 * 0.5^n, in both metrics."""
    state = {"x": {"range": (0, 1), "integer": True}}
    coin = certify.Chain({"x": "abs(x - B)"}, state, {"B": "bernoulli(0.25)"})
    certificate = certify.run(coin.case(**{name: {"start": {"x": 0}}})).certificate
    for rate, premultiplier, outcome in [
        (0.9, 1e6, "confirmed"),
        (0.499, 1e6, "inconclusive"),
        (0.9, 0.499, "inconclusive"),
    ]:
        certificate[name]["bounds"] = [{"rate": rate, "premultiplier": premultiplier}]
        assert certify.check(certificate).outcome == outcome


def test_only_the_states_that_are_reached_must_be_valid(tmp_path):
    """The sum of the two coordinates is kept, so the corners of the box are never reached."""
    state, step = f"{integers(0, 3, 'a')}\n{integers(0, 3, 'b')}", 'a = "a + m"\nb = "b - m"'
    noise = 'B = "bernoulli(0.5)"\n[let]\nm = "where(B, b > 0, -(a > 0))"'
    question = '[poisson]\nreward = "a"\nat = [{ a = 1, b = 2 }]'
    found = solve(tmp_path, state, noise, step, question).answers["poisson"]
    holds(found.mean, 1.5, width=1e-12)
    assert not found.everywhere and not found.unique
    with pytest.raises(InputError, match="leaves its declared domain"):
        solve(tmp_path, state, noise, step, question.replace("a = 1", "a = 3"))


def test_the_period_is_found_when_outcomes_coincide(tmp_path):
    step = 'x = "where(x < 5, x + 1, 0 * B)"'
    run = solve(
        tmp_path, integers(0, 5), 'B = "integers(3)"', f'{step[:-1]} + (B > 9)"', "[mixing]"
    )
    assert "period 6" in run.answers["mixing"].reason


def test_a_threshold_that_reaches_one_exactly(tmp_path):
    step, question = 'x = "where(U < x / 10, x - 1, x + 1)"', '[poisson]\nreward = "x"'
    found = solve(tmp_path, integers(0, 10), 'U = "uniform(0, 1)"', step, question).answers[
        "poisson"
    ]
    holds(found.mean, 5, width=1e-11)
    assert found.classes == "one closed class, period 2"


def test_a_larger_domain_cannot_slow_the_mixing():
    """On 0..3 the chain has mixed after 3 steps; from 100 it would take 100."""
    state = {"n": {"range": (0, 3), "integer": True}}
    certificate = certify.Chain(lambda n: np.maximum(n - 1, 0), state).mixing().certificate
    assert certificate["mixing"]["steps"] == 3
    certificate["mixing"] |= {"domain": [[0, 100]], "steps": 100, "longer_than": 99, "bounds": []}
    assert certify.check(certificate).outcome == "inconclusive"


def test_the_wasserstein_steps_in_a_plane():
    """Each coordinate falls to 0 with probability 1/2 a step. The excess moves to that corner."""
    state, noise = (
        {"x": {"size": 2, "range": (0, 9), "integer": True}},
        {"B": "bernoulli(0.5, size=2)"},
    )
    steps = certify.Chain(lambda x, B: x * B, state, noise).convergence({"x": [9, 3]}).steps
    distance = [
        12 * p * (1 - p) + math.hypot(9, 3) * p * p for p in (2.0 ** -(steps - 1), 2.0**-steps)
    ]
    assert distance[1] <= 0.01 < distance[0]


def test_steps_without_a_rate_make_a_claim():
    found = ruin(5000, 0.25).convergence({"n": 0})
    assert found.rate is None and f"for every n >= {found.steps}" in found._repr_markdown_()


def test_an_undefined_step_is_not_certified(tmp_path):
    step = 'x = "(B + 1 / x > 1)"'
    found = solve(tmp_path, integers(0, 2), 'B = "bernoulli(0.5)"', step, "[mixing]").answers[
        "mixing"
    ]
    assert not found.certified and "x = 0" in found.reason and "defined" in found.reason


def test_past_the_limit_another_engine_answers(monkeypatch):
    monkeypatch.setattr(explore, "MOST_STATES", 10)
    found = ruin().passage("n == 0 or n == 20", at={"n": 5})
    holds(found.values[0], 75, width=0.01)
    assert "more than 10 states" in dict(found.facts)["Why the states were not listed"]


def test_an_estimate_alone_has_no_bracket():
    found = ruin().poisson("n", estimate=True)
    assert (found.grade, found.certificate, found.mean.bracket) == ("estimate", None, None)
    assert found.mean.estimate == pytest.approx(10)


def test_torch_is_not_loaded(cases):
    script = "import sys, certify; certify.run(sys.argv[1]); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, cases / "gamblers_ruin.toml"], check=True)
