"""From a passage problem to its answer: the estimate, the evidence and the plots."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from certify.core import LimitReached, NotCertified, runtime
from certify.core.engines import BLOCK
from certify.core.evidence import Audit, Interval
from certify.core.graph import ONE
from certify.core.model import Chain, Passage
from certify.core.theorems import passage as theorems
from certify.core.witnesses import Witness
from certify.learn.family import Model
from certify.questions.admission import admitted, blamed
from certify.questions.outlook import NO_COVER
from certify.questions.passage import evidence
from certify.questions.passage.estimates import estimates
from certify.questions.passage.plots import plots
from certify.questions.passage.problem import Problem
from certify.questions.passage.simulations import simulations
from certify.questions.pictures import guarded
from certify.questions.task import SKIPPED, Draft, Task, certified, columns, domain_of, uncertified
from certify.results import FunctionAnswer, Value
from certify.simulation.estimates import bracketed
from certify.simulation.frame import LARGEST_WITNESS


def _inequality(question: Passage, e: float) -> tuple[str, str]:
    """The Lyapunov inequality in words, with e rounded down."""
    unit = 10.0 ** (math.floor(math.log10(e)) - 2)
    ahead = "E[w(X_1); X_1 has not stopped]"
    ahead = ahead if question.discount is ONE else f"discount(x) {ahead}"
    name = "Foster-Lyapunov inequality" if question.discount is ONE else "Lyapunov inequality"
    rounded = math.floor(e / unit * (1 - 1e-12)) * unit
    return name, f"w >= 0 and {ahead} <= w(x) - {rounded:.3g} wherever `until` is false"


def conclude(problem: Problem, v: Model | Witness, answer: FunctionAnswer, narrow: bool) -> Draft:
    """Seek the evidence for brackets. With `narrow`, paths may narrow them at single states."""
    chain, question, task = problem.chain, problem.question, problem.task
    values = np.array([value.estimate or 0.0 for value in answer.values])
    found = None
    try:
        if task.settings.estimate:
            raise NotCertified(SKIPPED)
        if problem.frame.d > LARGEST_WITNESS:
            raise NotCertified(NO_COVER.format(d=problem.frame.d))
        found = evidence.gather(problem, v, values)
    except evidence.Trapped:
        raise
    except NotCertified as failure:
        answer = uncertified(answer, failure)
    if (u := answer.function) is not None:
        closing = found.closing if found else None
        answer = replace(answer, plots=guarded("solution", lambda: plots(problem, u, closing)))
    if found is None:
        return Draft(answer)
    try:
        narrowing = simulations(problem, found.closing, answer.values) if narrow else []
    except LimitReached:
        narrowing = []
    section = theorems.PassageSection(
        grade="statistical",
        domain=domain_of(chain),
        until=task.write(question.until),
        reward=task.write(question.reward),
        final=task.write(question.final),
        discount=task.write(question.discount),
        at=[list(map(float, state)) for state in question.at],
        lyapunov=found.lyapunov,
        residuals=[item.record for item in found.residuals],
        simulations=narrowing,
    )
    facts = found.facts + [
        (
            f"Paths from {chain.place(question.at[s.index])}",
            f"N = {s.blocks * BLOCK:,}, in intervals, of at most {s.steps:,} steps",
        )
        for s in section.simulations
    ]

    def finish(audit: Audit) -> tuple[FunctionAnswer, theorems.PassageSection]:
        brackets = theorems.derive(chain, question, section, audit)
        audit.premises.append(_inequality(question, -section.lyapunov.proof.bounds[0]))
        values = tuple(map(bracketed, answer.values, brackets))
        result = replace(
            certified(answer, audit, task.settings), values=values, facts=(*answer.facts, *facts)
        )
        return result, section.model_copy(
            update={"values": [Interval(**vars(b)) for b in brackets]}
        )

    return Draft(replace(answer, plots=()), section, finish)


def _learned(problem: Problem) -> Draft:
    with runtime.share_of_time(0.3):
        v, ((best, residual), *others) = problem.learn()
    with runtime.share_of_time(1.0 if problem.task.settings.estimate else 0.3):
        second = problem.solution(others[0][0]) if others else None
        answer = estimates(problem, problem.solution(best), second, residual)
    label = "Root-mean-square residual in training, relative to the reward"
    facts = ("Training", problem.training), (label, f"{residual:.2g}")
    return conclude(problem, v, replace(answer, facts=facts), narrow=True)


def draft(chain: Chain, question: Passage, task: Task) -> Draft:
    chain, task, obstacle = admitted(chain, question, task)
    problem = Problem(chain, question, task)
    try:
        return blamed(_learned(problem), obstacle)
    except NotCertified as failure:
        at = columns(chain, question.at)
        known = problem.solution(lambda x: np.full(x.shape[1], np.nan))(at).tolist()
        values = tuple(
            Value(at=s) if math.isnan(v) else Value(v, at=s, error=0.0)
            for v, s in zip(known, question.at, strict=True)
        )
        return Draft(uncertified(FunctionAnswer(grade="none", values=values), failure))
