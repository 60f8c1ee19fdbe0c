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
from certify.report.headline import quantities
from certify.report.outputs import Document
from certify.results import FunctionAnswer, Run
from certify.sweep.grid import Point
from certify.sweep.parcel import unpack

RECORD = "point.json"
Solver = Callable[[Case], Run]


@dataclass(frozen=True)
class Outcome:
    """`answers` is the JSON of `run`, and `values` has each question's values under their labels.
    A point that failed has neither, and `error` says why."""

    point: Point
    answers: dict[str, dict[str, Any]] = field(default_factory=dict)
    values: dict[str, dict[str, dict[str, float | None]]] = field(default_factory=dict)
    succeeded: bool = False
    error: str | None = None


def compute(solve: Solver, threads: int, parcel: bytes) -> Document:
    """A point's report, with a record of its answers among the files."""
    with runtime.using(blocks=runtime.threads(threads)):
        run = solve(unpack(parcel))
    values = {
        name: {label: data.value(value) for label, value in quantities(run, name)}
        for name, answer in run.answers.items()
        if isinstance(answer, FunctionAnswer)
    }
    record = {
        "fingerprint": _fingerprint(parcel),
        "answers": data.answers(run),
        "values": values,
        "succeeded": data.succeeded(run),
    }
    document = report.render(run)
    return replace(
        document, files={RECORD: json.dumps(record, indent=1).encode(), **document.files}
    )


def outcome(point: Point, document: Document) -> Outcome:
    record = json.loads(document.files[RECORD])
    return Outcome(point, record["answers"], record["values"], record["succeeded"])


def finished(directory: Path, parcel: bytes) -> Document | None:
    """The report in the directory, if it is whole and came from this very case and version."""
    document = outputs.published(directory, report.REPORT)
    if document is None or RECORD not in document.files:
        return None
    same = json.loads(document.files[RECORD])["fingerprint"] == _fingerprint(parcel)
    return document if same else None


def _fingerprint(parcel: bytes) -> str:
    return hashlib.sha256(version("markov-certify").encode() + parcel).hexdigest()
