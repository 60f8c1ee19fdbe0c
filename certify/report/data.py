"""Answers and verdicts as the plain data that `--json` prints."""

from __future__ import annotations

import math
from typing import Any

from certify.core.certificate.checker import Verdict
from certify.results import Answer, ConvergenceAnswer, FunctionAnswer, PoissonAnswer, Run, Value


def answers(run: Run) -> dict[str, dict[str, Any]]:
    return {name: _answer(answer) for name, answer in run.answers.items()}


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
        "confidence": _number(found.confidence),
        "replay": found.replay,
    }


def _number(x: float | None) -> float | None:
    """JSON has no infinity and no NaN."""
    return float(x) if x is not None and math.isfinite(x) else None


def value(quantity: Value) -> dict[str, float | None]:
    return {
        "estimate": _number(quantity.estimate),
        "error": _number(quantity.error),
        "lower": _number(quantity.bracket.lower) if quantity.bracket else None,
        "upper": _number(quantity.bracket.upper) if quantity.bracket else None,
    }


def _answer(answer: Answer) -> dict[str, Any]:
    data: dict[str, Any] = {
        "grade": answer.grade,
        "confidence": _number(answer.confidence),
        "reason": answer.reason,
    }
    if isinstance(answer, ConvergenceAnswer):
        data |= {
            "rate": _number(answer.rate),
            "premultiplier": _number(answer.premultiplier),
            "steps": None if answer.steps is None else int(answer.steps),
            "estimated_rate": _number(answer.estimated_rate),
            "estimated_rate_error": _number(answer.estimated_rate_error),
            "estimated_steps": answer.estimated_steps,
            "estimated_steps_error": _number(answer.estimated_steps_error),
            "bounds": [
                {"rate": _number(bound.rate), "premultiplier": _number(bound.premultiplier)}
                for bound in answer.bounds
            ],
            "polynomial": [
                {"order": int(bound.order), "constant": _number(bound.constant)}
                for bound in answer.polynomial
            ],
        }
    if isinstance(answer, FunctionAnswer):
        data["values"] = [value(quantity) for quantity in answer.values]
    if isinstance(answer, PoissonAnswer):
        data |= {"mean": value(answer.mean), "variance": value(answer.variance)}
    return data
