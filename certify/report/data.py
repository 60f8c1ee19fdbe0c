"""Answers and verdicts as the plain data that `--json` prints."""

from __future__ import annotations

from typing import Any

from certify.core.certificate.checker import Verdict
from certify.results import Run, numbers


def answers(run: Run) -> dict[str, dict[str, Any]]:
    return {
        name: {"grade": a.grade, "confidence": a.confidence, "reason": a.reason, **a.data()}
        for name, a in run.answers.items()
    }


def succeeded(run: Run) -> bool:
    """Whether every question got what was asked for: a certificate, or only an estimate."""
    if run.case.settings.estimate:
        return all(answer.estimated for answer in run.answers.values())
    return all(answer.certified for answer in run.answers.values())


def verdict(found: Verdict) -> dict[str, Any]:
    return {
        "confirmed": found.outcome == "confirmed",
        "outcome": found.outcome,
        "findings": list(found.findings),
        "model": found.model,
        "confidence": numbers.plain(found.confidence),
        "replay": found.replay,
    }
