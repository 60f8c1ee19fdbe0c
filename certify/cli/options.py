"""The arguments and options that several commands share."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from certify.case import choices

_TUNING, _PAPER, _WORKERS = "Tuning", "With --method paper", "Workers"

CaseFile = Annotated[Path, Argument(metavar="CASE", help="The case, a TOML file.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object on standard output.")]
Set = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Override a param. Repeatable.")
]
Seed = Annotated[int | None, Option(min=0, metavar="N", help="Override the case's seed.")]
Estimate = Annotated[bool, Option("--estimate", help="Skip verification: estimates only.")]
Method = Annotated[
    choices.Method | None,
    Option(help="'paper' runs the papers' own algorithms.", rich_help_panel=_TUNING),
]
Learner = Annotated[
    choices.Learner | None,
    Option(help="The function family to train.", rich_help_panel=_TUNING),
]
Norm = Annotated[
    choices.Norm | None,
    Option(help="The norm in which to seek contraction.", rich_help_panel=_TUNING),
]
Grade = Annotated[
    choices.Grade | None,
    Option(help="Force this kind of verification.", rich_help_panel=_TUNING),
]
Width = Annotated[
    int | None, Option(metavar="N", help="The network's width.", rich_help_panel=_TUNING)
]
Depth = Annotated[
    int | None, Option(metavar="N", help="The network's hidden layers.", rich_help_panel=_TUNING)
]
Effort = Annotated[
    float | None,
    Option(metavar="FACTOR", help="Scale the work budget; default 1.", rich_help_panel=_TUNING),
]
TimeLimit = Annotated[
    float | None,
    Option(metavar="SECONDS", help="Return the best found by then.", rich_help_panel=_TUNING),
]
PaperLoop = Annotated[
    choices.PaperLoop | None,
    Option(help="'single' is the published loop, of one state a step.", rich_help_panel=_PAPER),
]
PaperStepSize = Annotated[
    float | None,
    Option(metavar="SIZE", help="The single loop's step; default 0.001.", rich_help_panel=_PAPER),
]
PaperU = Annotated[
    str | None,
    Option(metavar="EXPRESSION", help="U in KV = V - U; default 0.1.", rich_help_panel=_PAPER),
]
Threads = Annotated[
    int | None,
    Option(
        min=1, metavar="N", help="Threads to use; default one a core.", rich_help_panel=_WORKERS
    ),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler to use.", rich_help_panel=_WORKERS)
]


def settings(context: Context) -> dict[str, Any]:
    """The command's options that are fields of `Settings`, with None for those not given."""
    from certify.case.case import Settings

    given = {f.name: context.params.get(f.name) for f in fields(Settings)}
    return given | {"estimate": given["estimate"] or None}
