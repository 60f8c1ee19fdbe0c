"""Cubic witnesses, the form of second order and the jump at the stop, against SciPy."""

import itertools
import math

import numpy as np
import pytest
from scipy import integrate, interpolate, stats

from certify.core.engines.cells.inequality import Inequality, mean
from certify.core.engines.cells.scores import Scores
from certify.core.graph.branches import choose
from certify.core.graph.calculus import jacobian
from certify.core.graph.nodes import ONE, Table, apply, variables
from certify.core.interval.box import Box
from certify.core.model.chain import Axis, Chain
from certify.core.model.laws.catalogue import make_law
from certify.core.model.laws.chances import chance, has_formula
from certify.core.model.laws.noise import Noise
from certify.core.model.premises import support_of
from certify.core.tape.program import Program
from certify.core.theorems.crossings import stopping
from certify.core.witnesses.cubic import CubicWitness
from certify.search.refinement import GUIDE
from certify.simulation.points import PointProgram

(X, Y), (Z, V) = variables("state", 2), variables("noise", 2)
AXES = Axis("x", -1, 1), Axis("y", -1, 1)
LAWS = [
    ("normal", (0.3, 2), stats.norm(0.3, 2)),
    ("uniform", (-1, 2), stats.uniform(-1, 3)),
    ("exponential", (2,), stats.expon(scale=0.5)),
    ("gamma", (3, 2), stats.gamma(3, scale=0.5)),
    ("lognormal", (0.2, 0.7), stats.lognorm(0.7, scale=math.exp(0.2))),
    ("weibull", (0.7, 2), stats.weibull_min(0.7, scale=2)),
    ("pareto", (2.5, 0.5), stats.pareto(2.5, scale=0.5)),
]


@pytest.mark.parametrize(("name", "parameters", "law"), LAWS, ids=[law[0] for law in LAWS])
def test_chances(name, parameters, law):
    own, t = make_law(name, parameters), np.array([-3, 0, 0.2, 0.5, 1, 4, 18.0])
    found = Program([chance(own, True, X), chance(own, False, X)], [X]).bounds(Box.point(t[None]))
    assert has_formula(own) and not has_formula(make_law("gamma", (2.5, 1)))
    for end in found:
        assert end[0] == pytest.approx(law.sf(t), rel=1e-11, abs=1e-290)
        assert end[1] == pytest.approx(law.cdf(t), abs=1e-13)


@pytest.mark.parametrize("width", [0, 0.05, 2])
def test_a_cubic_witness_and_its_derivatives_are_enclosed(width):
    rng = np.random.default_rng(0)
    knots = [np.sort(np.append(rng.uniform(-1, 1, n), [-1.1, 1.1])) for n in (5, 7)]
    values = rng.normal(size=(14, 18))
    v = CubicWitness(tuple(map(Table, knots)), Table(values)).at(AXES, (X, Y))
    (vx, vy), low = jacobian([v], [X, Y])[0], rng.uniform(-1, 1, (2, 40))
    high = np.minimum(low + width, 1)
    nodes = [v, vx, vy, *jacobian([vx], [X, Y])[0], jacobian([vy], [Y])[0][0]]
    found = Program(nodes, [X, Y]).bounds(Box(low, high))
    along = interpolate.CubicHermiteSpline(knots[0], values[::2], values[1::2])
    for k, (i, j) in enumerate([(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)]):
        for n, (x, y) in itertools.chain(*(enumerate(rng.uniform(low, high).T) for _ in range(3))):
            row = along(x, i)
            truth = interpolate.CubicHermiteSpline(knots[1], row[::2], row[1::2])(y, j)
            room = 1e-9 * (1 + abs(truth))
            assert found.low[k, n] - room <= truth <= found.high[k, n] + room
            assert width or found.high[k, n] - found.low[k, n] < 1e3 * room


def enclosed(chain, integrand, centre, radius, level, curved=True):
    inequality = Inequality(support_of(chain), (integrand,), (mean(0),), ("it",), curved=curved)
    cell = Box.column(np.subtract(centre, radius), np.add(centre, radius))
    low, high = Scores(inequality, sampled=False).enclose(cell, np.array([level]), GUIDE)
    return low.item(), high.item()


def chain_with(*laws):
    return Chain(AXES, tuple(Noise(f"z{k}", make_law(*law)) for k, law in enumerate(laws)), (X, Y))


