"""Laws whose arguments move: their draws against SciPy, their validity, and what is certified."""

import numpy as np
import pytest
from scipy import stats

import certify
from certify import InputError
from certify.core import NotCertified
from certify.core.engines.cells.thresholds import integrate_out
from certify.core.graph import mask
from certify.core.interval import Box
from certify.core.model import draw, premises, support_of
from certify.core.model.slopes import step_jacobian
from certify.simulation.points import PointProgram

INF, X, DRAWS = np.inf, 0.4, 4000
LAWS = {
    "normal(x, 2 * x)": stats.norm(X, 2 * X),
    "normal(x, 2)": stats.norm(X, 2),
    "laplace(1, x)": stats.laplace(1, X),
    "logistic(x, x)": stats.logistic(X, X),
    "cauchy(x, 3)": stats.cauchy(X, 3),
    "uniform(-x, 1)": stats.uniform(-X, 1 + X),
    "triangular(-1, x, 1)": stats.triang((1 + X) / 2, -1, 2),
    "lognormal(x, 0.5)": stats.lognorm(0.5, scale=np.exp(X)),
    "lognormal(1, x)": stats.lognorm(X, scale=np.e),
    "exponential(rate=x)": stats.expon(scale=1 / X),
    "exponential(scale=x)": stats.expon(scale=X),
    "gamma(3, rate=x)": stats.gamma(3, scale=1 / X),
    "gamma(x, scale=2)": stats.gamma(X, scale=2),
    "inverse_gamma(2, x)": stats.invgamma(2, scale=X),
    "inverse_gamma(1 + x, 3)": stats.invgamma(1 + X, scale=3),
    "weibull(2, x)": stats.weibull_min(2, scale=X),
    "weibull(x, 2)": stats.weibull_min(X, scale=2),
    "pareto(3, x)": stats.pareto(3, scale=X),
    "pareto(x, 3)": stats.pareto(X, scale=3),
    "beta(x, 2)": stats.beta(X, 2),
    "student_t(5 * x)": stats.t(5 * X),
    "truncated_normal(x, 2, -1, 1)": stats.truncnorm((-1 - X) / 2, (1 - X) / 2, X, 2),
    "truncated_normal(x, 1, 12, 13)": stats.truncnorm(12 - X, 13 - X, X),
    "truncated_normal(x, 1, 12, inf)": stats.truncnorm(12 - X, INF, X),
    "truncated_normal(0, x, -inf, x)": stats.truncnorm(-INF, 1, 0, X),
    "bernoulli(x)": stats.bernoulli(X),
    "binomial(9, x)": stats.binom(9, X),
    "poisson(9 * x)": stats.poisson(9 * X),
    "geometric(x)": stats.geom(X),
    "integers(floor(10 * x + 1.5))": stats.randint(0, 5),
    "choice([7, -1, 2], [x / 2, x / 2, 1 - x])": stats.rv_discrete(
        values=([7, -1, 2], [X / 2, X / 2, 1 - X])
    ),
}


def chain(noise, x=(0.1, 0.9), let=(), step="Z", **question):
    state = {"x": x, "y": (-INF, INF)}
    model = certify.Chain({"x": "x", "y": step}, state, noise, let=dict(let))
    return model.case(**question or {"poisson": {"reward": "x"}}).chain


def sample(model):
    z = draw(model.noise, np.random.default_rng(1), DRAWS)
    return PointProgram(model.f, model.x, model.z).values(np.array([[X], [0.0]]), z)[1]


def assert_follows(values, law):
    grid = law.ppf(np.linspace(0.01, 0.99, 50))
    assert np.abs((values[:, None] <= grid).mean(axis=0) - law.cdf(grid)).max() < 2 / DRAWS**0.5


@pytest.mark.parametrize("law", LAWS)
def test_the_draws_follow_the_law(law):
    assert_follows(sample(chain({"Z": law})), LAWS[law])


