"""The engine of series against Arb and SciPy's quadrature, on coarse and on fine meshes."""

import itertools
import warnings

import numpy as np
import pytest
from flint import acb
from numpy.polynomial.chebyshev import chebval
from scipy import integrate, stats

from certify import Chain
from certify.core.engines.series import chebyshev
from certify.core.engines.series.discs import RULES, discs
from certify.core.engines.series.mesh import Mesh
from certify.core.engines.series.operator import Operator
from certify.core.graph import OPERATORS, apply, variables
from certify.core.interval.balls import Ball
from certify.core.theorems.series.problem import Problem

COMPLEX = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "pow": lambda a, b: a**b,
    "neg": lambda a: -a,
    "square": lambda a: a * a,
    "sigmoid": lambda a: 1 / (1 + (-a).exp()),
    "softplus": lambda a: (1 + a.exp()).log(),
    "logaddexp": lambda a, b: b + (1 + (a - b).exp()).log(),
    "normal_cdf": lambda a: (-a / acb(2).sqrt()).erfc() / 2,
}


@pytest.mark.parametrize("op", RULES)
def test_a_disc_holds_the_complex_values(op):
    rng, inputs = np.random.default_rng(0), variables("state", OPERATORS[op].arity)
    balls = [Ball(rng.normal(1, 3, 150), 10 ** rng.uniform(-8, 0.4, 150)) for _ in inputs]
    with np.errstate(all="ignore"):
        (found,) = discs([apply(op, *inputs)], dict(zip(inputs, balls, strict=True)))
    finite = np.flatnonzero(np.isfinite(found.radius))
    assert len(finite) > 50
    for k, turn in itertools.product(finite, np.exp(0.5j * np.pi * np.arange(4))):
        args = [acb(b.mid[k]) + acb(complex(turn)) * (0.999999 * b.radius[k]) for b in balls]
        value = COMPLEX.get(op, getattr(acb, op, None))(*args)
        assert not abs(value - found.mid[k]) > found.radius[k]


def test_the_lebesgue_constant_is_covered():
    assert 1 + 2 / np.pi * np.log(chebyshev.MOST_NODES) < chebyshev.LEBESGUE


def _difference(w):
    """The density of S - A, for S gamma(2, rate=3) and A uniform(0, 1.5)."""
    return np.diff(stats.gamma(2, scale=1 / 3).cdf([w, w + 1.5]))[0] / 1.5


LAWS = {
    "normal(0.3, 0.7)": stats.norm(0.3, 0.7),
    "truncated_normal(0, 1, -0.5, 2)": stats.truncnorm(-0.5, 2),
    "uniform(-0.4, 1.1)": stats.uniform(-0.4, 1.5),
    "triangular(-1, 0, 2)": stats.triang(1 / 3, -1, 3),
    "triangular(0, 2, 2)": stats.triang(1, 0, 2),
    "beta(2, 2.5)": stats.beta(2, 2.5),
    "gamma(1.5, rate=2)": stats.gamma(1.5, scale=0.5),
    "weibull(1.7, 0.8)": stats.weibull_min(1.7, scale=0.8),
    "lognormal(-0.3, 0.6)": stats.lognorm(0.6, scale=np.exp(-0.3)),
    "inverse_gamma(3, 2)": stats.invgamma(3, scale=2),
    "pareto(2.5, 0.3)": stats.pareto(2.5, scale=0.3),
    "student_t(3)": stats.t(3),
    "laplace(0.2, 0.6)": stats.laplace(0.2, 0.6),
    "logistic(0.1, 0.5)": stats.logistic(0.1, 0.5),
    "cauchy(0.1, 0.5)": stats.cauchy(0.1, 0.5),
}
NORMAL = {"Z": "normal(0, 1)"}, stats.norm.pdf, [-9, 9]
STEPS = [
    *(
        ("max(0.9 * x + Z - 0.6, 0)", lambda x, z: max(0.9 * x + z - 0.6, 0), {"Z": name}, law.pdf,
         [*law.support(), 0, 0.2])
        for name, law in LAWS.items()
    ),
    ("(1 + x) * exp(0.2 - Z)", lambda x, z: (1 + x) * np.exp(0.2 - z), *NORMAL),
    ("abs(sin(x) - (1 + x) * Z)", lambda x, z: abs(np.sin(x) - (1 + x) * z), *NORMAL),
    ("(1 + x) * (3 * exp(-(Z - 0.7)**2 / 3) / (7 * exp(-(Z + 0.1)**2 / 3)))",
     lambda x, z: (1 + x) * 3 / 7 * np.exp(((z + 0.1)**2 - (z - 0.7)**2) / 3), *NORMAL),
    ("x / 2 + Z**2", lambda x, z: x / 2 + z**2, *NORMAL),
    ("where(Z < x - 1, x / 3, x + 1 + Z)", lambda x, z: x / 3 if z < x - 1 else x + 1 + z, *NORMAL),
    ("max(x + S - A, 0)", lambda x, w: max(x + w, 0),
     {"S": "gamma(2, rate=3)", "A": "uniform(0, 1.5)"}, _difference, [-1.5, 0, 12]),
]  # fmt: skip


