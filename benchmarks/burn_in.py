"""A sampler's certified burn-in: against a fine grid on a line, and as dimension and rows grow."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special, stats

import certify
from benchmarks import nystrom
from benchmarks.generated import LINE
from benchmarks.harness import Options, Outcome, figure
from certify.core import Floats
from certify.report.text import table

TOLERANCE, TARGETS = 0.01, 50
_CELLS = 2000  # of the grid: its cells are under a fifth of any target's or proposal's deviation
_MOST_STEPS = 100_000
_POSTERIORS = ((5, 200), (10, 100), (10, 1000), (10, 10_000), (20, 200), (20, 1000), (30, 1000))
_NORMALS = (10, 30, 60)


@dataclass(frozen=True)
class Target:
    """`log_density` takes arrays and traced values. The grid spans `span`."""

    family: str
    log_density: Callable[[Any], Any]
    scale: float
    span: tuple[float, float]
    domain: tuple[float, float] = LINE


def _target(family: int, rng: np.random.Generator) -> Target:
    s, a = rng.uniform(0.5, 2), rng.uniform()
    match family % 6:
        case 0:
            return Target("normal", lambda x: -((x / s) ** 2) / 2, s, (-12 * s, 12 * s))
        case 1:
            gap, odds = s * (1.5 + 1.5 * a), rng.uniform(-1, 1)

            def two_modes(x: Any) -> Any:
                return np.logaddexp(odds - ((x + gap) / s) ** 2 / 2, -(((x - gap) / s) ** 2))

            return Target("two modes", two_modes, s, (-14 * s, 14 * s))
        case 2:
            df = 2.5 + 3 * a
            law = stats.t(df, 0, s)
            return Target("Student", law.logpdf, s, (-80 * s, 80 * s))
        case 3:
            law = stats.gamma(1.5 + 4 * a, 0, s)
            return Target("gamma", law.logpdf, 1.5 * s, (0, 40 * s), (0, math.inf))
        case 4:
            law = stats.beta(1.5 + 4 * a, 3 * s)
            return Target("beta", law.logpdf, law.std(), (0, 1), (0, 1))
    law = stats.laplace(a, s)
    return Target("Laplace", law.logpdf, s, (-25 * s, 25 * s))


def grid(target: Target, start: float, proposal: Callable[[Floats], Any], cells: int) -> Floats:
    """The transition matrix on a grid. `proposal` gives SciPy's law from each state. The start is
    the last state, and keeps an atom of its own until the first move."""
    edges = np.linspace(*target.span, cells + 1)
    x = np.append(edges[:-1] / 2 + edges[1:] / 2, start)
    log_density, law = target.log_density(x), proposal(x[:, None])
    with np.errstate(all="ignore"):
        there = law.logpdf(x) + log_density[:, None]
        accepted = np.nan_to_num(np.exp(np.minimum(there.T - there, 0)))
    moves = np.pad(np.diff(law.cdf(edges), axis=-1) * accepted[:, :-1], ((0, 0), (0, 1)))
    return np.asarray(moves + np.diag(1 - moves.sum(axis=1)))


def _grid_steps(P: Floats) -> int:
    p, stationary = np.eye(1, len(P), len(P) - 1)[0], nystrom.stationary(P)
    for n in range(1, _MOST_STEPS):
        p = p @ P
        if np.maximum(p - stationary, 0).sum() <= TOLERANCE:
            return n
    return _MOST_STEPS


def generated(seed: int) -> tuple[str, certify.Sampler, float, Callable[[int], Floats]]:
    """A sampler with its description, a start, and its matrix on a grid of so many cells."""
    rng = np.random.default_rng([seed, 15])
    target = _target(seed, rng)
    width, (low, high) = target.scale * rng.uniform(1, 3), target.span
    start = float(np.clip(target.scale * rng.uniform(-3, 4), low + target.scale / 2, 0.9 * high))
    kind, keys = seed // 6 % 4, dict[str, Any](method="random_walk")
    if kind == 3 and target.domain == LINE:
        h, tiny = target.scale**2 * rng.uniform(0.3, 0.8), 1e-6
        name, keys = "mala", {"method": "mala", "step_size": h}

        def proposal(x: Floats) -> Any:
            slope = (target.log_density(x + tiny) - target.log_density(x - tiny)) / (2 * tiny)
            return stats.norm(x + h * slope, math.sqrt(2 * h))
    elif kind == 2:
        name, law = "independence", stats.t(3, rng.uniform(0, target.scale), width)
        keys = {"method": name, "proposal": law}

        def proposal(x: Floats) -> Any:
            return law
    else:
        name = ("normal", "uniform", "", "laplace")[kind] + " walk"

        def proposal(x: Floats) -> Any:
            if kind == 1:
                return stats.uniform(x - 2 * width, 4 * width)
            return (stats.laplace if kind else stats.norm)(x, width)

        keys["proposal"] = proposal(np.zeros(()))
    sampler = certify.Sampler(lambda x: target.log_density(x), state={"x": target.domain}, **keys)
    return f"{target.family}, {name}", sampler, start, partial(grid, target, start, proposal)


def compare(seed: int) -> tuple[str, int, int | None]:
    """One generated sampler: its description, its steps on the grid, and its certified steps."""
    name, sampler, start, matrix = generated(seed)
    steps = sampler.mixing(start={"x": start}, tolerance=TOLERANCE, seed=seed).steps
    return name, _grid_steps(matrix(_CELLS)), steps


def posterior(d: int, rows: int, method: str = "random_walk") -> certify.Sampler:
    """Logistic regression with standard normal features, and a normal prior of deviation 10."""
    rng = np.random.default_rng(d)
    X = rng.normal(size=(rows, d))
    y = 1.0 * (rng.random(rows) < special.expit(X @ rng.normal(size=d) / math.sqrt(d)))
    sd = 2.3 / math.sqrt(rows)  # about that of each weight
    keys: dict[str, Any] = {
        "random_walk": {"proposal": f"normal(0, {2.38 * sd / math.sqrt(d)})"},
        "mala": {"step_size": 0.6 * sd**2 / d ** (1 / 3)},
        "hmc": {"step_size": 0.3 * sd, "leapfrog": 4},
    }[method]
    return certify.Sampler(
        lambda x, X, y: y @ (X @ x) - np.logaddexp(0, X @ x).sum() - x @ x / 200,
        state={"x": {"size": d, "range": LINE}},
        data={"X": X, "y": y},
        method=method,
        **keys,
    )


def normal(d: int) -> certify.Sampler:
    state, proposal = {"x": {"size": d, "range": LINE}}, f"normal(0, {2.38 / math.sqrt(d)})"
    return certify.Sampler("-sum(x ** 2) / 2", state=state, method="random_walk", proposal=proposal)


def limit(name: str, sampler: certify.Sampler) -> list[str]:
    began = time.process_time()
    found = sampler.mixing(start={"x": 0})
    accepted = next((text for item, text in found.facts if "envelope" in item), "")
    steps = [f"{n:,}" if n else "none" for n in (found.steps, found.estimated_steps)]
    return [name, *steps, accepted, figure(time.process_time() - began), found.reason or ""]


def _limits(quick: bool) -> str:
    samplers = {f"standard normal, d = {d}": normal(d) for d in _NORMALS[: 1 if quick else None]}
    for d, rows in _POSTERIORS[: 1 if quick else None]:
        samplers[f"logistic, d = {d}, {rows:,} rows"] = posterior(d, rows)
    for method, d, rows in () if quick else (("mala", 10, 1000), ("hmc", 5, 200)):
        samplers[f"logistic, d = {d}, {rows:,} rows, {method}"] = posterior(d, rows, method)
    header = ("target", "certified steps", "estimate", "envelope accepts", "CPU s", "why not")
    return table(header, [limit(name, sampler) for name, sampler in samplers.items()])


def measure(options: Options) -> Outcome:
    found = [compare(seed) for seed in range(options.chains or (2 if options.quick else TARGETS))]
    ratios = [math.inf if steps is None else steps / right for _, right, steps in found]
    failures = [
        f"{name}: {steps} < {right}" for name, right, steps in found if steps and steps < right
    ]
    if (median := statistics.median(ratios)) > 2:
        failures.append(f"the median ratio is {median:.3g}")
    rows = [(name, f"{right:,}", f"{steps:,}" if steps else "none") for name, right, steps in found]
    summary = (
        f"{sum(map(math.isfinite, ratios))} of {len(found)} are certified. Certified steps over "
        f"the grid's: least {min(ratios):.3g}, median {median:.3g}, most {max(ratios):.3g}."
    )
    parts = [table(("sampler", "grid", "certified"), rows), summary, _limits(options.quick)]
    return Outcome("\n\n".join(parts), tuple(failures))
