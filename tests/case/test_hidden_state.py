"""A function that draws its own random numbers or keeps state is refused, however rarely."""

import array
import collections
import dataclasses
import datetime
import functools
import io
import itertools
import logging
import os
import random
import secrets
import sys
import time
import types
import warnings

import numpy as np
import pytest
from scipy import stats

import certify
from certify import InputError

RARE = 1e-9
RNG = np.random.default_rng(0)
LEGACY = np.random.RandomState(0)
DATA = RNG.random(1000)
HELD = {"generators": [np.random.default_rng(1)]}
CLOCKS = {"now": time.time}
FROZEN = stats.norm(0, 1)
DAY = datetime.timedelta(1)
CALLS = 0


def load(step, **questions):
    chain = certify.Chain(step, state={"x": (0, 102)}, noise={"U": "uniform(0, 1)"})
    return chain.case(**(questions or {"poisson": {"reward": "x"}}))


def shocked(source):
    """A step whose formula is the same on almost every call."""
    return lambda x, U: x / 2 + U + (50.0 if source() == RARE else 0.0)


class Market:
    def __init__(self):
        self.rng = np.random.default_rng(2)
        self.level = self.rng.random()

    def __call__(self):
        return self.rng.random()

    @property
    def price(self):
        return self.rng.normal()

    def step(self, x, U):
        return self.level * x / 2 + U


@functools.cache
def cached_generator():
    return np.random.default_rng(3)


def imported_late():
    from os import urandom

    return urandom(4)


def reseeded():
    np.random.seed(0)  # noqa: NPY002
    return stats.norm.rvs()


DRAWS = {
    "global": (lambda: RNG.random(), "RNG.random"),
    "legacy": (lambda: LEGACY.rand(), "LEGACY.rand"),
    "bound": (RNG.random, "source"),
    "default": (lambda g=LEGACY: g.normal(), "g.normal"),
    "object": (Market(), "self.rng.random"),
    "property": (lambda m=Market(): m.price, "self.rng.normal"),  # noqa: B008
    "partial": (functools.partial(os.urandom, 4), "source"),
    "held": (lambda: HELD["generators"][0].random(), "HELD"),
    "cached": (lambda: cached_generator().random(), "cached_generator"),
    "np.random": (lambda: np.random.rand(), "np.random.rand"),  # noqa: NPY002
    "computed name": (lambda: getattr(np.random, "ra" + "nd")(), "np.random"),
    "random": (lambda: random.random(), "random.random"),
    "rvs": (lambda: stats.norm.rvs(), "stats.norm.rvs"),
    "frozen rvs": (lambda: FROZEN.rvs(random_state=1), "FROZEN.rvs"),
    "made": (lambda: np.random.default_rng().random(), "default_rng"),
    "seeded": (lambda: np.random.default_rng(0).random(), "default_rng"),
    "seeded class": (lambda: random.Random(0).random(), "random.Random"),
    "reseeded": (reseeded, "np.random.seed"),
    "urandom": (imported_late, "urandom"),
    "secrets": (lambda: secrets.randbelow(5), "secrets.randbelow"),
    "system": (random.SystemRandom().random, "source"),
    "time": (lambda: time.perf_counter(), "time.perf_counter"),
    "held clock": (lambda: CLOCKS["now"](), "CLOCKS"),
    "unnamed": (lambda: __import__("time").time(), "time.time"),
    "date": (lambda: datetime.datetime.now(), "datetime.now"),
}


@pytest.mark.parametrize(("source", "name"), DRAWS.values(), ids=DRAWS)
def test_a_draw_is_refused_and_named(source, name):
    with pytest.raises(InputError, match=rf"`[^`]*{name}.*declare those as noise") as caught:
        load(shocked(source))
    assert "hidden state" not in str(caught.value)


def test_numba_draws_are_refused():
    import numba

    inner = numba.njit(lambda: np.random.random())  # noqa: NPY002
    for source in (numba.njit(lambda: inner()), lambda: [inner][0]()):
        with pytest.raises(InputError, match="draws random"):
            load(shocked(source))
    load(shocked(numba.njit(lambda: 0.5)))


def test_torch_draws_are_refused():
    import torch

    own, count = torch.Generator(), torch.zeros(1)
    for source, message in [
        (lambda: torch.rand(1).item(), "generator of `torch`"),
        (lambda: torch.rand(1, generator=own).item(), "generator of `own`"),
        (lambda: torch.rand(1, generator=torch.Generator()).item(), "torch.Generator"),
        (lambda: count.add_(1).item(), "changes `count`"),
    ]:
        with pytest.raises(InputError, match=message):
            load(shocked(source))
    load(shocked(lambda: torch.ones(1).item()))


def count_globally():
    global CALLS
    CALLS += 1


def count_in_closure():
    calls = 0

    def count():
        nonlocal calls
        calls += 1

    return count


def count_in_attribute():
    count_in_attribute.calls = getattr(count_in_attribute, "calls", 0) + 1


@dataclasses.dataclass(slots=True)
class Clock:
    ticks: int = 0

    def tick(self):
        self.ticks += 1