@pytest.mark.parametrize("radius", [0, 0.02, 0.3])
@pytest.mark.parametrize("level", [2, 7, 14])
def test_the_second_order_form_holds_the_mean_at_every_state(radius, level):
    """The integrand has every kind of product, a kink and a jump."""
    chain = chain_with(("uniform", (0, 1)), ("uniform", (0, 1)))
    smooth = apply("exp", X * Z - Y * V + Z * V) + 3 * Z * Z + X * Y
    integrand = smooth + apply("max", Z - X, 0) * Y + choose(apply("lt", V, 0.4), Z, X * X)
    low, high = enclosed(chain, integrand, (0.4, -0.5), radius, level)
    for x, y in itertools.product(*((c - radius, c, c + radius) for c in (0.4, -0.5))):
        first = integrate.quad(lambda z: math.exp(x * z) * math.expm1(z - y) / (z - y), 0, 1)[0]  # noqa: B023
        assert low <= first + 1 + x * y + y * (1 - x) ** 2 / 2 + 0.2 + 0.6 * x * x <= high


def test_the_second_order_form_is_narrower_on_a_smooth_integrand():
    chain, integrand = (
        chain_with(("normal", (0, 1))),
        apply("sin", X + Z) - apply("sin", X) * 0.6065,
    )
    first, second = (
        np.ptp(enclosed(chain, integrand, (0.5, 0), 0.02, 22, c)) for c in (False, True)
    )
    assert second < first / 10


NEXT, CLIPPED = 0.8 * X + 0.6 * Z, apply("min", apply("max", X + Z, -1), 1)
STOPS = {
    "one limit": (apply("lt", 1, NEXT), ONE),
    "two limits": (apply("le", 1, abs(NEXT)), apply("le", 1, NEXT)),
    "limits that cross": (apply("max", apply("lt", 0, NEXT), apply("lt", Z, Y)), NEXT),
    "two charts": (apply("lt", 1, apply("max", NEXT, Y + Z)), apply("lt", 1, NEXT)),
    "two draws": (1 - apply("min", apply("lt", NEXT, 1), apply("lt", Y + V, 1)), 2 + X),
    "a shared draw": (apply("max", apply("lt", 1, NEXT + V * V), apply("lt", 1, V)), Z),
    "clipped": (
        apply("max", apply("eq", CLIPPED, -1), apply("le", 1, CLIPPED)),
        apply("eq", CLIPPED, 1),
    ),
    "past a clip": (apply("max", apply("lt", 1, CLIPPED), apply("lt", CLIPPED, 0)), ONE),
    "a strict final": (apply("le", 1, CLIPPED), apply("lt", 1, CLIPPED)),
    "both": (apply("min", apply("lt", 0, NEXT), apply("lt", 0, V)), ONE),
}


@pytest.mark.parametrize(("until", "final"), STOPS.values(), ids=STOPS)
def test_taking_out_the_jump_changes_no_mean(until, final):
    chain, other = chain_with(("normal", (0, 1)), ("normal", (0, 1))), apply("sin", NEXT + V) - 2
    z = stats.norm.ppf(stats.qmc.Sobol(2, seed=0).random_base2(17).T)
    nodes = [choose(until, final, other), stopping(chain, until, final, other, ONE)]
    program = PointProgram(nodes, [X, Y], [Z, V])
    for state in ([0.3, 0.7], [0.9, -0.8], [-0.5, 0.1]):
        plain, smooth = program.values(np.array(state)[:, None], z).mean(axis=1)
        assert smooth == pytest.approx(plain, abs=2e-3)


@pytest.mark.parametrize("curved", [False, True])
def test_a_held_jump_is_not_the_branch_of_a_kink(curved):
    """Left of 0 the integrand is 0.25, though the slope of each factor's branch is -1."""
    (x,), (z,) = variables("state", 1), variables("noise", 1)
    noise = Noise("z", make_law("choice", ([0.0, 1e-9], [0.5, 0.5])))
    support = support_of(Chain((Axis("x", -0.01, 0.51),), (noise,), (x,)))
    integrand = apply("where", apply("lt", x + z, 0), -1, 1) * (abs(x + z) - 0.25) - x
    scores = Scores(Inequality(support, (integrand,), (mean(0),), ("it",), curved=curved), False)
    low, high = scores.enclose(support.domain, np.array([10]), GUIDE)
    assert low.item() <= -0.25 and high.item() >= 0.25
