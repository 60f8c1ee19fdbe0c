"""One case: run it, judge every claim that has a truth, and perhaps check its certificate."""

from __future__ import annotations

import time
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import certify
from benchmarks.generated import toml
from benchmarks.soundness import deck
from benchmarks.soundness.problem import Problem
from benchmarks.truths import entry_at
from certify.core import runtime
from certify.report import data

CONFIDENCE = 0.999
CHECKED = 5  # one certificate in so many of each family is checked
_LAW = ("sd", "within", "quantiles")  # the entries that have a grade of their own


@dataclass
class Trial:
    """One line of the file of results.

    `false` holds the false claims that were graded `proved`, and `unlucky` the `statistical` ones.
    `engines` has each section's name, engine and grade. `risk` is the sum of the ledger.
    `seconds` is CPU time, the oracle's included.
    """

    family: str
    number: int
    questions: int = 0
    certified: int = 0
    engines: list[tuple[str, str, str]] = field(default_factory=list)
    claims: int = 0
    false: list[str] = field(default_factory=list)
    unlucky: list[str] = field(default_factory=list)
    risk: float = 0.0
    tightness: dict[str, list[float]] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)
    check: str | None = None
    crash: str | None = None
    seconds: float = 0.0

    @property
    def name(self) -> deck.Name:
        return deck.Name(self.family, self.number)


def _engines(question: str, section: dict[str, Any]) -> list[tuple[str, str, str]]:
    """Shells share a section with cells."""
    found = ["shells"] * bool(section.get("shells"))
    if not found or section.get("geometric"):
        found.append(section.get("engine", "cells"))
    return [(question, engine, section["grade"]) for engine in found]


def judge(trial: Trial, problem: Problem, answers: Any, certificate: dict[str, Any]) -> None:
    """Enter the findings. A claim is excused as sampled only if the certificate says so."""
    for path, truth in problem.truths.items():
        question, *keys = path.split(".")
        if (entry := entry_at(answers, path)) is None:
            continue
        found = truth.judge(entry, problem.tables[question].get("tolerance", 0.01))
        graded = answers[question]["law"] if keys and keys[0] in _LAW else certificate.get(question)
        sampled = graded and graded["grade"] == "statistical"
        (trial.unlucky if sampled else trial.false).extend(f"{path}: {f}" for f in found.false)
        trial.claims += found.claims
        for measure, value in found.tightness.items():
            trial.tightness.setdefault(measure, []).append(float(f"{value:.4g}"))


def _run(trial: Trial, path: Path) -> None:
    (problem, seed), tuning = deck.draw(trial.name), deck.FAMILIES[trial.family].tuning
    if problem.model:
        case = problem.model.case(**problem.tables, **tuning, seed=seed, confidence=CONFIDENCE)
    else:
        path.write_text(toml(problem.tables | {"tuning": tuning}, seed, CONFIDENCE))
        case = certify.load_case(path)
    results = certify.run(case)
    answers, certificate = data.answers(results), results.certificate or {}
    trial.questions = len(answers)
    trial.certified = sum(answer.certified for answer in results.answers.values())
    trial.reasons = [f"{q}: {a['reason']}" for q, a in answers.items() if a["reason"]]
    trial.risk = sum(charge["probability"] for charge in certificate.get("ledger", ()))
    for question in (*answers, "stopping"):
        if section := certificate.get(question):
            trial.engines += _engines(question, section)
    judge(trial, problem, answers, certificate)
    if certificate and trial.number % CHECKED == 0:
        verdict = certify.check(certificate)
        trial.check = verdict.outcome
        trial.reasons += [f"check: {f}" for f in verdict.findings if trial.check != "confirmed"]


def run(name: deck.Name, folder: Path) -> Trial:
    """The case file stays in `folder` if anything went wrong. Every case is valid input, so a
    refusal counts as a crash."""
    trial, path, began = Trial(*name), folder / f"{name}.toml", time.process_time()
    try:
        with runtime.using(blocks=runtime.threads(1)):
            _run(trial, path)
    except Exception:
        trial.crash = traceback.format_exc(limit=-3)
    if not (trial.false or trial.unlucky or trial.crash) and trial.check in (None, "confirmed"):
        path.unlink(missing_ok=True)
    trial.seconds = round(time.process_time() - began, 3)
    return trial
