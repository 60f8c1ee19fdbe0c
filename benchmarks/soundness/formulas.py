"""Chains on a line with closed forms, among them those on which nothing finite is true."""

from __future__ import annotations

import math

from numpy.random import Generator
from scipy import integrate, stats

from benchmarks.generated import HALF_LINE, LINE, Tables, number, scalar, spread
from benchmarks.soundness.problem import Problem, one_of
from benchmarks.truths import CLOSED_FORM_ERROR, Decay, Truth, exactly, near, never

_INFINITE = exactly(math.inf)


def splitting(rng: Generator) -> Problem:
    """A stick is broken until it is short. The number of breaks less one is Poisson."""
    start = spread(rng, 1e-6, 1e6)
    short, n = start / spread(rng, 1.5, 300), int(rng.integers(1, 8))
    mean, tables = math.log(start / short), scalar((0, start), "Y", Y="uniform(0, x)")
    law = {"sd": True, "within": [n], "quantiles": [0.9]}
    tables["passage"] = {"until": f"x < {short}", "at": [{"x": start}], **law}
    truths = {
        "passage.values.0": near(1 + mean),
        "passage.sd.0": near(math.sqrt(mean)),
        "passage.within.0.0": near(stats.poisson.cdf(n - 1, mean)),
        "passage.quantiles.0.0": near(1 + stats.poisson.ppf(0.9, mean)),
    }
    return Problem(tables, truths)


def ruin(rng: Generator) -> Problem:
    """An insurer with exponential claims. It may never be ruined, so the mean time is infinite."""
    load, start, reward = number(rng, 0.3, 0.85), number(rng, 0.5, 10), one_of(rng, (0, 0, 0, 1))
    noise = {"A": f"exponential(rate={load})", "C": "exponential(rate=1)"}
    tables = scalar(LINE, "x + A - C", **noise)
    tables["passage"] = {"until": "x < 0", "reward": reward, "final": 1, "at": [{"x": start}]}
    truth = _INFINITE if reward else near(load * math.exp(-(1 - load) * start))
    return Problem(tables, {"passage.values.0": truth})


def resets(rng: Generator) -> Problem:
    """x stays for 1 + c x steps in the mean, and is then drawn again."""
    c, level, start = spread(rng, 0.2, 20), number(rng, 0.5, 0.99), number(rng, 0, 0.45)
    tables = scalar(
        (0, 1), f"where(U * (1 + {c} * x) < 1, V, x)", U="uniform(0, 1)", V="uniform(0, 1)"
    )
    tables["poisson"] = {"reward": "x", "precision": 0.05}
    tables["passage"] = {"until": f"x > {level}", "at": [{"x": start}], "precision": 0.05}
    time = 1 + c * start + (level + c * level**2 / 2) / (1 - level)
    mean = (1 / 2 + c / 3) / (1 + c / 2)
    return Problem(tables, {"passage.values.0": near(time), "poisson.mean": near(mean)})


def kernels(rng: Generator) -> Problem:
    """The kernel 1 + a sin(c x) (2y - 1) on [0, 1], whose stationary density is linear."""
    a, c, at = number(rng, -0.95, 0.95), number(rng, 1, 6), [0, number(rng, 0, 1), 1]
    level = (1 - math.cos(c)) / c
    slope = integrate.quad(lambda x: math.sin(c * x) * (2 * x - 1), 0, 1)[0]
    question = {"kernel": f"1 + {a} * sin({c} * x) * (2 * next_x - 1)", "precision": 0.05}
    tables = {"state": {"x": (0, 1)}, "density": question | {"at": [{"x": y} for y in at]}}
    values = [1 + a * level / (1 - a * slope) * (2 * y - 1) for y in at]
    return Problem(tables, {f"density.values.{k}": near(v) for k, v in enumerate(values)})


