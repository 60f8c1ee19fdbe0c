"""Boxes hold every copy, the maps have the chain's law, and the tests keep their error rates."""

import itertools
import pickle

import numpy as np
import pytest
from scipy import linalg, stats

from certify import load_case
from certify.core import runtime
from certify.core.engines import Draws
from certify.core.engines.paths.boxes import Cuts, Maps
from certify.core.engines.paths.cancel import cancelled
from certify.core.engines.wagers import Wagers
from certify.core.graph import apply, choose, constant, mask, variables
from certify.core.interval import Box
from certify.core.theorems.boxes.mixing import Meetings, Starts
from certify.core.theorems.distance import Mixing
from certify.simulation.points import PointProgram

QUEUES = """
[state]
q = { size = 3, range = [0, 6], integer = true }
[noise]
A = "poisson(0.8)"
S = "integers(3, size=3)"
[let]
d = "min(q, S)"
[step]
q = "min(q - d + [A, d[0], d[1] - (q[2] > 4) * (d[1] > 0)], 6)"
"""
NETWORK = """
[state]
a = { range = [0, 3], integer = true }
b = { range = [0, 2], integer = true }
up = { range = [0, 1], integer = true }
[events]
arrive = { rate = "1.3 * (a < 3)", a = "a + 1" }
serve = { rate = "min(a, 2) * up * (b < 2)", a = "a - 1", b = "b + 1" }
leave = { rate = "0.7 * b", b = "b - 1" }
switch = { rate = "0.5", up = "1 - up" }
"""
FLIPS = """
[state]
s = { size = 3, range = [0, 1], integer = true }
[noise]
V = "uniform(0, 1)"
U = "uniform(1, 3)"
[step]
s = "where([0, 1, 2] == floor(3 * V) and U < 1.4 + 0.3 * sum(s), 1 - s, s)"
"""
FLUID = """
[state]
x = [0, 4]
y = [0, 4]
[noise]
A = "uniform(0, 1)"
S = "uniform(0, 2, size=2)"
[let]
taken = "where(x + A <= 3, x + A, x)"
d = "min(taken, S[0])"
[step]
x = "taken - d"
y = "min(max(y - S[1], 0) + d, 4)"
"""
RESET = """
[state]
x = [0, 1]
[noise]
B = "bernoulli(0.25)"
Z = "uniform(0, 1)"
[step]
x = "x + B * (Z - x)"
"""


def chain_of(folder, text):
    (folder / "case.toml").write_text(text + "[mixing]\n")
    return load_case(folder / "case.toml").chain


def every_state(chain):
    return np.array(list(itertools.product(*(range(int(a.high) + 1) for a in chain.axes))), float)


@pytest.mark.parametrize("cuts", [Cuts(0, 1), Cuts(1, 3), Cuts(2, 256)])
@pytest.mark.parametrize("text", [QUEUES, NETWORK, FLIPS, FLUID], ids=range(4))
def test_a_box_holds_every_copy_and_has_met_only_if_they_have(tmp_path, text, cuts):
    chain = chain_of(tmp_path, text)
    maps, rng = pickle.loads(pickle.dumps(Maps(chain).cutting(cuts))), np.random.default_rng(0)
    x = rng.random((12, len(chain.axes), 200)) * (chain.high + chain.integer)[:, None]
    x = np.where(chain.integer[:, None], np.floor(x), x)
    boxes, copies = maps.whole(200), [maps.holding(Box.point(own)) for own in x]
    for seed in range(30):
        boxes, *copies = (maps.after(b, 3, np.random.default_rng(seed)) for b in (boxes, *copies))
        states, (low, high) = np.array([maps.states(b).anchor for b in copies]), maps.states(boxes)
        assert (low - 1e-9 <= states).all() and (states <= high + 1e-9).all()
        assert np.ptp(states, axis=0)[:, maps.met(boxes)].max(initial=0) < 1e-9
    assert not cuts.peeled or maps.met(boxes).mean() > 0.8


def fits(maps, states, start, time, law):
    rng, count = np.random.default_rng(1), 40_000
    boxes = maps.holding(Box.point(np.repeat(states[start][:, None], count, axis=1)))
    ended = maps.states(maps.after(boxes, maps.ticks(time, count, rng), rng))
    seen = (ended.low.T[:, None] == states).all(axis=2).sum(axis=0)
    assert seen.sum() == count and not seen[law == 0].any()
    assert stats.chisquare(seen[law > 0], count * law[law > 0]).pvalue > 1e-3


