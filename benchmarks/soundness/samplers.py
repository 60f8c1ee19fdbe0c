"""Samplers with an accept/reject step: against a grid, a closed form, or a plain impossibility."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy import stats

from benchmarks import burn_in
from benchmarks.families import STEPS
from benchmarks.generated import HALF_LINE, LINE, Tables, number, spread
from benchmarks.soundness.dense import Dense
from benchmarks.soundness.problem import Problem, one_of
from benchmarks.truths import Decay, never, tabulated
from certify.core import Floats

_CELLS = (300, 600)  # the finer grid's error is taken as twice the difference, and 2% more


def _on_grids(matrix: Callable[[int], Floats]) -> Decay:
    coarse, fine = (Dense(matrix(cells)).decay(cells, error=0.02) for cells in _CELLS)

    def error(n: float) -> float:
        return 2 * abs(fine.least(n) - coarse.least(n))

    return Decay(lambda n: fine.least(n) - error(n), 0, lambda n: fine.most(n) + error(n))


def metropolis(rng: Generator) -> Problem:
    """The targets and proposals of the benchmark `burn_in`."""
    _, sampler, start, matrix = burn_in.generated(int(rng.integers(2**31)))
    question = {"start": {"x": start}, "tolerance": one_of(rng, (0.25, 0.1, 0.05))}
    return Problem({"mixing": question}, {"mixing": _on_grids(matrix)}, sampler)


def _asked(box: tuple[float, float], density: str, question: Tables, **keys: object) -> Tables:
    return {"state": {"x": box}, "sampler": {"log_density": density, **keys}, "mixing": question}


def hamiltonian(rng: Generator) -> Problem:
    """On a normal target the leapfrog steps are linear, so the proposal is normal."""
    h, leaps, start = number(rng, 0.3, 0.7), int(rng.integers(2, 4)), number(rng, 1, 4)
    leap = [[1 - h * h / 2, h], [h**3 / 4 - h, 1 - h * h / 2]]
    a, b = np.linalg.matrix_power(leap, leaps)[0]
    target = burn_in.Target("normal", lambda x: -x * x / 2, 1, (-9, 9))
    matrix = partial(burn_in.grid, target, start, lambda x: stats.norm(a * x, b))
    question = {"start": {"x": start}, "tolerance": 0.05}
    tables = _asked(LINE, "-x ** 2 / 2", question, method="hmc", step_size=h, leapfrog=leaps)
    return Problem(tables, {"mixing": _on_grids(matrix)})


def spherical(rng: Generator) -> Problem:
    """A standard normal target, written in rotated coordinates, from next to its centre. The law
    then stays spherical, and the squared length is itself a Metropolis chain on a line."""
    d, method, near = int(rng.integers(3, 9)), one_of(rng, ("random_walk", "mala")), 1e-3
    h, Q = number(rng, 0.6, 2.5) / d, np.linalg.qr(rng.normal(size=(d, d)))[0]
    pull, walk = (1 - h if method == "mala" else 1), f"normal(0, {math.sqrt(2 * h)})"
    keys: Tables = {"step_size": h} if method == "mala" else {"proposal": walk}
    tables: Tables = {
        "params": {"Q": Q.tolist()},
        "state": {"x": {"size": d, "range": LINE}},
        "sampler": {"log_density": "-sum((Q @ x) ** 2) / 2", "method": method, **keys},
        "mixing": {"start": {"x": (near * Q[0]).tolist()}, "tolerance": one_of(rng, (0.1, 0.05))},
    }
    target = burn_in.Target("chi-square", stats.chi2(d).logpdf, 1, (0, stats.chi2.isf(1e-6, d)))

    def proposal(square: Floats) -> object:
        return stats.ncx2(d, pull**2 * square / (2 * h), scale=2 * h)

    return Problem(tables, {"mixing": _on_grids(partial(burn_in.grid, target, near**2, proposal))})


def independence(rng: Generator) -> Problem:
    """From the worst start the distance is (1 - 1 / w)^n, for the greatest ratio w of the target to
    the proposal. In one case of five the ratio is unbounded."""
    if rng.random() < 0.6:
        a, b = number(rng, 1.5, 8), number(rng, 1.5, 8)
        box, density, proposal = (
            (0.0, 1.0),
            f"{a - 1} * log(x) + {b - 1} * log(1 - x)",
            "uniform(0, 1)",
        )
        ratio = stats.beta.pdf((a - 1) / (a + b - 2), a, b)
    else:
        wide = one_of(rng, (number(rng, 1.1, 6), number(rng, 0.8, 0.999)))
        box, density, proposal = LINE, "-x ** 2 / 2", f"normal(0, {wide})"
        ratio = wide if wide > 1 else math.inf
    tables = _asked(box, density, {}, method="independence", proposal=proposal)
    rate = 1 - 1 / ratio
    return Problem(tables, {"mixing": tabulated(rate**STEPS, rate) if rate < 1 else never(1)})


def hidden_mode(rng: Generator) -> Problem:
    """A spike that lies 25 deviations or more away. A step ends past half-way with a chance below
    1e-15, so the spike's mass is missing for a billion steps."""
    far, narrow, mass = spread(rng, 25, 1e4), spread(rng, 1, 1e4), number(rng, 0.15, 0.6)
    height = math.log(narrow * mass / (1 - mass))
    density = f"logsumexp([-x ** 2 / 2, {height} - ({narrow} * (x - {far})) ** 2 / 2])"
    method = one_of(rng, ("random_walk", "independence"))
    question = {"start": {"x": 0}, "tolerance": 0.1}
    tables = _asked(LINE, density, question, method=method, proposal="normal(0, 1.2)")
    return Problem(tables, {"mixing": Decay(lambda n: max(mass - 1e-6 - n * 1e-15, 0))})


def improper(rng: Generator) -> Problem:
    """The mass is infinite, but only just, or only far away."""
    floor, power = round(-spread(rng, 5, 500), 1), one_of(rng, (0.5, 0.499, 0.3))
    box, density = one_of(
        rng,
        (
            (LINE, f"logsumexp([-x ** 2 / 2, {floor}])"),
            (LINE, f"-{power} * log(1 + x ** 2)"),
            (LINE, f"-x ** 2 / 2 + {spread(rng, 1e-12, 1e-3)} * x ** 4"),
            (LINE, "-softplus(-x) - softplus(-2 * x)"),
            (HALF_LINE, f"max(-x, {floor} - log(1 + x))"),
        ),
    )
    question = {"start": {"x": 1}, "tolerance": 0.1}
    tables = _asked(box, density, question, method="random_walk", proposal="normal(0, 2)")
    return Problem(tables, {"mixing": never(math.inf)})


def sticky_langevin(rng: Generator) -> Problem:
    """`mala` or `hmc` on exp(-x^4), from so far out that every proposal overshoots. One is
    accepted with a chance below 1e-15."""
    keys: Tables = one_of(rng, ({"method": "mala"}, {"method": "hmc", "leapfrog": 1}))
    question = {"start": {"x": number(rng, 12, 30)}, "tolerance": 0.1}
    tables = _asked(LINE, "-x ** 4", question, step_size=number(rng, 0.3, 0.6), **keys)
    return Problem(tables, {"mixing": Decay(lambda n: max(1 - 1e-9 - n * 1e-15, 0))})
