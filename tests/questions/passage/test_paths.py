"""Passage problems past four dimensions, against closed forms and Nyström's method."""

import copy
import functools
import math
from contextlib import suppress

import numpy as np
import pytest
from scipy import stats

import certify
from certify.core import runtime

LINE = {"range": (-np.inf, np.inf), "size": 5}
NORMAL = {"Z": "normal(0, 1, size=5)"}


def holds(answer, truth, kind):
    bracket, wait = answer.values[0].bracket, answer.certificate["passage"]["wait"]
    assert answer.grade == "statistical" and answer.precision_met
    assert bracket.lower <= truth <= bracket.upper
    assert (wait and wait["kind"]) == kind


def radial(factor, low, high, start):
    """The mean steps for which |X|^2 stays between two ends, if X' = factor Q X + Z in R^5."""
    nodes, weights = np.polynomial.legendre.leggauss(80)
    r = math.sqrt(low) + (math.sqrt(high) - math.sqrt(low)) * (nodes + 1) / 2
    weights = weights * (math.sqrt(high) - math.sqrt(low)) * r

    def kernel(squares):
        return stats.ncx2.pdf(r**2, 5, factor**2 * squares[:, None] + 1e-12) * weights

    u = np.linalg.solve(np.eye(len(r)) - kernel(r**2), np.ones(len(r)))
    return 1 + float(kernel(np.array([start]))[0] @ u)


def chart(**options):
    chain = certify.Chain(lambda x, Z: x + 0.2 * (Z / 0.2 - x), state={"x": LINE}, noise=NORMAL)
    return chain.passage(until=lambda x: x @ x > 30, at={"x": 0}, precision=0.04, **options)


issued = functools.cache(chart)


def test_a_multivariate_chart_is_bracketed_from_one_start_and_bounded_from_all():
    answer, truth = issued(), radial(0.8, 0, 30, 0)
    holds(answer, truth, "absorbed")
    assert truth <= answer.mean_time < 4 * truth
    assert answer(x=np.zeros(5)) == pytest.approx(truth, rel=0.1)
    assert "of the variance" in dict(answer.facts)["Control variate"]
    assert certify.check(answer.certificate).outcome == "confirmed"
    assert certify.check(answer.certificate, replay=True).outcome == "confirmed"


def test_the_threads_do_not_change_the_certificate():
    with runtime.using(blocks=runtime.threads(3)):
        assert chart().certificate == issued().certificate


@pytest.mark.parametrize(("seed", "discount"), [(0, 1), (1, 0.9), (2, 1)])
def test_geometric_waits_with_rewards_a_final_value_and_a_discount(seed, discount):
    edge, rate, lump = np.random.default_rng(seed).uniform([0.7, -2, 5], [0.9, 3, 9]).tolist()
    noise = {"U": "uniform(0, 1, size=5)", "E": "exponential(rate=1)"}
    chain = certify.Chain(lambda U: U, state={"x": {"range": (0, 1), "size": 5}}, noise=noise)
    answer = chain.passage(
        until=lambda x: np.max(x) < edge,
        reward=lambda E: rate * E,
        final=lambda x: 40 * lump * x[0],
        discount=discount,
        at={"x": 1},
        precision=0.05,
    )
    p = edge**5
    truth = (rate + discount * p * 20 * lump * edge) / (1 - discount * (1 - p))
    holds(answer, truth, "absorbed")
    assert answer.mean_time >= 1 / p


def test_a_contraction_whose_intervals_blow_up_enters_a_ball():
    Q = np.eye(5) - 0.4
    chain = certify.Chain(lambda x, Z: 0.8 * Q @ x + Z, state={"x": LINE}, noise=NORMAL)
    answer = chain.passage(until=lambda x: x @ x < 3, at={"x": 2}, precision=0.08)
    holds(answer, radial(0.8, 3, 200, 20), "attracted")
    assert answer.certificate["passage"]["shadowing"] and answer.mean_time is None
    assert certify.check(answer.certificate).outcome == "confirmed"


def test_unbounded_workloads_drain():
    """The uniform draws needed to exceed 1 have the mean e."""
    state = {"w": {"range": (0, np.inf), "size": 5}}
    chain = certify.Chain(
        lambda w, U: np.maximum(w - U, 0), state=state, noise={"U": "uniform(0, 1, size=5)"}
    )
    holds(chain.passage(until=lambda w: w[0] <= 0, at={"w": 1}, precision=0.02), math.e, "drained")


def tandem(tmp_path, arrivals):
    names = "abcde"
    lines = ["[state]", *(f"{q} = {{ range = [0, inf], integer = true }}" for q in names)]
    lines += ["[events]", f'arrive = {{ rate = {arrivals}, a = "a + 1" }}']
    for q, after in zip(names, [*names[1:], None], strict=True):
        joins = f', {after} = "{after} + 1"' * bool(after)
        lines.append(f'serve_{q} = {{ rate = "2 * ({q} > 0)", {q} = "{q} - 1"{joins} }}')
    lines += ["[passage]", 'until = "a == 0"', "at = [{ a = 3, b = 0, c = 0, d = 0, e = 0 }]"]
    (path := tmp_path / "tandem.toml").write_text("\n".join([*lines, "precision = 0.1"]))
    return certify.run(path, grade="statistical").passage


def test_the_busy_period_of_the_first_of_five_queues(tmp_path):
    holds(tandem(tmp_path, 0.25), 3 / (2 - 0.25), "drained")


def test_a_probability_needs_no_bound_on_the_time():
    chain = certify.Chain(lambda x, Z: x + Z, state={"x": LINE}, noise=NORMAL)
    answer = chain.passage(
        until=lambda x: x @ x > 9, reward=0, final=lambda x: x[0] > 0, at={"x": 0}, precision=0.05
    )
    holds(answer, 0.5, None)


def test_a_wait_that_is_infinite_from_far_away_gets_no_certificate():
    """No pilot path goes past 40, from where the chain never returns."""
    chain = certify.Chain(
        lambda x, Z: np.where(x > 40, x + 1, 0.5 * x + Z), state={"x": LINE}, noise=NORMAL
    )
    answer = chain.passage(until=lambda x: x[0] < 0, at={"x": 1}, effort=0.01)
    assert answer.grade == "estimate" and "no bound was found on the time" in answer.reason


def test_few_dimensions_get_a_table_that_removes_most_of_the_variance(cases):
    answer = certify.run(cases / "gg2_queue.toml").passage
    assert answer.precision_met and min(answer.removed) > 0.9


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        (("values", 0, "upper"), 1.0),
        (("mean_time",), 1.0),
        (("wait",), None),
        (("wait", "ticks"), 1),
        (("wait", "proof", "bounds"), [0.0]),
        (("wait", "proof", "method"), "partition"),
        (("tests", 0, "proof", "bounds"), [1.0, 0.0]),
        (("tests", 0, "index"), 1),
        (("tests", 0, "size"), 10**9),
        (("region", 0), [1.0, 2.0]),
        (("shadowing",), {"rounding": 1.0, "radius": 1.0}),
        (("control",), {"inputs": [], "hidden": [[1.0]], "output": [[1.0]], "limits": [1.0]}),
        (("grade",), "proved"),
    ],
)
def test_a_changed_certificate_is_not_confirmed(keys, value):
    certificate = copy.deepcopy(issued().certificate)
    functools.reduce(lambda part, key: part[key], keys[:-1], certificate["passage"])[keys[-1]] = (
        value
    )
    with suppress(certify.InputError):
        assert certify.check(certificate).outcome != "confirmed"
