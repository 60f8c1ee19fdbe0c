"""Answers against right values from outside the code. benchmarks/ runs every case in full."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from chains import LINE, NORMAL, holds, solve
from scipy import stats

from certify import check, load_case
from certify.case.settings import with_settings
from certify.core.certificate.format import dumps
from certify.questions.run import answer


def confirmed(run):
    assert check(json.loads(dumps(run.certificate))).outcome == "confirmed"
    return run.answers


@pytest.fixture
def shipped(cases):
    def run(name, only=None, overrides=None, **settings):
        case = with_settings(load_case(cases / f"{name}.toml", overrides or {}), **settings)
        return confirmed(
            answer(replace(case, questions={only: case.questions[only]}) if only else case)
        )

    return run


@pytest.mark.parametrize(
    ("name", "truth", "rate", "steps"),
    [
        ("logistic_sgd", 1 - 2.85e-3, 1 - 2.4e-3, 3300),
        ("sine_autoregression", 0.255, 0.30, 10),
        ("langevin_mixture", 0.9474, 0.953, 200),
        ("momentum_sgd", math.sqrt(0.9), 0.951, 200),
    ],
)
def test_rates(shipped, name, truth, rate, steps):
    found = shipped(name)["convergence"]
    assert found.grade == "proved"
    assert truth <= min(bound.rate for bound in found.bounds) <= rate
    assert found.steps <= steps


def test_the_tandem_network_contracts_in_l1(cases):
    case = with_settings(load_case(cases / "tandem_fluid.toml"), effort=0.5)
    question = replace(case.questions["convergence"], orders=())
    found = answer(replace(case, questions={"convergence": question})).answers["convergence"]
    assert 0.18 <= 1 - min(bound.rate for bound in found.bounds) <= 0.28
    assert found.steps <= 22
    assert "norm: l1" in str(found.facts)


def walk_distances(steps, n=1201):
    """W(X_n, X_inf) from the top, on a fine lattice. The walk is monotone, so it is E X_n."""
    law, kernel = np.zeros(n), np.ones(2 * 400 + 1)
    law[-1], kernel[[0, -1]] = 1, 0.5
    for _ in range(steps + 1):
        yield law @ np.linspace(-0.5, 0.5, n)
        spread = np.convolve(law, kernel / kernel.sum())
        law = np.r_[spread[:401].sum(), spread[401:-401], spread[-401:].sum()]


def test_no_bound_for_the_walk_is_below_its_distance(shipped):
    found = shipped("regulated_walk")["convergence"]
    assert 0.119 <= 1 - min(bound.rate for bound in found.bounds) <= 0.121655
    assert found.steps <= 38
    assert [bound.order for bound in found.polynomial] == [2, 3, 4]
    for n, distance in enumerate(walk_distances(200)):
        assert all(b.premultiplier * b.rate**n >= distance - 1e-14 for b in found.bounds)
        assert all(p.constant / math.comb(n + p.order - 1, n) >= distance for p in found.polynomial)


def test_a_seed_reproduces_its_run(cases):
    case = load_case(cases / "reservoir.toml")
    case = with_settings(case, effort=0.02)
    assert answer(case).certificate == answer(case).certificate is not None


def test_a_network_certifies_the_walk(cases):
    case = with_settings(load_case(cases / "regulated_walk.toml"), learner="network", effort=0.05)
    question = replace(case.questions["convergence"], orders=())
    found = answer(replace(case, questions={"convergence": question})).answers["convergence"]
    assert 0.068 < 1 - min(bound.rate for bound in found.bounds) <= 0.121655


def test_a_queue_with_a_heavy_tail_gets_a_polynomial_bound(tmp_path):
    question = "[convergence]\nstart = { x = 0 }\norders = [2]\n[tuning]\neffort = 0.2"
    run = solve(
        tmp_path, "x = [0, inf]", 'S = "pareto(5, 1)"', 'x = "max(x + S - 2.5, 0)"', question
    )
    found = confirmed(run)["convergence"]
    assert (found.rate, [bound.order for bound in found.polynomial]) == (None, [2])
    assert found.polynomial[0].constant >= 2.5**-4 / 4  # E X_1, which is below E X_inf


def test_a_jacobian_that_varies_gets_its_own_norm(tmp_path):
    step = 'x = "0.73 * x + Z[0]"\ny = "-0.95 * y + 1.5 * sin(x) + Z[1]"'
    question = "[convergence]\nstart = { x = 0, y = 54 }\n[tuning]\neffort = 0.05"
    run = solve(
        tmp_path, "x = [-4, 4]\ny = [-54, 54]", 'Z = "uniform(-1, 1, size=2)"', step, question
    )
    assert 0.95 <= confirmed(run)["convergence"].bounds[0].rate < 0.97


def test_a_non_normal_autoregression_in_twenty_dimensions(tmp_path):
    A = np.diag(np.linspace(0.3, 0.9, 20)) + np.diag(np.full(19, 0.4), 1)
    question = f"[convergence]\nstart = {{ x = {[1] * 20} }}\n[params]\nA = {A.tolist()}"
    state, noise = "x = { size = 20, range = [-inf, inf] }", 'Z = "normal(0, 1, size=20)"'
    found = solve(tmp_path, state, noise, 'x = "A @ x + Z"', question).answers["convergence"]
    assert 0.9 <= found.bounds[0].rate <= 0.91


def test_bernoulli_convolution(shipped):
    answers = shipped("bernoulli_poisson")
    constants = [bound.constant for bound in answers["convergence"].polynomial]
    assert constants == pytest.approx([1, 2], rel=0.02)  # L = 1/4 and V_k = 2^k
    found = answers["poisson"]
    holds(found.mean, 1 / 3, 1e-3, 1e-5)
    holds(found.variance, 7 / 27, error=1e-3)
    holds(found.values[2], 2, error=1e-5)
    assert found.stationary


@pytest.mark.parametrize(
    ("overrides", "truth"),
    [({}, 117.595704228), ({"k": "0.25", "h": "8", "mu": "2.5"}, 4.150083726)],
)
def test_cusum_run_lengths(shipped, overrides, truth):
    found = shipped("cusum_chart", overrides=overrides)["passage"]
    assert found.grade == "proved"
    holds(found.values[0], truth, 0.01, 1e-5, doubt=1e-9)


def test_metropolis_acceptance_rate(shipped):
    found = shipped("metropolis_normal")["poisson"]
    holds(found.mean, 2 / math.pi * math.atan(2 / 2.4), 0.05, 1e-3)
    assert not found.stationary


def test_a_two_server_queue_is_bracketed_by_paths(cases):
    case = with_settings(load_case(cases / "gg2_queue.toml"), effort=0.2)
    question = replace(case.questions["passage"], at=((5.0, 7.0), (1.0, 1.0)))
    found = answer(replace(case, questions={"passage": question})).answers["passage"]
    assert found.grade == "statistical"
    holds(found.values[0], 6.6159, 0.02, 0.005, doubt=0.005)
    assert found.values[1].bracket.upper == 0
    assert found.function(np.array([[9.0, 1.0], [9.0, 6.0]])) == pytest.approx(
        [11.1181, 3.7985], rel=0.02
    )


def test_a_reward_that_jumps_at_an_atom(tmp_path):
    """Waiting times in a D/M/1 queue: P(w > 0) is the root of s = exp(-2 (1 - s))."""
    question = '[poisson]\nreward = "x > 0"\nat = [{ x = 0 }]'
    run = solve(
        tmp_path, "x = [0, inf]", 'S = "exponential(rate=1)"', 'x = "max(x + S - 2, 0)"', question
    )
    found = confirmed(run)["poisson"]
    holds(found.mean, 0.20318786998, 0.05, 1e-3)
    assert found.stationary


def test_a_step_that_switches_on_the_state(tmp_path):
    """A cycle has one step that reorders, and 1 + Poisson(7) steps that use up the stock."""
    question = '[poisson]\nreward = "x < 3"\nat = [{ x = 0 }]'
    step = 'x = "where(x < 3, 10, max(x - D, 0))"'
    run = solve(tmp_path, "x = [0, 10]", 'D = "exponential(rate=1)"', step, question)
    holds(confirmed(run)["poisson"].mean, 1 / 9, 0.05, 1e-3)


def test_a_shewhart_chart_with_a_jump_in_the_noise(tmp_path):
    question = '[passage]\nuntil = "abs(x) > 2"\nat = [{ x = 0 }]\n[tuning]\nlearner = "spline"'
    found = confirmed(solve(tmp_path, LINE, NORMAL, 'x = "Z + 1e-12 * x"', question))["passage"]
    holds(found.values[0], 1 / (2 * stats.norm.sf(2)), 0.01, 1e-6)
