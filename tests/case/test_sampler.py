"""Samplers: each leaves its target invariant, by quadrature, and bad ones are refused."""

import numpy as np
import pytest
from scipy import special, stats

import certify
from certify import InputError
from certify.core.evidence import Reader, StoredModel, Writer
from certify.core.model import draw, premises
from certify.report.headline import headline
from certify.simulation.points import PointProgram

INF = np.inf
LINE = (-INF, INF)
SKEWED = "-x ** 2 / 2 + log(sigmoid(3 * x))", lambda x: np.exp(-x * x / 2) * special.expit(3 * x)
BETA = "2 * log(x) + log(1 - x)", lambda x: x * x * (1 - x)


def case(log_density="-x ** 2 / 2", x=LINE, **keys):
    return certify.Sampler(log_density, state={"x": x}, **keys).case(poisson={"reward": "sum(x)"})


def middles(count):
    return (np.arange(count) + 0.5) / count


@pytest.mark.parametrize(
    ("target", "domain", "keys"),
    [
        (SKEWED, LINE, {"method": "random_walk", "proposal": "normal(0, 1.5)"}),
        (SKEWED, (0, 2), {"method": "random_walk", "proposal": stats.uniform(-1, 2)}),
        (BETA, (0, 1), {"method": "random_walk", "proposal": "laplace(0, 0.3)"}),
        (SKEWED, LINE, {"method": "independence", "proposal": stats.t(4, -0.5, 1.5)}),
        (SKEWED, LINE, {"method": "independence", "proposal": "logistic(1, 1)"}),
        (BETA, (0, 1), {"method": "independence", "proposal": "triangular(0, 0.3, 1)"}),
        (BETA, (0, 1), {"method": "independence", "proposal": "gamma(2, rate=3)"}),
        (SKEWED, LINE, {"method": "mala", "step_size": 0.6}),
        (SKEWED, LINE, {"method": "hmc", "step_size": 0.8, "leapfrog": 3}),
    ],
)
def test_the_target_is_invariant(target, domain, keys):
    """The midpoint rule in the state, and in the quantiles of both draws."""
    chain = case(target[0], domain, **keys).chain
    assert premises.closed(Reader(StoredModel.of(chain, Writer())).chain)
    low, high = np.clip(domain, -3, 5)
    x = low + (high - low) * middles(60)
    weights = target[1](x) / target[1](x).sum()
    grid = np.meshgrid(x, chain.noise[0].law.quantile(middles(200)), middles(60), indexing="ij")
    (y,) = PointProgram(chain.f, chain.x + chain.z).values(np.reshape(grid, (3, -1)))
    y = y.reshape(len(x), -1)
    assert weights @ (y != x[:, None]).mean(axis=1) > 0.3
    for g in (np.sin, np.cos, np.square):
        assert weights @ g(y).mean(axis=1) == pytest.approx(weights @ g(x), abs=3e-3)


@pytest.mark.parametrize(
    "keys",
    [
        {"method": "random_walk", "proposal": "multivariate_normal(0, [[1, 0.5], [0.5, 1]])"},
        {"method": "independence", "proposal": "multivariate_normal([1, 0], [[2, -1], [-1, 3]])"},
        {"method": "mala", "step_size": [0.3, 0.5]},
        {"method": "hmc", "step_size": 0.7, "leapfrog": 2},
    ],
)
def test_a_correlated_normal_target_is_invariant(keys):
    cov, rng = np.array([[1, 0.6], [0.6, 1]]), np.random.default_rng(0)
    state, params = {"range": LINE, "size": 2}, {"Q": np.linalg.inv(cov)}
    chain = case(lambda x, Q: -x @ Q @ x / 2, state, params=params, **keys).chain
    x, step = (
        rng.multivariate_normal([0, 0], cov, 40_000).T,
        PointProgram(chain.f, chain.x, chain.z),
    )
    for _ in range(5):
        x = step.values(x, draw(chain.noise, rng, x.shape[1]))
    np.testing.assert_allclose(x @ x.T / x.shape[1], cov, atol=0.03)


