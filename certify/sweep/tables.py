"""The outcomes of a sweep as a Markdown table, a CSV file and figures."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence
from typing import Any

from certify.core.interval import Bracket
from certify.report import REPORT
from certify.report.figures import png
from certify.report.outputs import Document
from certify.report.text import escape, image, spreadsheet_cell, table
from certify.results import numbers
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
        files[plot.name] = png(plot)
        blocks.append(image(plot.caption, plot.name))
    return Document(PAGE, "\n\n".join(blocks) + "\n", files)


def overview(outcomes: Sequence[Outcome]) -> tuple[list[str], list[list[str]]]:
    """The header and rows of the table for reading."""
    rows = [_overview(outcome) for outcome in outcomes]
    columns = _columns(rows)
    header = [*outcomes[0].point, *columns]
    return header, [
        [*outcome.point.values(), *(row.get(column, numbers.MISSING) for column in columns)]
        for outcome, row in zip(outcomes, rows, strict=True)
    ]


def _report(outcome: Outcome) -> str:
    return "" if outcome.error else f"{grid.folder(outcome.point)}/{REPORT}"


def _columns(rows: Sequence[dict[str, Any]]) -> list[str]:
    """Every key, in the order of the fullest row, with the remarks last."""
    keys = dict.fromkeys(key for row in sorted(rows, key=len, reverse=True) for key in row)
    return sorted(keys, key=lambda key: key == "remark")


def _remark(outcome: Outcome) -> str:
    reasons = (answer["reason"] for answer in outcome.answers.values() if answer["reason"])
    return f"failed: {outcome.error}" if outcome.error else " ".join(reasons)


def _overview(outcome: Outcome) -> dict[str, str]:
    row = {}
    for name, answer in outcome.answers.items():
        sampled = f" ({answer['confidence']})" if answer["grade"] == "statistical" else ""
        row[f"{name} grade"] = answer["grade"] + sampled
        if answer.get("rate") is not None:
            row["rate"] = numbers.rate(answer["rate"])
            row["gap"] = numbers.gap(answer["rate"])
            row["pre-multiplier"] = numbers.up(answer["premultiplier"])
        if answer.get("steps") is not None:
            row["steps"] = f"{answer['steps']:,}"
        if answer.get("estimated_rate") is not None:
            row["estimated rate"] = numbers.estimate(
                answer["estimated_rate"], answer["estimated_rate_error"]
            )
        for label, value in list(outcome.values.get(name, {}).items())[:1]:
            bracket = None
            if value["lower"] is not None and value["upper"] is not None:
                bracket = Bracket(value["lower"], value["upper"])
                row[f"{label}, bracket"] = numbers.interval(bracket)
            row[f"{label}, estimate"] = numbers.estimate(value["estimate"], value["error"], bracket)
    if remark := _remark(outcome):
        row["remark"] = remark
    return row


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
    columns = _columns(rows)
    lines = [[*outcomes[0].point, *columns, "error", "report"]]
    for outcome, row in zip(outcomes, rows, strict=True):
        cells = [*outcome.point.values(), *map(row.get, columns), outcome.error, _report(outcome)]
        lines.append(["" if cell is None else str(cell) for cell in cells])
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerows(map(spreadsheet_cell, row) for row in lines)
    return stream.getvalue().encode()
