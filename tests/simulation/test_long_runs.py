"""What long simulations of an autoregression show, against its closed forms."""

import math

import numpy as np
import pytest

import certify
from certify.simulation.averages import differences, long_runs
from certify.simulation.contraction import Tangents
from certify.simulation.estimates import Doubt
from certify.simulation.pilot import settle
from certify.simulation.stepper import Stepper


def chain_of(step, law="normal(0, 1)"):
    return (
        certify.Chain(step, {"x": (-np.inf, np.inf)}, {"Z": law})
        .case(poisson={"reward": "x"})
        .chain
    )


def agrees(estimate, truth, error):
    return abs(estimate.value - truth) <= 4 * estimate.error <= 4 * error


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_batch_means(rng):
    """X' = a X + 1 + Z has the mean 1 / (1 - a) and the CLT variance 1 / (1 - a)^2."""
    chain = chain_of(lambda x, Z: 0.8 * x + 1 + Z)
    *_, run = long_runs(Stepper(chain, chain.x), np.zeros((1, 128)), 5e7, False, rng)
    assert agrees(run.mean, 5, 0.02)
    assert agrees(run.variance, 25, 1)


def test_differences_in_total_reward(rng):
    """From x rather than 0, the same chain earns x / (1 - a) more."""
    chain = chain_of(lambda x, Z: 0.8 * x + 1 + Z)
    found, _ = differences(Stepper(chain, chain.x), np.array([[0.0, 2.0]]), 16, 1, 1e7, rng)
    assert agrees(found[1], 10, 1e-3)


def test_the_pilot_finds_the_stationary_law(rng):
    pilot = settle(chain_of(lambda x, Z: 0.8 * x + 1 + Z), np.full((1, 256), 100.0), rng)
    assert pilot.trend is None
    assert (pilot.centre[0], pilot.spread[0]) == pytest.approx((5, 1 / 0.6), rel=0.05)


def test_a_random_walk_does_not_settle(rng):
    chain, x = chain_of(lambda x, Z: x + Z), np.zeros((1, 128))
    assert settle(chain, x, rng, effort=1e-3).trend is not None
    *_, run = long_runs(Stepper(chain, chain.x), x, 1e7, False, rng)
    assert isinstance(run.mean, Doubt)


@pytest.mark.parametrize("moment", [1, 2])
def test_tangents_decay_in_mean_and_not_along_a_typical_path(moment, rng):
    """For X' = Z X + 1, E Z^p = 1 / (p + 1). A typical path has the larger decay -E log Z = 1."""
    tangents = Tangents.exact(chain_of(lambda x, Z: Z * x + 1, "uniform(0, 1)"), moment)
    assert agrees(tangents.decay(np.ones((1, 1)), 1, rng), math.log(moment + 1) / moment, 0.01)


def test_tangents_that_grow_give_no_decay(rng):
    tangents = Tangents.exact(chain_of(lambda x, Z: 1.1 * x + Z))
    assert isinstance(tangents.decay(np.ones((1, 1)), 1, rng), Doubt)
