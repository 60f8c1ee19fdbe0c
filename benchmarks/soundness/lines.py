"""Nonlinear autoregressions on a line, in awkward units, against Nyström's method."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import stats

from benchmarks import nystrom
from benchmarks.generated import LINE, Tables, number, scalar, spread
from benchmarks.soundness.dense import Dense, Values, between_means, refined
from benchmarks.soundness.problem import Problem, one_of, tolerance
from benchmarks.truths import near
from certify.core import Floats

NODES = 120
_REACH = 10  # deviations beyond which a normal law is cut off
_VARIATION_ERROR = 0.02  # relative: the difference of two densities has a kink at each zero
_BENDS = {"tanh": np.tanh, "sin": np.sin}
_LAWS = {"normal": stats.norm, "logistic": stats.logistic, "cauchy": stats.cauchy}


@dataclass(frozen=True)
class Line:
    """y' = a y + b bend(c y) + m + sd (1 + swell sin(y)) Z, clipped to `walls`. The case has the
    state x = unit (y + shift). If `swell` is not 0, it gives the step as a law that moves."""

    a: float
    b: float
    c: float
    m: float
    sd: float
    bend: str = "tanh"
    law: str = "normal"
    swell: float = 0.0
    walls: tuple[float, float] = LINE
    unit: float = 1.0
    shift: int = 0

    @property
    def y(self) -> str:
        return "x" if self.x(1) == 1 else f"(x / {self.unit} - {self.shift})"

    def x(self, y: float) -> float:
        """It is exact, as the unit is a power of 2 and y has few binary digits."""
        return self.unit * (y + self.shift)

    def points(self, at: list[float]) -> list[Tables]:
        return [{"x": self.x(y)} for y in at]

    def tables(self) -> Tables:
        y, box = self.y, tuple(map(self.x, self.walls))
        mean = f"{self.a} * {y} + {self.b} * {self.bend}({self.c} * {y}) + {self.m}"
        noise, step = f"{self.law}(0, {self.sd})", f"{mean} + Z"
        if self.swell:
            noise, step = f"{self.law}({mean}, {self.sd} * (1 + {self.swell} * sin({y})))", "Z"
        step = step if y == "x" else f"{self.unit} * ({step} + {self.shift})"
        step = step if self.walls == LINE else f"clip({step}, {box[0]}, {box[1]})"
        return scalar(box, step, Z=noise)

    def after(self, y: Floats) -> Any:
        """SciPy's law of the next state, before it is clipped."""
        mean = self.a * y + self.b * _BENDS[self.bend](self.c * y) + self.m
        return _LAWS[self.law](mean, self.sd * (1 + self.swell * np.sin(y)))

    def grid(
        self, nodes: int, at: list[float], stops: tuple[float, float] = LINE
    ) -> tuple[Floats, Dense, list[int]]:
        """The states, the chain on them, and the indices of `at`. Where no wall or stop ends the
        range, the noise must be normal."""
        far = (abs(self.b) + abs(self.m)) / (1 - abs(self.a)) + max(map(abs, at), default=0)
        far += _REACH * self.sd * (1 + self.swell) / math.sqrt(1 - self.a**2)
        low, high = max(self.walls[0], stops[0]), min(self.walls[1], stops[1])
        low, high = -far if math.isinf(low) else low, far if math.isinf(high) else high
        y, P = nystrom.moved(self.after, low, high, nodes, at)
        return y, Dense(P), list(range(len(y) - len(at), len(y)))


def _eighths(rng: Generator, low: float, high: float) -> float:
    return round(8 * rng.uniform(low, high)) / 8


def line(rng: Generator, walls: bool = False, moving: bool = False) -> Line:
    """One in three has a unit between 1e-6 and 1e6, and may lie 1,000 units from 0."""
    a, b, c = number(rng, -0.3, 0.6), number(rng, -0.3, 0.4), number(rng, 0.5, 1.5)
    found = Line(a, b, c, number(rng, -0.3, 0.3), number(rng, 0.5, 1), one_of(rng, list(_BENDS)))
    if moving:
        found = replace(found, swell=number(rng, 0.05, 0.25))
    if walls:
        ends = _eighths(rng, -2, -0.75), _eighths(rng, 1.25, 3)
        found = replace(found, walls=ends, law=one_of(rng, ["normal", *_LAWS]))
    if rng.random() < 1 / 3:
        found = replace(found, unit=2.0 ** int(rng.integers(-20, 21)), shift=one_of(rng, (0, 1000)))
    return found


