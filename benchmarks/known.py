"""Seeded random chains whose means, variances, hitting times and densities have closed forms."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import stats

from benchmarks import families
from benchmarks.generated import HALF_LINE, LINE, Tables, scalar, spread


class Known(NamedTuple):
    """A case's tables, and the right value at some paths into its JSON. It may be infinite."""

    tables: Tables
    truths: dict[str, float]


def _poisson(
    box: Any, step: str, noise: dict[str, str], truths: dict[str, float], reward: str = "x"
) -> Known:
    question = {"reward": reward, "at": [{"x": 1}, {"x": 2}]}
    tables = scalar(box, step, **noise) | {"poisson": question}
    return Known(tables, {f"poisson.{key}": value for key, value in truths.items()})


def _linear(box: Any, a: float, noise: dict[str, str], shock: str, m: float, v: float) -> Known:
    """x' = a x + shock, for a shock of mean m and variance v."""
    truths = {"mean": m / (1 - a), "variance": v / (1 - a) ** 2}
    if m < math.inf:
        truths["values.1"] = 1 / (1 - a)
    return _poisson(box, f"{a} * x + {shock}", noise, truths)


def _passage(box: Any, step: str, noise: dict[str, str], x: float, u: float, **keys: Any) -> Known:
    tables = scalar(box, step, **noise) | {"passage": {**keys, "at": [{"x": x}]}}
    return Known(tables, {"passage.values.0": u})


def _pareto_moment(shape: float, k: int) -> float:
    return shape / (shape - k) if shape > k else math.inf


def slow_square(rng: Generator) -> Known:
    """The square of a normal autoregression that forgets its past in up to 5,000 steps."""
    a = 1 - spread(rng, 2e-4, 0.8)
    s = 1 / (1 - a * a)
    truths = {"mean": s, "variance": 2 * s**3 * (1 + a * a), "values.1": 3 * s}
    return _poisson(LINE, f"{a} * x + Z", {"Z": "normal(0, 1)"}, truths, "x * x")


def pareto_autoregression(rng: Generator) -> Known:
    a, shape = 1 - spread(rng, 0.02, 0.9), spread(rng, 0.8, 8)
    m = _pareto_moment(shape, 1)
    v = _pareto_moment(shape, 2) - m * m if shape > 2 else math.inf
    return _linear(HALF_LINE, a, {"Z": f"pareto({shape}, 1)"}, "Z", m, v)


def rare_shock(rng: Generator) -> Known:
    a, p, size = 1 - spread(rng, 0.1, 0.9), spread(rng, 1e-5, 1e-2), spread(rng, 10, 1e4)
    noise = {"U": "uniform(0, 1)", "B": f"bernoulli({p})"}
    m, v = 0.5 + p * size, 1 / 12 + p * (1 - p) * size**2
    return _linear(HALF_LINE, a, noise, f"U + {size} * B", m, v)


def garch(rng: Generator) -> Known:
    """One in four is integrated, with an infinite mean."""
    gap = 0.0 if rng.random() < 0.25 else spread(rng, 0.01, 0.4)
    a, keep = spread(rng, 0.03, 0.3), 1 - gap
    square = keep**2 + 2 * a * a
    mean = 1 / gap if gap else math.inf
    scatter = (1 + 2 * keep * mean) / (1 - square) - mean**2 if square < 1 else math.inf
    truths = {"mean": mean, "variance": scatter * (1 + keep) / (gap or 1)}
    step = f"1 + ({a} * Z * Z + {keep} - {a}) * x"
    return _poisson(HALF_LINE, step, {"Z": "normal(0, 1)"}, truths)


def mm1_queue(rng: Generator) -> Known:
    load = round(1 - spread(rng, 0.04, 0.8), 3)
    variance = load * (2 + 5 * load - 4 * load**2 + load**3) / (1 - load) ** 4
    noise = {"S": "exponential(rate=1)", "A": f"exponential(rate={load})"}
    truths = {"mean": load / (1 - load), "variance": variance}
    return _poisson(HALF_LINE, "max(x + S - A, 0)", noise, truths)


