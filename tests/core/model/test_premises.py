"""Premises are proved for the models that meet them, and never for those that do not."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from certify.core import Escapes, NotCertified
from certify.core.engines.cells import cover
from certify.core.graph.nodes import ONE, ZERO, Table, apply, variable
from certify.core.model import premises
from certify.core.model.chain import Axis, Chain
from certify.core.model.laws.catalogue import make_law
from certify.core.model.laws.noise import Noise
from certify.core.model.support import Support
from certify.search.domains import closed_domain

x, z = variable("state", 0), variable("noise", 0)


def chain(step, low=0.0, high=1.0, law=("uniform", (0, 1)), integer=False):
    return Chain((Axis("x", low, high, integer),), (Noise("z", make_law(*law)),), (step,))


def clip(value, low, high):
    return apply("min", apply("max", value, low), high)


def below(a, b):
    return apply("lt", a, b)


def lookup(index):
    return apply("lookup", index, data=Table([0.25, 0.5]))


def defined(model, active=ONE):
    return premises.defined(model, premises.support_of(model), model.f, active)


@pytest.mark.parametrize(
    "model",
    [
        chain(1 / (x + z + 0.001)),
        chain(apply("sqrt", x * z)),
        chain(apply("log", z)),
        chain(1 / (z - 0.5)),
        chain(apply("where", below(0.5, x), apply("log", x), ZERO)),
        chain(1 / (x - 0.5), 0, 10, integer=True),
        chain(lookup(z), law=("integers", (2,))),
    ],
)
def test_a_model_that_is_almost_surely_defined_is_proved_so(model):
    assert defined(model)


@pytest.mark.parametrize(
    "model",
    [
        chain(clip(1 / x, -1, 1), -1, 1),
        chain(clip(1 / (x - 1 / 3), -1, 1)),
        chain(0 * apply("log", x)),
        chain(apply("sqrt", x - 1e-300)),
        chain(apply("pow", x, -0.5)),
        chain(apply("log", z), law=("bernoulli", (0.999999,))),
        chain(apply("log", z), law=("normal", (100, 1))),
        chain(1 / (x * z)),
        chain(apply("where", below(0.5, x), ZERO, apply("log", x))),
        chain(apply("where", below(0, apply("log", x)), ONE, ZERO)),
        chain(lookup(z), law=("integers", (3,))),
        chain(lookup(z)),
    ],
)
def test_a_singularity_is_found_however_it_is_masked(model):
    with pytest.raises(NotCertified):
        defined(model)


def shared_pole(where, a, b, pole):
    """Ways for two conditions to guard one term. `where` gets its branches as functions."""
    return [
        lambda: where(a, pole, lambda: 2) + where(b, pole, lambda: 3),
        lambda: where(a, pole, lambda: 2) + where(b, lambda: 3, pole),
        lambda: where(a, lambda: where(b, pole, lambda: 2), lambda: 3),
        lambda: where(a, lambda: where(b, lambda: 2, pole), lambda: where(b, pole, lambda: 3)),
        lambda: where(a, pole, lambda: where(b, lambda: 2 * pole(), lambda: 3)),
        lambda: where(a, pole, lambda: 2) + pole(),
    ]


@pytest.mark.parametrize("form", range(6))
def test_a_shared_term_must_be_defined_wherever_any_branch_uses_it(form):
    """Python, which evaluates only the branch that is taken, tries every state."""

    def traced(condition, yes, no):
        return apply("where", condition, yes(), no())

    def lazy(condition, yes, no):
        return yes() if condition else no()

    for i, j, k in itertools.product((0.5, 2.5), (1.5, 3.5), range(5)):
        step = shared_pole(traced, below(x, i), below(j, x), lambda k=k: 1 / (x - k))[form]()
        model = chain(step, 0, 4, integer=True)
        try:
            for n in range(5):
                shared_pole(lazy, n < i, j < n, lambda n=n, k=k: 1 / (n - k))[form]()
        except ZeroDivisionError:
            with pytest.raises(NotCertified, match="pole"):
                defined(model)
        else:
            assert defined(model)


def test_only_active_states_need_be_defined_and_stay():
    assert defined(chain(1 / x), active=below(0.5, x))
    assert premises.invariant(chain(x + z, 0, 10), active=below(x, 8))
    with pytest.raises(Escapes):
        premises.invariant(chain(x + z, 0, 10), active=below(x, 9.5))


@pytest.mark.parametrize(
    "model",
    [
        chain((x + z) / 2),
        chain(3 * x * (1 - x)),
        chain(apply("max", x + z, 0), 0, math.inf, ("normal", (-1, 1))),
        chain(clip(x + 2 * z - 1, 0, 10), 0, 10, ("bernoulli", (0.5,)), integer=True),
    ],
)
def test_an_invariant_domain_is_kept_as_declared(model):
    assert closed_domain(model, premises.invariant) is model


@pytest.mark.parametrize(
    "model",
    [
        chain(x / 2 + z / 2 + 1e-5),
        chain(x / 2 + apply("max", 1 - 1e4 * (abs(x - 0.3) + abs(z - 0.7)), 0)),
        chain(x / 2 + z, -100, 100, ("normal", (0, 1))),
        chain(x / 2, 0, 10, integer=True),
    ],
)
def test_a_chain_that_can_leave_is_refused(model):
    with pytest.raises((Escapes, NotCertified)):
        closed_domain(model, premises.invariant)


def test_an_excursion_of_rounding_size_enlarges_the_domain_slightly():
    model = chain(0.9 * x + 0.1 * z)
    with pytest.raises(NotCertified):
        premises.invariant(model)
    closed = closed_domain(model, premises.invariant)
    assert closed.low[0] == 0
    assert 1 < closed.high[0] < 1 + 1e-7
    assert premises.invariant(closed)


@pytest.mark.parametrize(
    "step",
    [
        clip(abs(x - z), 0.1, 0.9),
        apply("where", below(z, 0.5), x / 2, 1 - x),
        apply("where", below(x, 0.5), x, 1 - x),
        apply("floor", x / 2) + x,
    ],
)
def test_kinks_and_jumps_in_the_noise_are_continuous(step):
    assert premises.continuous(chain(step))


@pytest.mark.parametrize(
    "step",
    [
        apply("where", below(x, 0.5), x / 2, x / 2 + 0.5),
        apply("where", below(x, 0.5), x, 1 + 2**-52 - x),
        apply("where", below(x, z), x, ZERO),
        apply("where", below(x, apply("floor", 2 * x)), x, apply("floor", 2 * x)),
        x / 2 + 1e-300 * apply("eq", x, 0.3),
        apply("floor", x),
        lookup(below(x, z)),
    ],
)
def test_a_jump_in_the_state_is_refused(step):
    with pytest.raises(NotCertified, match="jump"):
        premises.continuous(chain(step))


def test_a_discount_that_dips_below_zero_is_refused():
    support = premises.support_of(chain(x))
    assert premises.nonnegative(abs(x - 0.3), support, "it")
    with pytest.raises(NotCertified):
        premises.nonnegative(abs(x - 0.3) - 1e-12, support, "it")


@st.composite
def trees(draw):
    codes, waiting = [], 1
    while waiting:
        codes.append(draw(st.sampled_from([0, 1, 2, -210])) if len(codes) < 40 else -210)
        waiting += 1 if codes[-1] >= 0 else -1
    return np.array(codes)


@given(trees(), st.floats(-1, 2), st.floats(-9, 9), st.integers(0, 12))
def test_every_tree_covers_every_state(codes, a, b, k):
    axes = (Axis("a", -1, 2), Axis("b", -math.inf, math.inf), Axis("k", 0, math.inf, True))
    cells, _ = cover.decode(codes, Support(axes))
    state = np.array([[a], [b], [k]])
    assert ((cells.low <= state) & (state <= cells.high)).all(axis=0).any()
