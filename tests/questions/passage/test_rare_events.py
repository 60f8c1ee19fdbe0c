"""Rare events, long waits and chains that may never stop, against closed forms."""

import copy
import math

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import optimize, special

from certify import Chain, Events, check

LINE, COUNT = (-math.inf, math.inf), {"range": (0, math.inf), "integer": True}
CHANCE = {"reward": 0, "final": 1}
few = settings(max_examples=3, phases=[Phase.generate])


def between(low, high):
    return st.integers(round(100 * low), round(100 * high)).map(lambda k: k / 100)


def assert_proved(result, truths, width=0.01):
    assert result.grade == "proved"
    assert "relative" in dict(result.facts)["Training"]
    for value, truth in zip(result.values, truths, strict=True):
        assert value.bracket.lower <= truth <= value.bracket.upper
        assert value.bracket.upper - value.bracket.lower <= 1.5 * width * abs(truth)
        assert value.estimate == pytest.approx(truth, rel=width / 10)


def ruin(premium, **keys):
    chain = Chain(
        {"u": f"u + {premium} - X"}, state={"u": LINE}, noise={"X": "exponential(rate=1)"}
    )
    return chain.passage("u < 0", **keys)


@few
@given(premium=between(1.2, 3), start=between(0, 20), final=st.sampled_from([1, -2]))
def test_ruin_with_exponential_claims(premium, start, final):
    """The deficit is exponential, so Lundberg's martingale gives the probability."""
    rate = optimize.brentq(lambda r: math.exp(-r * premium) - (1 - r), 1e-3, 1)
    result = ruin(premium, reward=0, final=final, at=[{"u": start}, {"u": -1}])
    assert_proved(result, [final * (1 - rate) * math.exp(-rate * start), final])


def test_ruin_with_interest():
    """Segerdahl's formula, for a force of interest 0.05 and premiums at the rate 1.1."""
    step = "u * exp(0.05 * W) + 22 * (exp(0.05 * W) - 1) - X"
    chain = Chain({"u": step}, state={"u": LINE}, noise=dict.fromkeys("WX", "exponential(rate=1)"))
    below = special.gammaincc(20, 22) + math.exp(20 * math.log(22) - 22 - special.gammaln(21))
    result = chain.passage("u < 0", at=[{"u": 3}], precision=0.05, **CHANCE)
    assert_proved(result, [special.gammaincc(20, 25) / below], 0.05)


def test_ruin_with_heavy_tails():
    """From 0, with Poisson arrivals, the probability is the claims' share of the premiums."""
    noise = {"W": "exponential(rate=1)", "X": "lognormal(-1, 0.8)"}
    chain = Chain({"u": "u + W - X"}, state={"u": LINE}, noise=noise)
    result = chain.passage("u < 0", at=[{"u": 0}], precision=0.05, **CHANCE)
    assert_proved(result, [math.exp(-1 + 0.8**2 / 2)], 0.05)


@few
@given(rate=between(0.3, 3))
def test_a_step_that_multiplies(rate):
    """In logarithms this is ruin with exponential claims."""
    step, noise = {"x": f"x * exp(2 / {rate + 2} - X)"}, {"X": f"exponential(rate={rate + 2})"}
    result = Chain(step, state={"x": (0, math.inf)}, noise=noise).passage(
        "x < 1", at=[{"x": 2}], precision=0.05, **CHANCE
    )
    share = optimize.brentq(lambda r: math.exp(-2 * r) - (1 - r), 1e-3, 1)
    assert_proved(result, [(1 - share) * 2 ** (-share * (rate + 2))], 0.05)


@few
@given(mean=between(1.3, 3), start=st.integers(1, 8))
def test_extinction_of_a_branching_process(mean, start):
    chain = Chain({"n": "N"}, state={"n": COUNT}, noise={"N": f"poisson({mean} * n)"})
    one = -special.lambertw(-mean * math.exp(-mean)).real / mean
    assert_proved(chain.passage("n == 0", at=[{"n": start}], **CHANCE), [one**start])


