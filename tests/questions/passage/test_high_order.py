"""Passage problems on a line, with random parameters, against closed forms and quadrature."""

import copy
import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import special, stats

import certify
from benchmarks import nystrom
from certify import Chain
from certify.core import InputError
from certify.core.evidence import Writer
from certify.questions.passage.series import solve as series
from certify.questions.task import Task

few = settings(max_examples=2, phases=[Phase.generate])
LINE, HALF_LINE = {"x": (-math.inf, math.inf)}, {"x": (0, math.inf)}
TIMES, LEVELS = [0, 1, 3, 8, 400], [0.1, 0.55, 0.999]


def between(low, high):
    return st.integers(round(100 * low), round(100 * high)).map(lambda k: k / 100)


def solved(step, state, noise, at, precision=1e-7, **keys):
    chain = Chain({"x": step}, state=state, noise=noise)
    answer = chain.passage(at=[{"x": x} for x in at], precision=precision, **keys)
    assert answer.run.certificate["passage"]["engine"] == "series"
    assert answer.grade == "proved" and answer.precision_met
    return answer


def assert_holds(values, truths, width=1e-6, slack=1e-13):
    """The slack is for the rounding of the right value itself."""
    for value, truth in zip(values, truths, strict=True):
        low, high = value.bracket.lower, value.bracket.upper
        assert low - slack * abs(truth) <= truth <= high + slack * abs(truth)
        assert high - low <= width * max(abs(truth), 1)
        assert low <= value.estimate <= high


def assert_law(answer, survival, width=1e-6):
    """`survival` holds P(T > n), until it is negligible."""
    n = np.arange(len(survival))
    mean = survival.sum()
    assert_holds(answer.sd, [math.sqrt((2 * n + 1) @ survival - mean**2)], 100 * width, 1e-10)
    assert_holds(answer.within[0], 1 - survival[TIMES], width, 1e-11)
    assert_holds(answer.quantiles[0], [np.argmax(1 - survival >= q) for q in LEVELS], 0)


LAW = {"sd": True, "within": TIMES, "quantiles": LEVELS}


@few
@given(shape=st.sampled_from([1, 2, 3, 1.5]), h=between(1, 6))
def test_a_renewal_process(shape, h):
    answer = solved(
        "x + Z", HALF_LINE, {"Z": f"gamma({shape}, rate=1)"}, [0], 1e-5, until=f"x > {h}", **LAW
    )
    survival = np.append(1, special.gammainc(shape * np.arange(1, 500), h))
    assert_holds(answer.values, [survival.sum()], 1e-5)
    assert_law(answer, survival, 1e-5)


@few
@given(h=between(0.5, 2), spare=between(0, 3), rate=between(0.5, 2))
def test_a_cusum_of_exponential_data(h, spare, rate):
    """Vardeman and Ray's formula, for an allowance k >= h."""
    k, at = h + spare, np.array([0, h / 2, h])
    noise = {"Z": f"exponential(rate={rate})"}
    answer = solved(f"max(x + Z - {k}, 0)", HALF_LINE, noise, at, until=f"x > {h}")
    truths = np.exp(rate * h) * (1 + np.exp(rate * k) - rate * h) - np.exp(rate * at)
    assert_holds(answer.values, truths)
    assert answer(x=[h / 2, h + 1]) == pytest.approx([truths[1], 0])


@few
@given(up=between(1.2, 3), a=between(1, 4), b=between(1, 9))
def test_a_sequential_test_with_two_draws(up, a, b):
    """exp((up - 1) X) is a martingale, and both overshoots are exponential."""
    noise = {"S": f"exponential(rate={up})", "A": "exponential(rate=1)"}
    keys = {"until": f"x < -{a} or x > {b}", "reward": 0, "final": "x > 0"}
    answer = solved("x + S - A", LINE, noise, [0], **keys)
    top, bottom = up * math.exp((up - 1) * b), math.exp(-(up - 1) * a) / up
    assert_holds(answer.values, [(1 - bottom) / (top - bottom)])


@few
@given(down=between(2, 4), h=between(1, 6))
def test_a_walk_with_one_barrier(down, h):
    """Wald's identities, with an overshoot that is exponential and independent of T."""
    noise = {"S": "exponential(rate=1)", "A": f"exponential(rate={down})"}
    answer = solved("x + S - A", LINE, noise, [0], until=f"x > {h}", sd=True)
    drift, variance = 1 - 1 / down, 1 + down**-2
    assert_holds(answer.values, [mean := (h + 1) / drift])
    assert_holds(answer.sd, [math.sqrt(variance * mean - 1) / drift], 1e-4)
    assert answer(x=-30) == pytest.approx((h + 31) / drift, rel=1e-3)


@few
@given(p=between(0.1, 0.9), c=between(0.3, 0.9))
def test_steps_that_may_use_no_draw(p, c):
    """Each step adds c, or else an exponential draw and c. So u jumps at each 2.005 - k c."""
    noise = {"B": f"bernoulli({p})", "Z": "exponential(rate=1)"}
    answer = solved(f"x + {c} + B * Z", HALF_LINE, noise, [0], until="x > 2.005")
    survival = [
        stats.binom.pmf(k, n, p) * (special.gammainc(k, 2.005 - n * c) if k else 1)
        for n in range(int(2.005 / c) + 1)
        for k in range(n + 1)
    ]
    assert_holds(answer.values, [sum(survival)])


