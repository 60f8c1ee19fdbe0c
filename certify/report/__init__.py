"""Results as Markdown, figures, JSON and terminal text."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from certify.core import runtime
from certify.questions.time_limits import FIGURES
from certify.report import exhibits, markdown, outputs
from certify.report.outputs import Document
from certify.results import Plot, Run, is_left_out, left_out

REPORT = "report.md"
CERTIFICATE = "certificate.json"


def _drawn(run: Run) -> tuple[Run, dict[str, bytes]]:
    """The figures' files, and the run with a note for each figure that could not be drawn."""
    files: dict[str, bytes] = {}

    def draw(question: str, plot: Plot) -> Plot:
        try:
            if not is_left_out(plot):
                runtime.checkpoint()
                files.update(exhibits.files(plot, markdown.figure_name(question, plot)))
        except Exception as error:
            return left_out(plot.name, error)
        return plot

    began = runtime.clock.now() - run.seconds
    with runtime.using(stop=FIGURES.stop(began, run.case.settings.time_limit)):
        answers = {
            name: replace(answer, plots=tuple(draw(name, plot) for plot in answer.plots))
            for name, answer in run.answers.items()
        }
    return replace(run, answers=answers), files


def render(run: Run) -> Document:
    """The report of a run with its figures and certificate, in memory."""
    run, files = _drawn(run)
    if run.certificate is not None:
        from certify.core.certificate.format import dumps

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
