"""`certify sweep`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from certify.cli import options, shell
from certify.core import InputError

if TYPE_CHECKING:
    from certify.case.case import Case
    from certify.results import Run


def sweep(
    context: typer.Context,
    file: options.CaseFile,
    values: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=A,B,C", help="A param's values. Repeat for a grid."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write; default reports/CASE-sweep.")
    ] = None,
    as_json: options.Json = False,
    seed: options.Seed = None,
    estimate: options.Estimate = False,
    method: options.Method = None,
    learner: options.Learner = None,
    norm: options.Norm = None,
    grade: options.Grade = None,
    width: options.Width = None,
    depth: options.Depth = None,
    effort: options.Effort = None,
    time_limit: options.TimeLimit = None,
    paper_loop: options.PaperLoop = None,
    paper_step_size: options.PaperStepSize = None,
    paper_u: options.PaperU = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Run a case over a grid of params, and write a table, a CSV file and plots.

    Run it again to resume. Exits 0 if every point is certified, 1 if one is not, 2 on bad input.
    """
    from certify.report import terminal
    from certify.sweep import grid, runner, tables

    directory = shell.directory(out, file, "-sweep")
    with shell.working(as_json):
        points = grid.points(shell.assignments(values))
        load = partial(_load, file, options.settings(context))
        outcomes = runner.sweep(load, _answer, points, directory, threads, scheduler)
    page, csv = directory / tables.PAGE, directory / tables.CSV
    if as_json:
        rows = [{"params": o.point, "error": o.error, **o.answers} for o in outcomes]
        shell.print_json({"points": rows, "report": str(page), "csv": str(csv)})
    else:
        terminal.table(*tables.overview(outcomes))
        terminal.say(f"\nReport: {page}\nCSV: {csv}")
    raise typer.Exit(0 if all(outcome.succeeded for outcome in outcomes) else 1)


def _load(file: Path, settings: dict[str, Any], point: dict[str, str]) -> Case:
    """A point's error goes into the table, so it names the case without its folder."""
    try:
        return shell.load(file, point, **settings)
    except InputError as error:
        raise InputError(str(error).replace(str(file), file.name)) from error


def _answer(case: Case) -> Run:
    """Loads the solver only where a point is computed, so that bad input is refused quickly."""
    from certify.questions.run import answer

    return answer(case)
