"""What the commands print for a person."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from certify.core.certificate.checker import Verdict
from certify.report.headline import grid, headline
from certify.report.text import line, printable
from certify.results import Run

_REPLAY = (
    "The original draws were replayed, so this shows reproducibility only. "
    "Run without --replay for an independent check."
)


def say(text: str = "", style: str = "", error: bool = False) -> None:
    """Print text as it is, with no markup and no line breaks added."""
    Console(stderr=error).print(Text(printable(text), style), soft_wrap=True)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    columns = (Column(Text(line(name)), overflow="fold") for name in header)
    shown = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        shown.add_row(*(Text(line(cell)) for cell in row))
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(shown)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A function that shows progress on standard error: one live line, or a log if redirected."""
    console = Console(stderr=True)
    if console.is_terminal:
        with console.status("starting") as status:
            yield lambda message: status.update(Text(line(message)))
    else:
        yield lambda message: say(line(message), error=True)


def summary(run: Run) -> None:
    say(line(run.case.title), "bold")
    for name, answer in run.answers.items():
        top = headline(run.case, name, answer)
        say(f"\n{answer.TITLE}. {top.claim}\n", "green" if answer.certified else "yellow")
        table(*grid(top.rows))
        for label, text in top.notes:
            say(f"{label}: {line(text)}")


def verdict(found: Verdict) -> None:
    say("The model that was checked:", "bold")
    say(f"{found.model}\n")
    for finding in found.findings:
        say(f"- {line(finding)}")
    if found.outcome == "confirmed":
        sampled = found.confidence is not None and found.confidence < 1 and not found.replay
        draws = f" on fresh draws, at confidence {found.confidence}" if sampled else ""
        say(f"\nThe certificate is confirmed{draws}.", "bold green")
    else:
        say(f"\nThe certificate is not confirmed: {found.outcome}.", "bold red")
    if found.replay:
        say(_REPLAY)