@pytest.mark.parametrize("cov", ["[[2, 0.4], [0.4, 1]]", "[[2, x], [x, 1]]"])
def test_a_multivariate_normal_has_its_covariance(cov):
    model = chain({"Z": f"multivariate_normal([x, 1], {cov})"}, step="Z[0] - 3 * Z[1]")
    assert_follows(sample(model), stats.norm(X - 3, (11 - 6 * X) ** 0.5))
    assert premises.closed(model)


def test_entries_may_come_in_any_order_without_a_cycle():
    model = chain(
        {"Z": "normal(mean, 3)", "W": "normal(x, 2)"},
        let={"mean": "2 * twin", "twin": "mean([W, W])"},
    )
    assert_follows(sample(model), stats.norm(2 * X, 5))
    with pytest.raises(InputError, match=r"\[noise\] Z: .*cycle: Z uses m uses Z"):
        chain({"Z": "normal(m, 1)"}, let={"m": "Z"})


@pytest.mark.parametrize(
    ("law", "message"),
    [
        ("normal(0, x - 0.5)", "sd must be positive, but is -"),
        ("normal(x, -1)", "sd must be positive, got -1"),
        ("normal(0, W)", "sd must be positive.*other draws"),
        ("bernoulli(2 * x)", "p must be between 0 and 1"),
        ("binomial(10 * x, 0.5)", "n must be a whole number"),
        ("binomial(floor(x) - 1, 0.5)", "n must be a whole number"),
        ("poisson(x - 0.2)", "mean must be at least 0"),
        ("uniform(x, 0.5)", "high - low must be at least 0"),
        ("choice([0, 1], [x, x])", "the sum of probs must be 1"),
        ("choice([0, 1], [x, 0.9 - x])", "the sum of probs must be 1"),
        ("choice([0, 1], [2 * x, 1 - 2 * x])", r"probs\[1\] must be at least 0"),
        ("choice([0, 1, 2], [x, 1 - x])", "3 values, but 2 probabilities"),
        ("multivariate_normal(0, [[1, 2 * x], [2 * x, 1]])", "positive definite"),
        ("multivariate_normal(0, [[1, x], [0, 1]])", "symmetric"),
        ("multivariate_normal(x, [[1, 2], [2, 1]])", "positive definite"),
        ("subset(5, floor(x))", "cannot depend on the state"),
    ],
)
def test_invalid_arguments_are_bad_input(law, message):
    with pytest.raises(InputError, match=r"\[noise\] Z: .*" + message):
        chain({"Z": law, "W": "normal(0, 1)"}, step="sum(Z)")


def test_arguments_matter_only_where_a_step_is_taken():
    assert chain({"Z": "bernoulli(2 * x)"}, passage={"until": "x >= 0.5"})


@pytest.mark.parametrize(
    "law",
    [
        "bernoulli(1 - exp(-0.4 * x / 20))",
        "bernoulli(1 - 0.1 * (10 * x))",
        "choice([0, 1, 2], softmax([x, y, 0]))",
        "choice([0, 1, 2], [x * x, 2 * x * (1 - x), (1 - x) ** 2])",
        "choice([0, 1, 2], [0.3 * x, 0.7 * x, 1 - x])",
        "choice([0, 1], [x / (2 + x), 2 / (2 + x)])",
        "choice([0, 1], softmax([0, x - y]))",
        "normal(y, exp(y))",
        "geometric(0.5 + x / 2)",
    ],
)
def test_validity_is_proved(law):
    assert premises.closed(chain({"Z": law}, x=(0, 1)))


def test_validity_that_fails_where_no_trial_looks_is_not_proved():
    model = chain({"Z": "bernoulli(0.5 + exp(-1e16 * (x - 0.123) ** 2))"})
    with pytest.raises(NotCertified, match="arguments of a law may be invalid"):
        premises.closed(model)


def test_a_shape_that_may_be_zero_is_not_certified():
    premises.closed(chain({"Z": "beta(1 + x, 1)"}))
    with pytest.raises(NotCertified, match="defined"):
        premises.closed(chain({"Z": "beta(x - 0.5, 1)"}, x=(0.5, 1)))


