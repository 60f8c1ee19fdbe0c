"""Fisher information against quadrature, and the structures that must be refused."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

from certify.core import NotCertified
from certify.core.graph import apply, variable
from certify.core.interval import Box
from certify.core.model import Axis, Noise, Support, make_law
from certify.core.model.far import far_form
from certify.core.model.information import information, speed
from certify.core.tape import Program
from certify.core.theorems.last_step import moved_draw

x, z, w = variable("state", 0), variable("noise", 0), variable("noise", 1)
LINE = (Axis("x", -math.inf, math.inf),)
NORMAL, GAMMA, COIN = ("normal", (0, 1)), ("gamma", (3, 1)), ("bernoulli", (0.5,))
FROZEN = {
    ("normal", (1, 2)): stats.norm(1, 2),
    ("laplace", (1, 2)): stats.laplace(1, 2),
    ("logistic", (1, 2)): stats.logistic(1, 2),
    ("cauchy", (1, 2)): stats.cauchy(1, 2),
    ("student_t", (3,)): stats.t(3),
    ("exponential", (2,)): stats.expon(scale=0.5),
    ("gamma", (3, 2)): stats.gamma(3, scale=0.5),
    ("inverse_gamma", (3, 2)): stats.invgamma(3, scale=2),
    ("lognormal", (1, 0.5)): stats.lognorm(0.5, scale=math.e),
    ("weibull", (3, 2)): stats.weibull_min(3, scale=2),
}


def support(*laws):
    return Support(LINE, tuple(Noise("Z", make_law(*law)) for law in laws))


@pytest.mark.parametrize("law", FROZEN)
def test_information_is_that_of_the_density(law):
    frozen, known = FROZEN[law], information(make_law(*law))
    centre = frozen.median() if known.shift else 0.0
    u = (np.arange(200_000) + 0.5) / 200_000
    t = frozen.ppf(u)
    h = 1e-6 * np.abs(t - centre)
    slope = (frozen.logpdf(t + h) - frozen.logpdf(t - h)) / (2 * h)
    for node, score in ((known.shift, slope), (known.factor, 1 + (t - centre) * slope)):
        if node is not None:
            assert Program([node]).bounds().high.item() == pytest.approx(np.mean(score**2), 2e-3)


def test_the_logistic_constant_is_rounded_up():
    known = information(make_law("logistic", (0, 1)))
    assert known.factor.data > (3 + math.pi**2) / 9


def test_inverse_moments_of_the_inverse_gamma_law():
    from flint import arb

    exact = integrate.quad(lambda t: t**-1.5 * stats.invgamma(3, scale=2).pdf(t), 0, np.inf)[0]
    found = make_law("inverse_gamma", (3, 2)).inverse_moment(arb(1.5), -1)
    assert float(found) == pytest.approx(exact)


def test_a_draw_that_is_used_twice_carries_its_velocity():
    """(x + Z, 3 Z + W) is normal, and its information about x is 1 + 9."""
    first, second = x + z, 3 * z + w
    moved = [moved_draw(first, z), moved_draw(second, w)]
    found = speed(support(NORMAL, NORMAL), [first, second], moved)
    assert Program([found]).bounds().high.item() == pytest.approx(math.sqrt(10) / 2)


REFUSED = {
    "a support that moves": ([GAMMA], [x + z], [(x + z, z)]),
    "edges": ([("uniform", (0, 1))], [x + z], [(x + z, z)]),
    "a lower end that scales": ([("pareto", (3, 1))], *[[n := apply("exp", x) * z], [(n, z)]]),
    "an atom": ([NORMAL, COIN], [x + w * z], [(x + w * z, z)]),
    "a factor that vanishes": ([NORMAL], [x * z], [(x * z, z)]),
    "a jump": ([NORMAL], [n := apply("floor", x) + z], [(n, z)]),
    "the state is left": ([NORMAL], [x + z, x], [(x + z, z)]),
    "the draw is left": ([NORMAL], [x + z, z], [(x + z, z)]),
    "a draw moves twice": ([NORMAL], [x + z, z - x], [(x + z, z), (z - x, z)]),
    "a cycle": ([NORMAL] * 2, [n := x + z + w, m := z + w], [(n, z), (m, w)]),
    "a sign that flips": ([NORMAL, GAMMA], [x + z, n := z / abs(z) * w], [(x + z, z), (n, w)]),
    "a signed denominator": ([NORMAL], [n := apply("exp", x) / z], [(n, z)]),
    "not affine": ([NORMAL], [n := x + z * z], [(n, z)]),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_the_score_does_not_see_is_refused(name):
    laws, last, named = REFUSED[name]
    with pytest.raises(NotCertified):
        speed(support(*laws), last, [moved_draw(*pair) for pair in named])


def test_the_far_form_is_equal_and_bounded():
    square = 1 + x * x
    roots = [
        x / square * (x - 3),
        apply("max", x, 2) / apply("hyperbola", 2 * x),
        apply("tanh", x / 5000) * apply("pow", square, 0.3) / apply("sqrt", abs(x) * square + 1),
    ]
    far, points = far_form(roots, LINE), Box.point(np.array([[-1e7, -1024, -3, 0, 1024, 4e3]]))
    plain, same = (Program(nodes, [x]).bounds(points).high for nodes in (roots, far))
    assert same == pytest.approx(plain, rel=1e-10)
    ends = Box(np.array([[-np.inf, 2048]]), np.array([[-2048, np.inf]]))
    assert np.isfinite(Program(far, [x]).bounds(ends)).all()
