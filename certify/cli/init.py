"""`certify init`."""

import shlex
from enum import StrEnum
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from certify.cli import shell
from certify.core import InputError
from certify.questions import NAMES

Question = StrEnum("Question", NAMES)  # type: ignore[misc]
_TEMPLATES = files("certify") / "templates"
_MODELS = sorted(entry.name.removesuffix(".toml") for entry in _TEMPLATES.iterdir())
Model = StrEnum("Model", _MODELS)  # type: ignore[misc]


def init(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The case to write.")] = Path(
        "case.toml"
    ),
    question: Annotated[
        Question,
        typer.Option(help="The question that the case asks."),
    ] = Question[NAMES[0]],
    model: Annotated[
        Model | None,
        typer.Option(help="Another way to write the chain. It comes with its own questions."),
    ] = None,
) -> None:
    """Write a commented case to start from. An existing file is never replaced."""
    from certify.report import terminal

    source = files("certify.questions") / question / "template.toml"
    template = (_TEMPLATES / f"{model}.toml" if model else source).read_bytes()
    with shell.working():
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("xb") as stream:
                stream.write(template)
        except OSError as error:
            cause = "it exists already; choose another name" if file.exists() else error.strerror
            raise InputError(f"cannot write {file}: {cause}") from error
    terminal.say(f"Wrote {file}. Edit it, then: certify run {shlex.quote(str(file))}")
