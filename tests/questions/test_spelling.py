"""Equivalent ways to write a chain get the same grade, and brackets around the same value."""

import math

import numpy as np
import pytest
from chains import holds, solve
from scipy import integrate, stats

from certify.core import NotCertified
from certify.core.graph import apply, variable
from certify.core.model import Axis, Chain, Noise, ends, make_law, premises
from certify.core.theorems import passage, poisson


def only(run):
    (answer,) = run.answers.values()
    return answer


def units(seed):
    """A scale between 1e-9 and 1e9, and an origin up to 10,000 scales away."""
    rng = np.random.default_rng(seed)
    scale = float(10 ** rng.uniform(-9, 9))
    return scale, float(scale * rng.uniform(-1e4, 1e4))


def test_the_units_of_a_mean_do_not_matter(tmp_path):
    s, o = units(3)  # the mean is near 1e-16
    step, question = 'x = "0.7 * x + 0.3 * Z"', f'[poisson]\nreward = "(x - {o}) ** 2"'
    answer = only(solve(tmp_path, "x = [-inf, inf]", f'Z = "normal({o}, {s})"', step, question))
    assert answer.grade == "proved"
    holds(answer.mean, s * s * 0.09 / 0.51, width=0.02)


def test_a_control_chart_in_raw_units(tmp_path):
    s, o = units(0)
    noise, step = f'X = "normal({o}, {s})"', f'S = "max(S + (X - {o}) / {s} - 0.5, 0)"'
    question = '[passage]\nuntil = "S > 2"\nat = [{ S = 0 }]\n[tuning]\nlearner = "spline"'
    answer = only(solve(tmp_path, "S = [0, inf]", noise, step, question))
    nodes, weights = np.polynomial.legendre.leggauss(40)  # Nystrom's method, with the atom at 0
    x = np.append(0, nodes + 1)[:, None]
    matrix = np.hstack([stats.norm.cdf(0.5 - x), stats.norm.pdf(nodes + 1.5 - x) * weights])
    assert answer.grade == "proved"
    holds(answer.values[0], np.linalg.solve(np.eye(41) - matrix, np.ones(41))[0], width=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_the_units_and_order_of_variables_and_draws_do_not_matter(tmp_path, seed):
    s = 10 ** np.random.default_rng(seed).uniform(-4, 4)
    state = ["a = [-inf, inf]", "b = [-inf, inf]"][:: (-1) ** seed]
    noise = ['Z = "normal(0, 1)"', f'W = "normal(0, {s})"'][:: (-1) ** (seed // 2)]
    step = f'a = "0.5 * a + {0.6 / s} * b + Z"\nb = "0.3 * b - {0.4 * s} * a + W"'
    question = "[convergence]\nstart = { a = 0, b = 0 }"
    answer = only(solve(tmp_path, "\n".join(state), "\n".join(noise), step, question))
    assert answer.grade == "proved"
    assert math.sqrt(0.39) <= answer.rate <= 0.64


def test_a_step_may_jump_at_the_edge_of_the_stopped_set(tmp_path):
    step = 'x = "max(where(2 * x > 2, x, 4) - D, 0)"'
    question = '[passage]\nuntil = "x <= 1"\nat = [{ x = 4 }]\n[tuning]\nlearner = "spline"'
    answer = only(solve(tmp_path, "x = [0, 4]", 'D = "exponential(rate=1)"', step, question))
    holds(answer.values[0], 4.0, width=0.02)


def test_a_ratio_of_gamma_draws(tmp_path):
    noise = 'A = "gamma(2, rate=1)"\nB = "gamma(3, rate=1)"'
    run = solve(tmp_path, "x = [0, 1]", noise, 'x = "x / 2 + A / (A + B) / 2"', "[convergence]")
    assert 0.5 <= only(run).rate < 0.501


def test_a_reward_with_a_pole_at_an_end_that_is_never_reached(tmp_path):
    question = '[poisson]\nreward = "1 / x"'
    run = solve(tmp_path, "x = [0, inf]", 'G = "gamma(3, rate=1)"', 'x = "x / 2 + G"', question)
    # E 1/X is the integral of the Laplace transform.
    truth = integrate.quad(lambda t: np.prod(1 + t / 2.0 ** np.arange(60)) ** -3, 0, 200)[0]
    holds(only(run).mean, truth, width=0.03)
    assert only(run).open_ends == ("x = 0.0",)
    assert not only(run).stationary


x, z = variable("state", 0), variable("noise", 0)
LOG = apply("log", x)


def half_line(step):
    return Chain((Axis("x", 0.0, math.inf),), (Noise("z", make_law("normal", (0, 1))),), (step,))


@pytest.mark.parametrize("step", [apply("exp", LOG / 2 + z), x / 2 + apply("exp", z), abs(z) * x])
def test_an_end_that_is_never_reached_is_left_out(step):
    question = passage.Passage(until=apply("lt", 1, LOG), at=((1.0,),))
    assert passage.prove_premises(half_line(step), question)[1] == ["x = 0.0"]


@pytest.mark.parametrize(
    ("step", "at"), [(apply("max", x + z, 0), 1.0), (abs(x - 1), 2.0), (apply("exp", z), 0.0)]
)
def test_an_end_that_can_be_reached_or_is_asked_about_stays(step, at):
    with pytest.raises(NotCertified, match="defined"):
        poisson.prove_premises(half_line(step), poisson.Poisson(reward=LOG, at=((at,),)))


def test_a_claim_must_name_the_ends_that_it_leaves_out():
    with pytest.raises(NotCertified):
        ends.excepted([], ["x = 0.0"])


def test_a_state_where_a_guarded_condition_is_undefined_is_still_checked(tmp_path):
    """The state 0 is absorbing, so u(0) is infinite."""
    step = 'x = "where(x > 0, where(log(x) < -1, 0.5 + 0.5 * u, 1), 0)"'
    question = '[passage]\nuntil = "x >= 0.9"\nat = [{ x = 0 }]\n[tuning]\neffort = 0.05'
    assert not only(solve(tmp_path, "x = [0, 1]", 'u = "uniform(0, 1)"', step, question)).certified


def test_an_end_at_the_least_double_is_no_strict_bound():
    chain = Chain((Axis("x", 5e-324, 1.0),), (), (variable("state", 0) / 2,))
    with pytest.raises(NotCertified):
        premises.invariant(chain)