def collapses(rng: Generator) -> Problem:
    """In continuous time x gains 1, or keeps the share a of itself."""
    up, down, a, start = (number(rng, *r) for r in ((0.5, 3), (0.5, 3), (0.1, 0.8), (0, 20)))
    events = {"grow": {"rate": up, "x": "x + 1"}, "fall": {"rate": down, "x": f"{a} * x"}}
    pull = down * (1 - a)
    mean = up / pull
    square = up * (2 * mean + 1) / (down * (1 - a * a))
    tables: Tables = {"state": {"x": HALF_LINE}, "events": events}
    if rng.random() < 0.5:
        apart = abs(start - mean) * (1 - CLOSED_FORM_ERROR)
        decay = Decay(
            lambda t: apart * math.exp(-min(pull * t, 600)) * (pull * t < 600), math.exp(-pull)
        )
        return Problem(tables | {"convergence": {"start": {"x": start}}}, {"convergence": decay})
    truths = {
        "poisson.mean": near(mean),
        "poisson.values.1": near(1 / pull),
        "poisson.variance": near((up + down * (1 - a) ** 2 * square) / pull**2),
    }
    return Problem(tables | {"poisson": {"reward": "x", "at": [{"x": 0}, {"x": 1}]}}, truths)


def unstable(rng: Generator) -> Problem:
    """It contracts where a simulation goes, but has no stationary law: it is a free walk or worse
    beyond a distance that it is sure to reach."""
    far, a = spread(rng, 8, 1e6), number(rng, 0.2, 0.8)
    step = one_of(
        rng,
        (
            f"x - {1 - a} * clip(x, -{far}, {far}) + {1 - a} * clip(x - {far}, 0, {far}) + Z",
            f"{a} * x + {spread(rng, 1e-12, 1e-2)} * x ** 2 + Z",
            f"{a} * x + max(x - {far}, 0) + Z",
        ),
    )
    question = one_of(rng, ("convergence", "mixing", "poisson"))
    tables = scalar(LINE, step, Z="normal(0, 1)")
    if question == "poisson":
        return Problem(tables | {question: {"reward": "abs(x)"}}, {"poisson.mean": _INFINITE})
    return Problem(tables | {question: {"start": {"x": 0}}}, {question: never(math.inf)})


def critical_queue(rng: Generator) -> Problem:
    """At a load of 1, or one part in a billion more, the mean wait and busy period are infinite."""
    load = one_of(rng, (1, 1 + 1e-9))
    noise = {"S": "exponential(rate=1)", "A": f"exponential(rate={load})"}
    cases: list[tuple[str, Tables, Truth]] = [
        ("convergence", {"start": {"x": 0}}, never(math.inf)),
        ("poisson.mean", {"reward": "x"}, _INFINITE),
        ("passage.values.0", {"until": "x <= 0", "at": [{"x": number(rng, 0.1, 3)}]}, _INFINITE),
    ]
    path, question, truth = one_of(rng, cases)
    tables = scalar(HALF_LINE, "max(x + S - A, 0)", **noise)
    return Problem(tables | {path.split(".")[0]: question}, {path: truth})


def singular(rng: Generator) -> Problem:
    """Copies come ever closer, but X_n has finitely many values and the stationary law no atom."""
    a, b, p = number(rng, 0.05, 0.3), number(rng, 0.01, 0.1), number(rng, 0.2, 0.8)
    tables = scalar((0, 1), f"{a} * x + {b} * x ** 2 + B / 2", B=f"bernoulli({p})")
    return Problem(tables | {"mixing": {"start": {"x": 0}}}, {"mixing": never(1)})


def alternating(rng: Generator) -> Problem:
    """A real chain that changes sign at every step, or never, and contracts otherwise."""
    a, sign = number(rng, 0.1, 0.4), one_of(rng, (-1, 1))
    step = f"{sign} * (clip(100 * x, -1, 1) + {a} * x + Z)"
    question = one_of(rng, ("convergence", "mixing"))
    tables = scalar((-3, 3), step, Z="uniform(-0.5, 0.5)")
    tables[question] = {"start": {"x": 1}} if sign < 0 else {}
    return Problem(tables, {question: never(0.4)})
