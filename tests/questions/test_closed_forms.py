"""Passage and Poisson problems with random parameters, against their closed forms."""

import math

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from certify import Chain

SETTINGS = {"effort": 0.25, "confidence": 1 - 1e-6}
few = settings(max_examples=4, phases=[Phase.generate])


def between(low, high):
    return st.integers(round(100 * low), round(100 * high)).map(lambda k: k / 100)


def assert_solved(values, truths, error=1e-4, width=0.02):
    """The slack of 1e-12 is for the rounding of the closed form itself."""
    for value, truth in zip(values, truths, strict=True):
        size = max(1, abs(truth))
        assert value.estimate == pytest.approx(truth, abs=error * size)
        assert value.bracket.lower - 1e-12 * size <= truth <= value.bracket.upper + 1e-12 * size
        assert value.bracket.upper - value.bracket.lower <= width * size


@few
@given(p=between(0.3, 0.7), goal=st.integers(3, 25))
def test_gamblers_ruin(p, goal):
    chain = Chain(
        {"x": "clip(x + 2 * win - 1, 0, goal)"},
        state={"x": {"range": (0, goal), "integer": True}},
        noise={"win": f"bernoulli({p})"},
        params={"goal": goal},
    )
    starts, odds = range(goal + 1), (1 - p) / p
    wins = [sum(odds**k for k in range(x)) / sum(odds**k for k in range(goal)) for x in starts]
    lengths = [x * (goal - x) if p == 0.5 else (goal * wins[x] - x) / (2 * p - 1) for x in starts]
    keys = {"until": "x == 0 or x == goal", "at": [{"x": x} for x in starts], **SETTINGS}
    assert_solved(chain.passage(**keys).values, lengths, 1e-6, 1e-4)
    assert_solved(chain.passage(reward=0, final="x == goal", **keys).values, wins, 1e-6, 1e-4)


@few
@given(p=between(0.02, 0.9), discount=st.just(1) | between(0.5, 0.99), final=between(-5, 5))
def test_geometric_hitting_time(p, discount, final):
    chain = Chain({"x": "U"}, state={"x": (0, 1)}, noise={"U": "uniform(0, 1)"})
    at = [{"x": 1}, {"x": 0}]
    on_cells = {**SETTINGS, "learner": "spline"}
    result = chain.passage(f"x <= {p}", final=final, discount=discount, at=at, **on_cells)
    truth = (1 + discount * p * final) / (1 - discount * (1 - p))
    assert_solved(result.values, [truth, final])


@few
@given(a=between(-0.9, 0.9), discount=between(0.3, 0.95), c=between(-3, 3), d=between(-3, 3))
def test_discounted_linear_reward(a, discount, c, d):
    radius = math.ceil(1 / (1 - abs(a)))
    chain = Chain({"x": f"{a} * x + U"}, {"x": (-radius, radius)}, {"U": "uniform(0, 1)"})
    starts = [-radius, 0.3, radius]
    result = chain.passage(
        reward=f"{c} * x + {d}", discount=discount, at=[{"x": x} for x in starts], **SETTINGS
    )
    slope = c / (1 - discount * a)
    level = (d + discount * slope / 2) / (1 - discount)
    assert_solved(result.values, [slope * x + level for x in starts])


@pytest.mark.parametrize("bounded", [True, False])
@few
@given(a=between(-0.8, 0.9), middle=between(-1, 1), spread=between(0.2, 2), c=between(0.2, 3))
def test_poissons_equation_for_an_autoregression(bounded, a, middle, spread, c):
    if bounded:
        law, variance = f"uniform({middle - spread}, {middle + spread})", spread**2 / 3
        radius = math.ceil((abs(middle) + spread) / (1 - abs(a))) + 1
    else:
        law, variance, radius = f"normal({middle}, {spread})", spread**2, math.inf
    chain = Chain({"x": f"{a} * x + Z"}, {"x": (-radius, radius)}, {"Z": law})
    starts, slope = [0, -1, 1], c / (1 - a)
    result = chain.poisson(f"{c} * x", at=[{"x": x} for x in starts], **SETTINGS)
    assert_solved([result.mean], [slope * middle], width=0.05)
    assert result.stationary
    assert result.variance.estimate == pytest.approx(slope**2 * variance, rel=0.01)
    estimates = [value.estimate for value in result.values]
    assert estimates == pytest.approx([slope * x for x in starts], rel=1e-3, abs=1e-9)
