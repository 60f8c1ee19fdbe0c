"""Draws from a target against SciPy and quadrature, and the bounds under them against Arb."""

import math

import numpy as np
import pytest
from flint import arb
from scipy import integrate, special, stats

import certify
from certify.core import NotCertified
from certify.core.engines.pairs.formula import simplified
from certify.core.engines.pairs.growth import Growth, Range, Term, between
from certify.core.engines.pairs.layers import Layers
from certify.core.engines.pairs.parts import split
from certify.core.engines.pairs.tails import Tails
from certify.core.engines.pairs.target import Stationary
from certify.core.graph import apply, constant, total, variables
from certify.core.interval import Box
from certify.core.model import make_law, precision
from certify.core.model.laws.logarithms import log_density
from certify.core.tape import Program
from certify.questions.mixing.pairs.frames import frames_for
from certify.simulation.points import PointProgram

LINE, HALF = (-np.inf, np.inf), (0, np.inf)
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(12, 2)), RNG.integers(2, size=12) * 1.0


def parts_of(formula, d=1, range=LINE):
    state, data = {"x": {"size": d, "range": range}}, {"X": X, "y": Y}
    sampler = certify.Sampler(
        formula, state=state, data=data, method="random_walk", proposal="normal(0, 1)"
    )
    chain = sampler.case(mixing={}).chain
    return chain, split(chain, simplified([chain.sampler.target])[0])


def draws(formula, d=1, range=LINE, shells=False):
    chain, parts = parts_of(formula, d, range)
    rng = np.random.default_rng(1)
    frames = frames_for(parts, rng) if shells else {}
    assert bool(frames) == shells
    x, decided = Stationary(chain, parts, frames, 0.01).draw(20_000, rng)
    assert decided.mean() > 0.999
    return chain, x.anchor[:, decided]


@pytest.mark.parametrize(
    ("formula", "domain", "cdf"),
    [
        ("-log(1 + x[0] ** 2)", LINE, stats.cauchy.cdf),
        ("-0.7 * log(x[0]) - x[0]", HALF, stats.gamma(0.3).cdf),
        ("2 * log(x[0]) - 0.5 * log(1 - x[0])", (0, 1), stats.beta(3, 0.5).cdf),
        (
            "where(x[0] < 0.3, log(7 / 3), 0)",
            (0, 1),
            lambda x: np.interp(x, [0, 0.3, 1], [0, 0.5, 1]),
        ),
        (
            "logsumexp([-x[0] ** 2 / 2, log(1e4) - (1e4 * (x[0] - 1e6)) ** 2 / 2])",
            LINE,
            lambda x: (special.ndtr(x) + special.ndtr(1e4 * (x - 1e6))) / 2,
        ),
    ],
)
def test_draws_on_a_line_have_the_targets_law(formula, domain, cdf):
    assert stats.kstest(draws(formula, 1, domain)[1][0], cdf).pvalue > 1e-3


LOGISTIC = "y @ (X @ x) - sum(softplus(X @ x))"


@pytest.mark.parametrize(
    ("formula", "shells"),
    [
        ("-x[0] ** 2 / 2 - (x[1] - x[0] ** 2 / 2) ** 2", False),
        (f"{LOGISTIC} - sum(x ** 2) / 8", False),
        (f"{LOGISTIC} - sum(x ** 2) / 8", True),
        (f"{LOGISTIC} - sum(abs(x)) - 0.3 * sum(log(1 + x ** 2))", True),
        ("sum(log(normal_cdf((2 * y - 1) * (X @ x)))) - x[0] ** 2 + x[0] * x[1] - x[1] ** 2", True),
    ],
)
def test_draws_in_a_plane_match_quadrature(formula, shells, monkeypatch):
    monkeypatch.setattr("certify.questions.mixing.pairs.tuning.GOOD_ACCEPTANCE", 0)
    chain, x = draws(formula, 2, shells=shells)
    line = np.linspace(-9, 9, 451)
    grid = np.reshape(np.meshgrid(line, line, indexing="ij"), (2, -1))
    values = np.nan_to_num(PointProgram([chain.sampler.target], chain.x).values(grid), nan=-np.inf)
    mass = special.softmax(values).reshape(len(line), -1)
    for k in (0, 1):
        cdf = np.cumsum(mass.sum(axis=1 - k)) - mass.sum(axis=1 - k) / 2
        assert stats.kstest(np.interp(x[k], line, cdf), "uniform").pvalue > 1e-3


