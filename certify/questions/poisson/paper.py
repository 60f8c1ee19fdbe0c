"""The first-transition paper's Algorithm 2. The mean and the variance are read off its solution."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from certify.core import NotCertified, runtime
from certify.core.model import Chain
from certify.core.theorems.poisson import Poisson
from certify.learn.paper import samples
from certify.learn.paper.training import train
from certify.learn.trainer import reproducible
from certify.learn.transitions import Transitions
from certify.questions import paper as shared
from certify.questions.interface import Proposal
from certify.questions.pictures import Function
from certify.questions.poisson import tuning
from certify.questions.poisson.estimates import Solved, estimates
from certify.questions.poisson.problem import Problem, prepare
from certify.questions.poisson.solve import conclude
from certify.questions.task import Task
from certify.questions.tuning import PAPER_SHARE, POOR_FIT
from certify.simulation.stepper import Stepper


def _moments(problem: Problem, v: Function) -> Solved:
    """The mean and CLT variance, as averages over simulated states, if v solves its equation."""
    rng = problem.task.rng
    x = problem.pilot.pick(tuning.MOMENT_STATES, rng)
    data = Transitions.sample(
        problem.chain, [problem.question.reward], x, tuning.MOMENT_NEXT_STATES, rng
    )
    outcome = data.terms[0] + v(data.y)
    gain, squares = data.mean(outcome) - v(x), (outcome - data.mean(outcome)[data.row]) ** 2
    noise = data.noisy * data.mean(data.weight * squares).mean()
    spread = data.mean((data.terms[0] - gain.mean()) ** 2).mean()
    if not gain.var() - noise <= POOR_FIT**2 * spread + tuning.CONSTANT_ENOUGH * gain.mean() ** 2:
        raise NotCertified(
            f"training did not converge: reward + Pu - u should be constant, but its standard "
            f"deviation is {gain.std():.2g}, and that of the reward {np.sqrt(spread):.2g}",
            shared.ADVICE,
        )
    mean, variance = float(gain.mean()), float(data.mean(squares).mean())
    return Solved(problem.solution(v), mean, variance, spread=float(np.sqrt(spread)))


@reproducible()
def solve(chain: Chain, question: Poisson, task: Task) -> Proposal:
    shared.require_steps(chain)
    problem = prepare(chain, question, task)
    frame, rng, stepper = problem.frame, task.rng, Stepper(problem.chain, [question.reward])
    states = partial(samples.uniform, frame, rng=rng)
    sample = partial(samples.poisson, stepper, rng=rng)
    totals = problem.totals(states(tuning.SCALE_STATES), tuning.SCALE_PATHS)
    size = 2 * float(totals.mean(axis=1).std()) or 1.0
    with runtime.share_of_time(PAPER_SHARE):
        v, how = train(states, sample, frame, 0.0, size, task.settings, rng)
    solved = _moments(problem, v)
    answer = estimates(problem, solved, None, as_learned=True)
    answer = replace(answer, facts=shared.facts(2, how, chain.bounded))
    return conclude(problem, shared.witness(frame, v), solved.mean, answer)
