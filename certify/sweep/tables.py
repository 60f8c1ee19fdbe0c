"""The outcomes of a sweep as a Markdown table, a CSV file and figures."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence
from typing import Any

from certify.report import REPORT, exhibits, headline
from certify.report.outputs import Document
from certify.report.text import escape, spreadsheet_cell, table
from certify.sweep import grid
from certify.sweep.plots import plots
from certify.sweep.point import Outcome

PAGE = "sweep.md"
CSV = "sweep.csv"


def render(title: str, outcomes: Sequence[Outcome]) -> Document:
    header, rows = overview(outcomes)
    linked = [[*row, _report(outcome)] for row, outcome in zip(rows, outcomes, strict=True)]
    blocks = [
        f"# {escape(title)}: sweep",
        table([*header, "report"], linked, links=True),
        "Certified figures are rounded outwards. A confidence covers one point, not the whole "
        f"table. [{CSV}]({CSV}) has every value in full.",
    ]
    files = {CSV: _csv(outcomes)}
    for plot in plots(outcomes):
        files |= exhibits.files(plot, plot.name)
        blocks.append(exhibits.markdown(plot, plot.name))
    return Document(PAGE, "\n\n".join(blocks) + "\n", files)


def overview(outcomes: Sequence[Outcome]) -> tuple[list[str], list[list[str]]]:
    """The header and rows of the table for reading."""
    header, rows = headline.grid([outcome.overview for outcome in outcomes])
    params = [outcome.point for outcome in outcomes]
    return [*params[0], *header], [[*p.values(), *row] for p, row in zip(params, rows, strict=True)]


def _report(outcome: Outcome) -> str:
    return "" if outcome.error else f"{grid.folder(outcome.point)}/{REPORT}"


def _flat(prefix: str, data: Any) -> dict[str, Any]:
    """Nested JSON as columns named like "passage.values.0.lower"."""
    if not isinstance(data, dict | list):
        return {prefix: data}
    parts = data.items() if isinstance(data, dict) else enumerate(data)
    return {k: v for key, part in parts for k, v in _flat(f"{prefix}.{key}", part).items()}


def _csv(outcomes: Sequence[Outcome]) -> bytes:
    rows = [
        {k: v for name, answer in outcome.answers.items() for k, v in _flat(name, answer).items()}
        for outcome in outcomes
    ]
    columns = headline.columns(rows)
    lines = [[*outcomes[0].point, *columns, "error", "report"]]
    for outcome, row in zip(outcomes, rows, strict=True):
        cells = [*outcome.point.values(), *map(row.get, columns), outcome.error, _report(outcome)]
        lines.append(["" if cell is None else str(cell) for cell in cells])
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerows(map(spreadsheet_cell, row) for row in lines)
    return stream.getvalue().encode()