def test_shells_in_many_dimensions_give_the_normal_law():
    cov = 0.8 ** np.abs(np.subtract.outer(np.arange(12), np.arange(12)))
    Q = np.linalg.inv(cov)
    x = draws(lambda x: -(x - 1) @ Q @ (x - 1) / 2, 12, shells=True)[1] - 1
    assert stats.kstest(np.einsum("in,ij,jn->n", x, Q, x), stats.chi2(12).cdf).pvalue > 1e-3
    np.testing.assert_allclose(np.cov(x), cov, atol=0.04)


@pytest.mark.parametrize(
    ("formula", "d", "domain"),
    [
        ("-log(1 + abs(x[0]))", 1, LINE),
        ("-log(x[0]) - log(log(x[0]))", 1, (3, np.inf)),
        ("-x[0]", 1, LINE),
        ("logsumexp([-x[0] ** 2, -900])", 1, LINE),
        ("-(x[0] - x[1]) ** 2", 2, LINE),
        ("-(x[1] - x[0] ** 2) ** 2", 2, LINE),
        ("-log(1 + sum(x ** 2))", 2, LINE),
        ("-sum(softplus(x)) - softplus(sum(x))", 5, LINE),
        ("-sum(x ** 2) + 0.2 * sum(x) ** 2", 5, LINE),
    ],
)
def test_an_improper_target_has_no_envelope(formula, d, domain):
    chain, parts = parts_of(formula, d, domain)
    with pytest.raises(NotCertified, match=r"mass|envelope"):
        Stationary(chain, parts, frames_for(parts, np.random.default_rng(0)), 0.01)


def test_the_mass_of_a_tail_is_bounded_closely():
    (part,) = parts_of("-1.5 * log(1 + sum(x ** 2))", 2)[1]
    side = integrate.quad(lambda s: 8 * s / (1 + s * s) / math.sqrt(1 + 2 * s * s), 100, np.inf)[0]
    assert side <= math.exp(Tails(part, 100.0).bound(math.log(side), True).bound) <= 1e3 * side


UNARY = {
    "neg": lambda a: -a,
    "abs": abs,
    "square": lambda a: a * a,
    "sqrt": lambda a: a.sqrt(),
    "exp": lambda a: a.exp(),
    "log": lambda a: a.log(),
    "softplus": lambda a: a.exp().log1p(),
    "gammaln": lambda a: a.lgamma() if a > 0 else arb("nan"),
    "tanh": lambda a: a.tanh(),
}
BINARY = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "max": lambda a, b: a.max(b),
    "min": lambda a, b: a.min(b),
    "logaddexp": lambda a, b: (a.exp() + b.exp()).log(),
}


def test_growth_encloses_random_formulas_at_every_size():
    rng, growth, terms = np.random.default_rng(0), Growth(20.0), variables("term", 2)
    with precision():
        sizes = [arb(s) for s in (20, 21, 300, 1e5, 1e40)]

        def at(term, s):
            return term.c * s ** term.order[0] * s.log() ** term.order[1]

        lead, root = Term(1.0, (1.0, 0.0)), Term(2.0, (0.5, 0.0))
        for _ in range(300):
            c, u = rng.normal() * 10 ** rng.uniform(-2, 2), rng.choice([0, 1, rng.uniform()])
            low = Term(float(rng.choice([-1, 0.5])), (0.0, 1.0))
            known = [
                (Range(lead, -lead), sizes),
                (Range(root, -low), [at(low, s) * (1 - u) + at(root, s) * u for s in sizes]),
                (between(c, c), [arb(c)] * len(sizes)),
            ]
            for op in rng.choice([*UNARY, *BINARY], 7).tolist():
                args = [known[k] for k in rng.integers(len(known), size=1 + (op in BINARY))]
                found = growth.of(apply(op, *terms[: len(args)]), [a for a, _ in args])
                values = list(map((UNARY | BINARY)[op], *(v for _, v in args)))
                for s, value in zip(sizes, values, strict=True):
                    assert not value > at(found.up, s) and not -value > at(found.down, s), op
                known.append((found, values))


