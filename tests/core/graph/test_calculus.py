"""Derivatives match finite differences, and rewritings keep a graph's value."""

import math
from fractions import Fraction

import numpy as np
import pytest

from certify.core.engines.cells.polynomial import collect
from certify.core.graph.affine import affine_form, combination, rational
from certify.core.graph.calculus import by_cases, jacobian
from certify.core.graph.nodes import ONE, Table, apply, power, variables
from certify.core.interval.box import Box
from certify.core.model.chain import Axis
from certify.core.model.extremum import extent
from certify.core.model.support import Support
from certify.simulation.points import PointProgram

X, Y = INPUTS = variables("state", 2)
UNARY = ["neg", "abs", "square", "exp", "sin", "cos", "tanh", "sigmoid", "softplus", "bell"]
GRAPHS = (
    {op: apply(op, X * Y - 1) for op in [*UNARY, "normal_cdf"]}
    | {op: apply(op, X * Y, X + 0.3) for op in ["add", "sub", "mul", "div", "min", "max", "hypot"]}
    | {op: apply(op, X + Y) for op in ["sqrt", "log"]}
    | {f"pow {p}": apply("pow", X + Y, p) for p in [0.1, 1, 2.5, -1.3]}
    | {
        "integer power": power(X - Y, 5) + power(X, -2),
        "where": apply("where", apply("lt", X, Y), X * Y, -X),
        "floor": apply("floor", 3 * X) * Y,
        "lookup": apply("lookup", apply("floor", X), data=Table([2, -3])) * Y,
        "one surface": apply("max", X - Y, 0) * apply("min", 2 * Y, 2 * X) + abs(Y - X),
        "abs of a negation": abs(-(X - Y)) * X,
    }
)
POINTS = np.random.default_rng(0).uniform(0.2, 1.9, (2, 200))


def values(nodes, points=POINTS):
    return PointProgram(nodes, INPUTS).values(points)


@pytest.mark.parametrize("name", GRAPHS)
def test_the_jacobian_matches_finite_differences(name):
    node = GRAPHS[name]
    slopes = values(jacobian([node], INPUTS)[0])
    for slope, step in zip(slopes, 1e-6 * np.eye(2)[..., None], strict=True):
        difference = (values([node], POINTS + step) - values([node], POINTS - step))[0] / 2e-6
        np.testing.assert_allclose(slope, difference, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("name", GRAPHS)
def test_splitting_into_cases_keeps_the_jacobian(name):
    slopes = jacobian([GRAPHS[name]], INPUTS)[0]
    np.testing.assert_allclose(values(by_cases(slopes)), values(slopes), atol=1e-12)


@pytest.mark.parametrize("name", GRAPHS)
def test_a_collected_polynomial_equals_its_expression(name):
    (polynomial,) = collect([GRAPHS[name]], INPUTS, [ONE * 0.125, ONE * 2], {0: 1, 1: -1})
    t = np.stack([POINTS[0] - 0.125, 2 - POINTS[1]])
    found = sum(values([c])[0] * t[list(m)].prod(axis=0) for m, c in polynomial.items())
    np.testing.assert_allclose(found, values([GRAPHS[name]])[0], atol=1e-10)


def test_kinks_on_one_surface_change_branch_together():
    (slope, _), *_ = jacobian([apply("max", X, Y) + apply("min", Y, X)], INPUTS)
    found = PointProgram(by_cases([slope]), INPUTS).bounds(Box.column([0, 0], [1, 1]))
    assert (found.low.item(), found.high.item()) == (1, 1)


def test_an_affine_form_is_exact():
    form = affine_form((X + 2 * Y) / 3 - (X - 0.1) * 0.5 + Y * Y)
    assert form == {X: Fraction(-1, 6), Y: Fraction(2, 3), ONE: Fraction(0.1) / 2, Y * Y: 1}


def test_different_numbers_between_the_same_doubles_do_not_cancel():
    gap = Fraction(1, 10**30)
    difference = rational(Fraction(1, 3) + gap) - rational(Fraction(1, 3))
    found = PointProgram([combination(affine_form(difference))]).bounds()
    assert found.low.item() <= gap <= found.high.item()


@pytest.mark.parametrize(
    ("node", "least", "most"),
    [
        (X * (1 - X) + Y, -2, 1.25),
        (apply("sin", 4 * X) * Y, -1, 1),
        (apply("where", apply("lt", X, 1), X, -X) - Y, -3, 1),
        (X - apply("floor", X) + Y, 0, 2),
    ],
)
def test_branch_and_bound_brackets_the_range(node, least, most):
    low, high = extent(node, Support((Axis("x", 0, 2), Axis("y", 0, 1))))
    assert least - 1.1 <= low <= least and most <= high <= most + 1.1


@pytest.mark.parametrize("start", [0, 7, 2**53, 2**60])
def test_halving_an_integer_axis_leaves_no_integer_out(start):
    support = Support((Axis("n", float(start), math.inf, integer=True),))
    left, right = support.halve(support.domain, np.array([0]))
    assert (left.low.item(), right.high.item()) == (start, math.inf)
    assert int(right.low.item()) <= int(left.high.item()) + 1
