"""The package's simulator against vectorised NumPy."""

from __future__ import annotations

from functools import partial

import numpy as np

from benchmarks import plain
from benchmarks.harness import CASES, Options, Outcome, figure, timed
from certify import load_case
from certify.core import Floats
from certify.core.model.chain import Chain
from certify.report.text import table
from certify.simulation.stepper import Stepper, starts


def _ours(chain: Chain, x: Floats, steps: int) -> Floats:
    return Stepper(chain).after(x, steps, np.random.default_rng(1))


def _numpy(name: str, x: Floats, steps: int) -> Floats:
    rng = np.random.default_rng(2)
    for _ in range(steps):
        x = plain.STEPS[name](x, rng)
    return x


def measure(options: Options) -> Outcome:
    steps, rows, failures = 10 if options.quick else 200, [], []
    for name in plain.STEPS:
        case = load_case(CASES / f"{name}.toml")
        for paths in (100, 50_000):
            x = starts(case, paths, np.random.default_rng(0))
            ours, a = timed(partial(_ours, case.chain, x, steps), 3)
            theirs, b = timed(partial(_numpy, name, x, steps), 3)
            error = np.sqrt((a.var(axis=1) + b.var(axis=1)) / paths)
            if (np.abs(a.mean(axis=1) - b.mean(axis=1)) > 5 * error).any():
                failures.append(f"{name}: the two simulations of {paths:,} paths disagree")
            speeds = (steps * paths / seconds / 1e6 for seconds in (ours, theirs))
            rows.append([name, f"{paths:,}", *map(figure, (*speeds, theirs / ours))])
    header = ("case", "paths", "certify (M steps/s)", "NumPy (M steps/s)", "certify / NumPy")
    return Outcome(table(header, rows), tuple(failures))