def test_layers_hold_what_the_tape_encloses():
    rng, x = np.random.default_rng(0), variables("state", 3)
    t = [
        total(a * v for a, v in zip(row, x, strict=True)) / 3 + 0.1
        for row in rng.normal(size=(60, 3))
    ]
    terms = [
        [apply(op, v) for v in t] for op in ("softplus", "exp", "sigmoid", "bell", "abs", "tanh")
    ]
    terms += [[apply("log", 2 + v * v) * apply("pow", 1 + v * v, 0.3) for v in t]]
    terms += [[apply("where", apply("lt", v, 0), v, constant(2)) for v in t]]
    outputs = [total(rng.normal() * v for v in row) for row in terms] + [row[0] for row in terms]
    layers, middle = Layers(outputs, x), rng.normal(size=(3, 200)) * np.geomspace(0.01, 30, 200)
    for radius in (0, 1e-3, 2):
        with np.errstate(all="ignore"):
            found = layers.bounds(Box(middle - radius, middle + radius))
        corner = middle + radius * rng.choice([-1, 1], middle.shape)
        exact = Program(outputs, x).bounds(Box.point(corner))
        assert not ((found.low > exact.low) | (found.high < exact.high)).any()
        assert radius or (found.high - found.low < 1e-8 * (1 + np.abs(exact.low))).all()


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p", "sin", "cos"])
def test_numpy_is_within_32_ulp(name):
    x = np.geomspace(1e-300, 1e300, 500) if "log" in name else np.linspace(-700, 700, 500)
    x = np.concatenate([x, np.geomspace(1e-9, 3, 500)])
    with precision():
        for a, y in zip(x.tolist(), getattr(np, name)(x).tolist(), strict=True):
            assert abs(getattr(arb(a), name)() - y) <= 32 * math.ulp(y)


def test_numpy_powers_are_within_32_ulp():
    bases, powers = np.geomspace(1, 1e4, 40), np.arange(41)
    with precision():
        for a, row in zip(bases.tolist(), (bases[:, None] ** powers).tolist(), strict=True):
            assert all(abs(arb(a) ** k - y) <= 32 * math.ulp(y) for k, y in enumerate(row))


@pytest.mark.parametrize(
    ("name", "parameters", "right"),
    [
        ("triangular", (0, 0.4, 1), stats.triang(0.4)),
        ("beta", (0.5, 3), stats.beta(0.5, 3)),
        ("truncated_normal", (1, 2, 0, 3), stats.norm(1, 2)),
        ("lognormal", (0.3, 2), stats.lognorm(2, 0, math.exp(0.3))),
        ("exponential", (3,), stats.expon(0, 1 / 3)),
        ("gamma", (2.5, 3), stats.gamma(2.5, 0, 1 / 3)),
        ("weibull", (1.5, 2), stats.weibull_min(1.5, 0, 2)),
        ("pareto", (3, 0.05), stats.pareto(3, 0, 0.05)),
        ("inverse_gamma", (3, 2), stats.invgamma(3, 0, 2)),
        ("student_t", (3,), stats.t(3)),
        ("cauchy", (1, 2), stats.cauchy(1, 2)),
        ("laplace", (0.5, 2), stats.laplace(0.5, 2)),
        ("logistic", (1, 2), stats.logistic(1, 2)),
    ],
)
def test_log_densities_match_scipy_up_to_a_constant(name, parameters, right):
    z, x = variables("term", 1), np.linspace(0.1, 0.9, 7)
    found = Program([log_density(make_law(name, parameters), z[0])], z).bounds(Box.point(x[None]))
    assert np.ptp(found.low[0] - right.logpdf(x)) < 1e-12
