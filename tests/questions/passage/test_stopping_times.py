"""The law of the stopping time, against closed forms."""

import copy
import math
from fractions import Fraction

import numpy as np
import pytest
from flint import arb, arb_mat, ctx
from scipy import stats

import certify
from certify.core import InputError
from certify.core.engines.paths.times import Questions
from certify.core.interval import Box
from certify.core.theorems.stopping import quantile
from certify.questions.interface import Proposal
from certify.questions.passage import solve
from certify.questions.passage.result import PassageResult
from certify.report import markdown

LEVELS = [0.01, 0.37, 0.9, 0.999]
QUICK = {"effort": 0.01, "precision": 0.05}


def counts(most=math.inf):
    return {"range": [0, most], "integer": True}


def holds(value, right, width=None, slack=1e-12):
    """`slack` is the relative error of the reference."""
    low, high = value.bracket.lower, value.bracket.upper
    assert low <= right * (1 + slack) and right * (1 - slack) <= high, (value, right)
    if math.isinf(right):
        assert value.estimate is None and value.data()["upper"] is None
    elif width is not None:
        assert high - low <= width * right, (value, right)


def follows(answer, law, width, k=0):
    keys = answer.law.keys
    if keys.sd:
        holds(answer.sd[k], law.std(), width)
    for value, t in zip(answer.within[k], keys.within, strict=True):
        holds(value, law.cdf(t), width, 1e-10)
    for value, q in zip(answer.quantiles[k], keys.quantiles, strict=True):
        holds(value, law.ppf(q), width, 1e-10)


def confirmed(answer):
    assert certify.check(answer.certificate).outcome == "confirmed"
    return answer


@pytest.fixture
def no_u(monkeypatch):
    """Leaves out the training for u, on which the law of T does not depend."""
    blank = lambda chain, question, task: Proposal(PassageResult.blank(question))  # noqa: E731
    monkeypatch.setattr("certify.questions.interface.Kind.solvers", lambda *_: [blank])


@pytest.mark.parametrize(("n", "p"), [(1, 0.3), (1, 1e-6), (4, 0.02), (7, 1e-9)])
def test_negative_binomial(n, p):
    noise = {"b": f"bernoulli({p})"}
    chain = certify.Chain(lambda x, b: x + b, state={"x": counts(n)}, noise=noise)
    times = [n - 1, n, round(0.3 * n / p), round(3 * n / p)]
    answer = chain.passage(f"x == {n}", at={"x": 0}, sd=True, within=times, quantiles=LEVELS)
    assert confirmed(answer).grade == answer.law.grade == "proved"
    follows(answer, stats.nbinom(n, p, loc=n), 1e-8)


@pytest.mark.parametrize(("n", "rate"), [(1, 3.0), (5, 1e-7), (40, 1e5)])
def test_erlang_whatever_the_reward(n, rate):
    chain = certify.Events({"up": {"rate": rate, "x": "x + 1"}}, state={"x": counts(n)})
    keys = {"sd": True, "within": [0, 0.2 * n / rate, n / rate], "quantiles": LEVELS}
    answer = chain.passage(f"x == {n}", reward="x", discount=0.5, at={"x": 0}, **keys)
    follows(confirmed(answer), stats.gamma(n, scale=1 / rate), 1e-8)


def walk(p, most):
    step = lambda x, b: x + (x > 0) * (2 * b - 1)  # noqa: E731
    return certify.Chain(step, state={"x": counts(most)}, noise={"b": f"bernoulli({p})"})


