"""The fixed cost of each command, against importing the libraries that a run needs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from benchmarks import command
from benchmarks.command import Measured
from benchmarks.harness import CASES, Options, Outcome, figure
from certify import load_case
from certify.report.text import table

# Numba imports its registries when it first loads a function, and matplotlib its backend likewise.
_LIBRARIES = """\
import chardet, flint, matplotlib.backends.backend_agg, matplotlib.figure, pydantic.main
import rich.console, typer
from numba.core.registry import cpu_target
cpu_target.target_context.refresh()
"""
_TRIVIAL = """\
[state]
x = [0, 1]
[noise]
Z = "bernoulli(0.5)"
[step]
x = "(x + Z) / 2"
[convergence]
"""


def _fastest(call: Callable[[], Measured], repeats: int, code: int = 0) -> Measured:
    best = min((call() for _ in range(repeats)), key=lambda measured: measured.seconds)
    if best.code != code:
        raise RuntimeError(f"expected exit {code}, not {best.code}:\n{best.stderr}")
    return best


def measure(options: Options) -> Outcome:
    command.warm(options)
    fastest = partial(_fastest, repeats=1 if options.quick else 3)
    trivial, wrong, out = (options.scratch / name for name in ("trivial.toml", "wrong.toml", "out"))
    trivial.write_text(_TRIVIAL)
    wrong.write_text(_TRIVIAL.replace("x + Z", "x + Y"))
    imports = fastest(partial(command.python, "-c", _LIBRARIES))
    floor = fastest(partial(command.run, trivial, out, "--estimate"))
    runs = {
        "import the libraries of a trivial run": imports,
        "import numpy, numba, torch": fastest(
            partial(command.python, "-c", "import numpy, numba, torch")
        ),
        "--help": fastest(partial(command.certify, "--help")),
        "--version": fastest(partial(command.certify, "--version")),
        "run, with an error in the case": fastest(partial(command.run, wrong, out), code=2),
        "validate": fastest(partial(command.certify, "validate", trivial)),
        "trivial run, --estimate": floor,
        "trivial run, warm cache": fastest(partial(command.run, trivial, out)),
    }
    if not options.quick:
        runs["trivial run, cold cache"] = command.run(trivial, out, cache=options.scratch / "cache")
    rows = [
        [name, *map(figure, (run.seconds, run.seconds / imports.seconds, run.megabytes))]
        for name, run in runs.items()
    ]
    scalar = [case for case in sorted(CASES.glob("*.toml")) if len(load_case(case).chain.axes) == 1]
    estimates = []
    for case in scalar[: 1 if options.quick else None]:
        seconds = fastest(partial(command.run, case, out, "--estimate")).seconds
        extra = f"{seconds - floor.seconds:.2f}"
        estimates.append([case.stem, figure(seconds), extra, figure(seconds / floor.seconds)])
    header = ("case, with --estimate", "time (s)", "beyond start-up (s)", "time / start-up")
    return Outcome(
        f"{table(('command', 'time (s)', 'time / imports', 'MB'), rows)}\n\n"
        f"{table(header, estimates)}"
    )
