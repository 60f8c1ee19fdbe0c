"""The `certify` command. Each command imports what it needs, so that `--help` stays quick."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from certify.cli.check import check
from certify.cli.init import init
from certify.cli.run import run
from certify.cli.simulate import simulate
from certify.cli.sweep import sweep
from certify.cli.validate import validate

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (run, check, init, validate, simulate, sweep):
    app.command()(command)


# New objects between two collections of garbage. At Python's 700, the collector would take a tenth
# of a short run, looking again and again through what the libraries have imported.
_YOUNG_OBJECTS = 20_000


def start() -> None:
    """The command as a process of its own, which may set up the interpreter as suits it."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # a run would leave any others spinning
    gc.set_threshold(_YOUNG_OBJECTS)
    atexit.register(gc.freeze)  # spares the last collections, which visit every imported object
    app(prog_name="certify")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"certify {version('markov-certify')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Certified convergence rates, hitting times, averages and densities for Markov chains."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a title may hold any character
