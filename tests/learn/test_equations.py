"""The linear and the drift equation, against closed forms."""

import numpy as np
import pytest

import certify
from certify.core.theorems.norms import Norm
from certify.learn.contraction import contraction_terms
from certify.learn.drift import frontier
from certify.learn.linear import Equation
from certify.learn.network import Network
from certify.learn.spline import Spline
from certify.learn.trainer import reproducible
from certify.learn.transitions import Transitions, training_states
from certify.simulation.frame import Frame


@pytest.fixture(autouse=True)
def one_thread():
    with reproducible():
        yield


def chain_of(step, domain, law):
    return certify.Chain(step, {"x": domain}, {"Z": law}).case(poisson={"reward": "x"}).chain


def training(chain, low, high, depth=0, terms=(), beyond=False):
    rng, frame = np.random.default_rng(0), Frame.of(chain.axes, np.array([low]), np.array([high]))
    family = Network(frame, 8, depth, rng) if depth else Spline(frame, 32)
    x = training_states(family, rng, beyond)
    return family, Transitions.sample(chain, terms, x, 48, rng)


@pytest.mark.parametrize(("depth", "error"), [(0, 1e-6), (1, 1e-3), (2, 1e-3), (3, 1e-3)])
def test_a_discounted_reward(depth, error):
    """For X' = (X + Z) / 2 with mean-zero Z, u = x + E u(X') / 2 is solved by 4x / 3."""
    chain = chain_of(lambda x, Z: (x + Z) / 2, (-1, 1), "uniform(-1, 1)")
    family, data = training(chain, -1.0, 1.0, depth)
    found = Equation(data, np.full(len(data.row), 0.5)).solve(family, data.x[0])
    assert found.model(data.x) == pytest.approx(4 * data.x[0] / 3, abs=error)


def test_poissons_equation():
    """For the same chain and the reward x^2, the mean is 1/9 and u is 4 x^2 / 3 plus a constant."""
    chain = chain_of(lambda x, Z: (x + Z) / 2, (-1, 1), "uniform(-1, 1)")
    family, data = training(chain, -1.0, 1.0)
    assert not data.noisy
    found = Equation(data, np.ones(len(data.row)), centred=True).solve(family, data.x[0] ** 2)
    assert found.mean == pytest.approx(1 / 9, abs=1e-6)
    assert np.ptp(found.model(data.x) - 4 * data.x[0] ** 2 / 3) < 1e-5


def test_a_supersolution_dominates_far_outside_its_box():
    """For X' = X / 2 + Z with Z uniform on (0, 1), u = x + E u(X') / 2 gives (4x + 2) / 3."""
    chain = chain_of(lambda x, Z: x / 2 + Z, (0, np.inf), "uniform(0, 1)")
    family, data = training(chain, 0.0, 4.0, beyond=True)
    found = Equation(data, np.full(len(data.row), 0.5)).dominate(family, data.x[0], 0.1, 0.01)
    x = np.array([[0, 1, 3, 10, 1e3, 1e6]])
    ratio = found.model(x) / ((4 * x[0] + 2) / 3)
    assert found.model.degree == 1
    assert ratio.min() > 0.995 and ratio[:3].max() < 1.05 and ratio.max() < 2


def test_the_frontier_approaches_the_spectral_radius():
    """For a walk clipped to [0, 1], K is the integral operator of the kernel 1{|x - y| < 1/2}."""
    grid = (np.arange(501) + 0.5) / 501
    radius = np.linalg.eigvalsh((np.abs(grid[:, None] - grid) < 0.5) / 501)[-1]
    chain = chain_of(lambda x, Z: np.clip(x + Z, 0, 1), (0, 1), "uniform(-0.5, 0.5)")
    family, data = training(chain, 0.0, 1.0, terms=contraction_terms(chain, Norm(kind="l2")))
    fits = frontier(family, data, data, -1.2 * np.log(radius), np.zeros(data.x.shape[1]), 6)
    assert 0.95 < max(fit.decay for fit in fits) / -np.log(radius) < 1.002
