"""Control variates have mean 0, and the confidence bounds of paths keep to their risk."""

import math
import pickle

import numpy as np
import pytest
from scipy import stats

from certify.core.engines import Draws
from certify.core.engines.paths import controls, features
from certify.core.engines.paths.sequential import Plan, SequentialPaths
from certify.core.engines.paths.walker import Cut, Terms, Walker
from certify.core.engines.wagers import Wagers
from certify.core.graph import ONE, ZERO, apply, variable
from certify.core.interval import Box
from certify.core.model import Axis, Chain, Noise, make_law
from certify.core.tape import Program

X, Z = variable("state", 0), variable("noise", 0)
LAWS = {
    ("uniform", (-1, 3)): stats.uniform(-1, 4),
    ("normal", (5, 2)): stats.norm(5, 2),
    ("exponential", (2,)): stats.expon(scale=0.5),
    ("cauchy", (0, 1)): stats.cauchy(),
    ("poisson", (3,)): stats.poisson(3),
    ("geometric", (0.2,)): stats.geom(0.2),
    ("binomial", (4, 0.3)): stats.binom(4, 0.3),
}
GRID = (np.arange(200_000) + 0.5) / 200_000


def chain_of(*laws):
    noise = tuple(Noise(f"z{k}", make_law(*law)) for k, law in enumerate(laws))
    return Chain((Axis("x", 0.0, 1.0),), noise, (apply("lt", Z, X),))


def network(outputs, limit=3.0):
    rng = np.random.default_rng(0)
    layers = rng.standard_normal((8, 2)), rng.standard_normal((outputs, 9))
    return controls.Network(*layers, np.full(outputs, limit))


def quantiles(law):
    """Equally likely values, and the weight of each."""
    if not hasattr(LAWS[law], "pmf"):
        return LAWS[law].ppf(GRID), np.full(len(GRID), 1 / len(GRID))
    return np.arange(200.0)[LAWS[law].pmf(np.arange(200)) > 0], (p := LAWS[law].pmf(range(200)))[
        p > 0
    ]


def terms_at(chain, control, x, z):
    numbers = control.supply(np.full((1, z.shape[1]), x), Box.point(z))
    program = Program([control.term], chain.x, chain.z, control.numbers)
    return program.bounds(Box.point([[x]]), Box.point(z), numbers).anchor[0]


@pytest.mark.parametrize("law", LAWS, ids=lambda law: law[0])
def test_both_kinds_of_control_have_mean_zero_and_keep_to_their_size(law):
    chain, (z, weights) = chain_of(law), quantiles(law)
    offered = features.offered(chain, [[X - 0.25]])
    points = [np.array([0.2, 0.8]), np.unique(LAWS[law].ppf([0.1, 0.3, 0.6, 0.9]))]
    for control in (
        controls.weighted(network(len(offered)), [X], offered),
        controls.tabulated(chain, network(1), [X], (apply("tanh", Z / 4), ONE / 8), points),
    ):
        terms = terms_at(chain, control, 0.7, z[None])
        assert abs(terms @ weights) < 1e-4 * np.sqrt(terms**2 @ weights)
        assert np.abs(terms).max() <= control.size


def test_a_direction_across_two_draws_has_features_of_mean_zero():
    laws = ("poisson", (3,)), ("binomial", (4, 0.3))
    chain, ((a, p), (b, q)) = chain_of(*laws), map(quantiles, laws)
    pair = features.offered(chain, [[3 * X, ONE - 5]])[-2:]
    z = Box.point([a.repeat(len(b)), np.tile(b, len(a))])
    values = Program([f.node for f in pair], chain.x, chain.z).bounds(Box.point([[0.5]]), z).anchor
    assert np.abs(values @ np.outer(p, q).ravel()).max() < 1e-9
    assert (np.abs(values).max(axis=1) <= [f.size for f in pair]).all()


