"""Answers a case: drafts for all its questions, then one audit of all their evidence."""

from __future__ import annotations

import importlib
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from certify.case.case import Case
from certify.core import NotCertified, OutOfTime, TooLarge, runtime
from certify.core.certificate.checker import LEAST_CONFIDENCE, audits
from certify.core.certificate.format import Certificate
from certify.core.evidence import Entry, Writer, charges
from certify.core.graph import capped
from certify.questions.task import SKIPPED, Draft, Task, uncertified
from certify.results import Answer, ConvergenceAnswer, FunctionAnswer, PoissonAnswer, Run, Value
from certify.search.warm_up import warm_up

_ANSWERS: dict[str, type[Answer]] = {
    "convergence": ConvergenceAnswer,
    "passage": FunctionAnswer,
    "poisson": PoissonAnswer,
    "density": FunctionAnswer,
}


def _drafter(case: Case, name: str) -> Callable[..., Draft]:
    """Each question's module is imported only now, since it loads torch."""
    method = "paper" if case.settings.method == "paper" else "draft"
    draft: Callable[..., Draft] = importlib.import_module(
        f"certify.questions.{name}.{method}"
    ).draft
    return draft


def _start_up(case: Case) -> None:
    """Do now what takes seconds at its first use."""
    import torch

    warm_up()
    if case.settings.method == "paper" or "convergence" in case.questions:
        torch.optim.Adam([torch.zeros(1)])  # this imports a large part of torch


@contextmanager
def _within_memory(case: Case) -> Iterator[None]:
    try:
        with capped(len(case.chain.axes) + len(case.chain.noise)):
            yield
    except MemoryError:
        raise TooLarge("the computer ran out of memory") from None


def _naming_the_limit(answer: Answer) -> Answer:
    """Task that was cut short may have misjudged the chain, so its reason must say so."""
    first_sentence = (answer.reason or "").partition(". ")[0]
    if answer.reason in (None, SKIPPED) or "time limit" in first_sentence:
        return answer
    reason = f"the time limit cut the work short; as far as it went, {answer.reason}"
    return replace(answer, reason=reason, advice=OutOfTime().advice)


def _draft(case: Case, name: str, drafter: Callable[..., Draft], write: Writer) -> Draft:
    from certify.learn.trainer import reproducible

    question = case.questions[name]
    task = Task(case.settings, list(_ANSWERS).index(name), write)
    try:
        with _within_memory(case), reproducible(), np.errstate(all="ignore"):
            return drafter(case.chain, question, task)
    except NotCertified as failure:
        blank: dict[str, Any] = {}
        if hasattr(question, "at"):
            blank["values"] = tuple(Value(at=state) for state in question.at)
        return Draft(uncertified(_ANSWERS[name](grade="none", **blank), failure))


def _audited(case: Case, drafts: dict[str, Draft]) -> tuple[dict[str, Answer], dict[str, Any]]:
    """The answers, and the sections that passed. An answer that fails keeps its estimates."""
    evidence = {name: draft.section for name, draft in drafts.items() if draft.section}
    answers = {name: draft.answer for name, draft in drafts.items()}
    confidence = max(case.settings.confidence, LEAST_CONFIDENCE)  # what a check will test at
    tests = audits(evidence, case.settings.seed, confidence, issuing=True)
    sections: dict[str, Any] = {}
    # Sampled proofs take the longest to audit, so they go last and get the time that is left.
    for name in sorted(tests, key=lambda name: charges(evidence[name].proofs())):
        conclude, audit = drafts[name].conclude, tests[name]
        assert conclude is not None
        try:
            with _within_memory(case):
                answers[name], section = conclude(audit)
            sections[name] = section.model_copy(update={"grade": audit.grade})
        except OutOfTime:
            late = OutOfTime("the time limit was reached during the final check of the proof")
            answers[name] = uncertified(answers[name], late)
        except NotCertified as failure:
            answers[name] = uncertified(answers[name], failure)
    return answers, {name: sections[name] for name in tests if name in sections}


def answer(case: Case) -> Run:
    """The clock starts after the imports and the compilation. The questions share the time."""
    drafters = {name: _drafter(case, name) for name in case.questions}
    if case.settings.time_limit:
        _start_up(case)
    began, settings, write = time.monotonic(), case.settings, Writer()
    limit, drafts = settings.time_limit, {}
    with runtime.using(deadline=limit and began + limit, stop=runtime.DRAFTS.stop(began, limit)):
        for k, (name, drafter) in enumerate(drafters.items()):
            share, hurried = 1 / (len(drafters) - k), threading.Event()
            with (
                runtime.share_of_time(share),
                runtime.share_of_stop(share),
                runtime.using(hurried=hurried),
            ):
                draft = _draft(case, name, drafter, write)
            if hurried.is_set():
                draft = replace(draft, answer=_naming_the_limit(draft.answer))
            drafts[name] = draft
    with runtime.using(stop=runtime.AUDITS.stop(began, limit)):
        answers, sections = _audited(case, drafts)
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
