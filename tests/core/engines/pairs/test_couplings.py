"""Each coupling keeps both marginal laws. The right laws come from the model's own step."""

import numpy as np
import pytest
from scipy import stats

import certify
from certify.core.engines.pairs.paths import coupling_of
from certify.core.interval import Box
from certify.core.model import draw
from certify.simulation.points import PointProgram

PATHS, BINS, DEVIATIONS = 20_000, 8, 4.5
SKEWED = "-x[0] ** 2 / 2 - (x[1] - x[0] ** 2 / 3) ** 2 / 2 + log(sigmoid(2 * x[0]))"
FIRST, SECOND = np.array([0.9, -0.2]), np.array([0.1, 0.7])
SAMPLERS = {
    "normal": {"proposal": "normal(0, [0.6, 1.5])"},
    "correlated": {"proposal": "multivariate_normal(0, [[1, -0.7], [-0.7, 2]])"},
    "bounded": {"proposal": "normal(0, 1)", "range": (-0.5, 1)},
    "uniform": {"proposal": "uniform(-1.5, 1.5)"},
    "mixed": {"proposal": ["laplace(0, 1)", "triangular(-2, 0, 2)"]},
    "shifted": {"proposal": [stats.beta(2, 2, -1, 2), stats.t(3, 0, 0.5)]},
    "independence": {"method": "independence", "proposal": "logistic(0.5, 1)"},
    "mala": {"method": "mala", "step_size": [0.7, 0.3]},
    "hmc": {"method": "hmc", "step_size": [0.7, 0.5], "leapfrog": 3},
}


def chain_of(log_density=SKEWED, range=(-np.inf, np.inf), method="random_walk", **keys):
    state = {"x": {"size": 2, "range": range}}
    return certify.Sampler(log_density, state=state, method=method, **keys).case(mixing={}).chain


def coupled_step(chain, starts, near):
    """Each copy's law, without the lost paths, lies under the model's in every bin of three
    projections. Where no path is lost, the two are then equal."""
    rng, coupling = np.random.default_rng(0), coupling_of(chain, near)
    states = [np.repeat(start[:, None], PATHS, axis=1) for start in starts]
    step = coupling.step([coupling.enter(Box.point(x)) for x in states], rng)
    model = PointProgram(chain.f, chain.x, chain.z)
    for x, copy in zip(states, step.copies, strict=True):
        right = model.values(x, draw(chain.noise, rng, PATHS)) - x
        found = (coupling.state(copy).anchor - x)[:, ~step.lost]
        for direction in ([1, 0], [0, 1], [1, -1]):
            moves = direction @ right
            cuts = np.quantile(moves[moves != 0], np.arange(1, BINS) / BINS)
            edges = np.sort([-np.inf, *cuts, -1e-9, 1e-9, np.inf])
            a, b = (np.histogram(v, edges)[0] for v in (direction @ found, moves))
            assert (a - b <= DEVIATIONS * np.sqrt(a + b)).all()
    ends = [coupling.state(copy).anchor[:, step.met] for copy in step.copies]
    np.testing.assert_allclose(ends[0], ends[-1], atol=1e-9)
    return step


@pytest.mark.parametrize("name", SAMPLERS)
def test_both_copies_keep_the_samplers_law(name):
    step = coupled_step(chain_of(**SAMPLERS[name]), [FIRST, SECOND], 0.0)
    assert step.lost.mean() < 1e-3
    assert step.met.any() == (name != "hmc")


@pytest.mark.parametrize("name", ["normal", "uniform", "independence", "hmc"])
def test_one_copy_keeps_it_and_never_meets(name):
    step = coupled_step(chain_of(**SAMPLERS[name]), [FIRST], 0.0)
    assert step.lost.mean() < 1e-3 and not step.met.any()


def test_hamiltonian_copies_that_are_near_meet():
    step = coupled_step(chain_of(**SAMPLERS["hmc"]), [FIRST, FIRST + 1e-9], 1e-6)
    assert step.lost.mean() < 0.01 and step.met.mean() > 0.5


def test_a_hamiltonian_copy_pays_for_a_distant_anchor():
    """With short trajectories the two laws differ clearly, so the thinning must remove paths."""
    chain = chain_of("-sum(x ** 2) / 2", method="hmc", step_size=0.25, leapfrog=2)
    step = coupled_step(chain, [FIRST, FIRST + 0.05], 1.0)
    assert 0.05 < step.met.mean() < 0.9


def test_a_copy_pays_for_the_width_of_its_state():
    coupling = coupling_of(chain_of(**SAMPLERS["normal"]), 0.0)
    x = np.repeat(FIRST[:, None], 2000, axis=1)
    copy = coupling.enter(Box.point(x))
    wide = Box.join([Box(x - 0.1, x + 0.1), copy.rows(slice(2, None))], axis=0)
    distance = 2 * stats.norm.cdf(0.1 / 0.6 / 2) - 1
    assert coupling.step([copy, wide], np.random.default_rng(0)).lost.mean() > distance
