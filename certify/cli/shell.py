"""What surrounds every command: loading the case, errors, progress, workers and JSON."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from certify import cluster
from certify.core import InputError, runtime

if TYPE_CHECKING:
    from certify.case.case import Case


def assignments(options: list[str] | None) -> dict[str, str]:
    """The `--set` options by name."""
    found: dict[str, str] = {}
    for option in options or []:
        name, _, value = (part.strip() for part in option.partition("="))
        if not name or not value:
            raise InputError(f"--set takes NAME=VALUE, not {option!r}")
        if name in found:
            raise InputError(f"--set gives {name} twice")
        found[name] = value
    return found


def load(path: Path, overrides: Mapping[str, str], **settings: Any) -> Case:
    from certify.api import load_case
    from certify.case.settings import with_settings

    return with_settings(load_case(path, overrides), **settings)


def directory(out: Path | None, case: Path, suffix: str = "") -> Path:
    return out or Path("reports", case.stem + suffix)


def print_json(data: Mapping[str, Any]) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))


@contextmanager
def working(as_json: bool = False) -> Iterator[None]:
    """Show progress, keep standard output clear of a case's own prints, and exit 2 on bad input."""
    from certify.report import terminal

    try:
        with terminal.progress() as show, runtime.using(progress=show), redirect_stdout(sys.stderr):
            yield
    except InputError as error:
        terminal.say(f"Error: {error}", "red", error=True)
        if as_json:
            print_json({"error": str(error)})
        raise typer.Exit(2) from None


@contextmanager
def workers(threads: int | None, scheduler: str | None) -> Iterator[None]:
    """Send the verifier's blocks of cells to local threads, or to a Dask cluster."""
    with ExitStack() as stack:
        if scheduler is None:
            blocks = runtime.threads(threads)
        else:
            blocks = cluster.mapper(stack.enter_context(cluster.connect(scheduler)))
        stack.enter_context(runtime.using(blocks=blocks))
        yield
