"""The quantile operators against exact fractions, Arb and SciPy."""

import math
from fractions import Fraction
from itertools import accumulate

import numpy as np
import pytest
from flint import arb, ctx
from scipy import stats

from certify.core.graph import OPERATORS
from certify.core.graph.calculus import jacobian
from certify.core.graph.nodes import apply, variables
from certify.core.interval.box import Box
from certify.core.model.laws.balls import precision
from certify.simulation.points import PointProgram

U, A, B = INPUTS = variables("state", 3)
BINOMIAL = PointProgram([apply("binomial", U, A, B)], INPUTS)
POISSON = PointProgram([apply("poisson", U, A)], INPUTS)
LEVELS = np.random.default_rng(0).random(300)


def at(u, a, b=0.0):
    return np.array(np.broadcast_arrays(u, a, b), dtype=float)


def around(jumps):
    u = np.array([float(jump) for jump in jumps])
    return np.clip(np.hstack([0, u, np.nextafter(u, 0), np.nextafter(u, 1)]), 0, 1 - 2**-53)


@pytest.mark.parametrize("n", [0, 1, 7, 60])
@pytest.mark.parametrize("p", [0, 5e-324, 1e-20, 0.3, 0.5, 1 - 2**-53, 1])
def test_a_binomial_quantile_is_enclosed_next_to_its_jumps(n, p):
    q = Fraction(p)
    cdf = list(accumulate(math.comb(n, k) * q**k * (1 - q) ** (n - k) for k in range(n + 1)))
    u = around(cdf)
    exact = np.array([sum(f <= level for f in cdf) for level in u.tolist()])
    low, high = BINOMIAL.bounds(Box.point(at(u, n, p)))
    assert ((low <= exact) & (exact <= high)).all()


@pytest.mark.parametrize("mean", [1e-30, 0.4, 3, 41.5])
def test_a_poisson_quantile_is_enclosed_next_to_its_jumps(mean):
    with precision(400):
        cdf = list(
            accumulate(arb(mean) ** k / arb.fac_ui(k) * arb(-mean).exp() for k in range(200))
        )
        u = around(cdf[:130])
        exact = np.array([sum(f <= level for f in cdf) for level in u.tolist()])
    low, high = POISSON.bounds(Box.point(at(u, mean)))
    assert ((low <= exact) & (exact <= high)).all()


@pytest.mark.parametrize("size", [1, 20, 5000, 200_000, 10**7])
def test_values_and_enclosures_agree_with_scipy(size):
    for program, law in ((BINOMIAL, stats.binom(size, 0.3)), (POISSON, stats.poisson(size))):
        exact, points, summed = law.ppf(LEVELS), at(LEVELS, size, 0.3), law.var() < 2**16
        low, high = program.bounds(Box.point(points))
        assert ((low <= exact) & (exact <= high)).all() and (low == high).all() == summed
        assert np.abs(program.values(points) - exact).max() <= (0 if summed else 1)


def test_unbounded_arguments_give_the_whole_range():
    for program in (BINOMIAL, POISSON):
        low, high = program.bounds(Box.column([0, -np.inf, -1], [1, np.inf, 2]))
        assert (low.item(), high.item()) == (0, np.inf)


@pytest.mark.parametrize("shape", [0.05, 0.5, 1, 2.5, 40, 9e4, 1e7])
def test_the_gamma_quantile_and_its_slopes_agree_with_scipy(shape):
    node, u = apply("log_gamma_ppf", U, A), np.append(LEVELS, [1e-9, 1 - 1e-9])
    found = PointProgram([node, *jacobian([node], [U, A])[0]], INPUTS).values(at(u, shape))
    x = stats.gamma.ppf(u, shape)
    np.testing.assert_allclose(found[0, :-2], np.log(x[:-2]), atol=1e-7)
    if shape < 1e5:
        np.testing.assert_allclose(found[0], np.log(x), atol=1e-7)
        np.testing.assert_allclose(found[1], 1 / (x * stats.gamma.pdf(x, shape)), rtol=1e-4)
        moved = np.log(stats.gamma.ppf(u, shape * 1.00001) / x) / (0.00001 * shape)
        np.testing.assert_allclose(found[2], moved, rtol=1e-3)


def gamma_level(y, a):
    return arb(y).exp().gamma_lower(a, regularized=1)


@pytest.mark.parametrize("shape", [1e-3, 0.05, 0.5, 1, 2.5, 40, 300])
def test_the_gamma_quantile_is_enclosed_tightly(shape):
    u = np.append(LEVELS[:40], [1e-300, 1e-9, 1 - 1e-6, 1 - 1e-12, 1 - 2**-53])
    program = PointProgram([apply("log_gamma_ppf", U, A)], INPUTS)
    low, high = program.bounds(Box.point(at(u, shape))).rows(0)
    with ctx.workprec(1500):
        for level, bottom, top in zip(u, low, high, strict=True):
            assert gamma_level(bottom, shape) < level
            assert level > 1 - 1e-9 if top == np.inf else gamma_level(top, shape) > level
    assert (high - low)[:40].max() < 1e-8 / min(shape, 1)


def test_boxes_hold_the_gamma_quantile_and_its_slopes():
    rng, node = np.random.default_rng(1), apply("log_gamma_ppf", U, A)
    program = PointProgram([node, *jacobian([node], [U, A])[0]], INPUTS)
    u, a, size = rng.random(500), 10 ** rng.uniform(-1, 3, 500), 10 ** rng.uniform(-5, 0.3, 500)
    low = at((u - size * rng.random(500)).clip(0), a * (1 - size * rng.random(500)))
    high = at((u + size * rng.random(500)).clip(max=1), a * (1 + size * rng.random(500)))
    found, x = program.bounds(Box(low, high)), stats.gamma.ppf(u, a)
    above, below = (stats.gamma.ppf(u, a * (1 + step)) for step in (1e-5, -1e-5))
    right = [np.log(x), 1 / (x * stats.gamma.pdf(x, a)), np.log(above / below) / (2e-5 * a)]
    assert (found.low <= right).all() and (right <= found.high).all()
    slope = apply("shape_slope", node, A)
    majorants = [OPERATORS[n.op].majorant(n, *n.args) for n in (node, slope)]
    assert (np.abs(right[::2]) < PointProgram(majorants, INPUTS).values(at(u, a))).all()
    assert np.median((found.high - found.low)[2, size < 1e-3] / right[2][size < 1e-3]) < 0.01
