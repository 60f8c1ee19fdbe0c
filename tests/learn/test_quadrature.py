"""Quadrature over the noise, against known moments."""

import math

import numpy as np
import pytest

import certify
from certify.learn.transitions import Transitions


def transitions(step, x, count=256, **noise):
    chain = certify.Chain(step, {"x": (-np.inf, np.inf)}, noise).case(poisson={"reward": "x"}).chain
    return Transitions.sample(chain, [], np.array([x], float), count, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("law", "moments"),
    [
        ("uniform(0, 1)", [1, 1 / 2, 1 / 3, 1 / 4, 1 / 5]),
        ("normal(0, 1)", [1, 0, 1, 0, 3]),
        ("exponential(rate=1)", [1, 1, 2, 6, 24]),
        ("poisson(1)", [1, 1, 2, 5, 15]),
    ],
)
def test_moments(law, moments):
    data = transitions(lambda x, Z: x + Z, [0], Z=law)
    found = [data.mean(data.y[0] ** k)[0] for k in range(5)]
    assert found == pytest.approx(moments, rel=1e-5, abs=1e-5)


def test_a_kink_is_found_for_each_state():
    """E max(x + Z, 0) = x Phi(x) + phi(x)."""
    x = [-1.3, 0.1, 0.7]
    data = transitions(lambda x, Z: np.maximum(x + Z, 0), x, Z="normal(0, 1)")
    expected = [
        a * math.erfc(-a / math.sqrt(2)) / 2 + math.exp(-a * a / 2) / math.sqrt(2 * math.pi)
        for a in x
    ]
    assert data.mean(data.y[0]) == pytest.approx(expected, abs=1e-6)


def test_a_coordinate_that_is_only_compared():
    """E[Z; U < Z] = E Z^2."""
    noise = {"U": "uniform(0, 1)", "Z": "uniform(0, 1)"}
    data = transitions(lambda x, U, Z: np.where(U < Z, Z, x), [0], **noise)
    assert data.mean(data.y[0]) == pytest.approx([1 / 3], abs=1e-4)


def test_scattered_points_beat_plain_draws():
    """The standard error of 256 plain draws of the square would be 0.1."""
    noise = dict.fromkeys("ABC", "uniform(0, 1)")
    data = transitions(lambda x, A, B, C: x + A + B + C, [0, 0, 0], **noise)
    assert data.mean(data.y[0] ** 2) == pytest.approx([2.5] * 3, abs=0.02)


def test_the_chance_of_a_jump_is_not_biased():
    """The mean of P(U < x) over these states is 1/2. Cuts always past the jump would add to it."""
    x = np.random.default_rng(0).uniform(0.1, 0.5, 2000)
    x = np.concatenate([x, 1 - x])
    data = transitions(
        lambda x, Z, U: np.where(x > U, Z, 0), x, 36, Z="uniform(0, 2)", U="uniform(0, 1)"
    )
    assert data.mean(data.y[0]).mean() == pytest.approx(0.5, abs=5e-7)
