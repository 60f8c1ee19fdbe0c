"""Seeded random chains whose rates and distances are known from outside the package."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy import stats

import certify
from benchmarks import nystrom
from benchmarks.generated import HALF_LINE, LINE, Tables, number, run, scalar, toml
from benchmarks.truths import Decay, tabulated
from certify.core import Floats
from certify.questions.convergence.result import ConvergenceResult

STEPS = np.arange(100)


@dataclass(frozen=True)
class Specimen:
    """`tables` is the case. `rate` is the true decay rate of the mean distance between coupled
    copies, which no drift can beat. `distances[n]` is W(X_n, X_inf) or a lower bound on it."""

    tables: Tables
    rate: float
    distances: Floats

    @property
    def toml(self) -> str:
        return toml(self.tables)

    def solve(self) -> certify.ConvergenceResult:
        found: certify.ConvergenceResult = run(self.tables).convergence
        return found

    @property
    def decay(self) -> Decay:
        return tabulated(self.distances, self.rate)

    def contradictions(self, answer: ConvergenceResult) -> list[str]:
        """Each way in which the answer is a false certificate."""
        return self.decay.judge(answer.data(), answer.tolerance).false


def _slope(rng: Generator) -> float:
    return number(rng, 0.1, 0.97) * float(rng.choice([-1, 1, 1]))


def _scalar(step: str, box: tuple[float, float], start: float, **noise: str) -> Tables:
    return scalar(box, step, **noise) | {"convergence": {"start.x": start}}


def _unit_noise(rng: Generator) -> tuple[str, float]:
    """A law on [0, 1], and its mean."""
    p, a, b = number(rng, 0.1, 0.9), number(rng, 1, 4), number(rng, 1, 4)
    laws = [
        ("uniform(0, 1)", 0.5),
        (f"triangular(0, {p}, 1)", (1 + p) / 3),
        (f"beta({a}, {b})", a / (a + b)),
        (f"bernoulli({p})", p),
        (f"choice([0, {p}, 1], [0.25, 0.5, 0.25])", 0.25 + p / 2),
    ]
    return laws[rng.integers(len(laws))]


def affine(rng: Generator) -> Specimen:
    """The distance between the means is exact when a > 0 and the start is outside the attractor."""
    a, size, (law, mean) = _slope(rng), number(rng, 0.2, 5), _unit_noise(rng)
    radius = math.ceil(size / (1 - abs(a)))
    start = radius * (1 if rng.random() < 0.5 else number(rng, -1, 1))
    tables = _scalar(f"{a} * x + {size} * Z", (-radius, radius), start, Z=law)
    tables["convergence"]["orders"] = [2, 3]
    return Specimen(tables, abs(a), abs(a) ** STEPS * abs(start - size * mean / (1 - a)))


def random_slope(rng: Generator) -> Specimen:
    """x' = A x + Z with A uniform, of either sign. The rate is E|A|."""
    high = number(rng, 0.3, 0.95)
    low, (law, mean) = number(rng, -high, high - 0.1), _unit_noise(rng)
    radius, a = math.ceil(1 / (1 - high)), (low + high) / 2
    tables = _scalar("A * x + Z", (-radius, radius), radius, A=f"uniform({low}, {high})", Z=law)
    rate = (high**2 - low * abs(low)) / (2 * (high - low))
    return Specimen(tables, rate, abs(a) ** STEPS * abs(radius - mean / (1 - a)))


def rare_expansion(rng: Generator) -> Specimen:
    """A slope that is rarely large. One in five has E A just above 1, so that no bound is true."""
    p, usual = 10.0 ** -int(rng.integers(1, 5)), number(rng, 0.1, 0.6)
    aim = number(rng, 1.001, 1.02) if rng.random() < 0.2 else number(rng, 0.7, 0.98)
    jump = round((aim - usual) / p, 3)
    a, start = usual + p * jump, number(rng, 0, 5)
    step = f"({usual} + {jump} * B) * x + Z"
    tables = _scalar(step, HALF_LINE, start, B=f"bernoulli({p})", Z="uniform(0, 1)")
    return Specimen(tables, a, a**STEPS * (abs(start - 0.5 / (1 - a)) if a < 1 else math.inf))


def monotone(rng: Generator) -> Specimen:
    """An increasing map, steeper than 1 in places, between two barriers. From a barrier the laws
    are stochastically ordered, so the distance between the means is exact."""
    a, b, c = number(rng, 0.1, 0.8), number(rng, 0.1, 0.6), number(rng, 0.5, 2.5)
    shift, sd = number(rng, -0.2, 0.2), number(rng, 0.2, 0.7)
    x, P = nystrom.clipped(lambda x: a * x + b * np.tanh(c * x) + shift, sd, -1, 1, 80)
    K = ((a + b * c / np.cosh(c * x) ** 2)[:, None] * P)[1:-1, 1:-1]
    step = f"clip({a} * x + {b} * tanh({c} * x) + Z, -1, 1)"
    tables = _scalar(step, (-1, 1), 1, Z=f"normal({shift}, {sd})")
    return Specimen(tables, nystrom.spectral_radius(K), nystrom.mean_errors(x, P, -1, len(STEPS)))


