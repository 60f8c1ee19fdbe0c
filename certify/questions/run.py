"""Answers a case: drafts for all its questions, then one audit of all their evidence."""

from __future__ import annotations

import importlib
import time
from typing import Any

import numpy as np

from certify import runtime
from certify.certificate.checker import LEAST_CONFIDENCE, audits
from certify.certificate.format import Certificate
from certify.certificate.model import Writer
from certify.certificate.records import Entry
from certify.chain.model import Case
from certify.errors import NotCertified
from certify.questions.work import Draft, Work, uncertified
from certify.results import Answer, ConvergenceAnswer, FunctionAnswer, PoissonAnswer, Run, Value

_ANSWERS: dict[str, type[Answer]] = {
    "convergence": ConvergenceAnswer,
    "passage": FunctionAnswer,
    "poisson": PoissonAnswer,
    "density": FunctionAnswer,
}


def _draft(case: Case, name: str, write: Writer) -> Draft:
    """Each question's module is imported only now, since it loads torch."""
    from certify.learn.trainer import reproducible

    question = case.questions[name]
    method = "paper." if case.settings.method == "paper" else ""
    module = importlib.import_module(f"certify.questions.{method}{name}")
    work = Work(case.settings, list(_ANSWERS).index(name), write)
    try:
        with reproducible(), np.errstate(all="ignore"):
            found: Draft = module.draft(case.chain, question, work)
    except NotCertified as failure:
        blank: dict[str, Any] = {}
        if hasattr(question, "at"):
            blank["values"] = tuple(Value(at=state) for state in question.at)
        return Draft(uncertified(_ANSWERS[name](grade="none", **blank), failure))
    return found


def answer(case: Case) -> Run:
    began, settings, write = time.monotonic(), case.settings, Writer()
    drafts = {}
    with runtime.using(deadline=settings.time_limit and began + settings.time_limit):
        for k, name in enumerate(case.questions):
            with runtime.share_of_time(1 / (len(case.questions) - k)):
                drafts[name] = _draft(case, name, write)
    evidence = {name: draft.section for name, draft in drafts.items() if draft.section}
    answers = {name: draft.answer for name, draft in drafts.items()}
    sections: dict[str, Any] = {}
    confidence = max(settings.confidence, LEAST_CONFIDENCE)  # what a check will test at
    for name, audit in audits(evidence, settings.seed, confidence, issuing=True).items():
        conclude = drafts[name].conclude
        assert conclude is not None
        try:
            answers[name], section = conclude(audit)
            sections[name] = section.model_copy(update={"grade": audit.grade})
        except NotCertified as failure:
            answers[name] = uncertified(answers[name], failure)
    certificate = None
    if sections:
        ledger = [Entry(**vars(charge)) for name in sections for charge in answers[name].ledger]
        certificate = Certificate(
            title=case.title,
            confidence=settings.confidence,
            seed=settings.seed,
            ledger=ledger,
            model=write.model(case.chain),
            **sections,
        ).model_dump()
    return Run(case, answers, certificate, time.monotonic() - began)