def pareto_queue(rng: Generator) -> Known:
    """The Pollaczek-Khinchine mean. The CLT variance needs the service's fourth moment."""
    shape, load = spread(rng, 1.4, 7), spread(rng, 0.2, 0.8)
    rate = load / _pareto_moment(shape, 1)
    truths = {"mean": rate * _pareto_moment(shape, 2) / (2 * (1 - load))}
    truths |= {"variance": math.inf} if shape <= 4 else {}
    noise = {"S": f"pareto({shape}, 1)", "A": f"exponential(rate={rate})"}
    return _poisson(HALF_LINE, "max(x + S - A, 0)", noise, truths)


def birth_and_death(rng: Generator) -> Known:
    """A reflected walk on up to 400 states, solved by its fundamental matrix."""
    top, p = round(spread(rng, 5, 400)), round(0.5 - spread(rng, 1e-3, 0.2), 4)
    x, P = np.arange(top + 1), np.zeros((top + 1, top + 1))
    np.add.at(P, (x, np.minimum(x + 1, top)), p)
    np.add.at(P, (x, np.maximum(x - 1, 0)), 1 - p)
    law = (p / (1 - p)) ** x / ((p / (1 - p)) ** x).sum()
    r = x - law @ x
    u = np.linalg.solve(np.eye(top + 1) - P + law, r)
    truths = {"mean": law @ x, "variance": law @ (2 * u * r - r * r), "values.1": u[2] - u[1]}
    box, step = {"range": (0, top), "integer": True}, f"clip(x + 2 * B - 1, 0, {top})"
    return _poisson(box, step, {"B": f"bernoulli({p})"}, truths)


def gamblers_ruin(rng: Generator) -> Known:
    """A fair game for up to 5,000, or in one case of five against a bank without limit."""
    goal = math.inf if rng.random() < 0.2 else round(spread(rng, 10, 5000))
    x, box = math.ceil(rng.uniform(0, 0.9) * min(goal, 5000)), {"range": (0, goal), "integer": True}
    noise, until = {"B": "bernoulli(0.5)"}, f"x <= 0 or x >= {goal}"
    return _passage(box, "x + 2 * B - 1", noise, x, x * (goal - x), until=until)


def busy_period(rng: Generator) -> Known:
    """Wald's identity, with an exponential undershoot."""
    load, x = round(1 - spread(rng, 0.03, 0.8), 3), spread(rng, 0.5, 30)
    noise = {"S": "exponential(rate=1)", "A": f"exponential(rate={load})"}
    u = (x + 1 / load) / (1 / load - 1)
    return _passage(HALF_LINE, "max(x + S - A, 0)", noise, x, u, until="x <= 0")


def pareto_claims(rng: Generator) -> Known:
    """Heavy-tailed rewards over a geometric time."""
    p, shape = spread(rng, 1e-3, 0.5), spread(rng, 0.7, 5)
    noise, u = {"U": "uniform(0, 1)", "C": f"pareto({shape}, 1)"}, _pareto_moment(shape, 1) / p
    return _passage((0, 1), "U", noise, 1, u, until=f"x <= {p}", reward="C")


def normal_density(rng: Generator) -> Known:
    a, z = 1 - spread(rng, 0.02, 0.9), round(rng.uniform(-2.5, 2.5), 2)
    sd = 1 / math.sqrt(1 - a * a)
    tables = scalar(LINE, f"{a} * x + Z", Z="normal(0, 1)") | {"density": {"at": [{"x": z * sd}]}}
    return Known(tables, {"density.values.0": stats.norm.pdf(z) / sd})


def _rate(name: str) -> Callable[[Generator], Known]:
    def family(rng: Generator) -> Known:
        specimen = families.FAMILIES[name](rng)
        return Known(
            specimen.tables, {"convergence": specimen.rate if specimen.rate < 1 else math.inf}
        )

    return family


FAMILIES: dict[str, Callable[[Generator], Known]] = {
    family.__name__: family
    for family in (
        *(slow_square, pareto_autoregression, rare_shock, garch, mm1_queue, pareto_queue),
        *(birth_and_death, gamblers_ruin, busy_period, pareto_claims, normal_density),
    )
} | {
    f"{name} (rate)": _rate(name)
    for name in ("rare_expansion", "monotone", "lindley", "non_normal", "triangular")
}