@pytest.mark.parametrize("size", [8, 200])
def test_gamblers_ruin_is_periodic(size):
    start, angles = size // 4, np.pi * np.arange(1, size, 2) / size

    def within(n):
        terms = np.sin(start * angles) / np.tan(angles / 2) * np.cos(angles) ** n
        return 1 - 2 / size * terms.sum()

    times = [size**2 // 8, size**2 + 1, 10**9]
    keys = {"sd": True, "within": times, "quantiles": LEVELS}
    answer = walk(0.5, size).passage(f"x == 0 or x == {size}", at={"x": start}, **keys)
    rest = size - start
    holds(answer.sd[0], math.sqrt(start * rest * (start**2 + rest**2 - 2) / 3), 1e-8)
    for value, n in zip(answer.within[0], times, strict=True):
        holds(value, within(n), 1e-6)
    for value, q in zip(answer.quantiles[0], LEVELS, strict=True):
        assert within(value.bracket.lower - 1) < q <= within(value.bracket.upper)
        assert value.bracket.upper - value.bracket.lower <= 2


def test_a_chain_that_may_never_stop():
    at = [{"x": 3}, {"x": 0}, {"x": 10}]
    keys = {"sd": True, "within": [10**12], "quantiles": [0.2, 0.4]}
    answer = confirmed(walk(0.5, 10).passage("x == 10", at=at, **keys))
    for k, chance in enumerate([0.3, 0, 1]):
        holds(answer.within[k][0], chance, 1e-9)
        holds(answer.sd[k], 0 if chance == 1 else math.inf, 0)
        holds(answer.quantiles[k][1], 0 if chance == 1 else math.inf, 0)
    assert answer.quantiles[0][0].estimate == answer.quantiles[0][0].bracket.upper
    assert answer.data()["sd"][0]["infinite"]


@pytest.mark.parametrize("seed", range(8))
def test_stiff_random_generators(seed):
    """Rates over twelve decades, with traps and one-way doors, against Arb's exponential."""
    rng, n = np.random.default_rng(seed), 5
    rates = 10 ** rng.uniform(-9 if seed % 2 else -2, 1, (n, n + 1))
    rates *= rng.random(rates.shape) < 0.6
    rates[:, n] = 10.0 ** rng.uniform(-11, -7, n) * (rng.random(n) < 0.7)
    np.fill_diagonal(rates, 0)
    events = {f"to{j}": {"rate": f"R[min(x, {n - 1}), {j}]", "x": j} for j in range(n + 1)}
    chain = certify.Events(events, state={"x": counts(n)}, params={"R": rates})
    times, at = [0.01, 50, 1e5, 1e9, 1e12], [{"x": x} for x in range(n)]
    answer = chain.passage(f"x == {n}", at=at, within=times, quantiles=[0.3])
    with ctx.workprec(400):
        Q = arb_mat([*rates.tolist(), [0] * (n + 1)])
        for x in range(n):
            Q[x, x] = -sum(map(arb, rates[x].tolist()))
        for i, t in enumerate(times):
            right = (Q * t).exp()
            for x in range(n):
                holds(answer.within[x][i], max(float(right[x, n]), 0), 1e-2, 1e-15)
        for x, (value,) in enumerate(answer.quantiles):
            if math.isfinite(value.bracket.upper):
                early, late = ((Q * t).exp()[x, n] for t in vars(value.bracket).values())
                assert early < 0.3 < late


def test_an_overflow_too_rare_for_doubles():
    """The mean is 2^62 - 124, and T is exponential to within a relative 1e-15."""
    events = {"in": {"rate": 0.5, "x": "x + 1"}, "out": {"rate": "1 * (x > 0)", "x": "x - 1"}}
    chain = certify.Events(events, state={"x": counts(60)})
    answer = chain.passage("x == 60", at={"x": 0}, sd=True, within=[1e15], quantiles=LEVELS)
    follows(confirmed(answer), stats.expon(scale=2.0**62), 1e-6)


def test_a_tie_is_estimated_by_its_lower_end():
    chain = certify.Chain(lambda x, b: b, state={"x": counts(1)}, noise={"b": "bernoulli(0.5)"})
    ((median,),) = chain.passage("x == 1", at={"x": 0}, quantiles=[0.5]).quantiles
    assert (median.bracket.lower, median.estimate, median.bracket.upper) == (1, 1, 2)


def test_a_busy_period_is_proved_on_a_box():
    events = {"in": {"rate": 0.25, "x": "x + 1"}, "out": {"rate": "1 * (x > 0)", "x": "x - 1"}}
    chain = certify.Events(events, state={"x": counts()})
    answer = confirmed(chain.passage("x == 0", at={"x": 1}, sd=True, effort=0.05))
    assert answer.law.grade == "proved"
    holds(answer.sd[0], math.sqrt(1.25 / 0.75**3), 0.01)


@pytest.mark.parametrize("grade", ["auto", "statistical"])
def test_an_infinite_mean(no_u, grade):
    keys = {"sd": True, "within": [9], "quantiles": [0.7]}
    answer = walk(0.5, math.inf).passage("x == 0", at={"x": 1}, grade=grade, **keys, **QUICK)
    assert confirmed(answer).law.grade == {"auto": "proved"}.get(grade, grade)
    assert not answer.certified
    holds(answer.within[0][0], 1 - math.comb(10, 5) / 2**10, 0.1)
    holds(answer.quantiles[0][0], 7)
    assert answer.sd[0].estimate is None and answer.sd[0].bracket is None
    assert "But the brackets on the law of T are" in markdown.summary(answer.run, "passage")


def uniforms():
    return certify.Chain(
        lambda x, u: x + u, state={"x": [0, math.inf]}, noise={"u": "uniform(0, 1)"}
    )


def test_sums_of_uniforms_by_paths(no_u):
    keys = {"sd": True, "within": [1, 2, 4], "quantiles": [0.6, 0.9]}
    answer = confirmed(uniforms().passage("x > 1", at=[{"x": 0}, {"x": 2}], **keys, **QUICK))
    sd = math.sqrt(3 * math.e - math.e**2)
    holds(answer.sd[0], sd, 0.15)
    assert abs(answer.sd[0].estimate - sd) < 4 * answer.sd[0].error
    for value, n in zip(answer.within[0], keys["within"], strict=True):
        holds(value, 1 - 1 / math.factorial(n), 0.1)
    assert [value.estimate for value in answer.quantiles[0]] == [3, 4]
    holds(answer.within[1][0], 1, 0)

    for change in ("claim", "bound", "box"):
        forged = copy.deepcopy(answer.certificate)
        section = forged["stopping"]
        if change == "claim":
            section["law"]["claims"][0]["within"][1]["lower"] = 0.501
        elif change == "bound":
            section["starts"][0]["proof"]["bounds"][3] = -0.55
        else:
            section["tail"]["ticks"] = 1
        assert certify.check(forged).outcome != "confirmed"


def test_sd_of_a_chain_that_contracts_on_an_unbounded_domain(no_u):
    """The first coordinate is drawn afresh, so T is geometric. No box of all starts is bounded."""
    chain = certify.Chain(
        lambda x, z: np.array([0, 0.5, 0.5, 0.5, 0.5]) * x + z,
        state={"x": {"size": 5, "range": [-math.inf, math.inf]}},
        noise={"z": "normal(0, 1, size=5)"},
    )
    until = "x[0] + 1e-9 * x[1] > 1"
    answer = confirmed(chain.passage(until, at={"x": 0}, sd=True, effort=0.05, precision=0.05))
    assert answer.certificate["stopping"]["tail"]["kind"] == "attracted"
    holds(answer.sd[0], stats.geom(stats.norm.sf(1)).std(), 0.5, 1e-6)
    forged = copy.deepcopy(answer.certificate)
    forged["stopping"]["tail"]["quiet"] = 1
    assert certify.check(forged).outcome != "confirmed"


def test_events_on_real_states_by_paths(no_u):
    events = {"up": {"rate": 2, "x": "x + 0.3"}, "other": {"rate": 1, "y": "y / 2"}}
    chain = certify.Events(events, state={"x": [0, math.inf], "y": [0, 1]})
    keys = {"sd": True, "within": [1, 3], "quantiles": [0.5]}
    answer = chain.passage("x > 1", at={"x": 0, "y": 1}, **keys, **QUICK)
    follows(confirmed(answer), stats.gamma(4, scale=0.5), 0.25)


def test_a_proved_mean_beside_a_sampled_law_has_the_weaker_grade(monkeypatch):
    monkeypatch.setattr("certify.questions.passage.law.box.find", lambda *_: None)
    chain = certify.Chain(lambda x, b: x + b, state={"x": counts()}, noise={"b": "bernoulli(0.5)"})
    monkeypatch.setattr("certify.questions.run._listable", lambda *_: False)
    monkeypatch.setattr("certify.questions.interface.Kind.solvers", lambda *_: [solve.solve])
    answer = confirmed(chain.passage("x >= 2", at={"x": 0}, within=[3], **QUICK))
    assert answer.certificate["passage"]["grade"] == "proved"
    assert (answer.grade, answer.law.grade) == ("statistical", "statistical")
    assert answer.confidence < 1
    assert [row["grade"] for row in answer.figures(answer.run.case.chain)] == [
        "proved",
        "statistical",
    ]


def test_estimates_alone(no_u):
    answer = uniforms().passage("x > 1", at={"x": 0}, within=[2], estimate=True, **QUICK)
    ((value,),) = answer.within
    assert value.bracket is None and answer.certificate is None
    assert abs(value.estimate - 0.5) < 4 * value.error


def test_sampled_bounds_fail_no_more_often_than_their_risk():
    rng, misses = np.random.default_rng(0), np.zeros(4)
    truth = np.array([1 - math.exp(-0.5), math.log(5)]).repeat(2) * [1, -1, 1, -1]
    for _ in range(200):
        misses += Questions([0.5], [0.8]).bounds(Box.point(rng.exponential(size=60)), 0.1) < truth
    assert (misses > 0).all() and (misses < 30).all()


def test_quantiles_from_loose_brackets():
    exact = lambda n: Fraction(9, 10) ** int(n)  # noqa: E731
    assert quantile(lambda n: (exact(n), exact(n)), 0.5, True).ends == (7, 7)
    assert quantile(lambda n: (exact(n) * 0.8, exact(n) * 1.2), 0.5, True).ends == (5, 9)
    assert quantile(lambda n: (math.nan, math.nan), 0.5, True, 100).ends == (0, math.inf)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"within": [2.5]}, "whole"),
        ({"within": [-1]}, "between 0"),
        ({"within": ["x"]}, "not the state"),
        ({"quantiles": [1]}, "strictly between"),
        ({"quantiles": 0.5}, "list"),
        ({"sd": True, "at": []}, "`at`"),
    ],
)
def test_bad_keys(keys, cause):
    with pytest.raises(InputError, match=cause):
        uniforms().case(passage={"until": "x > 1", "at": {"x": 0}, **keys})


def test_a_state_where_rounding_leaves_until_undecided_has_not_stopped():
    """9^1.5 is exactly 27, so the chain stops at 10."""
    chain = certify.Chain({"x": "x + b"}, {"x": counts()}, {"b": "bernoulli(0.5)"})
    answer = chain.passage("x ** 1.5 > 27", at={"x": 0}, within=[9, 20], **QUICK)
    for value, t in zip(answer.within[0], (9, 20), strict=True):
        holds(value, stats.binom.sf(9, t, 0.5))
