"""One point of a sweep: computing it, wherever that happens, and recognising it later."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from certify import report
from certify.case.case import Case
from certify.core import runtime
from certify.report import data, outputs
from certify.report.outputs import Document
from certify.results import Run
from certify.sweep.grid import Point
from certify.sweep.packing import unpack

RECORD = "point.json"
Solver = Callable[[Case], Run]


@dataclass(frozen=True)
class Outcome:
    """`answers` is the JSON of `run`, `overview` the row of the table, and `trends` each
    question's `Trend` as a list. A point that failed has none of them, and `error` says why."""

    point: Point
    answers: dict[str, dict[str, Any]] = field(default_factory=dict)
    overview: dict[str, str] = field(default_factory=dict)
    trends: dict[str, list[Any] | None] = field(default_factory=dict)
    succeeded: bool = False
    error: str | None = None


def compute(solve: Solver, threads: int, packed: bytes) -> Document:
    """A point's report, with a record of its answers among the files."""
    with runtime.using(blocks=runtime.threads(threads)):
        run = solve(unpack(packed))
    overview: dict[str, str] = {}
    for name, answer in run.answers.items():
        sampled = f" ({answer.confidence})" if answer.grade == "statistical" else ""
        overview |= {f"{name} grade": answer.grade + sampled, **answer.overview(run.case.chain)}
    if reasons := [answer.reason for answer in run.answers.values() if answer.reason]:
        overview["remark"] = " ".join(reasons)
    record = {
        "fingerprint": _fingerprint(packed),
        "answers": data.answers(run),
        "overview": overview,
        "trends": {name: answer.trend(run.case.chain) for name, answer in run.answers.items()},
        "succeeded": data.succeeded(run),
    }
    document = report.render(run)
    return replace(
        document, files={RECORD: json.dumps(record, indent=1).encode(), **document.files}
    )


def outcome(point: Point, document: Document) -> Outcome:
    record = json.loads(document.files[RECORD])
    del record["fingerprint"]
    return Outcome(point, **record)


def finished(directory: Path, packed: bytes) -> Document | None:
    """The report in the directory, if it is whole and came from this very case and version."""
    document = outputs.published(directory, report.REPORT)
    if document is None or RECORD not in document.files:
        return None
    same = json.loads(document.files[RECORD])["fingerprint"] == _fingerprint(packed)
    return document if same else None


def _fingerprint(packed: bytes) -> str:
    return hashlib.sha256(version("markov-certify").encode() + packed).hexdigest()
