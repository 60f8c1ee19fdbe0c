"""`certify init`."""

import shlex
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

import typer

from certify.cli import shell
from certify.core import InputError


def init(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The case to write.")] = Path(
        "case.toml"
    ),
    question: Annotated[
        Literal["convergence", "passage", "poisson", "density"],
        typer.Option(help="The question that the case asks."),
    ] = "convergence",
) -> None:
    """Write a commented case to start from. An existing file is never replaced."""
    from certify.report import terminal

    template = (files("certify") / "templates" / f"{question}.toml").read_bytes()
    with shell.working():
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("xb") as stream:
                stream.write(template)
        except OSError as error:
            cause = "it exists already; choose another name" if file.exists() else error.strerror
            raise InputError(f"cannot write {file}: {cause}") from error
    terminal.say(f"Wrote {file}. Edit it, then: certify run {shlex.quote(str(file))}")