def test_a_column_of_the_network_does_not_depend_on_its_neighbours():
    x, net = np.random.default_rng(1).standard_normal((1, 700)), network(3)
    alone = np.hstack([net(x[:, [k]]) for k in range(700)])
    assert (net(x) == alone).all()
    assert (np.abs(net(np.array([[np.nan, np.inf, -np.inf]]))) <= 3).all()


@pytest.mark.parametrize(("chance", "stake"), [(0.5, 0.3), (0.01, 5.0), (0.99, 0.5)])
def test_wagers_keep_to_their_risk_however_often_they_are_read(chance, stake):
    rng, wrong = np.random.default_rng(2), np.zeros(2)
    for _ in range(100):
        wagers, missed = Wagers((0, 1), 0.4, stake), np.zeros(2, dtype=bool)
        for _ in range(10):
            wagers.add(wagers.sums(Box.point(rng.random(40) < chance)), 40)
            low, high = wagers.interval(0.2)
            missed |= [low > chance, high < chance]
        wrong += missed
    assert (wrong <= 20).all()
    assert high - low < 0.25


def coin_walker(control):
    """Each step stops with probability 1/2, so u = 2."""
    noise = (Noise("z", make_law("uniform", (0, 1))),)
    chain = Chain((Axis("x", 0.0, 1.0),), noise, (Z,))
    whole = Box(np.zeros(1), np.ones(1))
    terms = Terms(apply("lt", X, 0.5), ONE, ZERO, ONE, apply("hull", 0, 3), whole)
    offered = features.offered(chain, [])
    made = controls.weighted(network(2, 0.3), [X], offered) if control else controls.NO_CONTROL
    return Walker(chain, terms, made, whole, 1e-9)


@pytest.mark.parametrize("cut", [Cut(2, 0.0, -9, 9), Cut(50, 0.0, 0, 1.5), Cut(50, 0.0, -9, 60)])
def test_payoffs_enclose_the_mean_wherever_paths_are_cut(cut):
    walker = pickle.loads(pickle.dumps(coin_walker(control=True)))
    (low, high), _ = walker.payoffs((1.0,), cut, 100_000, np.random.default_rng(3))
    least, most, _ = walker.reach(cut)
    assert len(low) == 100_000 and least <= low.min() and high.max() <= most
    assert low.mean() - 0.02 < 2 < high.mean() + 0.02


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("steps", [1, 50])
def test_the_bias_covers_what_clipping_takes_from_a_heavy_tail(steps, sign):
    """At each step a countdown earns a Pareto draw less its mean, so u = 0."""
    noise, mean = (Noise("z", make_law("pareto", (1.2, 1))),), stats.pareto(1.2).mean()
    chain = Chain((Axis("x", 0.0, steps, True),), noise, (apply("max", X - 1, 0),))
    running = Box(np.ones(1), np.full(1, float(steps)))
    terms = Terms(apply("lt", X, 0.5), sign * (Z - mean), ZERO, ONE, ZERO, running)
    walker, cut = Walker(chain, terms, controls.NO_CONTROL, running, 16), Cut(steps, 0, -400, 400)
    payoffs, _ = walker.payoffs((float(steps),), cut, 20_000, np.random.default_rng(4))
    least, most, bias = walker.reach(cut)
    clipped = payoffs.anchor.clip(least, most)
    lost, doubt = abs(clipped.mean()), 4 * stats.sem(clipped)
    assert doubt < lost <= bias + doubt < math.inf


def test_a_claim_that_is_just_false_passes_no_more_often_than_its_risk():
    plan = Plan(size=2000, blocks=1, aim=0.1, centre=2.0, stake=0.03)
    engine = SequentialPaths(coin_walker(control=True), (1.0,), Cut(40, 0.0, -9, 20), plan, "x = 1")
    found = [
        engine.confirm(np.full(2, -9.0), Draws((seed,), 0.1), True).bounds for seed in range(60)
    ]
    assert np.sum(np.array(found) < [2, -2], axis=0).max() <= 6
    assert engine.confirm(np.array([2.05, -1.95]), Draws((0,), 0.01), False).state is None
    assert engine.confirm(np.array([1.95, math.inf]), Draws((0,), 0.01), False).refuted
