"""What lies outside the kept box of noise is bounded, near poles and far from the origin too."""

import itertools
import math

import pytest
from flint import arb
from scipy import integrate, stats

from certify.core.engines.cells.tails import Truncation
from certify.core.graph.nodes import apply, variables
from certify.core.interval.box import Box
from certify.core.model.chain import Axis
from certify.core.model.laws.catalogue import make_law
from certify.core.model.laws.noise import Noise
from certify.core.model.support import Support
from certify.core.tape.program import Program

(x,), (z, other) = variables("state", 1), variables("noise", 2)
CELL = Box.column([0.0], [1.0])
LAWS = {
    "gamma": ((5, 2), stats.gamma(5, scale=0.5)),
    "weibull": ((3, 2), stats.weibull_min(3, scale=2)),
    "lognormal": ((1, 0.5), stats.lognorm(0.5, scale=math.e)),
    "beta": ((3, 2), stats.beta(3, 2)),
    "uniform": ((0, 1), stats.uniform()),
    "triangular": ((0, 0.25, 1), stats.triang(0.25)),
    "normal": ((74, 0.01), stats.norm(74, 0.01)),
}


def truncate(node, *names, negligible=1e-3):
    noise = tuple(Noise(name, make_law(name, LAWS[name][0])) for name in names)
    return Truncation([node], Support((Axis("x", 0, 1),), noise), [x], CELL, negligible)


@pytest.mark.parametrize("name", list(LAWS)[:-1])
def test_inverse_moments_hold_those_of_scipy(name):
    law, frozen = make_law(name, LAWS[name][0]), LAWS[name][1]
    for sign, end in ((-1, law.low), (1, law.high)):
        if math.isfinite(end):
            truth = frozen.expect(lambda v, end=end: abs(v - end) ** -0.5)
            assert truth * (1 - 1e-6) <= float(law.inverse_moment(arb(0.5), sign)) <= 10 * truth


@pytest.mark.parametrize(
    ("name", "node"),
    [
        ("gamma", 1 / z),
        ("gamma", z / (z * z * z * z)),
        ("gamma", 1 / (x + z)),
        ("gamma", 1 / apply("sqrt", (1 + x) / z) / z),
        ("gamma", 1 / apply("exp", -z / 2) / z),
        ("gamma", apply("floor", 1 / z) + apply("log", z)),
        ("weibull", apply("pow", 3 * z, -1.7)),
        ("lognormal", 1 / apply("min", z * z, 1 + x)),
        ("beta", z / (1 - z) + 1 / z),
        ("uniform", -apply("log", 1 - z)),
        ("uniform", apply("pow", z, -0.4)),
        ("triangular", 1 / z),
        ("normal", apply("exp", (z - 74) / 0.01)),
        ("normal", apply("exp", (74 - z) / 0.01) * z),
    ],
)
def test_the_remainder_is_small_and_holds_the_integral_outside(name, node):
    truncation, frozen = truncate(node, name), LAWS[name][1]
    program, (low, high) = Program([node], [x, z]), truncation.box.columns(0)
    pieces = [(frozen.ppf(1e-40), low[0]), (high[0], frozen.isf(1e-40))]

    def outside(f):
        parts = (integrate.quad(lambda v: f(v) * frozen.pdf(v), a, b) for a, b in pieces if a < b)
        return sum(part[0] for part in parts)

    truth = outside(lambda v: program.bounds(Box.point([[0.0], [v]])).high.item())
    remainder = truncation.remainder(CELL)
    assert remainder.low.item() <= truth <= remainder.high.item() < 0.01
    assert 0 < outside(lambda v: 1) <= truncation.outside


@pytest.mark.parametrize(
    ("name", "node"),
    [
        ("gamma", apply("pow", z, -5.0)),
        ("gamma", apply("exp", 1 / z)),
        ("gamma", 1 / abs(z - x)),
        ("gamma", 1 / abs(z + (x - 1))),
        ("gamma", 1 / (z * x)),
        ("uniform", 1 / (1 - z)),
        ("beta", 1 / ((1 - z) * (1 - z))),
    ],
)
def test_an_infinite_mean_has_no_bound(name, node):
    truncation = truncate(node, name)
    inside = Program([node], [x], [z]).bounds(CELL, truncation.box)
    assert inside.high.item() + truncation.remainder(CELL).high.item() == math.inf


def test_a_pole_in_one_draw_multiplies_the_tail_of_another():
    node = apply("sqrt", (1 + x) / z) * abs(other - 74)
    assert truncate(node, "gamma", "normal", negligible=1e-9).remainder(CELL).high.item() < 1e-8


FACTORS = {
    "gamma": (lambda v: v * v * v * v, lambda v: v**4),
    "lognormal": (lambda v: v * v * v, lambda v: v**3),
    "weibull": (lambda v: apply("exp", 2 * v), lambda v: math.exp(2 * v)),
    "beta": (lambda v: 1 / (v * v), lambda v: v**-2),
}


@pytest.mark.parametrize(
    "names", [*itertools.combinations(FACTORS, 2), *itertools.combinations(FACTORS, 3)], ids=str
)
def test_the_remainder_of_a_product_holds_the_integral_outside(names):
    """The draws are independent, so the mean of the product over any box is a product of means."""
    draws = variables("noise", len(names))
    node = math.prod(FACTORS[name][0](v) for name, v in zip(names, draws, strict=True))
    truncation, whole, inside = truncate(node, *names, negligible=0.1), 1.0, 1.0
    for name, low, high in zip(names, *truncation.box.columns(0), strict=True):
        frozen, factor = LAWS[name][1], FACTORS[name][1]
        ends = frozen.ppf(1e-40), low, high, frozen.isf(1e-40)
        parts = [
            frozen.expect(factor, lb=a, ub=b) if a < b else 0 for a, b in itertools.pairwise(ends)
        ]
        whole, inside = whole * sum(parts), inside * parts[1]
    assert 0 < whole - inside <= truncation.remainder(CELL).high.item() < 1
