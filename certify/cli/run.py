"""`certify run`."""

from pathlib import Path
from typing import Annotated

import typer

from certify.cli import options, shell


def run(
    context: typer.Context,
    file: options.CaseFile,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write; default reports/CASE.")
    ] = None,
    as_json: options.Json = False,
    overrides: options.Set = None,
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
    """Answer a case's questions, and write a report and a certificate.

    Exits 0 if every question is certified, 1 if one is not, and 2 on bad input.
    """
    from certify import report
    from certify.report import data, terminal

    directory = shell.directory(out, file)
    with shell.working(as_json):
        case = shell.load(file, shell.assignments(overrides), **options.settings(context))
        report.prepare(directory)
        with shell.workers(threads, scheduler):
            from certify.questions.run import answer

            result = answer(case)
        page, certificate = report.write(result, directory)
    if as_json:
        paths = {"report": str(page), "certificate": str(certificate) if certificate else None}
        shell.print_json({**data.answers(result), **paths})
    else:
        terminal.summary(result)
        terminal.say(f"\nFinished in {result.seconds:.1f} s.\nReport: {page}")
        if certificate:
            terminal.say(f"Certificate: {certificate}")
    raise typer.Exit(0 if data.succeeded(result) else 1)