@few
@given(birth=between(1.2, 4), start=st.integers(1, 15))
def test_extinction_in_continuous_time(birth, start):
    events = {"birth": {"rate": f"{birth} * n", "n": "n + 1"}, "death": {"rate": "n", "n": "n - 1"}}
    result = Events(events, state={"n": COUNT}).passage("n == 0", at=[{"n": start}], **CHANCE)
    assert_proved(result, [birth**-start])


@pytest.mark.parametrize("up", [0.5, 0.6])
def test_an_infinite_mean_gets_no_upper_end(up):
    """With no drift the walk stops surely, but not in a finite mean time."""
    noise = {"B": f"bernoulli({up})"}
    walk = Chain({"n": "max(n + 2 * B - 1, 0)"}, state={"n": COUNT}, noise=noise)
    (value,) = walk.passage("n == 0", at=[{"n": 1}], effort=0.01).values
    assert value.bracket is None or math.isinf(value.bracket.upper)


def test_a_state_that_is_never_left_is_not_counted_as_a_stop():
    events = {
        "up": {"rate": "2 * (n != 9)", "n": "n + 1"},
        "down": {"rate": "n != 9", "n": "n - 1"},
    }
    (value,) = Events(events, state={"n": COUNT}).passage("n == 0", at=[{"n": 1}], **CHANCE).values
    assert value.bracket is None or value.bracket.lower <= 255 / 511 + 1e-12
    assert value.bracket is None or value.bracket.upper >= 255 / 511 - 1e-12


def test_a_two_sided_cusum_chart():
    """One sum is 0 whenever the other raises an alarm, so the mean is half that of one side, which
    Nystrom's method gives."""
    nodes, weights = np.polynomial.legendre.leggauss(40)
    y, x = 2 * (nodes + 1), np.append(0, 2 * (nodes + 1))[:, None]
    moves = 2 * weights * np.exp(-((y - x + 0.5) ** 2) / 2) / math.sqrt(2 * math.pi)
    one_side = np.linalg.solve(np.eye(41) - np.hstack([special.ndtr(0.5 - x), moves]), np.ones(41))
    step = {"a": "max(a + Z - 0.5, 0)", "b": "max(b - Z - 0.5, 0)"}
    chain = Chain(step, state=dict.fromkeys("ab", (0, math.inf)), noise={"Z": "normal(0, 1)"})
    result = chain.passage("max(a, b) > 4", at=[{"a": 0, "b": 0}], precision=0.05)
    assert_proved(result, [one_side[0] / 2], 0.05)


@pytest.fixture(scope="module")
def certificate():
    return ruin(2, at=[{"u": 10}], **CHANCE).run.certificate


def test_the_certificate_is_confirmed(certificate):
    assert check(certificate).outcome == "confirmed"


def _ones(section):
    values = section["relative"]["residual"]["witness"]["values"]
    values[:] = [1.0, 0.0] * (len(values) // 2)
    section["values"] = [{"lower": 0.99, "upper": 1.0}]


def _scaled(values, factor):
    values[:] = [factor * value for value in values]


FORGERIES = {
    "the constant 1 as the solution": _ones,
    "a solution 2% too large": lambda s: _scaled(
        s["relative"]["residual"]["witness"]["values"], 1.02
    ),
    "half the Lyapunov function": lambda s: _scaled(
        s["relative"]["lyapunov"]["witness"]["values"], 0.5
    ),
    "a negative unit": lambda s: _scaled(s["relative"]["unit"]["values"], -1),
    "too steep an escape": lambda s: _scaled(s["escapes"][0]["slopes"], 2),
    "an escape toward the stop": lambda s: _scaled(s["escapes"][0]["slopes"], -1),
    "an escape from within the stop": lambda s: s["escapes"][0].update(origin=[-1.0]),
    "no escape": lambda s: s.update(escapes=[]),
    "a box that leaves states out": lambda s: s["relative"].update(low=[1.0]),
    "knots out of order": lambda s: s["relative"]["residual"]["witness"]["knots"][0].reverse(),
    "a reward": lambda s: s.update(reward=s["final"]),
}


@pytest.mark.parametrize("forge", FORGERIES.values(), ids=FORGERIES)
def test_a_forged_certificate_is_not_confirmed(certificate, forge):
    forged = copy.deepcopy(certificate)
    forge(forged["passage"])
    assert check(forged).outcome != "confirmed"