class Shared:
    ticks = 0

    def tick(self):
        type(self).ticks += 1


def next_of(iterator):
    return lambda: next(iterator)


def mutating(held, change):
    return lambda: change(held) and 0


STATES = {
    "global": (count_globally, "CALLS"),
    "closure": (count_in_closure(), "calls"),
    "attribute": (count_in_attribute, "source.calls"),
    "slot": (Clock().tick, "source"),
    "class": (Shared().tick, "ticks"),
    "default": (lambda seen=[]: seen.append(1), "seen"),
    "count": (next_of(itertools.count()), "iterator"),
    "cycle": (next_of(itertools.cycle([0, 0, 0, RARE])), "iterator"),
    "array": (next_of(iter(DATA)), "iterator"),
    "flat": (next_of(np.zeros(1000).flat), "iterator"),
    "nditer": (next_of(np.nditer(DATA)), "iterator"),
    "generator": (next_of(0 for _ in range(1000)), "iterator"),
    "zip": (next_of(zip([0] * 1000, [0] * 1000, strict=True)), "iterator"),
    "file": (next_of(io.TextIOWrapper(io.BufferedReader(io.BytesIO(b"0\n" * 999)))), "iterator"),
    "pop": (mutating([0.0] * 1000, list.pop), "held"),
    "deque": (mutating(collections.deque(DATA), lambda d: d.rotate()), "held"),
    "buffer": (mutating(array.array("d", DATA), lambda a: a.pop()), "held"),
    "in place": (mutating(np.zeros(1), lambda a: np.add(a, 1, out=a)), "held"),
    "date": (mutating([datetime.date.min], lambda d: d.append(d.pop() + DAY)), "held"),
    "dict": (mutating({"n": 0}, lambda d: d.update(n=d["n"] + 1)), "held"),
}


@pytest.mark.parametrize(("source", "name"), STATES.values(), ids=STATES)
def test_hidden_state_is_refused_and_named(source, name):
    with pytest.raises(InputError, match=rf"hidden state: each call changes `[^`]*{name}"):
        load(shocked(source))


def test_a_helper_in_another_module_is_followed(monkeypatch):
    helpers = types.ModuleType("model_helpers")
    exec("n = [0]\ndef tick():\n    n[0] += 1", vars(helpers))
    monkeypatch.setitem(sys.modules, "model_helpers", helpers)

    def source():
        import model_helpers

        return model_helpers.tick()

    with pytest.raises(InputError, match="hidden state"):
        load(shocked(source))


def test_a_remembered_state_is_refused():
    last = [0.0]

    def step(x, U):
        old, last[0] = last[0], x
        return np.where(U < RARE, old, x / 2)

    with pytest.raises(InputError, match="different formulas"):
        load(step)


@pytest.mark.parametrize(
    ("question", "key"), [("poisson", "reward"), ("passage", "until"), ("density", "kernel")]
)
def test_every_formula_is_guarded(question, key):
    formula = {key: lambda x: x > 1 + (RNG.random() < RARE)}
    with pytest.raises(InputError, match=rf"{key}: test_hidden_state.py, line \d+: `RNG.random`"):
        load(lambda x, U: x / 2 + U, **{question: formula})


@functools.lru_cache
def half(n):
    return np.full(n, 0.5)


def chatty(x, U):
    import fractions

    print("step", x)
    logging.getLogger("model").warning("step %s", x)
    with warnings.catch_warnings(action="ignore"):
        warnings.warn("step", stacklevel=1)
    return x * float(fractions.Fraction(1, 2)) + U


def memoised(x, U, memo={}):  # noqa: B006
    if "a" not in memo:
        memo["a"] = 0.5
    return memo["a"] * x + U


def switched_off(x, U, noisy=False):
    if noisy:
        x = x + RNG.normal()
    return x / 2 + U


LOG = logging.getLogger("model")
SCRATCH = types.SimpleNamespace()


def scratch(x, U):
    SCRATCH.half = x / 2
    LOG.warning("step")
    return SCRATCH.half + next(iter([U]))


@pytest.mark.parametrize(
    "step",
    [
        lambda x, U: DATA[0] * x / 2 + U,
        lambda x, U: half(3)[0] * x + U,
        lambda x, U: stats.norm(0, 1).cdf(0) * x + FROZEN.cdf(0) * U,
        functools.partial(lambda a, x, U: a * x + U, 0.5),
        Market().step,
        chatty,
        memoised,
        switched_off,
        scratch,
    ],
)
def test_innocent_functions_load(step):
    before = sys.gettrace()
    assert load(step).chain == load(step).chain
    assert sys.gettrace() is before


def test_a_shock_declared_as_noise_has_the_right_mean():
    noise = {"U": "uniform(0, 1)", "B": "bernoulli(0.02)"}
    chain = certify.Chain(lambda x, U, B: x / 2 + U + 50 * B, {"x": (0, 102)}, noise)
    bracket = chain.poisson(reward="x", effort=0.1).mean.bracket
    assert 1 < bracket.lower <= 3 <= bracket.upper
