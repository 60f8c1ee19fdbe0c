"""Logistic SGD as the weights and the rows grow in number."""

from __future__ import annotations

import numpy as np

from benchmarks import answers, baseline, command, logistic
from benchmarks.harness import Options, Outcome, figure
from certify.report.text import table
from certify.results import numbers

_SIZES = [(2, 100), (2, 10_000), (10, 1000), (30, 1000), *((100, 10**k) for k in (3, 4, 5))]
_DECIMALS = 5  # so that the largest CSV file is within the limit of 100 MB
_HEADER = ("weights", "rows", "grade", "result", "gap / penalty's", "run (s)", "baseline / run")


def measure(options: Options) -> Outcome:
    command.warm(options)
    yardstick, rows = baseline.seconds(options.quick), []
    for d, count in [(2, 20)] if options.quick else _SIZES:
        folder = options.scratch / f"{d}-{count}"
        X, y = logistic.recipe(count, d, np.random.default_rng(0))
        case = logistic.write_case(X.round(_DECIMALS), y, folder)
        run = command.run(case, folder / "report", *(["--effort", "0.1"] if options.quick else []))
        answer = run.json["convergence"]
        rate = answers.rate(answer)
        gain = numbers.MISSING if rate is None else figure((1 - rate) / logistic.PENALTY_GAP)
        result = answer["grade"], answers.summary("convergence", answer), gain
        costs = map(figure, (run.seconds, yardstick / run.seconds, run.megabytes))
        rows.append([str(d), f"{count:,}", *result, *costs])
    return Outcome(f"The baseline takes {figure(yardstick)} s.\n\n{table((*_HEADER, 'MB'), rows)}")