def gaussian(rng: Generator) -> Specimen:
    """Two normal laws are at the distance E|difference of means + Z * difference of sds|."""
    a, sd, start = _slope(rng), number(rng, 0.1, 3), number(rng, -10, 10)
    left = abs(a) ** STEPS
    spread = sd / math.sqrt(1 - a * a) * left / (1 + np.sqrt(1 - left**2))
    z = start / spread
    folded = 2 * spread * stats.norm.pdf(z.clip(-40, 40)) + start * (2 * stats.norm.cdf(z) - 1)
    tables = _scalar(f"{a} * x + Z", LINE, start, Z=f"normal(0, {sd})")
    return Specimen(tables, abs(a), left * folded)


def lindley(rng: Generator) -> Specimen:
    """A queue from empty, with normal or M/M/1 increments. By Spitzer's identity the distance is
    the sum over k > n of E max(S_k, 0) / k, where S is the free walk."""
    k = np.arange(1, 601)
    if rng.random() < 0.5:
        drift = number(rng, 0.3, 1.2)
        noise, increment = {"Z": f"normal({-drift}, 1)"}, "Z"
        z, rate = drift * np.sqrt(k), math.exp(-(drift**2) / 2)
        positive = np.sqrt(k) * (stats.norm.pdf(z) - z * stats.norm.sf(z))
    else:
        load, served = number(rng, 0.2, 0.7), k[:, None] - 1
        noise = {"S": "exponential(rate=1)", "A": f"exponential(rate={load})"}
        increment, rate = "S - A", 4 * load / (1 + load) ** 2
        chances = stats.nbinom.pmf(served, k, load / (1 + load))
        positive = (np.maximum(k - served, 0) * chances).sum(axis=0)
    tables = _scalar(f"max(x + {increment}, 0)", HALF_LINE, 0, **noise)
    return Specimen(tables, rate, np.cumsum((positive / k)[::-1])[::-1][STEPS])


def non_normal(rng: Generator) -> Specimen:
    """x' = A x + Z in 2 to 4 dimensions, where A may stretch before it contracts."""
    d = int(rng.integers(2, 5))
    A = rng.normal(size=(d, d)) + 3 * np.triu(rng.normal(size=(d, d)), 1)
    A = (A * number(rng, 0.4, 0.95) / nystrom.spectral_radius(A)).round(4)
    start = rng.uniform(-5, 5, d).round(2)
    tables: Tables = {
        "params": {"A": A.tolist()},
        "state": {"x.size": d, "x.range": LINE},
        "noise": {"Z": f"normal(0, 1, size={d})"},
        "step": {"x": "A @ x + Z"},
        "convergence": {"start.x": start.tolist()},
    }
    means = [np.linalg.norm(np.linalg.matrix_power(A, n) @ start) for n in STEPS]
    return Specimen(tables, nystrom.spectral_radius(A), np.array(means))


def triangular(rng: Generator) -> Specimen:
    """x drives y through a sine, so the Jacobian is triangular with a constant diagonal. The noise
    is symmetric, so E X_n = a^n x, and from x = 0 also E Y_n = b^n y."""
    a, b, c = _slope(rng), _slope(rng), number(rng, 0.2, 2)
    wide, tall = math.ceil(1 / (1 - abs(a))), math.ceil((1 + c) / (1 - abs(b)))
    x, y = (wide, 0) if abs(a) > abs(b) else (0, tall)
    tables: Tables = {
        "state": {"x": (-wide, wide), "y": (-tall, tall)},
        "noise": {"Z": "uniform(-1, 1, size=2)"},
        "step": {"x": f"{a} * x + Z[0]", "y": f"{b} * y + {c} * sin(x) + Z[1]"},
        "convergence": {"start.x": x, "start.y": y},
    }
    rate = max(abs(a), abs(b))
    return Specimen(tables, rate, (x + y) * rate**STEPS)


FAMILIES: dict[str, Callable[[Generator], Specimen]] = {
    family.__name__: family
    for family in (
        affine,
        random_slope,
        rare_expansion,
        monotone,
        gaussian,
        lindley,
        non_normal,
        triangular,
    )
}


def draw(family: str, seed: int, **tuning: float | str) -> Specimen:
    specimen = FAMILIES[family](np.random.default_rng(seed))
    return replace(specimen, tables={**specimen.tables, "tuning": tuning})
