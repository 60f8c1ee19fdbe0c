"""Answers a case: a proposal for each question, then one audit of all their evidence."""

from __future__ import annotations

import functools
import threading
import time
from dataclasses import replace
from typing import Any

import numpy as np

from certify.case.case import Case
from certify.core import Escapes, InputError, NotCertified, OutOfTime, TooLarge, runtime
from certify.core.certificate.checker import LEAST_CONFIDENCE, audits, derive
from certify.core.certificate.format import Certificate
from certify.core.evidence import Audit, Derivation, Reader, StoredModel, Writer
from certify.core.graph import capped
from certify.questions import kind
from certify.questions.interface import Proposal, Solver
from certify.questions.task import Task
from certify.results import Answer, Run, Skipped
from certify.search.refinement import GUIDE
from certify.search.warm_up import warm_up


def _start_up() -> None:
    """Do now what takes seconds at its first use, so that the time limit does not pay for it."""
    import torch

    warm_up()
    torch.optim.Adam([torch.zeros(1)])  # this imports a large part of torch


def _naming_the_limit(answer: Answer) -> Answer:
    """Work that was cut short may have misjudged the chain, so its reason must say so."""
    first_sentence = (answer.reason or "").partition(". ")[0]
    if answer.reason in (None, str(Skipped())) or "time limit" in first_sentence:
        return answer
    reason = f"the time limit cut the work short; as far as it went, {answer.reason}"
    return replace(answer, reason=reason, advice=OutOfTime().advice)


def _propose(case: Case, name: str, solve: Solver, write: Writer) -> Proposal:
    from certify.learn.trainer import reproducible

    chain, question, hurried = case.chain, case.questions[name], threading.Event()
    task = Task(case.settings, kind(name).section.STREAM, write)
    cap = capped(len(chain.axes) + len(chain.noise))
    try:
        with runtime.using(hurried=hurried), reproducible(), np.errstate(all="ignore"), cap:
            found = solve(chain, question, task)
    except (NotCertified, MemoryError) as failure:
        found = Proposal(_failed(kind(name).result.blank(question), failure))
    return replace(found, answer=_naming_the_limit(found.answer)) if hurried.is_set() else found


def _failed(answer: Answer, failure: Exception) -> Answer:
    if isinstance(failure, MemoryError):
        failure = TooLarge("the computer ran out of memory")
    if not isinstance(failure, NotCertified):
        failure = NotCertified(f"the model cannot be stored in a certificate: {failure}")
    return answer.failing(failure)


def _certified(proposal: Proposal, derived: Derivation, audit: Audit, case: Case) -> Answer:
    answer = proposal.answer.claiming(derived.section)
    return replace(
        answer,
        grade=derived.section.grade,
        confidence=case.settings.confidence if audit.ledger else 1.0,
        reason=None,
        advice=None,
        premises=tuple(audit.premises),
        facts=(*answer.facts, *proposal.facts),
        ledger=tuple(audit.ledger),
        plots=proposal.figures(derived) if proposal.figures else answer.plots,
    )


def _issue(
    case: Case, proposals: dict[str, Proposal], write: Writer
) -> tuple[dict[str, Answer], dict[str, Any] | None]:
    """The answers and the certificate. The claims are derived as a check derives them, from the
    model as it is stored. An answer whose evidence fails keeps its estimates."""
    settings, answers = case.settings, {name: p.answer for name, p in proposals.items()}
    evidence = {name: p.section for name, p in proposals.items() if p.section}
    stored = functools.cache(lambda: Reader(StoredModel.of(case.chain, write)))
    risk = 1 - max(settings.confidence, LEAST_CONFIDENCE)  # no more than a check will take
    tests = audits(evidence, settings.seed, risk, GUIDE, issuing=True)
    sections: dict[str, Any] = {}
    # Sampled proofs take the longest to audit, so they go last and get the time that is left.
    for name in sorted(evidence, key=lambda name: evidence[name].charges):
        try:
            derived = derive(name, evidence[name], stored(), tests[name])
            answers[name] = _certified(proposals[name], derived, tests[name], case)
            sections[name] = derived.section
        except OutOfTime:
            late = OutOfTime("the time limit was reached during the final check of the proof")
            answers[name] = answers[name].failing(late)
        except Escapes:
            raise
        except (NotCertified, InputError, MemoryError) as failure:
            tests[name].lemmas.pop(name, None)
            answers[name] = _failed(answers[name], failure)
    if not sections:
        return answers, None
    return answers, Certificate(
        title=case.title,
        confidence=settings.confidence,
        seed=settings.seed,
        ledger=[charge for answer in answers.values() for charge in answer.ledger],
        model=stored().stored,
        **sections,
    ).model_dump()


def answer(case: Case) -> Run:
    """The clock starts after the imports and the compilation. The questions share the time."""
    solvers = {name: kind(name).solver(case.settings.method) for name in case.questions}
    if limit := case.settings.time_limit:
        _start_up()
    began, write, proposals = time.monotonic(), Writer(), {}
    with runtime.using(deadline=limit and began + limit, stop=runtime.SOLVING.stop(began, limit)):
        for k, (name, solve) in enumerate(solvers.items()):
            share = 1 / (len(solvers) - k)
            with runtime.share_of_time(share), runtime.share_of_stop(share):
                proposals[name] = _propose(case, name, solve, write)
    with runtime.using(stop=runtime.AUDITS.stop(began, limit)):
        answers, certificate = _issue(case, proposals, write)
    return Run(case, answers, certificate, time.monotonic() - began)


def outlook(case: Case) -> dict[str, str]:
    """For each question, a sentence on what can be certified."""
    with capped(len(case.chain.axes) + len(case.chain.noise)):
        return {name: kind(name).outlook(case.chain, q) for name, q in case.questions.items()}
