"""The papers' own algorithms, with small networks, against closed forms."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import certify

QUICK = {"method": "paper", "width": 16, "effort": 0.05}


def ask(path, name, orders=(), **settings):
    case = certify.load_case(path)
    question = case.questions[name]
    question = replace(question, orders=orders) if name == "convergence" else question
    case = replace(case, questions={name: question})
    return getattr(certify.run(case, **QUICK | settings), name)


def test_the_walk_has_the_known_V_and_a_true_certificate(cases):
    result = ask(cases / "regulated_walk.toml", "convergence", effort=0.12)
    estimates = dict(result.estimates)
    assert float(estimates["Maximum of V"]) == pytest.approx(0.982, rel=0.07)
    assert float(estimates["Mean of KV - V"]) == pytest.approx(-0.1, abs=0.02)
    assert "does not apply" in estimates["What the paper's Theorem 5 would demand"]
    assert 1 - 0.121655 < result.rate < 0.95
    assert certify.check(result.certificate).outcome == "confirmed"


def test_theorems_3_and_5_for_an_autoregression(autoregression):
    """V = 0.1 / (1 - a) = 0.2, so r = 1/2, C = E|X_1| V / U = 1, and N = 8 (a V)^2 / 1e-8."""
    before = torch.get_rng_state()
    first, second = (
        ask(autoregression, "convergence", estimate=True, depth=2, effort=0.01) for _ in range(2)
    )
    assert torch.equal(before, torch.get_rng_state())
    assert first.estimates == second.estimates
    assert (first.grade, first.rate, first.certificate) == ("estimate", None, None)
    assert first.estimated_rate == pytest.approx(0.5, abs=0.01)
    estimates = dict(first.estimates)
    C = estimates["The paper's Theorem 3, unverified"].split("C = ")[1]
    N = estimates["What the paper's Theorem 5 would demand"].split("N = ")[1].split()[0]
    assert (float(C), float(N)) == pytest.approx((1, 8e6), rel=0.05)


def test_theorem_4_on_the_walk(cases):
    """V_k = U (I - K)^-k 1, by the midpoint rule. Df is 0 where the step is clipped."""
    x = (np.arange(600) + 0.5) / 600 - 0.5
    K = np.clip(200.5 - 600 * np.abs(x[:, None] - x), 0, 1) / 400
    V_2 = np.linalg.matrix_power(np.linalg.inv(np.eye(600) - K), 2) @ np.full(600, 0.1)
    result = ask(cases / "regulated_walk.toml", "convergence", (2,), effort=0.12)
    row = dict(result.estimates)["The paper's Theorem 4 at order 2, unverified"]
    assert V_2.max() < float(row.rpartition("= ")[2]) < 1.8 * V_2.max()
    assert "Link 2 of the sequence" in dict(result.facts)
    assert result.polynomial[0].constant == pytest.approx(float(row[4:].split(",")[0]), rel=0.1)
    assert certify.check(result.certificate).outcome == "confirmed"


@pytest.mark.parametrize("loop", ["batched", "single"])
def test_U_may_depend_on_the_state(loop):
    """With Df = 1/2 and E X' = x / 2 + 1/4, V = 2 + 4x/3 + 1/3 solves KV = V - (1 + x)."""
    chain = certify.Chain(lambda x, Z: (x + Z) / 2, {"x": (0, 1)}, {"Z": "uniform(0, 1)"})
    result = chain.convergence(paper_u="1 + x", paper_loop=loop, estimate=True, **QUICK)
    ends = [float(dict(result.estimates)[f"{end} of V"]) for end in ("Minimum", "Maximum")]
    assert ends == pytest.approx([7 / 3, 11 / 3], rel=0.05)
    assert ("one state" in dict(result.facts)["Training"]) == (loop == "single")


@pytest.mark.parametrize(
    ("U", "cause"),
    [(0, "positive"), ("x", "at x = -0.5"), ("Z", "state variables"), ([1], "a number or")],
)
def test_a_bad_U_is_refused(cases, U, cause):
    with pytest.raises(certify.InputError, match=cause):
        ask(cases / "regulated_walk.toml", "convergence", paper_u=U)


def test_the_tandem_network_gets_its_architecture_and_the_l1_norm(cases):
    result = ask(cases / "tandem_fluid.toml", "convergence", width=None, effort=0.01, estimate=True)
    facts = dict(result.facts)
    assert facts["Method"].endswith("norm: l1")
    assert "width 40 and depth 2" in facts["Training"]


def test_mini_batches_lose_little_of_a_networks_gap(cases, monkeypatch):
    """For V = 1 the penalty alone gives the gap 1e-3."""
    flat = (lambda x: np.full(x.shape[1], 100.0)), "none"
    monkeypatch.setattr("certify.questions.convergence.paper_equations.train", lambda *_: flat)
    result = ask(cases / "logistic_sgd.toml", "convergence")
    assert 0.9e-3 < 1 - result.rate < 1.01e-3
    assert "direction by direction" in dict(result.facts)["Witness 1"]


def test_gamblers_ruin(cases):
    result = ask(cases / "gamblers_ruin.toml", "passage", width=64, effort=0.1)
    for value in result.values:
        exact = value.at[0] * (10 - value.at[0])
        assert value.bracket.lower <= exact <= value.bracket.upper
    assert result(x=5) == pytest.approx(25, rel=0.1)


def test_a_hitting_time_on_an_unbounded_domain():
    state, noise = {"x": {"range": (0, np.inf), "integer": True}}, {"B": "bernoulli(0.25)"}
    chain = certify.Chain(lambda x, B: np.maximum(x + 2 * B - 1, 0), state, noise)
    result = chain.passage("x <= 0", region={"x": (0, 8)}, at={"x": 8}, estimate=True, **QUICK)
    assert "Algorithm 4" in dict(result.facts)["Method"]
    assert result.values[0].estimate == pytest.approx(16, rel=0.05)


def test_poissons_equation(cases):
    result = ask(cases / "bernoulli_poisson.toml", "poisson", effort=0.1)
    assert result.mean.bracket.lower <= 1 / 3 <= result.mean.bracket.upper
    assert result.mean.estimate == pytest.approx(1 / 3, abs=0.01)
    assert result(x=[0.5, 1]) == pytest.approx([2 / 3, 2], abs=0.2)


def test_the_gibbs_density(cases):
    result = ask(cases / "gibbs_density.toml", "density", estimate=True)
    assert "Algorithm 3" in dict(result.facts)["Method"]
    assert result(x1=[0, -0.5], x2=[0, 0.5]) == pytest.approx([0.36, 0.241171875], rel=0.08)


def test_an_untrained_network_gives_no_estimate(cases):
    result = ask(cases / "bernoulli_poisson.toml", "poisson", time_limit=1e-3)
    assert (result.grade, result.mean.estimate) == ("none", None)
    assert "did not converge" in result.reason


def test_the_convergence_algorithm_needs_a_bounded_domain(cases):
    result = ask(cases / "sine_autoregression.toml", "convergence")
    assert result.grade == "none"
    assert "bounded domain" in result.reason
