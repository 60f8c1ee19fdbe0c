import math
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from flint import arb
from scipy import integrate, special, stats

from certify.core import InputError
from certify.core.graph.nodes import variable, walk
from certify.core.model.laws.balls import precision
from certify.core.model.laws.catalogue import LAWS, make_law
from certify.core.model.laws.noise import Noise, draw

CASES = [
    ("uniform", (-1, 30), stats.uniform(-1, 31)),
    ("triangular", (-1, 0.5, 2), stats.triang(0.5, -1, 3)),
    ("triangular", (0, 0, 2), stats.triang(0, 0, 2)),
    ("triangular", (0, 2, 2), stats.triang(1, 0, 2)),
    ("beta", (2, 5), stats.beta(2, 5)),
    ("beta", (0.7, 1), stats.beta(0.7, 1)),
    ("beta", (300, 200), stats.beta(300, 200)),
    ("normal", (0, 1), stats.norm()),
    ("normal", (-3, 0.5), stats.norm(-3, 0.5)),
    ("lognormal", (0.2, 0.5), stats.lognorm(0.5, scale=math.exp(0.2))),
    ("exponential", (0.8,), stats.expon(scale=1.25)),
    ("gamma", (0.6, 2), stats.gamma(0.6, scale=0.5)),
    ("gamma", (1000, 100), stats.gamma(1000, scale=0.01)),
    ("weibull", (0.7, 2), stats.weibull_min(0.7, scale=2)),
    ("weibull", (1, 1.25), stats.weibull_min(1, scale=1.25)),
    ("weibull", (1.5, 2), stats.weibull_min(1.5, scale=2)),
    ("student_t", (1,), stats.t(1)),
    ("student_t", (2,), stats.t(2)),
    ("student_t", (5.5,), stats.t(5.5)),
    ("student_t", (200,), stats.t(200)),
    ("pareto", (1, 2), stats.pareto(1, scale=2)),
    ("pareto", (2, 1), stats.pareto(2)),
    ("pareto", (5, 0.5), stats.pareto(5, scale=0.5)),
    ("laplace", (-3, 0.5), stats.laplace(-3, 0.5)),
    ("logistic", (2, 0.8), stats.logistic(2, 0.8)),
    ("cauchy", (1, 3), stats.cauchy(1, 3)),
    ("inverse_gamma", (0.7, 2), stats.invgamma(0.7, scale=2)),
    ("inverse_gamma", (2, 5), stats.invgamma(2, scale=5)),
    ("inverse_gamma", (60.5, 30), stats.invgamma(60.5, scale=30)),
    ("truncated_normal", (1, 2, -1, 7), stats.truncnorm(-1, 3, 1, 2)),
    ("truncated_normal", (0, 1, -0.5, 1), stats.truncnorm(-0.5, 1)),
    ("truncated_normal", (1, 2, -math.inf, 0), stats.truncnorm(-math.inf, -0.5, 1, 2)),
    ("truncated_normal", (0, 1, 40, math.inf), stats.truncnorm(40, math.inf)),
    ("truncated_normal", (0, 1, -50.03125, -50), stats.truncnorm(-50.03125, -50)),
    ("geometric", (0.6,), stats.geom(0.6)),
    ("geometric", (0.03,), stats.geom(0.03)),
    ("bernoulli", (0.3,), stats.bernoulli(0.3)),
    ("binomial", (200, 0.1), stats.binom(200, 0.1)),
    ("integers", (7,), stats.randint(0, 7)),
    ("poisson", (0.4,), stats.poisson(0.4)),
    ("poisson", (80,), stats.poisson(80)),
    (
        "choice",
        ((3, -2, 0, 3, 9), (0.125, 0.25, 0.375, 0.25, 0)),
        stats.rv_discrete(values=([-2, 0, 3], [0.25, 0.375, 0.375])),
    ),
]
PAIRS = [(make_law(name, parameters), reference) for name, parameters, reference in CASES]
PARAMS = [pytest.param(law, ref, id=str(law)) for law, ref in PAIRS]
every_law = pytest.mark.parametrize(("law", "ref"), PARAMS)
continuous = pytest.mark.parametrize(
    ("law", "ref"), [p for p in PARAMS if not p.values[0].discrete]
)
LEVELS = np.array([1e-6, 0.013, 0.31, 0.52, 0.9, 1 - 1e-6])


