"""The first-transition paper's Algorithm 1, or on an unbounded set its Algorithm 4."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from certify.core import Floats, NotCertified, runtime
from certify.core.model import Chain
from certify.core.theorems.stopping import Passage
from certify.learn.paper import samples
from certify.learn.paper.samples import Sample
from certify.learn.paper.training import train
from certify.learn.trainer import reproducible
from certify.questions import paper as shared
from certify.questions.interface import Proposal
from certify.questions.passage import tuning
from certify.questions.passage.estimates import estimates
from certify.questions.passage.problem import Problem, prepare
from certify.questions.passage.solve import conclude
from certify.questions.task import Task
from certify.questions.tuning import PAPER_SHARE, POOR_FIT


def _running(problem: Problem, count: int) -> Floats:
    """Uniform on the part of the box where the chain has not stopped."""
    x = samples.uniform(problem.frame, 4 * count + 4096, problem.task.rng)
    live = np.flatnonzero(problem.running(x))
    if not len(live):
        raise NotCertified("`until` holds at every sampled state, so there is nothing to learn")
    return x[:, np.resize(live, count)]


def _returned(problem: Problem, x: Floats) -> Sample:
    """Paths to their next visit to the box. In a bounded problem that takes one step."""
    paths = problem.follow(x, tuning.RETURN_BUDGET, problem.frame, 1)
    if not runtime.current().expired:
        paths.require_finished(
            "paths had neither returned to the box nor stopped",
            "Check that the chain is stable at these parameters, or widen `region`.",
        )
    return Sample(paths.reward, paths.discount[None], paths.end[None])


@reproducible()
def solve(chain: Chain, question: Passage, task: Task) -> Proposal:
    problem = prepare(chain, question, task)
    frame = problem.frame
    states, sample = partial(_running, problem), partial(_returned, problem)
    with runtime.share_of_time(PAPER_SHARE):
        starts = states(tuning.PAPER_PATHS)
        trial = problem.follow(starts, tuning.RETURN_BUDGET)
        trial.require_finished(
            "simulated paths had not stopped", "Check that `until` can be reached from every state."
        )
        size = float(np.abs(trial.reward).mean()) or 1.0
        v, how = train(
            states, sample, frame, float(trial.reward.mean()), size, task.settings, task.rng
        )
    misses = v(starts) - trial.reward
    error = misses.std() / np.sqrt(len(misses))
    if not abs(misses.mean()) <= POOR_FIT * size + tuning.PAPER_ERRORS * error:
        raise NotCertified(
            f"training did not converge: the network averages {v(starts).mean():.4g} at sampled "
            f"states, where simulation gives {trial.reward.mean():.4g}",
            shared.ADVICE,
        )
    answer = estimates(problem, problem.solution(v), as_learned=True)
    answer = replace(
        answer, facts=shared.facts(1 if problem.enclosed else 4, how, problem.enclosed)
    )
    return conclude(problem, shared.witness(frame, v), answer, narrow=False)