def exits(rng: Generator, moving: bool = False, law: bool = True) -> Problem:
    """Two limits, one limit over a wall, or one limit alone; a time, a cost or a probability."""
    kind, at = one_of(rng, ("two", "wall", "one")), [0.0, _eighths(rng, -0.5, 1)]
    chain = line(rng, kind != "one", moving)
    low, high = chain.walls if kind != "one" else (-math.inf, _eighths(rng, 1.25, 3))
    chain = replace(chain, walls=(low, math.inf) if kind == "wall" else LINE)
    until = f"x > {chain.x(high)}" + f" or x < {chain.x(low)}" * (kind == "two")
    asks = one_of(rng, ("time", "cost", "side" if kind == "two" else "time"))
    discount = 1 - spread(rng, 1e-3, 0.2) if asks == "cost" else 1
    terms: Tables = {
        "time": {},
        "cost": {"reward": f"2 + cos({chain.y})", "discount": discount, "final": -5},
        "side": {"reward": 0, "final": f"x > {chain.x(high)}"},
    }
    times: Tables = {"within": [2, round(spread(rng, 3, 300))], "quantiles": [0.5, 0.95]}

    def values(nodes: int) -> Values:
        y, dense, starts = chain.grid(nodes, at, (low, high))
        stop = (y == high) | (y == low) & (kind == "two")
        reward, final = {"time": (1, 0), "cost": (2 + np.cos(y), -5), "side": (0, y == high)}[asks]
        found = dense.passage(stop, starts, reward, final, discount)
        return found | (dense.stopping(stop, starts, **times) if law else {})

    question: Tables = {"until": until, "at": chain.points(at), **terms[asks]}
    question |= {"sd": True, **times} if law else {}
    return Problem(chain.tables() | {"passage": question}, refined(values, NODES * 2 // 3))


def _stationary_mean(chain: Line, path: str, at: list[float], of: Any) -> Values:
    """The means of functions of the next state's law, which are smooth in the state."""

    def values(nodes: int) -> Values:
        y, dense, _ = chain.grid(nodes, [])
        means = [dense.law @ of(chain.after(y), point) for point in at]
        return {path.format(k): near(mean, 1e-13 + 1e-9 * mean) for k, mean in enumerate(means)}

    return refined(values, NODES)


def averages(rng: Generator, moving: bool = False) -> Problem:
    """A mean with its u and its variance, or the probability of a tail."""
    chain, at = line(rng, rng.random() < 0.6, moving), [0.0, _eighths(rng, 0.25, 1)]
    power, level = int(rng.integers(0, 3)), _eighths(rng, 0, min(chain.walls[1] - 0.25, 3))

    def values(nodes: int) -> Values:
        y, dense, starts = chain.grid(nodes, at)
        return dense.poisson(y**power, starts)

    if power:
        reward, truths = f"{chain.y} ** {power}", refined(values, NODES)
    else:
        reward = f"x > {chain.x(level)}"
        truths = _stationary_mean(chain, "poisson.mean", [level], lambda law, y: law.sf(y))
    return Problem(chain.tables() | {"poisson": {"reward": reward, "at": chain.points(at)}}, truths)


def densities(rng: Generator) -> Problem:
    chain, at = line(rng, moving=rng.random() < 0.3), [_eighths(rng, -2.5, 2.5)]
    truths = _stationary_mean(
        chain, "density.values.{}", at, lambda law, y: law.pdf(y) / chain.unit
    )
    return Problem(chain.tables() | {"density": {"at": chain.points(at)}}, truths)


def variation(chain: Line, start: float) -> Any:
    _, dense, (index,) = chain.grid(2 * NODES, [start])
    return dense.decay(index, error=_VARIATION_ERROR)


def transport(chain: Line, start: float) -> Any:
    """The distance between the means, which is W where the laws are ordered."""
    y, dense, (index,) = chain.grid(2 * NODES, [start])
    return dense.decay(index, between_means(y), 1e-6)


def mixing(rng: Generator, moving: bool = False) -> Problem:
    chain = replace(line(rng, rng.random() < 0.5, moving), law="normal")
    start = _eighths(rng, 0.5, min(chain.walls[1] - 0.25, 5))
    question = {"start": chain.points([start])[0], "tolerance": tolerance(rng)}
    return Problem(chain.tables() | {"mixing": question}, {"mixing": variation(chain, start)})


def rates(rng: Generator, wells: bool = False) -> Problem:
    """With `wells`, the map has two attractors, and the noise seldom crosses between them."""
    chain = replace(line(rng, walls=True), law="normal")
    if wells:
        chain = replace(chain, a=0.2, b=0.8, c=2.0, m=0.0, sd=number(rng, 0.2, 0.5), bend="tanh")
    decay, start = transport(chain, chain.walls[1]), chain.points([chain.walls[1]])[0]
    decay = replace(decay, least=lambda n, least=decay.least: chain.unit * least(n))
    question: Tables = {"start": start, "tolerance": chain.unit * tolerance(rng)}
    question["orders"] = one_of(rng, ([], [], [2]))
    return Problem(chain.tables() | {"convergence": question}, {"convergence": decay})


def langevin(rng: Generator) -> Problem:
    """`ula` on a normal density times a power of cosh."""
    h, b, start = number(rng, 0.2, 0.7), number(rng, -0.6, 0.6), _eighths(rng, 1, 5)
    density = f"-x ** 2 / 2 + {b} * (softplus(2 * x) - x)"
    tables = {
        "state": {"x": LINE},
        "sampler": {"log_density": density, "method": "ula", "step_size": h},
        "mixing": {"start": {"x": start}, "tolerance": tolerance(rng)},
        "convergence": {"start": {"x": start}},
    }
    chain = Line(1 - h, h * b, 1, 0, math.sqrt(2 * h))
    truths = {"mixing": variation(chain, start), "convergence": transport(chain, start)}
    return Problem(tables, truths)
