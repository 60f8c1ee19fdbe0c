"""Chains with several coordinates, most of which a rotation or a symmetry reduces to one."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy import special

from benchmarks import nystrom
from benchmarks.families import STEPS
from benchmarks.generated import LINE, Tables, number
from benchmarks.soundness import lines
from benchmarks.soundness.dense import Dense, Values, refined
from benchmarks.soundness.finite import births_and_deaths
from benchmarks.soundness.problem import Problem, integers, one_of, tolerance
from benchmarks.truths import Decay, tabulated
from certify.core import Floats

_AGES = 100  # steps after which the chance to stay for one more is constant, to rounding


def _rotated(rng: Generator, d: int) -> tuple[lines.Line, Floats, Tables]:
    """The coordinates of Q x are independent copies of a chain on a line."""
    a, b = number(rng, 0.1, 0.6), number(rng, -0.3, 0.5)
    chain = lines.Line(a, b, number(rng, 0.5, 1.2), 0, number(rng, 0.5, 1))
    Q = np.linalg.qr(rng.normal(size=(d, d)))[0]
    return chain, Q, {
        "params": {"Q": Q.tolist()},
        "state": {"x": {"size": d, "range": LINE}},
        "noise": {"Z": f"normal(0, {chain.sd}, size={d})"},
        "step": {"x": f"{a} * x + {b} * (Q.T @ tanh({chain.c} * (Q @ x))) + Z"},
    }  # fmt: skip


def ridges(rng: Generator, question: str = "convergence") -> Problem:
    """Q x starts on the first axis, whose distance bounds that of the whole."""
    (chain, Q, tables), start = _rotated(rng, int(rng.integers(3, 6))), number(rng, 1, 8)
    tables[question] = {"start": {"x": (start * Q[0]).tolist()}, "tolerance": tolerance(rng)}
    decay = (lines.variation if question == "mixing" else lines.transport)(chain, start)
    rate = nystrom.spectral_radius((dense := chain.grid(lines.NODES, [])[1]).M - dense.law)
    return Problem(tables, {question: Decay(decay.least, rate * (1 - 1e-6))})


def escape(rng: Generator, sizes: tuple[int, ...] = (2, 3, 5), slabs: bool = True) -> Problem:
    """The time until Q x leaves a cube, or a slab. The chances to stay multiply."""
    d, limit = one_of(rng, sizes), number(rng, 1, 1.8)
    (chain, _, tables), watched = _rotated(rng, d), one_of(rng, (d, d, 1 if slabs else d))
    times: Tables = {"within": [4], "quantiles": [0.5]}
    until = f"max(abs(Q[:{watched}] @ x)) > {limit}"
    tables["passage"] = {"until": until, "at": [{"x": 0}], "precision": 0.04, **times}

    def values(nodes: int) -> Values:
        y, dense, (start,) = chain.grid(nodes, [0], (-limit, limit))
        H, stays = dense.M * (np.abs(y) < limit), np.ones((_AGES + 1, len(y)))
        for n in range(_AGES):
            stays[n + 1] = H @ stays[n]
        on = (stays[1:, start] / stays[:-1, start]) ** watched
        ages, P = np.arange(_AGES), np.zeros((_AGES + 1, _AGES + 1))
        P[ages, np.minimum(ages + 1, _AGES - 1)], P[:, -1] = on, np.append(1 - on, 1)
        clock, stop = Dense(P), np.arange(_AGES + 1) == _AGES
        return clock.passage(stop, [0]) | clock.stopping(stop, [0], **times)

    return Problem(tables, refined(values, 40))


def regimes(rng: Generator) -> Problem:
    """A clipped chain whose drift has one of two values, by a regime that switches."""
    chain, gain = replace(lines.line(rng, walls=True), unit=1, shift=0), number(rng, 0.2, 1)
    leave, tables = [number(rng, 0.05, 0.5) for _ in range(2)], chain.tables()
    tables["state"]["r"], tables["noise"]["B"] = (
        integers(1),
        f"bernoulli(where(r, {leave[1]}, {leave[0]}))",
    )
    step = tables["step"]["x"].replace("+ Z", f"+ {gain} * r + Z")
    tables["step"] = {"x": step, "r": "where(B, 1 - r, r)"}
    tables["poisson"] = {"reward": "x * x + r", "at": [{"x": 0, "r": 0}, {"x": 0, "r": 1}]}
    tables["poisson"]["precision"] = 0.05

    def values(nodes: int) -> Values:
        y, calm, (i,) = chain.grid(nodes, [0])
        P, R = calm.M, replace(chain, m=chain.m + gain).grid(nodes, [0])[1].M
        both = np.block([[(1 - leave[0]) * P, leave[0] * P], [leave[1] * R, (1 - leave[1]) * R]])
        return Dense(both).poisson(np.append(y * y, y * y + 1), [i, len(y) + i])

    return Problem(tables, refined(values, 60))


def cube(rng: Generator) -> Problem:
    """Clipped copies that trade places at each step, so that their sum keeps its law."""
    d, a, b = int(rng.integers(5, 9)), number(rng, 0.1, 0.5), number(rng, -0.3, 0.3)
    chain = lines.Line(a, b, 1, number(rng, 0.2, 0.6), number(rng, 0.3, 0.8), walls=(-1, 2))
    x = f"x[{np.roll(range(d), 1).tolist()}]"
    tables = {
        "state": {"x": {"size": d, "range": chain.walls}},
        "noise": {"Z": f"normal({chain.m}, {chain.sd}, size={d})"},
        "step": {"x": f"clip({a} * {x} + {b} * tanh({x}) + Z, -1, 2)"},
        "poisson": {"reward": "mean(x)", "precision": 0.05},
    }

    def values(nodes: int) -> Values:
        y, dense, _ = chain.grid(nodes, [])
        return {"poisson.mean": dense.poisson(y, [0])["poisson.mean"]}

    return Problem(tables, refined(values, 60))


def _exchangeable(rng: Generator, tables: Tables, count: Dense) -> Problem:
    """From all 1s, the law of a symmetric system is uniform given its number of 1s."""
    n = len(count.M) - 1
    tables |= {"params": {"site": list(range(n))}, "state": {"s": integers(1, size=n)}}
    if rng.random() < 0.5:
        decay = Decay(count.decay(n).least)
        return Problem(tables | {"mixing": {"tolerance": tolerance(rng)}}, {"mixing": decay})
    mean = count.poisson(np.arange(n + 1.0), [0])["poisson.mean"]
    tables["poisson"] = {"reward": "sum(s)", "precision": 0.1}
    return Problem(tables, {"poisson.mean": mean})


def curie_weiss(rng: Generator) -> Problem:
    """Heat-bath updates of too many spins to list."""
    n, beta, field = int(rng.integers(23, 28)), number(rng, 0.2, 2.5), number(rng, -1.5, 0.5)
    k = np.arange(n + 1)
    up = (1 - k / n) * special.expit(beta * k / n + field)
    down = k / n * special.expit(-beta * (k - 1) / n - field)
    P = np.diag(up[:-1], 1) + np.diag(down[1:], -1) + np.diag(1 - up - down)
    step = f"where(site == I, U < sigmoid({beta} * (sum(s) - s) / {n} + {field}), s)"
    noise = {"I": f"integers({n})", "U": "uniform(0, 1)"}
    return _exchangeable(rng, {"noise": noise, "step": {"s": step}}, Dense(P))


def contacts(rng: Generator) -> Problem:
    """A contact process on a complete graph, with infection from outside."""
    n, b, e = int(rng.integers(23, 26)), number(rng, 0.2, 1.2), number(rng, 0.2, 1)
    k, events = np.arange(n + 1.0), {}
    for i in range(n):
        rate = f"{e} + {b} * sum(s) / {n}"
        events[f"infect_{i}"] = {"rate": rate, "s": f"where(site == {i}, 1, s)"}
        events[f"recover_{i}"] = {"rate": "1", "s": f"where(site == {i}, 0, s)"}
    return _exchangeable(rng, {"events": events}, births_and_deaths((e + b * k / n) * (n - k), k))


def least_squares(rng: Generator) -> Problem:
    """Mini-batch SGD, whose mean follows gradient descent. One in five diverges in the mean."""
    d, rows, size = int(rng.integers(2, 7)), int(rng.integers(12, 30)), int(rng.integers(2, 6))
    X, y = rng.normal(size=(rows, d)).round(2), rng.normal(size=rows).round(2)
    H, start = X.T @ X / rows, rng.uniform(-4, 4, d).round(2)
    share = number(rng, 2.01, 2.2) if rng.random() < 0.2 else number(rng, 0.05, 0.6)
    h = round(share / nystrom.spectral_radius(H), 5)
    A, gap = np.eye(d) - h * H, start - np.linalg.solve(H, X.T @ y / rows)
    tables = {
        "params": {"X": X.tolist(), "y": y.tolist()},
        "state": {"w": {"size": d, "range": LINE}},
        "noise": {"B": one_of(rng, (f"subset({rows}, {size})", f"integers({rows}, size={size})"))},
        "step": {"w": f"w - {h} * ((X[B] @ w - y[B]) @ X[B]) / {size}"},
        "convergence": {"start": {"w": start.tolist()}},
    }
    means = np.array([np.linalg.norm(np.linalg.matrix_power(A, n) @ gap) for n in STEPS])
    return Problem(tables, {"convergence": tabulated(means, nystrom.spectral_radius(A))})


def normal_gibbs(rng: Generator) -> Problem:
    """The sampler for two correlated normals. Half-lines of x bound the total variation."""
    rho, start = number(rng, 0.2, 0.97), number(rng, 1, 30)
    sd = math.sqrt(1 - rho**2)
    tables = {
        "state": {"x": LINE, "y": LINE},
        "noise": {"X": f"normal({rho} * y, {sd})", "Y": f"normal({rho} * X, {sd})"},
        "step": {"x": "X", "y": "Y"},
        "mixing": {"start": {"x": 0, "y": start}, "tolerance": tolerance(rng)},
    }
    left = rho ** (2 * STEPS[1:] - 1)
    cut = start * left / 2
    apart = special.erf(cut / np.sqrt(2 - 2 * left**2)) / 2 + special.erf(cut / math.sqrt(2)) / 2
    return Problem(tables, {"mixing": tabulated(np.append(1, apart), rho**2)})
