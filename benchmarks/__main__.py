"""python -m benchmarks [NAME...] [--quick]"""

from __future__ import annotations

import importlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks import machine
from benchmarks.harness import Options, Outcome

NAMES = (
    "cases",
    "startup",
    "simulation",
    "passage",
    "charts",
    "listed",
    "scaling",
    "samples",
    "soundness",
    "faults",
    "estimates",
    "papers",
    "burn_in",
)


def main(
    names: Annotated[list[str] | None, typer.Argument(help=f"Of {', '.join(NAMES)}.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Tiny sizes, as a smoke test.")] = False,
    out: Annotated[Path, typer.Option(help="Where to write.")] = Path("build/benchmarks"),
    reports: Annotated[Path | None, typer.Option(help="For cases: keep the reports here.")] = None,
    chains: Annotated[
        int | None, typer.Option(min=1, help="For soundness, estimates, burn_in: how many.")
    ] = None,
    resume: Annotated[
        Path | None, typer.Option(help="For soundness: add to this file, and skip its cases.")
    ] = None,
) -> None:
    """Run the named benchmarks, or all of them. Exits 1 if a result is wrong."""
    for name in names or ():
        if name not in NAMES:
            raise typer.BadParameter(f"{name!r} is not one of {', '.join(NAMES)}")
    try:
        out.mkdir(parents=True, exist_ok=True)
        (out / "machine.md").write_text(f"{machine.describe()}\n")
    except OSError as error:
        raise typer.BadParameter(str(error), param_hint="--out") from None
    print(machine.describe())
    failed = False
    for name in names or NAMES:
        print(f"\n## {name}\n", flush=True)
        module = importlib.import_module(f"benchmarks.{name}")
        with TemporaryDirectory() as scratch:
            options = Options(out, Path(scratch), quick, reports, chains, resume)
            outcome: Outcome = module.measure(options)
        notes = [f"**Failed:** {failure}" for failure in outcome.failures]
        notes += ["These figures come from `--quick`, and are not measurements."] * quick
        text = "\n\n".join([outcome.markdown, *notes])
        (out / f"{name}.md").write_text(f"{text}\n")
        print(text, flush=True)
        failed |= bool(outcome.failures)
    raise typer.Exit(int(failed))


if __name__ == "__main__":
    typer.run(main)
