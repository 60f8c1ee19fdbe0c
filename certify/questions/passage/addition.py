"""Adds the law of T, from paths, to an answer whose own section does not derive it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from certify.core import NotCertified, runtime
from certify.core.evidence import Section
from certify.core.model import Chain
from certify.core.theorems.listed.truncated import TruncatedLaw
from certify.core.theorems.paths import stopping
from certify.core.theorems.stopping import Passage, StoredLaw
from certify.questions.interface import Proposal
from certify.questions.passage.law import box as law_box
from certify.questions.passage.law import estimates as law_estimates
from certify.questions.passage.law import plans as law_plans
from certify.questions.passage.law import tails as law_tails
from certify.questions.passage.law import tuning
from certify.questions.passage.law.result import LawResult
from certify.questions.passage.law.samples import Sample, Timer
from certify.questions.passage.stopping import Stopping
from certify.questions.pictures import guarded
from certify.questions.task import Task
from certify.results import Plot
from certify.results.answers import Rows

_ONLY_SAMPLED = "here it can be bracketed only by sampling, and the grade asked for is `proved`"


@dataclass(frozen=True)
class LawAddition:
    law: LawResult
    plots: tuple[Plot, ...] = ()
    facts: Rows = ()
    section: Section | None = None
    field: str = "stopping"

    def unproved(self, answer: Any, failure: Exception | None = None) -> Any:
        law = replace(self.law, reason=str(failure)) if failure else self.law
        plots, facts = answer.plots + self.plots, answer.facts + self.facts
        return replace(answer, law=law, plots=plots, facts=facts)

    def claiming(self, answer: Any, section: Any, confidence: float) -> Any:
        return replace(
            self.unproved(answer),
            law=self.law.claiming(section.law.claims, section.grade, confidence),
            proved_alone=answer.grade == "proved",
        )


def _with_evidence(
    addition: LawAddition,
    chain: Chain,
    question: Passage,
    task: Task,
    samples: list[Sample | None],
    beside: Section | None,
) -> LawAddition:
    keys, seen, tail, reasons = addition.law.keys, list(filter(None, samples)), None, []
    grade, ended = task.settings.grade, [sample for sample in seen if sample.stopped.all()]
    if seen and grade == "proved" and not chain.integer.all():
        raise NotCertified(_ONLY_SAMPLED)
    if keys.sd and len(ended) < len(seen):
        reasons.append("`sd` has none, since the simulated paths did not all stop")
    elif keys.sd and seen:
        try:
            with runtime.share_of_time(tuning.ESTIMATE_SHARE):
                longest = max(seen, key=lambda sample: sample.steps.max())
                tail = law_tails.find(chain, question, task, longest, beside)
        except NotCertified as failure:
            reasons.append(str(failure))
    if seen and not (tail or keys.within or keys.quantiles):
        raise NotCertified(reasons[0])
    terms = {"grade": "statistical", "tail": tail, "law": StoredLaw.asking(keys)}
    section: Section
    with runtime.share_of_time(tuning.ESTIMATE_SHARE):
        box = grade != "statistical" and law_box.find(chain, question, addition.law, bool(tail))
    if box:
        section = TruncatedLaw.of(chain, question, task.write, engine="matrix", box=box, **terms)
    elif seen and grade == "proved":
        raise NotCertified(_ONLY_SAMPLED)
    else:
        starts = law_plans.plans(chain, question, task, replace(keys, sd=bool(tail)), samples)
        if sum(map(bool, starts)) < len(seen):
            reasons.append("the paths are too long for the budget or the time limit")
            if not any(starts):
                raise NotCertified("; ".join(reasons))
        reasons += law_plans.doubts(chain, question, task, starts)
        section = stopping.SampledLaw.of(
            chain, question, task.write, engine="paths", starts=starts, **terms
        )
        addition = replace(addition, facts=addition.facts + law_plans.facts(chain, section))
    law = replace(addition.law, reason="; ".join(reasons) or None)
    return replace(addition, law=law, section=section)


def add(chain: Chain, question: Passage, task: Task, proposal: Proposal) -> LawAddition | None:
    keys, at = question.law, question.at
    if keys is None or getattr(proposal.section, "law", None):
        return None
    if task.settings.estimate and getattr(proposal.answer, "law", None):
        return None
    closed = chain
    if task.obstacle is None:
        closed = task.on_closed_domain(chain, lambda c: stopping.prove_premises(c, question))
    runtime.current().progress("simulating the stopping time")
    try:
        going = Stopping(chain, question).running(chain.columns(at))
        timer, samples = Timer(chain, question.until, task.rng), list[Sample | None]()
        with runtime.share_of_time(1.0 if task.obstacle else tuning.ESTIMATE_SHARE):
            for k, state in enumerate(at):
                with runtime.share_of_time(1 / max(going[k:].sum(), 1)):
                    effort = task.settings.effort / max(going.sum(), 1)
                    samples.append(timer(state, keys, effort) if going[k] else None)
    except (NotCertified, MemoryError) as failure:
        return LawAddition(replace(LawResult.blank(keys, at), reason=str(failure)))
    addition = LawAddition(
        law_estimates.estimates(chain, keys, at, samples),
        guarded("stopping time", lambda: law_estimates.plot(chain, at, samples)),
        (("Paths for the estimates of the law of T", f"{sum(s.size for s in samples if s):,}"),),
    )
    try:
        if task.obstacle:
            raise task.obstacle
        return _with_evidence(addition, closed, question, task, samples, proposal.section)
    except (NotCertified, MemoryError) as failure:
        return replace(addition, law=replace(addition.law, reason=str(failure)))
