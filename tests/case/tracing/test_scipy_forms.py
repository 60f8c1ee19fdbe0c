"""SciPy's functions and laws inside a traced function, and the frozen laws as noise."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import linalg, special, stats
from scipy.special import logsumexp

import certify
from certify.case import frozen
from certify.case.calls import call
from certify.case.tracing import Traced, nodes
from certify.case.tracing.floating import Evaluator
from certify.core import InputError
from certify.core.graph import variables
from certify.core.model import make_law

X = variables("state", 2)
POINTS = np.random.default_rng(0).uniform(-1, 3, (2, 30))
COV = np.array([[2, 0.5], [0.5, 1]])
NORMAL = stats.multivariate_normal([1, -1], COV)
LAWS = [
    stats.uniform(0.5, 2),
    stats.triang(0.3, 0, 2),
    stats.triang(1, 0, 2),
    stats.norm(1, 2),
    stats.halfnorm(0.5, 2),
    stats.truncnorm(40, np.inf, -20, 0.5),
    stats.truncnorm([-np.inf, -1], [1, 0.5], 1),
    stats.beta(1, 3, scale=2),
    stats.lognorm(0.5, scale=2),
    stats.expon(0.5, 2),
    stats.gamma(2.5, scale=2),
    stats.chi2(3),
    stats.invgamma(3, 0.5, 2),
    stats.weibull_min(1.5),
    stats.pareto(3),
    stats.t(4, 1, 2),
    stats.cauchy(1, 2),
    stats.laplace(1, 2),
    stats.logistic(1, 2),
]
FUNCTIONS = [
    *(lambda x, law=law: law.logpdf(x) for law in LAWS),
    lambda x: stats.norm.logpdf([0.5, 1, 2], loc=x[0], scale=x[1]),
    lambda x: stats.gamma.logpdf(1.5, x[0] ** 2, scale=x[1]),
    lambda x: stats.t(x[0]).logpdf(x[1]),
    lambda x: stats.truncnorm.logpdf(1, x[0], np.inf),
    lambda x: stats.poisson.logpmf([0, 3], x),
    lambda x: stats.binom.logpmf([0, 3], 3, x / 2),
    lambda x: stats.bernoulli.logpmf([0, 1], x / 2),
    lambda x: stats.geom.logpmf([1, 4], x / 2),
    lambda x: [f(x[0] / 2, 1, x[1]) for f in (stats.norm.pdf, stats.norm.sf, stats.norm.ppf)],
    lambda x: NORMAL.logpdf(x),
    lambda x: stats.multivariate_normal.logpdf(COV, x, COV + np.diag(x**2)),
    lambda x: stats.multivariate_normal.logpdf(x, [0, 1], 3),
    lambda x: logsumexp([x[0], 2, 800 * x[1]], b=[1, 2, 3]),
    lambda x: special.softmax(x) + logsumexp([1, 2]),
    lambda x: special.gammaln(x**2) + special.log1p(x**2) + special.ndtri(special.expit(x)),
    lambda x: linalg.cholesky(COV + np.diag(x**2)),
    lambda x: linalg.solve(COV + np.diag(x**2), x, assume_a="pos"),
    lambda x: np.interp(x, [0, 1, 2], [1, 5, 2], left=-1) + x.var(ddof=1) + x.argmax(),
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_trace_is_scipys_value_and_is_undefined_where_that_is_not_finite(function):
    outputs = list(nodes(call(function, {"x": Traced(X)})).flat)
    found = Evaluator(outputs).values(dict(zip(X, POINTS, strict=True)), POINTS.shape[1])
    with np.errstate(all="ignore"):
        truth = np.array([np.ravel(function(x)) for x in POINTS.T]).T
    assert np.isfinite(truth).any()
    np.testing.assert_allclose(found, np.where(np.isfinite(truth), truth, np.nan), rtol=1e-9)


def test_scipy_is_left_as_it_was_after_a_failure():
    before = logsumexp.__code__, logsumexp.__kwdefaults__
    with pytest.raises(InputError, match="not for gumbel_r"):
        call(lambda x: stats.gumbel_r.logpdf(x), {"x": Traced(X)})
    assert (logsumexp.__code__, logsumexp.__kwdefaults__) == before


def test_a_step_may_freeze_a_law_but_not_draw_from_it():
    def chain(step):
        return certify.Chain(step, state={"x": (-np.inf, np.inf)}, noise={"Z": stats.laplace()})

    chain(lambda x, Z: logsumexp([stats.norm(x, 2).logpdf(Z), NORMAL.logpdf([x, Z])])).case(
        poisson={"reward": "x"}
    )
    with pytest.raises(InputError, match="random"):
        chain(lambda x, Z: x + Z + (stats.norm(0, 1).rvs() > 9)).case(poisson={"reward": "x"})


def test_digits_that_scipy_loses_in_an_underflow_are_no_difference():
    """Its Laplace density is subnormal from 708 to 745 scales out, and it takes the log of that."""
    for scale in np.geomspace(0.5, 2, 30):
        law = stats.laplace(0, scale)
        sampler = certify.Sampler(
            lambda x, law=law: law.logpdf(x),
            state={"x": (-np.inf, np.inf)},
            method="random_walk",
            proposal="normal(0, 1)",
        )
        assert sampler.case(mixing={"start": {"x": 0}}).chain.axes[0].name == "x"


def test_a_function_may_import_scipy_itself():
    script = """
from certify.case.calls import call
from certify.case.calls import Traced
from certify.core.graph import variables
def f(x):
    from scipy.special import logsumexp
    return logsumexp(x)
assert call(f, {"x": Traced(variables("state", 2))}).nodes.item().op == "logaddexp"
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("law", [*LAWS[:6], *LAWS[7:], stats.geom(0.3, loc=-1)])
def test_a_frozen_law_keeps_its_quantiles(law):
    family, parameters, shift, factor = frozen.translate(law)
    levels = np.array([0.01, 0.4, 0.95])
    ours = make_law(family, list(map(float, parameters))).quantile(levels)
    np.testing.assert_allclose(shift + factor * ours, law.ppf(levels), rtol=1e-7)


def test_a_frozen_multivariate_normal_gives_its_mean_and_covariance():
    family, (mean, cov), *_ = frozen.translate(NORMAL)
    assert (family, mean.tolist(), cov.tolist()) == ("multivariate_normal", [1, -1], COV.tolist())
    chain = certify.Chain(
        lambda x, Z: x / 2 + Z[0], state={"x": (-np.inf, np.inf)}, noise={"Z": NORMAL}
    )
    assert "multivariate_normal([1.0, -1.0], " in chain.case(poisson={"reward": "x"}).source


def test_an_underflow_does_not_excuse_a_large_difference():
    def log_density(x):
        plain = isinstance(x, float | np.floating | np.ndarray)
        return -abs(x) + np.exp(-abs(x)) - plain * np.where(abs(x + 1100) < 300, abs(x), 0)

    line, walk = {"x": (-np.inf, np.inf)}, {"method": "random_walk", "proposal": "normal(0, 1)"}
    with pytest.raises(InputError, match="does not do in NumPy"):
        certify.Sampler(log_density, state=line, **walk).case(mixing={"start": {"x": 0}})
