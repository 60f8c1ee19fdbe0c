"""Results as Markdown, figures, JSON and terminal text."""

from __future__ import annotations

from pathlib import Path

from certify.report import markdown, outputs
from certify.report.outputs import Document
from certify.results import Run

REPORT = "report.md"
CERTIFICATE = "certificate.json"


def render(run: Run) -> Document:
    """The report of a run with its figures and certificate, in memory."""
    from certify.report.figures import png  # matplotlib is slow to load, and summaries need none

    files = {
        markdown.figure_name(name, plot): png(plot)
        for name, answer in run.answers.items()
        for plot in answer.plots
    }
    if run.certificate is not None:
        from certify.certificate.format import dumps

        files[CERTIFICATE] = dumps(run.certificate).encode()
    return Document(REPORT, markdown.report(run, CERTIFICATE), files)


def prepare(directory: Path) -> None:
    """Raise InputError now if a report could not be written into the directory later."""
    outputs.prepare(directory, REPORT, [CERTIFICATE])


def write(run: Run, directory: str | Path) -> tuple[Path, Path | None]:
    """Replace the report in the directory. Returns the paths of the report and the certificate."""
    folder = Path(directory)
    outputs.publish(render(run), folder, reserved=[CERTIFICATE])
    return folder / REPORT, None if run.certificate is None else folder / CERTIFICATE