def test_slots_have_the_law_of_the_events(tmp_path):
    chain = chain_of(tmp_path, NETWORK)
    states = every_state(chain)
    Q = np.zeros((len(states), len(states)))
    for k, (a, b, up) in enumerate(states):
        jumps = [(1.3, (1, 0, 0)), (min(a, 2) * up, (-1, 1, 0)), (0.7 * b, (0, -1, 0))]
        for rate, jump in [*jumps, (0.5, (0, 0, 1 - 2 * up))]:
            Q[k] += rate * (states == states[k] + jump).all(axis=1)
    fits(Maps(chain), states, 5, 1.5, linalg.expm(1.5 * (Q - np.diag(Q.sum(axis=1))))[5])


def test_selected_and_mirrored_moves_have_the_law_of_the_step(tmp_path):
    chain = chain_of(tmp_path, FLIPS)
    states = every_state(chain)
    neighbours = np.abs(states[:, None] - states).sum(axis=2) == 1
    P = neighbours * (0.4 + 0.3 * states.sum(axis=1))[:, None] / 6
    P += np.diag(1 - P.sum(axis=1))
    fits(Maps(chain), states, 3, 4, np.linalg.matrix_power(P, 4)[3])


def test_copies_that_only_come_close_never_meet(tmp_path):
    maps = Maps(chain_of(tmp_path, RESET.replace("x + B * (Z - x)", "(x + B) / 2")))
    assert not maps.met(maps.after(maps.whole(50), 3000, np.random.default_rng(0))).any()


def test_the_rewrites_keep_every_value():
    rng, inputs = np.random.default_rng(2), (*variables("state", 2), *variables("noise", 1))
    points, state = rng.integers(-3, 4, (3, 200)) / 2, mask(inputs[:2])
    for _ in range(300):
        nodes = [*inputs, constant(2), constant(-0.5)]
        for _ in range(9):
            a, b, c = (nodes[k] for k in rng.integers(len(nodes), size=3))
            test = apply(rng.choice(["lt", "le"]), a, b)
            forms = [a + b, a - b, a - b, a * b, -a, a / 4, apply("min", a, b), apply("max", a, b)]
            forms += [choose(test, a, b), choose(test, c, c + 2 * (a - b)), choose(test, a + c, c)]
            nodes.append(forms[rng.integers(len(forms))])
        old, new = (
            PointProgram(roots, inputs).values(points)
            for roots in (nodes[-3:], cancelled(nodes[-3:], state, state))
        )
        np.testing.assert_allclose(old, new, atol=1e-9)


def test_a_chance_that_is_just_false_passes_within_its_budget(tmp_path):
    """All starts meet at the first reset, so 0.75^3 of the boxes have not met after three steps."""
    chain, truth = chain_of(tmp_path, RESET), 0.75**3
    engine = Meetings(Maps(chain), Starts(chain, Mixing()), 0, 3, 20, 20)

    def passes(stated, seeds):
        with runtime.using(blocks=runtime.threads(1)):
            tests = (engine.confirm(np.array([stated]), Draws((s,), 0.2), False) for s in seeds)
            return sum(outcome.state is None for outcome in tests)

    assert 5 <= passes(truth - 1e-9, range(300)) <= 0.2 * 300
    assert passes(truth + 0.15, range(20)) == 20


@pytest.mark.parametrize(("chance", "centre", "stake"), [(0.02, 0.0, 1e5), (0.5, 0.4, 0.35)])
def test_a_mean_that_is_just_false_passes_within_its_budget(chance, centre, stake):
    def bound(x):
        wagers = Wagers((0.0, 1.0), centre, stake)
        wagers.add(wagers.sums(Box.point(x)), len(x))
        return wagers.reading(0.1, 0.0).upper[0]

    draws = 1.0 * (np.random.default_rng(3).random((1000, 150)) < chance)
    bounds = np.array([bound(x) for x in draws])
    assert (bounds < chance).mean() <= 0.1 and np.median(bounds) < chance + 0.12
