"""`certify check`."""

from pathlib import Path
from typing import Annotated

import typer

from certify.cli import options, shell


def check(
    file: Annotated[Path, typer.Argument(metavar="CERTIFICATE", help="A certificate.json.")],
    as_json: options.Json = False,
    replay: Annotated[
        bool, typer.Option("--replay", help="Repeat the original draws: reproducibility only.")
    ] = False,
    time_limit: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Stop as inconclusive by then; default an hour."),
    ] = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Derive a certificate's claims again, on fresh random draws and without training.

    Exits 0 if it is confirmed, 1 if refuted or inconclusive, and 2 if the file is malformed.
    """
    from certify import api
    from certify.core.certificate.format import read
    from certify.report import data, terminal

    with shell.working(as_json):
        certificate = read(file)
        with shell.workers(threads, scheduler):
            verdict = api.check(certificate, replay, time_limit)
    if as_json:
        shell.print_json(data.verdict(verdict))
    else:
        terminal.verdict(verdict)
    raise typer.Exit(0 if verdict.outcome == "confirmed" else 1)
