"""Every shipped case through the command line, against the paper's training baseline."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from benchmarks import answers, baseline, command, logistic
from benchmarks.command import Measured
from benchmarks.harness import CASES, Options, Outcome, figure
from certify import load_case
from certify.report import REPORT
from certify.report.text import table
from certify.results import numbers

_HEADER = ("case", "grade", "result", "run (s)", "baseline / run", "MB", "check (s)", "verdict")
_QUICK = "bernoulli_poisson"


def _row(name: str, run: Measured, yardstick: float) -> list[str]:
    asked, certificate = answers.questions(run.json), run.json["certificate"]
    check = command.certify("check", certificate, "--json") if certificate else None
    return [
        name,
        "; ".join(answer["grade"] for answer in asked.values()),
        "; ".join(answers.summary(*item) for item in asked.items()),
        *map(figure, (run.seconds, yardstick / run.seconds, run.megabytes)),
        *((figure(check.seconds), check.json["outcome"]) if check else [numbers.MISSING] * 2),
    ]


def _index(runs: dict[Path, Measured]) -> str:
    rows = []
    for case, run in runs.items():
        title, link = load_case(case).title, f"{case.stem}/{REPORT}"
        for question, answer in answers.questions(run.json).items():
            rows.append([title, question, answer["grade"], answers.summary(question, answer), link])
    return (
        "# Reports\n\nOne report for each file in `cases/`, with default settings. "
        "`python -m benchmarks cases --reports reports` writes them and this index.\n\n"
        "A gap is 1 minus the smallest certified rate, and steps are those to the case's "
        "tolerance. A bracket is that of the mean or of the first `at` point. A width is relative, "
        "and the largest over the `at` points.\n\n"
        f"{table(('title', 'question', 'grade', 'result', 'report'), rows, links=True)}\n"
    )


def _fresh(seed: int, options: Options, yardstick: float) -> list[str]:
    rng, folder = np.random.default_rng(seed), options.scratch / f"fresh-{seed}"
    X, y = logistic.recipe(100, 2, rng)
    flags = ["--estimate", "--effort", "0.1"] if options.quick else []
    run = command.run(logistic.write_case(X, y, folder), folder / "report", *flags)
    answer = run.json["convergence"]
    rate, gap = answers.rate(answer), logistic.spectral_gap(X, y, 20 if options.quick else 500, rng)
    return [
        str(seed),
        answer["grade"],
        answers.summary("convergence", answer),
        figure(gap),
        numbers.MISSING if rate is None else f"{(1 - rate) / gap:.0%}",
        *map(figure, (run.seconds, yardstick / run.seconds)),
    ]


def measure(options: Options) -> Outcome:
    command.warm(options)
    yardstick, kept = baseline.seconds(options.quick), options.reports or options.scratch
    files = [f for f in sorted(CASES.glob("*.toml")) if f.stem == _QUICK or not options.quick]
    runs = {case: command.run(case, kept / case.stem) for case in files}
    (kept / "README.md").write_text(_index(runs))
    rows = [_row(case.stem, run, yardstick) for case, run in runs.items()]
    if not options.quick:
        out, empty = options.scratch / "cold", options.scratch / "cache"
        cold = command.run(CASES / "logistic_sgd.toml", out, cache=empty)
        rows.append(_row("logistic_sgd, cold cache", cold, yardstick))
    fresh = [_fresh(seed, options, yardstick) for seed in range(1, 2 if options.quick else 4)]
    header = ("data seed", "grade", "result", "spectral gap of K", "share", *_HEADER[3:5])
    return Outcome(
        f"The baseline takes {figure(yardstick)} s.\n\n{table(_HEADER, rows)}\n\n"
        f"Logistic SGD on fresh data:\n\n{table(header, fresh)}",
        tuple(
            f"{row[0]}: the check is {row[-1]}"
            for row in rows
            if row[-1] not in ("confirmed", numbers.MISSING)
        ),
    )
