"""From a passage problem to its answer: the estimate, the evidence and the plots."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from certify.core import LimitReached, NotCertified, runtime
from certify.core.engines import BLOCK
from certify.core.graph import apply
from certify.core.model import Chain
from certify.core.theorems import passage as theorems
from certify.core.theorems.stopping import Passage
from certify.core.witnesses import TableWitness
from certify.learn.family import Model
from certify.learn.trainer import reproducible
from certify.questions.interface import Proposal
from certify.questions.outlook import too_many_dimensions
from certify.questions.passage import evidence
from certify.questions.passage.estimates import estimates
from certify.questions.passage.plots import plots
from certify.questions.passage.problem import Problem, prepare
from certify.questions.passage.relative.solve import narrowed
from certify.questions.passage.result import PassageResult
from certify.questions.passage.simulations import simulations, wide
from certify.questions.task import Task
from certify.questions.tuning import ESTIMATE_SHARE
from certify.results import Value


def conclude(
    problem: Problem, v: Model | TableWitness, answer: PassageResult, narrow: bool
) -> Proposal:
    """Seek the evidence for brackets. With `narrow`, wide ones are narrowed where they can be."""
    chain, question, task = problem.chain, problem.question, problem.task
    values = np.array([value.estimate or 0.0 for value in answer.values])
    figures = plots(problem, answer.function)
    answer = replace(answer, plots=figures(None))
    try:
        task.require_cells(chain)
        found = evidence.gather(problem, v, values)
    except evidence.Trapped:
        raise
    except NotCertified as failure:
        return Proposal(answer.failing(failure))
    closing, facts, record = apply("hull", *found.ends), found.facts, None
    open_and_wide = narrow and not problem.enclosed and wide(problem, closing, answer.values)
    if open_and_wide and (better := narrowed(problem, found.ends)):
        answer, record, closing, more = better
        figures, facts = plots(problem, answer.function), facts + more
        answer = replace(answer, plots=figures(None))
    narrowing = []
    with suppress(LimitReached):
        narrowing = simulations(problem, closing, answer.values) if narrow else []
    section = theorems.PassageSection.of(
        chain,
        question,
        task.write,
        grade="statistical",
        lyapunov=found.lyapunov,
        residuals=[item.record for item in found.residuals],
        far=problem.far,
        relative=record,
        simulations=narrowing,
    )
    facts = facts + [
        (
            f"Paths from {chain.place(question.at[s.index])}",
            f"N = {s.blocks * BLOCK:,}, in intervals, of at most {s.steps:,} steps",
        )
        for s in section.simulations
    ]
    return Proposal(answer, section, facts, lambda derived: figures(derived.bracket))


def _learned(problem: Problem) -> Proposal:
    v, ((best, residual), *others) = problem.learn()
    estimate_only = problem.task.obstacle or too_many_dimensions(problem.chain)
    with runtime.share_of_time(1.0 if estimate_only else ESTIMATE_SHARE):
        second = problem.solution(others[0][0]) if others else None
        answer = estimates(problem, problem.solution(best), second, residual)
    label = "Root-mean-square residual in training, relative to the reward"
    facts = ("Training", problem.training), (label, f"{residual:.2g}")
    return conclude(problem, v, replace(answer, facts=facts), narrow=True)


@reproducible()
def solve(chain: Chain, question: Passage, task: Task) -> Proposal:
    problem = prepare(chain, question, task)
    try:
        return _learned(problem)
    except NotCertified as failure:
        at = chain.columns(question.at)
        known = problem.solution(lambda x: np.full(x.shape[1], np.nan))(at).tolist()
        values = tuple(
            Value(at=s) if math.isnan(v) else Value(v, at=s, error=0.0)
            for v, s in zip(known, question.at, strict=True)
        )
        return Proposal(PassageResult(grade="none", values=values).failing(failure))
