"""Whether an estimate's error is honest, on random chains with known answers."""

from __future__ import annotations

import math
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np

from benchmarks.generated import run
from benchmarks.harness import Options, Outcome, figure, timed
from benchmarks.known import FAMILIES
from benchmarks.truths import entry_at
from certify.report import data
from certify.report.text import table
from certify.results.numbers import MISSING

_ERRORS = 3  # within which an estimate counts as right
_LEAST_RIGHT, _LEAST_GIVEN = 0.95, 0.9
_HEADER = ("family", "finite", "estimated", "within 3 errors", "median error", "infinite")


class Trial(NamedTuple):
    """One quantity of one chain."""

    family: str
    seed: int
    path: str
    truth: float
    estimate: float | None
    error: float | None

    @property
    def right(self) -> bool:
        if self.estimate is None or self.error is None:
            return False
        return abs(self.estimate - self.truth) <= _ERRORS * self.error + 1e-12 * abs(self.estimate)


def trials(family: str, seed: int) -> list[Trial]:
    """The estimates under `--estimate`, where no bracket can correct them."""
    known = FAMILIES[family](np.random.default_rng(seed))
    answers, found = data.answers(run(known.tables, estimate=True)), []
    for path, truth in known.truths.items():
        entry = entry_at(answers, path)
        keys = (
            ("estimated_rate", "estimated_rate_error") if "rate" in entry else ("estimate", "error")
        )
        found.append(Trial(family, seed, path, float(truth), *(entry[key] for key in keys)))
    return found


def _cells(group: list[Trial]) -> list[str]:
    finite = [trial for trial in group if math.isfinite(trial.truth)]
    given = [trial for trial in finite if trial.estimate is not None]
    errors = [(trial.error or 0.0) / abs(trial.truth) for trial in given]
    infinite = [trial for trial in group if trial not in finite]
    return [
        *map(str, (len(finite), len(given), sum(trial.right for trial in given))),
        f"{np.median(errors):.1e}" if errors else MISSING,
        str(len(infinite)),
        str(sum(trial.estimate is None for trial in infinite)),
    ]


def measure(options: Options) -> Outcome:
    count = options.chains or (2 if options.quick else 200)
    names = [list(FAMILIES)[k % len(FAMILIES)] for k in range(count)]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        seconds, found = timed(lambda: list(pool.map(trials, names, range(count))))
    every = [trial for chain in found for trial in chain]
    groups = {name: [t for t in every if t.family == name] for name in names} | {"all": every}
    rows = [[name, *_cells(group)] for name, group in groups.items()]
    misses = [t for t in every if not t.right and (t.estimate is not None or t.truth < math.inf)]
    (options.out / "estimates-missed.txt").write_text("".join(f"{t}\n" for t in misses))
    right = np.mean([t.right for t in every if t.estimate is not None])
    given = np.mean([t.estimate is not None for t in every if t.truth < math.inf])
    summary = (
        f"Of the estimates for {count} chains, {right:.1%} are within {_ERRORS} times their error, "
        f"and {given:.1%} of the finite quantities have one"
    )
    return Outcome(
        f"{table((*_HEADER, 'withheld'), rows)}\n\n{summary}. The run took {figure(seconds)} s.",
        (summary,) * bool(right < _LEAST_RIGHT or given < _LEAST_GIVEN),
    )
