"""Answers a case. The matrix engine takes the questions that it can. For each of the others a
solver proposes evidence, and then all the evidence is audited."""

from __future__ import annotations

import threading
from contextlib import suppress
from dataclasses import replace

import numpy as np

from certify.case.case import Case
from certify.case.opaque import Opaque
from certify.core import Escapes, NotCertified, OutOfTime, TooLarge, runtime
from certify.core.engines import Step, domain_size
from certify.core.graph import capped
from certify.questions import kind
from certify.questions.interface import Addition, Proposal
from certify.questions.issuer import Issuer, failed
from certify.questions.outlook import too_many_dimensions
from certify.questions.task import Task
from certify.questions.time_limits import AUDITS, SOLVING
from certify.results import Answer, Run, Skipped

_LISTING_SHARE = 0.8  # of the time, so that another engine can still give an estimate
_ADDITION_STREAMS = 100  # an addition's pilot draws are kept apart from its question's


def _naming_the_limit(answer: Answer) -> Answer:
    """A solver that was cut short may have misjudged the chain, so its reason must say so."""
    first_sentence = (answer.reason or "").partition(". ")[0]
    if answer.reason in (None, str(Skipped())) or "time limit" in first_sentence:
        return answer
    reason = f"the time limit cut the work short; as far as it went, {answer.reason}"
    return replace(answer, reason=reason, advice=OutOfTime().advice)


def _best(case: Case, name: str, issuer: Issuer) -> Proposal:
    """The first proposal with evidence, or else with an estimate, or else the first of all."""
    chain, question, found = case.chain, case.questions[name], list[Proposal]()
    for solve in kind(name).solvers(case.settings.method):
        task = Task(case.settings, kind(name).stream, issuer.write)
        task.earlier = [proposal.answer for proposal in found]
        try:
            proposal = solve(chain, question, task)
        except (NotCertified, MemoryError) as failure:
            proposal = Proposal(failed(kind(name).result.blank(question), failure))
        if proposal is not None:
            found.append(proposal)
            enough = case.settings.estimate and proposal.answer.estimated
            if proposal.section or proposal.final or enough:
                return proposal
    return max(found, key=lambda proposal: proposal.answer.estimated)


def _propose(case: Case, name: str, issuer: Issuer) -> Proposal:
    chain, hurried = case.chain, threading.Event()
    cap = capped(len(chain.axes) + len(chain.noise))
    with runtime.using(hurried=hurried), np.errstate(all="ignore"), cap:
        found = _best(case, name, issuer)
    lasting = found.answer.reason == str(too_many_dimensions(chain))
    if hurried.is_set() and not (lasting and found.answer.estimated):
        return replace(found, answer=_naming_the_limit(found.answer))
    return found


def _add(case: Case, name: str, issuer: Issuer, proposal: Proposal) -> dict[str, Addition]:
    add, chain = kind(name).load("addition").add, case.chain
    task = Task(case.settings, _ADDITION_STREAMS + kind(name).stream, issuer.write)
    with np.errstate(all="ignore"), capped(len(chain.axes) + len(chain.noise)):
        found = add(chain, case.questions[name], task, proposal)
    return {name: found} if found else {}


def _listable(case: Case, name: str) -> bool:
    """Whether the matrix engine is tried. The papers' methods and sampling must be asked for."""
    settings, chain = case.settings, case.chain
    if not kind(name).listed or isinstance(chain, Opaque) or not chain.integer.all():
        return False
    return not kind(name).paper or (settings.method != "paper" and settings.grade != "statistical")


def _by_listing(case: Case, name: str, issuer: Issuer) -> NotCertified | None:
    """Gives the issuer an answer from the first section that can be derived, or returns why not."""
    listed, question = kind(name).load("listed"), case.questions[name]
    *first, last = listed.sections(case.chain, question, issuer.write)
    for section in (*first, last):
        try:
            issuer.issue_listed(name, section, lambda derived: listed.answer(question, derived))
            return None
        except Escapes:
            if section is last:
                raise
        except (NotCertified, MemoryError) as failure:
            reason = failure
    return (
        reason if isinstance(reason, NotCertified) else TooLarge("the computer ran out of memory")
    )


def _with_listing(answer: Answer, failure: NotCertified | None) -> Answer:
    """An answer from another engine says why the matrix engine gave none."""
    if failure is None:
        return answer
    if answer.certified or isinstance(failure, TooLarge) or answer.reason == str(Skipped()):
        return replace(
            answer, facts=(*answer.facts, ("Why the states were not listed", str(failure)))
        )
    return replace(answer, reason=f"{failure}. Without a list of the states, {answer.reason}")


@runtime.serial_algebra
def answer(case: Case) -> Run:
    """The clock stands still for imports and compilation. The questions share the time."""
    issuer, limit, unlisted = Issuer(case), case.settings.time_limit, {}
    listable = [name for name in case.questions if _listable(case, name)]
    began = runtime.clock.now()
    with runtime.using(stop=limit and began + _LISTING_SHARE * limit):
        for name in listable:
            unlisted[name] = _by_listing(case, name, issuer)
    left = [name for name in case.questions if name not in issuer.answers]
    proposals: dict[str, Proposal] = {}
    additions: dict[str, Addition] = {}
    left += [name for name in left if kind(name).adds(case.questions[name])]
    with runtime.using(deadline=limit and began + limit, stop=SOLVING.stop(began, limit)):
        for k, name in enumerate(left):
            share = 1 / (len(left) - k)
            with runtime.share_of_time(share), runtime.share_of_stop(share):
                if name in proposals:
                    additions |= _add(case, name, issuer, proposals[name])
                else:
                    proposals[name] = _propose(case, name, issuer)
    with runtime.using(stop=AUDITS.stop(began, limit)):
        issuer.issue(proposals, additions)
    answers = {
        name: _with_listing(issuer.answers[name], unlisted.get(name)).asked(question)
        for name, question in case.questions.items()
    }
    return Run(case, answers, issuer.certificate(), runtime.clock.now() - began)


def _outlook(case: Case, name: str) -> str:
    chain, question = case.chain, case.questions[name]
    if _listable(case, name):
        with suppress(NotCertified), np.errstate(all="ignore"):
            size = domain_size(chain)
            Step(chain)
            return (
                f"The domain has {size:,} states, which can be listed: the grade can be `proved`."
            )
    found = kind(name).outlook(chain, question)
    if _listable(case, name) and (question.at or question.start):
        found += " If few enough states can be reached, they are listed instead, for `proved`."
    return found


def outlook(case: Case) -> dict[str, str]:
    """For each question, a sentence on what can be certified."""
    with capped(len(case.chain.axes) + len(case.chain.noise)):
        return {name: _outlook(case, name) for name in case.questions}
