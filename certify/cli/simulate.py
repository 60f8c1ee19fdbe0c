"""`certify simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from certify.cli import options, shell
from certify.core import InputError

MAX_VALUES = 10_000_000


def simulate(
    file: options.CaseFile,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write; default reports/CASE-paths.")
    ] = None,
    steps: Annotated[int, typer.Option(min=1, metavar="N", help="Steps in each path.")] = 200,
    count: Annotated[int, typer.Option("--paths", min=1, max=100, help="Paths to draw.")] = 5,
    overrides: options.Set = None,
    seed: options.Seed = None,
) -> None:
    """Plot simulated paths of a case's chain.

    Exits 2 on bad input, which includes a path that leaves the declared domain.
    """
    import numpy as np

    from certify.report import outputs, terminal

    directory = shell.directory(out, file, "-paths")
    with shell.working():
        case = shell.load(file, shell.assignments(overrides), seed=seed)
        if case.chain.step is None:
            raise InputError(f"{file} has no [step], so there is nothing to simulate")
        if (size := steps * count * len(case.chain.axes)) > MAX_VALUES:
            raise InputError(
                f"--steps x --paths x the dimension is {size:,}; the limit is {MAX_VALUES:,}"
            )
        from certify.report.paths import PAGE, render
        from certify.simulation.stepper import jump_times, paths, starts

        outputs.prepare(directory, PAGE)
        rng = np.random.default_rng(case.settings.seed)
        states = paths(case.chain, starts(case, count, rng), steps, rng)
        document = render(case, states, jump_times(case.chain, states, rng))
        outputs.publish(document, directory)
    for name in (PAGE, *document.files):
        terminal.say(f"Wrote {directory / name}")