def _expectation(step, density, breaks, x, knots, value):
    """By Gauss's rule, between the draws at which the next state changes cell."""

    def cell(z):
        return np.searchsorted(knots, step(x, z))

    grid, ends = np.linspace(-9, 9, 361), [-np.inf, np.inf, x - 1, *breaks]
    for low, high in itertools.pairwise(grid):
        while cell(low) != cell(high):
            a, b = low, high
            for _ in range(50):
                a, b = ((a + b) / 2, b) if cell((a + b) / 2) == cell(low) else (a, (a + b) / 2)
            ends.append(low := b)

    def integrand(z):
        return (p := density(z)) and p * value(step(x, z))

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pairs = itertools.pairwise(np.unique(ends))
        return sum(integrate.quad(integrand, a, b, epsabs=1e-10)[0] for a, b in pairs)


@pytest.mark.parametrize(("text", "step", "noise", "density", "breaks"), STEPS)
def test_the_operator_holds_each_expectation(text, step, noise, density, breaks):
    chain = Chain({"x": text}, state={"x": (0, np.inf)}, noise=noise)
    case = chain.case(passage={"until": "x >= 2", "final": "min(x, 3)", "at": [{"x": 0.77}]})
    rng, knots = np.random.default_rng(0), np.array([0, 0.45, 1.3, 2])
    with np.errstate(all="ignore"):
        problem = Problem(case.chain, case.questions["passage"], 0.0, 2.0)
        meshes = [Mesh(knots, np.linspace(0, 2, n), problem.points, 4) for n in (2, 17)]
        operators = [
            Operator.of(mesh, problem.moves, problem.gains, tolerance)
            for mesh, tolerance in zip(meshes, (1e-3, 1e-9), strict=True)
        ]
    v = rng.normal(size=meshes[0].size)
    v[15:] = chebval(-1, v[:5])

    def value(y):
        k = np.searchsorted(knots, y, "right") - 1
        if k == 3:
            return min(y, 3)
        return chebval(2 * (y - knots[k]) / (knots[k + 1] - knots[k]) - 1, v[5 * k : 5 * k + 5])

    columns, narrowest = np.append(v, [1, 0]), np.inf
    for x in (0.77, 1.63):
        truth = 1 + _expectation(step, density, [*breaks, 3 - x, 3.6 - 0.9 * x], x, knots, value)
        for operator in operators:
            low, high = operator.mesh.pieces
            for p in np.flatnonzero((low <= x) & (x <= high)):
                nodes = chebyshev.nodes(operator.mesh.nodes).mid
                fit = np.polynomial.chebyshev.chebfit(
                    nodes, operator.values[p] @ columns, len(nodes) - 1
                )
                t = 0 if low[p] == high[p] else 2 * (x - low[p]) / (high[p] - low[p]) - 1
                error = operator.errors[p] @ np.abs(columns)
                assert abs(chebval(t, fit) - truth) <= error + 2e-7
                narrowest = min(narrowest, error)
    assert narrowest < 1e-6