def expectation(law, ref, function, low, high):
    """The integral of function(z, log density) over [low, high]."""
    low, high = max(low, law.low), min(high, law.high)
    if law.discrete:
        z = np.arange(math.ceil(low), math.floor(min(high, 3000)) + 1.0)
        return function(z, ref.logpmf(z)).sum()
    if low >= high:
        return 0.0
    ends = [low, *sorted({z for z in (0, law.centre) if low < z < high}), high]
    return sum(
        integrate.quad(lambda z: function(z, ref.logpdf(z)), a, b, epsabs=0, epsrel=1e-8)[0]
        for a, b in pairwise(ends)
    )


@every_law
def test_a_law_is_plain_data(law, ref):
    for copy in (make_law(law.name, law.parameters), pickle.loads(pickle.dumps(law))):
        assert copy == law and hash(copy) == hash(law)
    assert len(law.parameters) == len(LAWS[law.name].signature)
    assert (law.low, law.high) == ref.support()
    assert law.low <= law.centre <= law.high and law.scale > 0
    with pytest.raises(AttributeError):
        law.parameters = ()


@every_law
def test_quantiles_and_draws_match_scipy(law, ref):
    np.testing.assert_allclose(law.quantile(LEVELS), ref.ppf(LEVELS), rtol=1e-7)
    assert np.isfinite(law.quantile(np.array([1e-300, 1 - 2.0**-53]))).all()
    sample = law.sample(np.random.default_rng(0), 40_000)
    points = ref.ppf(LEVELS)
    np.testing.assert_allclose((sample[:, None] <= points).mean(0), ref.cdf(points), atol=0.01)


@every_law
def test_moments_match_quadrature(law, ref):
    q = ref.ppf([0.01, 0.2, 0.6, 0.8, 0.999])
    for low, high in [*pairwise(q), (q[0] - 5, q[-1] + 5), (q[1], q[1])]:
        for k, ball in enumerate(law.moments(low, high)):
            value = expectation(law, ref, lambda z, log, k=k: z**k * np.exp(log), low, high)
            assert float(ball) == pytest.approx(value, rel=1e-6, abs=1e-12)


@continuous
def test_narrow_and_remote_intervals_keep_their_variance(law, ref):
    remote = [ref.isf(1e-60)] if law.high == math.inf else []
    for low in [*ref.ppf([1e-3, 0.5, 0.99]), *remote]:
        high = low + 1e-9 * (abs(low) or 1)
        m0, m1, m2 = law.moments(low, high)
        assert float(m0) == pytest.approx(ref.pdf(low) * (high - low), rel=1e-5, abs=0)
        with precision():
            ratio = (m2 / m0 - (m1 / m0) ** 2) * 12 / (high - low) ** 2
        assert abs(ratio - 1) < 1e-6


@every_law
@pytest.mark.parametrize(("degree", "rate"), [(0, 0.0), (4, 0.0), (2, 0.7)])
def test_tails_are_above_quadrature_and_near_it(law, ref, degree, rate):
    def weighted(z, log):
        return np.exp(degree * np.log1p(abs(z)) + rate * abs(z) + log)

    if law.tail(0, degree, rate) == math.inf:
        heavy = law.name in ("student_t", "pareto", "lognormal", "cauchy", "inverse_gamma")
        assert heavy or (law.name in ("weibull", "geometric") and law.parameters[0] < 1)
        return
    for cut in (0, 1.3 * law.scale, 9.1 * law.scale):
        left = law.centre - (cut or 1e-12)
        value = expectation(law, ref, weighted, law.centre + cut, math.inf)
        value += expectation(law, ref, weighted, -math.inf, left)
        assert value * (1 - 1e-6) <= law.tail(cut, degree, rate) <= 20 * value