@few
@given(lam=between(0.1, 0.6), shift=between(0, 1), discount=between(0.8, 1))
def test_a_reflected_ewma_in_raw_units(lam, shift, discount):
    limit, noise = 2.5 * math.sqrt(lam / (2 - lam)), {"Z": f"normal({20 + 2 * shift}, 2)"}
    keys = {"reward": "1 + cos(x)", "discount": f"{discount} * exp(-(x - 20)**2 / 100)", **LAW}
    step = f"max(x + {lam} * (Z - x), 20)"
    answer = solved(step, LINE, noise, [20], until=f"(x - 20) / 2 > {limit}", **keys)
    y, P = nystrom.clipped(lambda y: y + lam * (shift - y), lam, 0, limit, 60)
    y, P = y[:-1], P[:-1, :-1]
    H = (discount * np.exp(-4 * y**2 / 100))[:, None] * P
    u = np.linalg.solve(np.eye(len(y)) - H, 1 + np.cos(20 + 2 * y))
    assert_holds(answer.values, u[:1], slack=1e-11)
    s = np.ones(len(y))
    assert_law(answer, np.array([1, *((s := P @ s)[0] for _ in range(15_000))]))


def test_a_curved_autoregression_with_one_barrier():
    answer = solved("x / 2 + sin(x) + Z", LINE, {"Z": "normal(0, 1)"}, [0], until="x > 3")
    y, P = nystrom.clipped(lambda y: y / 2 + np.sin(y), 1, -19, 3, 100)
    u = np.linalg.solve(np.eye(101) - P[:-1, :-1], np.ones(101))
    assert answer(x=y[50:-1]) == pytest.approx(u[50:])
    _, weights = np.polynomial.legendre.leggauss(100)
    assert_holds(answer.values, [1 + 11 * (weights * stats.norm.pdf(y[1:-1])) @ u[1:]], slack=1e-11)


def test_a_rare_alarm():
    """An autoregression with no memory stops with the same tiny chance at each step."""
    answer = solved("Z", LINE, {"Z": "normal(0, 1)"}, [0], 1e-6, until="abs(x) > 6")
    assert_holds(answer.values, [0.5 / stats.norm.sf(6)])


def test_a_jump_at_a_state_that_no_double_holds():
    """X' is uniform whatever x is, so u(x) = reward(x) + 4 E[reward(X'); X' <= 3/4]."""
    keys = {"until": "x > 0.75", "reward": "(3 * x < 1) + 10 * (x == 0.5)"}
    answer = solved("U", {"x": (0, 1)}, {"U": "uniform(0, 1)"}, [0, 0.5, 0.6, 0.9], **keys)
    assert_holds(answer.values, [1 + 4 / 3, 10 + 4 / 3, 4 / 3, 0])


def test_an_unbounded_final_reward():
    """X is a martingale."""
    keys = {"until": "x < 0.5 or x > 2", "reward": 0, "final": "x"}
    answer = solved("x * exp(Z / 2 - 0.125)", HALF_LINE, {"Z": "normal(0, 1)"}, [1.3], **keys)
    assert_holds(answer.values, [1.3])


@pytest.mark.parametrize(
    ("step", "noise", "keys"),
    [
        ("x + Z", "normal(0, 1)", {"until": "x > 3"}),
        ("x + Z", "normal(-0.5, 1)", {"until": "x > 3"}),
        ("x / 2 + Z", "uniform(-1, 1)", {"until": "abs(x) > 2.5"}),
        ("x / 2 + Z", "normal(0, 1)", {"until": "abs(x) > 3", "discount": 1.1}),
        ("x / 2 + Z", "cauchy(0, 1)", {"until": "abs(x) > 3", "final": "abs(x)"}),
    ],
)
def test_an_infinite_mean_gets_no_bracket(step, noise, keys):
    case = Chain({"x": step}, state=LINE, noise={"Z": noise}).case(
        passage={"at": [{"x": 0}], **keys}
    )
    with np.errstate(all="ignore"):
        task = Task(case.settings, 1, Writer())
        assert series.solve(case.chain, case.questions["passage"], task) is None


@pytest.fixture(scope="module")
def chart():
    step, noise = "max(x + Z - 0.5, 0)", {"Z": "normal(0, 1)"}
    return solved(step, HALF_LINE, noise, [0], until="x > 3", **LAW).run.certificate


def _edited(certificate, **changes):
    edited = copy.deepcopy(certificate)
    edited["passage"].update(changes)
    return edited


def test_a_check_confirms_only_what_the_mesh_gives(chart):
    assert certify.check(chart).outcome == "confirmed"
    section = chart["passage"]
    law = copy.deepcopy(section["law"])
    law["claims"][0]["quantiles"][1]["upper"] -= 1
    for changes in (
        {"values": [{"lower": 117.5958, "upper": 118.0}]},
        {"law": law},
        {"degree": 2},
        {"tolerance": 1e-3},
        {"knots": section["knots"][:-1]},
        {"knots": section["knots"][1:]},
    ):
        assert certify.check(_edited(chart, **changes)).outcome == "inconclusive", changes


@pytest.mark.parametrize("changes", [{"knots": [0.0, 0.0]}, {"degree": 99}, {"tolerance": 0.0}])
def test_a_malformed_mesh_is_refused(chart, changes):
    with pytest.raises(InputError):
        certify.check(_edited(chart, **changes))


def test_torch_is_not_loaded(cases):
    path = str(cases / "cusum_chart.toml")
    code = (
        f"import certify, sys; assert certify.run({path!r}).passage.certified; print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert "torch" not in loaded.stdout.split()