@pytest.mark.parametrize(
    ("log_density", "slope"),
    [
        ("-x ** 2 / 2", -0.7),
        ("tanh(x) + sigmoid(x)", np.cosh(0.7) ** -2 + stats.logistic.pdf(0.7)),
        ("normal_cdf(x)", stats.norm.pdf(0.7)),
        ("interp(x, [0, 0.5, 1], [0, 1, 3]) - abs(x)", 3),
    ],
)
def test_ula_follows_the_gradient_and_can_be_stored(log_density, slope):
    written = case(log_density, method="ula", step_size=0.125).chain
    chain = Reader(StoredModel.of(written, Writer())).chain
    found = PointProgram(chain.f, chain.x + chain.z).values(np.array([[0.7], [2.0]]))
    assert found.item() == pytest.approx(0.7 + 0.125 * slope + 1)


def test_answers_about_ula_concern_its_own_law_and_say_so():
    model = certify.Sampler("-x ** 2 / 2", state={"x": LINE}, method="ula", step_size=0.5)
    asked = model.case(poisson={"reward": "x ** 2"})
    found = certify.run(asked).poisson
    assert found.mean.bracket.lower <= 4 / 3 <= found.mean.bracket.upper
    assert any("not the target" in text for _, text in headline(asked, "poisson", found).notes)


@pytest.mark.parametrize(
    "law",
    [
        "normal(0.1, 1)",
        "uniform(-1, 2)",
        "triangular(-1, 0.5, 1)",
        "exponential(rate=1)",
        "choice([-1, 1], [0.4, 0.6])",
        "choice([-2, 1], [1 / 3, 2 / 3])",
        "truncated_normal(1, 1, -2, 2)",
        stats.t(3, 0.5),
        stats.beta(2, 3, -1, 2),
    ],
)
def test_a_lopsided_increment_is_refused(law):
    with pytest.raises(InputError, match=r"\[sampler\] proposal: .*symmetric"):
        case(method="random_walk", proposal=law)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"method": "malla", "step_size": 1}, "did you mean 'mala'"),
        ({"method": "hmc", "step_size": 1}, "leapfrog: hmc needs"),
        ({"method": "hmc", "step_size": 1, "leapfrog": 0}, "at least 1"),
        ({"method": "mala", "step_size": 1, "leapfrog": 2}, "does not take"),
        ({"method": "mala", "step_size": 0}, "step_size: .*positive"),
        ({"method": "mala", "step_size": 1, "x": (0, INF)}, "whole space"),
        ({"method": "mala", "step_size": 1, "log_density": "log(x)"}, "undefined at x = -"),
        ({"method": "random_walk", "proposal": "normal(0, 1 + x * x)"}, "depends on the state"),
        ({"method": "random_walk", "proposal": "normal(0, 1, size=2)"}, "shape"),
        ({"method": "independence", "proposal": "uniform(0, 1)"}, "could not reach"),
        ({"method": "independence", "proposal": "poisson(1)"}, "no density"),
        ({"method": "ula", "step_size": 1, "x": {"range": (0, 3), "integer": True}}, "real"),
    ],
)
def test_messages(keys, message):
    with pytest.raises(InputError, match=message):
        case(**keys)


def test_a_mean_in_a_plane_is_estimated_with_the_reason():
    state = {"x": {"size": 2, "range": (-np.inf, np.inf)}}
    walk = {"method": "random_walk", "proposal": "normal(0, 1.2)"}
    sampler = certify.Sampler("-sum(x ** 2) / 2", state=state, **walk)
    found = sampler.poisson(reward="x[0] ** 2", effort=0.1)
    assert "accepted far out" in found.reason
    assert abs(found.mean.estimate - 1) < 4 * found.mean.error < 0.05