@pytest.mark.parametrize(
    ("name", "parameters", "degree", "rate", "finite"),
    [
        ("pareto", (5, 1), 4, 0, True),
        ("pareto", (5, 1), 5, 0, False),
        ("pareto", (5, 1), 0, 1e-9, False),
        ("student_t", (1,), 0, 0, True),
        ("student_t", (1,), 1, 0, False),
        ("student_t", (9,), 0, 1e-9, False),
        ("exponential", (0.8,), 3, 0.7, True),
        ("exponential", (0.8,), 0, 0.8, False),
        ("lognormal", (0, 1), 8, 0, True),
        ("lognormal", (0, 1), 0, 1e-9, False),
        ("weibull", (0.9, 1), 0, 1e-9, False),
        ("weibull", (1, 2), 0, 0.5, False),
        ("weibull", (2, 1), 3, 5, True),
        ("normal", (0, 1), 3, 5, True),
        ("poisson", (2,), 3, 3, True),
        ("laplace", (5, 2), 3, 0.49, True),
        ("laplace", (5, 2), 0, 0.5, False),
        ("logistic", (-5, 2), 3, 0.49, True),
        ("logistic", (-5, 2), 0, 0.5, False),
        ("cauchy", (1, 2), 0, 0, True),
        ("cauchy", (1, 2), 1, 0, False),
        ("geometric", (0.5,), 3, 0.69, True),
        ("geometric", (0.5,), 0, 0.7, False),
        ("inverse_gamma", (3, 1), 2, 0, True),
        ("inverse_gamma", (3, 1), 3, 0, False),
        ("inverse_gamma", (3, 1), 0, 1e-9, False),
        ("truncated_normal", (0, 1, -math.inf, -30), 3, 5, True),
    ],
)
def test_a_tail_is_finite_exactly_when_the_moment_is(name, parameters, degree, rate, finite):
    law = make_law(name, parameters)
    assert math.isfinite(law.tail(0, degree, rate)) == finite
    far = law.tail(1e15, degree, rate)
    assert 0 < far < 1e-9 if finite else far == math.inf


@continuous
def test_densities_match_scipy(law, ref):
    z = np.array([-1e3, -2.5, *ref.ppf(LEVELS), 1e3])
    rules = {
        "add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide,
        "neg": np.negative, "min": np.minimum, "max": np.maximum, "le": np.less_equal,
        "square": np.square, "exp": np.exp, "log": np.log, "where": np.where,
        "abs": np.abs, "sigmoid": special.expit,
    }  # fmt: skip
    root = law.density(variable("noise", 0))
    values = {variable("noise", 0): z}
    for node in walk([root]):
        if node.op != "input":
            args = [values[arg] for arg in node.args]
            values[node] = rules[node.op](*args) if args else node.data
            assert np.isfinite(values[node]).all()
    np.testing.assert_allclose(values[root], ref.pdf(z), rtol=1e-8, atol=1e-300)


def test_a_discrete_law_has_no_density():
    with pytest.raises(InputError, match=r"poisson\(2.0\) is discrete"):
        make_law("poisson", [2]).density(variable("noise", 0))


@pytest.mark.parametrize(
    ("name", "parameters", "atoms"),
    [
        ("bernoulli", (0,), [0]),
        ("bernoulli", (1,), [1]),
        ("binomial", (5, 0), [0]),
        ("binomial", (5, 1), [5]),
        ("binomial", (0, 0.5), [0]),
        ("integers", (1,), [0]),
        ("geometric", (1,), [1]),
        ("choice", ([2.5, 7, -1, 2.5], [0.3, 0, 0.3, 0.4 + 1e-10]), [-1, 2.5]),
    ],
)
def test_atoms_have_positive_probability_and_total_one(name, parameters, atoms):
    law = make_law(name, parameters)
    assert law.atoms.tolist() == atoms and (law.low, law.high) == (atoms[0], atoms[-1])
    assert law.moments(-9, 9)[0].contains(1)
    assert set(law.quantile(LEVELS)) == set(atoms)
    assert law.tail(0, 0, 0) == pytest.approx(1) and law.tail(4, 2, 1) == 0


def test_rare_atoms_keep_their_relative_accuracy():
    law = make_law("choice", ([0, 1, 2], [0.5, 1e-80, 0.5]))
    assert float(law.moments(0.5, 1.5)[0]) == pytest.approx(1e-80, rel=1e-14, abs=0)
    mass = make_law("binomial", (5000, 0.5)).moments(1, 1)[0]
    with precision():
        assert mass.contains(5000 * arb(2) ** -5000) and mass.rel_accuracy_bits() > 100
    mass = make_law("poisson", (1e6,)).moments(0, 990_000)[0]
    assert float(mass) == pytest.approx(special.pdtr(990_000, 1e6), rel=1e-8, abs=0)


