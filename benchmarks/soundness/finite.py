"""Chains on integers, in steps and in continuous time, against their dense matrices."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import stats

from benchmarks.generated import Tables, number, spread
from benchmarks.soundness.dense import Dense, between_means, on_integers
from benchmarks.soundness.problem import Problem, integers, one_of, tolerance
from benchmarks.truths import Decay, Truth, exactly, never
from certify.core import Floats

QUESTIONS = ("convergence", "mixing", "passage", "poisson")
_UNIT = 64  # a table's probabilities are multiples of 1 / 64, so its rows sum to exactly 1
_FAR = 300  # an unbounded queue is cut here, where its law has fallen by a factor of 1e29


def asked(rng: Generator, model: Tables, chain: Dense, questions: Sequence[str]) -> Problem:
    """Random questions about an ergodic chain, whose states are listed in the order of its box."""
    names = list(model["state"])
    tops = [int(model["state"][name]["range"][1]) for name in names]
    states = np.array(list(itertools.product(*(range(top + 1) for top in tops))), float)
    x, name, top = states[:, 0], names[0], tops[0]
    level = int(rng.integers(top // 2 + 1, top + 1))
    at = [int(i) for i in rng.choice(np.flatnonzero(x < level), 2, replace=False)]
    points = [dict(zip(names, map(int, states[i]), strict=True)) for i in at]
    tables, truths = dict(model), dict[str, Truth]()
    for question in (q for q in ("convergence", "mixing") if q in questions):
        start, tables[question] = one_of(rng, (None, at[0])), {"tolerance": tolerance(rng)}
        tables[question] |= {} if start is None else {"start": points[0]}
        size = on_integers if len(names) == 1 else between_means(states)
        truths[question] = chain.decay(start, None if question == "mixing" else size)
    if "passage" in questions:
        discount = one_of(rng, (1, 1, 1 - spread(rng, 1e-4, 0.5)))
        law: Tables = {"within": [1, round(spread(rng, 2, 500))], "quantiles": [0.1, 0.5, 0.99]}
        terms = {"reward": f"1 + {name}", "final": f"3 - {name}", "discount": discount}
        tables["passage"] = {"until": f"{name} >= {level}", "at": points, "sd": True} | terms | law
        truths |= chain.passage(x >= level, at, 1 + x, 3 - x, discount)
        truths |= chain.stopping(x >= level, at, **law)
    if "poisson" in questions:
        rewards = [(name, x), (f"({name} - 2) ** 2", (x - 2) ** 2), (f"{name} < 2", 1.0 * (x < 2))]
        text, reward = one_of(rng, rewards)
        tables["poisson"] = {"reward": text, "at": points}
        truths |= chain.poisson(reward, at)
    return Problem(tables, truths)


def _rows(rng: Generator, allowed: Any) -> Floats:
    """A random matrix that is positive exactly where `allowed` is."""
    weights = rng.exponential(size=allowed.shape) ** 2 * allowed
    counts = rng.multinomial(_UNIT - allowed.sum(axis=1), weights / weights.sum(axis=1)[:, None])
    return np.asarray((counts + allowed) / _UNIT)


def _table(P: Floats) -> Tables:
    return {
        "params": {"P": P.tolist()},
        "state": {"x": integers(len(P) - 1)},
        "noise": {"Y": f"choice({list(range(len(P)))}, P[x])"},
        "step": {"x": "Y"},
    }


def table(rng: Generator) -> Problem:
    """A sparse matrix with a cycle through all the states, and a loop at the first."""
    n = int(rng.integers(3, 13))
    allowed = (rng.random((n, n)) < rng.uniform(0, 0.6)) | np.roll(np.eye(n, dtype=bool), 1, 1)
    allowed[0, 0] = True
    P = _rows(rng, allowed)
    return asked(rng, _table(P), Dense(P), QUESTIONS)


def periodic(rng: Generator) -> Problem:
    """It never mixes, but has a mean, a variance and stopping times."""
    period = int(rng.integers(2, 5))
    phase = np.arange(period * rng.integers(2, 4)) % period
    P = _rows(rng, (phase[:, None] + 1) % period == phase)
    tables, truths, _ = asked(rng, _table(P), Dense(P), ("passage", "poisson"))
    stuck = {"convergence": never(0.5), "mixing": never(0.5)}
    return Problem(tables | {name: {"start": {"x": 0}} for name in stuck}, {**truths, **stuck})


def two_classes(rng: Generator) -> Problem:
    """Transient states, then two closed classes. Only the second class stops."""
    kind = np.repeat([0, 1, 2], rng.integers(1, 5, 3))
    P, x = _rows(rng, (kind[:, None] == kind) | (kind[:, None] == 0)), np.arange(len(kind))
    chain, at, reward = Dense(P), [0, len(P) - 1], one_of(rng, (0, 1))
    points, first = [{"x": i} for i in at], int(np.argmax(kind == 2))
    means = [Dense(P[np.ix_(kind == k, kind == k)]).law @ x[kind == k] for k in (1, 2)]
    averages = chain.passage(kind > 0, at, 0, np.array([0, *means])[kind]).values()
    law: Tables = {"within": [3], "quantiles": [0.05, 0.999]}
    passage = {"until": f"x >= {first}", "reward": reward, "final": 1, "at": points, "sd": True}
    questions = {"mixing": {}, "passage": passage | law, "poisson": {"reward": "x", "at": points}}
    truths: dict[str, Truth] = {"mixing": never(0.5)}
    truths |= {f"poisson.averages.{k}": v.widened(1e-12) for k, v in enumerate(averages)}
    truths |= chain.passage(kind == 2, at, reward, 1) | chain.stopping(kind == 2, at, **law)
    return Problem(_table(P) | questions, truths)


def wright_fisher(rng: Generator) -> Problem:
    n, s, u = int(rng.integers(4, 30)), number(rng, 0.8, 1.5), spread(rng, 2e-3, 0.1)
    x = np.arange(n + 1)
    P = stats.binom.pmf(x, n, (u + (1 - 2 * u) * s * x / (s * x + n - x))[:, None])
    noise = {"K": f"binomial({n}, {u} + (1 - 2 * {u}) * {s} * x / ({s} * x + {n} - x))"}
    model = {"state": {"x": integers(n)}, "noise": noise, "step": {"x": "K"}}
    return asked(rng, model, Dense(P), QUESTIONS)


def inventory(rng: Generator, questions: Sequence[str] = QUESTIONS) -> Problem:
    """An (s, S) policy with Poisson demands and lost sales."""
    top, mean = int(rng.integers(4, 16)), number(rng, 0.5, 3)
    x, low = np.arange(top + 1), int(rng.integers(0, top // 2))
    stock = np.where(x <= low, top, x)[:, None]
    P = np.where(x > 0, stats.poisson.pmf(stock - x, mean), stats.poisson.sf(stock - 1, mean))
    step = {"x": f"max(where(x <= {low}, {top}, x) - D, 0)"}
    model = {"state": {"x": integers(top)}, "noise": {"D": f"poisson({mean})"}, "step": step}
    return asked(rng, model, Dense(P), questions)


def births_and_deaths(up: Floats, down: Floats) -> Dense:
    return Dense(np.diag(up[:-1], 1) + np.diag(down[1:], -1), timed=True)


def _counting(top: float, up: str, down: str) -> Tables:
    events = {"up": {"rate": up, "x": "x + 1"}, "down": {"rate": down, "x": "x - 1"}}
    return {"state": {"x": integers(top)}, "events": events}


def epidemic(rng: Generator) -> Problem:
    """Infections and recoveries, with cases from outside, on a clock from 2^-10 to 2^10."""
    n, b, e = int(rng.integers(4, 25)), number(rng, 0.5, 2), spread(rng, 0.02, 0.5)
    x, speed = np.arange(n + 1.0), one_of(rng, (1, 1, 2.0 ** int(rng.integers(-10, 11))))
    model = _counting(n, f"{speed} * ({b} * x / {n} + {e}) * ({n} - x)", f"{speed} * x")
    chain = births_and_deaths(speed * (b * x / n + e) * (n - x), speed * x)
    return asked(rng, model, chain, QUESTIONS)


def tandem(rng: Generator) -> Problem:
    """Two stations in continuous time. The first is blocked while the second is full."""
    m, n = map(int, rng.integers(2, 6, 2))
    a, b, c = (number(rng, 0.5, 2) for _ in range(3))
    events = {
        "arrive": {"rate": f"{a} * (x < {m})", "x": "x + 1"},
        "move": {"rate": f"{b} * (x > 0 and y < {n})", "x": "x - 1", "y": "y + 1"},
        "leave": {"rate": f"{c} * min(y, 2)", "y": "y - 1"},
    }
    Q = a * np.kron(np.eye(m + 1, k=1), np.eye(n + 1))
    Q += b * np.kron(np.eye(m + 1, k=-1), np.eye(n + 1, k=1))
    Q += c * np.kron(np.eye(m + 1), np.diag(np.minimum(np.arange(1, n + 1), 2), -1))
    model = {"state": {"x": integers(m), "y": integers(n)}, "events": events}
    return asked(rng, model, Dense(Q, timed=True), QUESTIONS)


def many_servers(rng: Generator) -> Problem:
    """An M/M/c queue with no limit: its busy period, or its mean length."""
    servers, x = int(rng.integers(1, 5)), np.arange(_FAR + 1.0)
    rate, at = round(servers * number(rng, 0.2, 0.8), 3), [1, int(rng.integers(2, 9))]
    tables, points = _counting(math.inf, str(rate), f"min(x, {servers})"), [{"x": i} for i in at]
    chain = births_and_deaths(rate + 0 * x, np.minimum(x, servers))
    if rng.random() < 0.5:
        return Problem(tables | {"poisson": {"reward": "x", "at": points}}, chain.poisson(x, at))
    tables["passage"] = {"until": "x == 0", "at": points, "sd": True, "within": [2.5]}
    return Problem(tables, chain.passage(x == 0, at) | chain.stopping(x == 0, at, [2.5], []))


def rare_overflow(rng: Generator) -> Problem:
    """A reflected walk that takes up to 1e70 steps to overflow, in rational arithmetic."""
    top, p = round(spread(rng, 3, 60)), Fraction(int(rng.integers(4, 33)), _UNIT)
    climbs, weights = [1 / p], [(p / (1 - p)) ** k for k in range(top + 1)]
    while len(climbs) < top:
        climbs.append((1 + (1 - p) * climbs[-1]) / p)
    tables = {
        "state": {"x": integers(top)},
        "noise": {"U": "uniform(0, 1)"},
        "step": {"x": f"clip(where(U < {float(p)}, x + 1, x - 1), 0, {top})"},
        "passage": {"until": f"x == {top}", "at": [{"x": 0}, {"x": top - 1}], "within": [top]},
        "poisson": {"reward": f"x == {top}"},
    }
    values = {
        "passage.values.0": sum(climbs),
        "passage.values.1": climbs[-1],
        "passage.within.0.0": p**top,
        "poisson.mean": weights[-1] / sum(weights),
    }
    return Problem(tables, {path: exactly(value) for path, value in values.items()})


def ties(rng: Generator) -> Problem:
    """Runs of heads. Each level and tolerance is an exact probability, or one double away."""
    top, p = int(rng.integers(1, 5)), Fraction(int(rng.integers(1, 4)), 4)
    laws = [[Fraction(1)] + [Fraction(0)] * top]
    while len(laws) < 20:  # of the longest run so far, which stays once it is `top`
        *live, done = laws[-1]
        laws.append([(1 - p) * sum(live), *(p * mass for mass in live[:-1]), done + p * live[-1]])

    def nudge(chance: Fraction) -> float:
        return math.nextafter(chance, one_of(rng, (0.0, float(chance), 1.0)))

    n, stopped = int(rng.integers(top, 12)), [law[-1] for law in laws]
    level, quantile = nudge(stopped[n]), "passage.quantiles.0.0"
    tables = {
        "state": {"x": integers(top)},
        "noise": {"B": f"bernoulli({float(p)})"},
        "step": {"x": f"where(x == {top}, x, B * (x + 1))"},
        "passage": {"until": f"x == {top}", "at": [{"x": 0}], "within": [n], "quantiles": [level]},
        "mixing": {"start": {"x": 0}, "tolerance": nudge(1 - stopped[n])},
    }
    truths: dict[str, Truth] = {
        "passage.values.0": exactly((p**-top - 1) / (1 - p)),
        "passage.within.0.0": exactly(stopped[n]),
        quantile: exactly(next(k for k, mass in enumerate(stopped) if mass >= level)),
        "mixing": Decay(lambda t: float(1 - stopped[int(t)]) if t < len(stopped) else 0.0),
    }
    return Problem(tables, truths)
