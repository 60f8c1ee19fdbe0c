"""Mean times on unbounded domains, against Nyström's method and closed forms."""

import copy
import functools
import math
from contextlib import suppress

import numpy as np
import pytest
from scipy import stats

import certify
from certify.core.graph import apply, variable
from certify.core.interval import Box
from certify.core.model import Axis, Chain
from certify.core.model.far import far_form
from certify.core.tape import Program
from certify.search.attempt import Attempt
from certify.search.cover import Found

LINE, POSITIVE = (-math.inf, math.inf), (0, math.inf)


def nystrom(mean, sigma, low, high, start):
    """The mean steps for which X stays between two ends, if X' is normal about mean(X)."""
    nodes, weights = np.polynomial.legendre.leggauss(300)
    y, weights = low + (high - low) * (nodes + 1) / 2, weights * (high - low) / 2
    kernel = stats.norm.pdf(y, mean(np.append(y, start))[:, None], sigma) * weights
    return 1 + kernel[-1] @ np.linalg.solve(np.eye(len(y)) - kernel[:-1], np.ones(len(y)))


def holds(answer, truth, grade):
    bracket = answer.values[0].bracket
    assert answer.grade == grade and answer.precision_met
    assert bracket.lower <= truth <= bracket.upper
    assert certify.check(answer.certificate).outcome == "confirmed"


def test_an_exponential_takes_in_the_power_that_multiplies_it():
    x = variable("state", 0)
    roots = [
        x * apply("exp", 1 - abs(x) / 500) + 3,
        -(x * x) * (2 * apply("exp", -apply("sqrt", abs(x))) / 3),
        x * (apply("exp", -(x * x) / 1e6) / (2 + apply("tanh", x))),
    ]
    far = Program(far_form(roots, (Axis("x", *LINE),), decay=True), [x])
    t = np.array([-9e3, -1024, -3, 0, 1024, 4e3])
    truth = [
        t * np.exp(1 - abs(t) / 500) + 3,
        -(t**2) * 2 * np.exp(-np.sqrt(abs(t))) / 3,
        t * np.exp(-(t**2) / 1e6) / (2 + np.tanh(t)),
    ]
    assert far.bounds(Box.point(t[None])).high == pytest.approx(np.array(truth), 1e-9, 1e-100)
    for end in far.bounds(Box(np.array([[-np.inf, 1e8]]), np.array([[-1e8, np.inf]]))):
        assert end == pytest.approx(np.array([[3, 3], [0, 0], [0, 0]]), abs=1e-9)


def test_a_population_that_overshoots_is_bracketed_as_written():
    chain = certify.Chain(
        lambda N, e: N * np.exp(0.8 * (1 - N / 500) + e),
        state={"N": POSITIVE},
        noise={"e": "normal(0, 0.5)"},
    )
    answer = chain.passage("N < 50", at={"N": 500}, precision=0.05, within=[100])
    truth = nystrom(lambda x: x + 0.8 * (1 - np.exp(x) / 500), 0.5, np.log(50), 11, np.log(500))
    holds(answer, truth, "statistical")
    assert "undecided" in answer.law.reason and "log(N)" in answer.law.reason
    assert answer.certificate["passage"]["grade"] == "proved"
    assert answer.certificate["passage"]["far"] and answer.certificate["passage"]["relative"]


def test_a_power_of_a_positive_state_is_told_to_take_logarithms_and_that_works():
    noise = {"e": "normal(0, 0.3)"}
    chain = certify.Chain(lambda S, e: S**0.7 * np.exp(e), state={"S": POSITIVE}, noise=noise)
    answer = chain.passage("S < 0.8", at={"S": 1}, region={"S": (0.8, 5)})
    assert "log(S)" in answer.advice and "region" not in answer.advice
    chain = certify.Chain(lambda x, e: 0.7 * x + e, state={"x": LINE}, noise=noise)
    truth = nystrom(lambda x: 0.7 * x, 0.3, np.log(0.8), 5, 0)
    holds(chain.passage("x < log(0.8)", at={"x": 0}), truth, "proved")


@functools.cache
def driven():
    """While s > 0, the first step at which w < -1 empties the store."""
    chain = certify.Chain(
        lambda s, w, Z: (np.where(0.8 * w + Z < -1, 0, 1 - s * (1 - s)), 0.8 * w + Z),
        state={"s": (0, 1), "w": LINE},
        noise={"Z": "normal(0, 1)"},
    )
    return chain.passage("s <= 0", at={"s": 1, "w": 0}, precision=0.04)


def test_a_store_that_an_autoregression_drives_is_recalled():
    holds(driven(), nystrom(lambda w: 0.8 * w, 1, -1, 15, 0), "statistical")
    assert driven().certificate["passage"]["wait"]["kind"] == "recalled"


@pytest.mark.parametrize("change", [{"factor": 0.5}, {"radius": 1.0}, {"ticks": 1}])
def test_a_changed_recall_is_not_confirmed(change):
    certificate = copy.deepcopy(driven().certificate)
    certificate["passage"]["wait"].update(change)
    with suppress(certify.InputError):
        assert certify.check(certificate).outcome != "confirmed"


def test_a_failure_is_placed_at_a_state_of_the_domain():
    chain = Chain((Axis("g", 0, 1, integer=True),), (), (variable("state", 0),))
    cell = Box(np.zeros((1, 1)), np.ones((1, 1)))
    found = Found(np.zeros(1, int), cell, np.ones((1, 1)), np.ones(1), cell, 1.0, None)
    failure = Attempt(found, [1.0], False, False).failure("it fails", chain)
    assert str(failure) == "it fails near g = 0"


def test_events_whose_rates_grow_keep_their_bracket(tmp_path):
    """The chain is alive at time t with the chance exp(-t / 10 - (t - 10 (1 - exp(-t / 10))))."""
    (case := tmp_path / "case.toml").write_text(
        "[state]\nn = { range = [0, inf], integer = true }\n[events]\n"
        'grow = { rate = 1, n = "n + 1" }\nfail = { rate = "0.1 * n", n = "0" }\n'
        '[passage]\nuntil = "n <= 0"\nat = [{ n = 1 }]\n'
    )
    t = np.linspace(0, 100, 100_001)
    alive = np.exp(-t / 10 - t + 10 * (1 - np.exp(-t / 10)))
    holds(certify.run(case).passage, np.trapezoid(alive, t), "proved")
