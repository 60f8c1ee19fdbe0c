"""Certified hitting times against plain Monte Carlo at equal width, and a Nyström solve."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import stats

import certify
from benchmarks import nystrom, plain
from benchmarks.harness import CASES, Options, Outcome, figure, timed
from certify.core import Floats, runtime
from certify.core.model.chain import State
from certify.report.text import table
from certify.results.values import Value

_NODES = 30
_PRECISIONS = (0.01, 0.001)  # the chart is run at the first only
_PATHS_AT_ONCE = 50_000  # plain Monte Carlo is fastest on about so many


def _hitting_times(name: str, start: State, paths: int, rng: np.random.Generator) -> Floats:
    counts = []
    x = np.repeat(np.array(start)[:, None], paths, axis=1)
    while x.size:
        stopped = plain.UNTIL[name](x)
        counts.append(stopped.sum())
        x = plain.STEPS[name](x.compress(~stopped, axis=1), rng)
    return np.repeat(np.arange(float(len(counts))), counts)


def _in_batches(name: str, start: State, paths: int) -> Floats:
    rng, size = np.random.default_rng(0), min(paths, _PATHS_AT_ONCE)
    return np.concatenate([_hitting_times(name, start, size, rng) for _ in range(paths // size)])


def _certified(name: str, precision: float) -> certify.Results:
    """On one thread, as the Monte Carlo is."""
    case = certify.load_case(CASES / f"{name}.toml")
    question = replace(case.questions["passage"], precision=precision)
    with runtime.using(blocks=runtime.threads(1)):
        return certify.run(replace(case, questions={"passage": question}))


def _run_length() -> float:
    """The CUSUM chart stops at the upper barrier, so that state is dropped."""
    P = nystrom.clipped(lambda x: x - plain.ALLOWANCE, 1, 0, plain.THRESHOLD, _NODES)[1][:-1, :-1]
    return float(np.linalg.solve(np.eye(len(P)) - P, np.ones(len(P)))[0])


def _monte_carlo(name: str, values: tuple[Value, ...], paths: int) -> tuple[list[float], list[str]]:
    """The largest relative width, and the paths and seconds that plain simulation needs to match
    every bracket's width at a joint 99%. Also any bracket that the simulation contradicts."""
    z, widest, needed, seconds, failures = stats.norm.isf(0.005 / len(values)), 0.0, 0.0, 0.0, []
    for value in values:
        if value.at is None or value.bracket is None:
            raise RuntimeError(f"{name} has no bracket at {value.at}")
        taken, times = timed(partial(_in_batches, name, value.at, paths))
        lower, upper = value.bracket.lower, value.bracket.upper
        count = (2 * z * times.std() / (upper - lower)) ** 2
        widest = max(widest, (upper - lower) / times.mean())
        needed, seconds = needed + count, seconds + taken * count / paths
        if not lower - (slack := 5 * stats.sem(times)) <= times.mean() <= upper + slack:
            failures.append(f"{name}: simulation gives {times.mean()}, outside {value.bracket}")
    return [100 * widest, needed, seconds], failures


def measure(options: Options) -> Outcome:
    chart = CASES / "cusum_chart.toml"
    certify.run(chart, effort=0.1)  # loads torch and the compiled functions
    rows, failures, runs = [], [], {}
    asked = [(chart.stem, _PRECISIONS[0])]
    if not options.quick:
        _certified("gg2_queue", _PRECISIONS[0])  # loads the compiled functions of paths
        asked += [(name, p) for name in plain.UNTIL if name != chart.stem for p in _PRECISIONS]
    for name, precision in asked:
        seconds, run = runs[name] = timed(partial(_certified, name, precision))
        figures, wrong = _monte_carlo(name, run.passage.values, 2000 if options.quick else 200_000)
        failures += wrong
        shares = getattr(run.passage, "removed", ())
        removed = f"{100 * min(shares):.1f}" if shares else "-"
        numbers = map(figure, (seconds, *figures, figures[-1] / seconds))
        rows.append([name, run.passage.grade, *numbers, removed])
    solve, truth = timed(_run_length, 5)
    estimated = timed(partial(certify.run, chart, estimate=True))
    solves = [[f"Nyström, {_NODES} nodes", f"{truth:.9f}", "-", figure(solve), "1"]]
    for label, (seconds, run) in {"estimate": estimated, "certified": runs[chart.stem]}.items():
        value = run.passage.values[0]
        if value.bracket and not value.bracket.lower <= truth <= value.bracket.upper:
            failures.append(f"{chart.stem}: Nyström gives {truth}, outside {value.bracket}")
        assert value.estimate is not None
        error = f"{abs(value.estimate / truth - 1):.1e}"
        solves.append(
            [label, f"{value.estimate:.9f}", error, figure(seconds), figure(seconds / solve)]
        )
    header = ["case", "grade", "certify (s)", "width (%)", "paths for that width"]
    header += ["Monte Carlo (s)", "Monte Carlo / certify", "variance removed (%)"]
    return Outcome(
        f"{table(header, rows)}\n\n"
        f"{table((chart.stem, 'value', 'relative error', 'time (s)', 'time / Nyström'), solves)}",
        tuple(failures),
    )