def test_the_furthest_truncation_is_nearly_exponential():
    law = make_law("truncated_normal", (-(2**15), 1, 0, math.inf))
    assert float(law.moments(0, 2.0**-15)[0]) == pytest.approx(1 - 1 / math.e, rel=1e-8)
    assert law.tail(0, 0, 0) == pytest.approx(1)
    draws = law.sample(np.random.default_rng(0), 5000) * 2**15
    assert stats.kstest(draws, "expon").pvalue > 1e-3


def test_threads_do_not_change_the_bits():
    def bits(mapper):
        law = make_law("normal", (0, 1))
        results = mapper(lambda k: law.moments(2.0**-k, 2.0 ** (1 - k)), range(200))
        return [(b.mid().man_exp(), b.rad().man_exp()) for m in results for b in m]

    with ThreadPoolExecutor(4) as pool:
        assert bits(pool.map) == bits(map)


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("gumbel", (), "one of uniform.*'gumbel'"),
        ("geometric", (0,), "p must be at least"),
        ("truncated_normal", (0, 1, 2, 2), "high must be above low"),
        ("truncated_normal", (0, 1, math.inf, math.inf), "low must be finite"),
        ("truncated_normal", (0, 1e-9, 1, 2), "distance from the mean"),
        ("laplace", (None, 1), "loc must be a number"),
        (["normal"], (), "one of uniform"),
        ("normal", None, "must be a list, got None"),
        ("normal", (0,), r"normal\(mean, sd\).*must be 2, got 1"),
        ("normal", (0, 0), "sd must be positive, got 0"),
        ("normal", (math.nan, 1), "mean must be finite, got nan"),
        ("normal", ("0", 1), "mean must be a number, got '0'"),
        ("normal", (True, 1), "mean must be a number, got True"),
        ("normal", (10**400, 1), "mean is too large"),
        ("uniform", (1, 1), "high must be above low"),
        ("uniform", (-1e308, 1e308), "range of doubles"),
        ("lognormal", (1000, 1), "range of doubles"),
        ("triangular", (0, 3, 2), "mode must be between"),
        ("bernoulli", (1.5,), "p must be between 0 and 1, got 1.5"),
        ("integers", (2.5,), "n must be a whole number.*2.5"),
        ("binomial", (2**20 + 1, 0.5), "n must be a whole number"),
        ("choice", (1, 1), "values must be a list"),
        ("choice", ([], []), "length of values"),
        ("choice", ([1, 2], [1]), "length of probs"),
        ("choice", ([1, 2], [-0.5, 1.5]), r"probs\[0\].*-0.5"),
        ("choice", ([1, 2], [0.5, 0.25]), "sum of probs must be 1, got 0.75"),
    ],
)
def test_bad_parameters_are_named(name, parameters, message):
    with pytest.raises(InputError, match=message):
        make_law(name, parameters)


def subset(n, k, number=0):
    return [Noise(f"i[{j}]", make_law("integers", [n]), number) for j in range(k)]


def test_subsets_are_uniform_over_orders_and_independent():
    noise = [*subset(4, 3), Noise("z", make_law("normal", (0, 1))), *subset(4, 1, 1)]
    z = draw(noise, np.random.default_rng(1), 50_000)
    _, counts = np.unique([64, 16, 4, 0, 1] @ z.round(), return_counts=True)
    assert len(counts) == 24 * 4 and stats.chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize(("n", "k"), [(10_000, 500), (256, 256)])
def test_large_subsets_have_no_repeats(n, k):
    z = np.sort(draw(subset(n, k), np.random.default_rng(2), 2000), axis=0)
    assert (np.diff(z, axis=0) > 0).all() and (z.min(), z.max()) == (0, n - 1)


def test_a_subset_cannot_exceed_its_population():
    with pytest.raises(InputError, match="4 of 3"):
        draw(subset(3, 4), np.random.default_rng(0), 1)


def test_importing_the_laws_does_not_load_scipy():
    code = "import sys, certify.core.model.laws; sys.exit('scipy.special' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
