"""Adds the law of T, from paths, to an answer whose own section does not derive it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from certify.core import NotCertified, runtime
from certify.core.engines.paths.times import BLOCK, clocked
from certify.core.evidence import Section, stored_domain
from certify.core.model import Chain, State
from certify.core.theorems.paths import stopping, tails
from certify.core.theorems.stopping import LawKeys, Passage, StoredLaw
from certify.questions.interface import Proposal
from certify.questions.passage import law_estimates, law_tails
from certify.questions.passage import law_tuning as tuning
from certify.questions.passage.law_result import LawResult
from certify.questions.passage.law_samples import Sample, Timer
from certify.questions.pictures import guarded
from certify.questions.task import Task
from certify.results import Plot
from certify.results.answers import Rows
from certify.simulation.points import PointProgram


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


def _wanted(keys: LawKeys, seen: Sample, precision: float) -> float:
    """The paths that would give each probability the precision asked for. A quantile or `sd` is
    taken to be as hard as a probability of 1/2."""
    chances = [float((seen.times <= t).mean()) for t in keys.within]
    odds = [(1 - p) / max(p, 1 / seen.size) for p in chances] + [1.0] * bool(
        keys.sd or keys.quantiles
    )
    return max(max(odds) * (tuning.ERRORS_WIDE / precision) ** 2, tuning.ERRORS_WIDE**2 / precision)


def _plan(
    chain: Chain, question: Passage, keys: LawKeys, start: State, seen: Sample, budget: float
) -> stopping.PathsFrom | None:
    """As many paths as are wanted and affordable. `keys.sd` is set only if there is a tail."""
    cost = stopping.times_from(chain, question.until, start, 1, 0).cost + tuning.PATH_COST
    cost += tuning.DRAW_COST * len(clocked(chain)[0])
    paths = most = int(min(_wanted(keys, seen, question.precision), tails.MOST_PATHS))
    for _ in range(2):  # the horizon and the number of paths depend on each other
        horizon = seen.horizon(keys, paths) if keys.within or keys.quantiles else 0.0
        if keys.sd:
            level = max(1 - tuning.STILL_RUNNING / paths, 0.5)
            horizon = max(horizon, float(np.quantile(seen.times, level, method="higher")))
        steps = math.ceil(horizon)
        if chain.speed is not None:
            share = np.minimum(horizon / np.maximum(seen.times, 1e-300), 1)
            steps = math.ceil(tuning.MORE_JUMPS * ((seen.steps * share).max() + tuning.ERRORS_WIDE))
        steps = min(max(steps, 1), tails.MOST_STEPS)
        calls = min(steps, float(seen.steps.max())) * tuning.STEP_COST
        each = seen.mean_steps(horizon) * cost + calls / BLOCK
        if (paths := int(min(most, (budget - calls) / each))) < tuning.FEWEST_PATHS:
            return None
    item = stopping.PathsFrom(
        paths=paths,
        steps=steps,
        horizon=horizon,
        centre=min(float(seen.times.mean()), horizon) if keys.sd else None,
        proof=law_tails.open_proof(0),
    )
    return item.model_copy(update={"proof": law_tails.open_proof(len(item.questions(keys).names))})


def _with_evidence(
    addition: LawAddition,
    chain: Chain,
    question: Passage,
    task: Task,
    samples: list[Sample | None],
    beside: Section | None,
) -> LawAddition:
    keys, seen, tail, reasons = addition.law.keys, list(filter(None, samples)), None, []
    if seen and task.settings.grade == "proved":
        raise NotCertified(
            "here it can be bracketed only by sampling, which the grade `proved` bars"
        )
    if keys.sd and (ended := [sample for sample in seen if sample.stopped.all()]):
        try:
            with runtime.share_of_time(tuning.ESTIMATE_SHARE):
                longest = max(ended, key=lambda sample: sample.steps.max())
                tail = law_tails.find(chain, question, task, longest, beside)
        except NotCertified as failure:
            reasons.append(str(failure))
    affordable = runtime.current().seconds_left * tuning.OPERATIONS_A_SECOND
    budget = min(tuning.INTERVAL_BUDGET * task.settings.effort, affordable) / max(len(seen), 1)
    starts, facts = [], list(addition.facts)
    for start, sample in zip(question.at, samples, strict=True):
        item = None
        if sample:
            if keys.sd and not sample.stopped.all():
                reasons.append("`sd` has none where simulated paths did not all stop")
            asked = replace(keys, sd=tail is not None and bool(sample.stopped.all()))
            if asked != LawKeys() and not (
                item := _plan(chain, question, asked, start, sample, budget)
            ):
                reasons.append("the paths are too long for the budget or the time limit")
        if item:
            how = f"N = {item.paths:,}, in intervals, of at most {item.steps:,} steps"
            facts.append((f"Paths for the law of T from {chain.place(start)}", how))
        starts.append(item)
    law = replace(addition.law, reason="; ".join(dict.fromkeys(reasons)) or None)
    if len(seen) == len(samples) and not any(starts):
        return replace(addition, law=law)
    terms: dict[str, Any] = {
        key: task.write(getattr(question, key)) for key in ("until", "reward", "final", "discount")
    }
    section = stopping.SampledLaw(
        grade="statistical",
        domain=stored_domain(chain),
        at=[list(map(float, state)) for state in question.at],
        law=StoredLaw.asking(keys),
        starts=starts,
        tail=tail if any(item and item.centre is not None for item in starts) else None,
        **terms,
    )
    return replace(addition, law=law, facts=tuple(facts), section=section)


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
        going = PointProgram([question.until], chain.x).values(chain.columns(at))[0] == 0
        timer, samples = Timer(chain, question.until, task.rng), list[Sample | None]()
        with runtime.share_of_time(1.0 if task.obstacle else tuning.ESTIMATE_SHARE):
            for k, state in enumerate(at):
                with runtime.share_of_time(1 / max(going[k:].sum(), 1)):
                    effort = task.settings.effort / max(going.sum(), 1)
                    samples.append(timer(state, keys, effort) if going[k] else None)
    except NotCertified as failure:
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
    except NotCertified as failure:
        return replace(addition, law=replace(addition.law, reason=str(failure)))