def test_a_moving_shape_has_a_rate():
    """A draw from beta(a, 1) is U^(1 / a), whose mean slope in a is 1 / (1 + a)^2."""
    model = certify.Chain({"x": "Z"}, {"x": (0, 1)}, {"Z": "beta(1 + x, 1)"})
    found = model.convergence(effort=0.02)
    assert found.grade == "proved" and 1 / 9 < found.rate < 0.6


def test_a_moving_shape_has_a_bracket():
    """From k the chain stops with the probability that gamma(1 + k) exceeds 2."""
    model = certify.Chain(
        {"k": "min(floor(G), 2)"},
        {"k": {"range": (0, 2), "integer": True}},
        {"G": "gamma(1 + k, rate=1)"},
    )
    kernel = np.diff(stats.gamma.cdf([0, 1, 2], [[1], [2]]))
    (value,) = model.passage(until="k == 2", at=[{"k": 0}]).values
    low, high = value.bracket.lower, value.bracket.upper
    assert low <= np.linalg.solve(np.eye(2) - kernel, [1, 1])[0] <= high < 1.01 * low


def test_a_pick_is_integrated_out():
    model = chain({"Z": "choice([7, -1, 2], [x / 2, x / 2, 1 - x])"}, step="Z * Z")
    (mean,) = integrate_out(model.f[1:], support_of(model))
    assert not mean.uses & mask(model.z)
    found = PointProgram([mean], model.x).values(np.array([[X], [0.0]]))
    assert found.item() == pytest.approx(25 * X + 4 * (1 - X))


def test_a_rate_needs_continuity_for_each_draw():
    """The mean step contracts as x does, but 0 and 1 are both absorbing."""
    model = certify.Chain({"x": "0.1 * x + 0.9 * B"}, {"x": (0, 1)}, {"B": "bernoulli(x)"})
    found = model.convergence()
    assert not found.certified and "continuous" in found.reason


def test_a_moving_law_is_certified_as_the_same_law_moved_by_hand():
    def mean(law, step, high=1):
        return certify.Chain({"x": step}, {"x": (0, high)}, {"Z": law}).poisson("x").mean.bracket

    def rate(law, step):
        return certify.Chain({"x": step}, {"x": (0, 1)}, {"Z": law}).convergence()

    a = mean("bernoulli(0.2 + 0.5 * x)", "(x + Z) / 2")
    b = mean("uniform(0, 1)", "(x + (Z < 0.2 + 0.5 * x)) / 2")
    assert a.lower <= 0.4 <= a.upper
    assert (a.lower, a.upper) == pytest.approx((b.lower, b.upper), rel=0.01)
    a, b = mean("uniform(0, 1 + x)", "Z", INF), mean("uniform(0, 1)", "(1 + x) * Z", INF)
    assert a.lower <= 1 <= a.upper
    assert (a.lower, a.upper) == pytest.approx((b.lower, b.upper), rel=0.01)
    a = rate("uniform(x * x / 2, 1)", "Z")
    b = rate("uniform(0, 1)", "1 - (1 - x * x / 2) * (1 - Z)")
    assert a.grade == b.grade == "proved"
    assert (a.rate, a.premultiplier) == pytest.approx((b.rate, b.premultiplier), rel=0.01)


def test_the_jacobian_of_a_root_of_squares_is_right_and_bounded_far_out():
    model = chain({"Z": "normal(0, sqrt((1 + sum(([1, 2, 6] - y) ** 2)) * x / 3))"})
    slope = PointProgram(step_jacobian(model)[1], model.x + model.z)
    root = np.sqrt((1 + 4 + 9 + 49) * X / 3)
    found = slope.values(np.array([[X], [-1.0], [1.0]])).ravel()
    assert found == pytest.approx([root / (2 * X), -4 * X / root])
    assert slope.bounds(Box.column([X, 10, 1], [X, INF, 1])).high[1] == pytest.approx(X**0.5)
