"""Guards are followed exactly, and inequalities that can hold together are never refuted."""

import itertools
import math

import numpy as np
import pytest

from certify.core import Escapes, NotCertified
from certify.core.graph.branches import choose
from certify.core.graph.nodes import ZERO, apply, constant, variables
from certify.core.interval.box import Box
from certify.core.model import premises
from certify.core.model.chain import Axis, Chain
from certify.core.model.laws.catalogue import make_law
from certify.core.model.laws.noise import Noise
from certify.core.model.refutation import Fact, impossible
from certify.core.model.support import Support
from certify.core.tape.program import Program

(a, b, c), (u,) = variables("state", 3), variables("noise", 1)
UNIFORM = (Noise("u", make_law("uniform", (0, 1))),)


def lt(p, q):
    return apply("lt", p, q)


def le(p, q):
    return apply("le", p, q)


def network(*step):
    return Chain(tuple(Axis(name, 0, math.inf, True) for name in "abc"), UNIFORM, step)


def tandem(rates, guarded):
    event = apply("pick", u, 1, *rates)
    arrive, *served = (apply("eq", event, k) for k in range(4))
    served = [s * lt(0, r) if guarded else s for s, r in zip(served, rates, strict=True)]
    return network(a + arrive - served[0], b + served[0] - served[1], c + served[1] - served[2])


@pytest.mark.parametrize("guarded", [True, False])
def test_an_event_of_rate_zero_never_empties_a_queue_further(guarded):
    assert premises.invariant(tandem([apply("min", a, 5), 2.5 * lt(0, b), 0.3 * c * a], guarded))


@pytest.mark.parametrize("below", [lt, le])
def test_thresholds_that_meet_leave_no_room_between_them(below):
    first = 0.1 + 0.2 * apply("tanh", b)
    leaves = le(first, u) * below(u, first + 0.1 * apply("min", a, 3))
    assert premises.invariant(network(choose(leaves, a - 1, a), b, c))


@pytest.mark.parametrize("rate", [apply("min", b, 5), a + 1e-300, le(0, a)])
def test_a_guard_that_does_not_guard_is_refused(rate):
    with pytest.raises((Escapes, NotCertified)):
        premises.invariant(tandem([rate, b, c], guarded=True))


def test_a_tie_counts_if_the_draw_is_discrete():
    coin = (Noise("u", make_law("bernoulli", (0.5,))),)
    with pytest.raises(Escapes):
        premises.invariant(Chain((Axis("a", 0, math.inf, True),), coin, (a - le(1, u + a),)))


def half_line(node):
    chain = Chain((Axis("a", 0, math.inf),), UNIFORM, (node,))
    return premises.defined(chain, premises.support_of(chain), chain.f)


@pytest.mark.parametrize(
    "node",
    [
        choose(lt(0, a), a * apply("log", a), ZERO),
        choose(apply("eq", a, 1), ZERO, 1 / (a - 1)),
        1 / (a + u),
        1 / (u / (1 + a)),
        apply("log", apply("exp", -a) * u),
        choose(le(abs(a - u), 1), apply("sqrt", 1 - (a - u) * (a - u)), ZERO),
    ],
)
def test_a_guard_or_a_positive_factor_keeps_an_operation_defined(node):
    assert half_line(node)


@pytest.mark.parametrize(
    "node",
    [
        choose(le(0, a), apply("log", a), ZERO),
        1 / (a - u),
        choose(le(a, u), 1 / (a - u), ZERO),
        apply("log", -apply("exp", a)),
        apply("log", a * u),
        choose(lt(apply("sqrt", a - 1), 0), ZERO, a),
    ],
)
def test_a_pole_on_the_edge_of_a_guard_is_found(node):
    with pytest.raises(NotCertified):
        half_line(node)


def random_node(rng, depth):
    if not depth:
        return [a, b, u, constant(rng.integers(-4, 5) / 2)][rng.integers(4)]
    p, q, r = (random_node(rng, rng.integers(depth)) for _ in range(3))
    op = rng.choice(["add", "sub", "mul", "min", "max", "lt", "le", "eq", "abs", "floor", "where"])
    if op == "where":
        return choose(lt(r, 0.5), p, q)
    return apply(str(op), p) if op in ("abs", "floor") else apply(str(op), p, q)


def test_facts_that_hold_at_a_point_of_a_grid_are_never_refuted():
    rng = np.random.default_rng(0)
    support = Support((Axis("a", 0, math.inf, True), Axis("b", -1, 2)), UNIFORM)
    grid = np.array(list(itertools.product(range(5), np.arange(-4, 9) / 4, [0.25, 0.5, 0.75]))).T
    refuted = 0
    for _ in range(400):
        facts = [Fact(random_node(rng, 3), bool(rng.integers(2))) for _ in range(3)]
        if impossible(facts, support):
            refuted += 1
            values = (
                Program([fact.node for fact in facts], support.inputs).bounds(Box.point(grid)).low
            )
            met = [v < 0 if fact.strict else v <= 0 for v, fact in zip(values, facts, strict=True)]
            assert not np.all(met, axis=0).any()
    assert refuted > 100
