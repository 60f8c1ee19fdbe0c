"""From Poisson's equation to its answer: the estimates, the evidence and the plot."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from certify.case.opaque import Opaque
from certify.core import NotCertified, runtime
from certify.core.model import Chain
from certify.core.theorems.poisson import Poisson
from certify.core.witnesses import TableWitness
from certify.learn.family import Family, Model
from certify.learn.trainer import family_for, reproducible
from certify.questions.interface import Proposal
from certify.questions.pictures import Function, guarded, picture, slice_states
from certify.questions.poisson import evidence, tuning
from certify.questions.poisson.estimates import Solved, estimates
from certify.questions.poisson.problem import Problem, prepare
from certify.questions.poisson.result import PoissonResult
from certify.questions.sides import root_mean_square, second_fit
from certify.questions.task import Task
from certify.questions.tuning import ESTIMATE_SHARE, TRAINING_SHARE
from certify.results import Curve, Plot
from certify.results.labels import U
from certify.simulation.frame import Frame
from certify.simulation.stepper import first_states


def _fit(problem: Problem, family: Family, share: float = 1.0) -> tuple[Model, Solved]:
    """The variance is the mean of Var(reward + u(X_1) | X_0), which is one more Poisson problem.
    In continuous time it is the mean rate of the squared jumps of u."""
    runtime.current().progress("training")
    equation = problem.equation(family, beyond=False, share=share)
    data = equation.data
    reward = data.mean(data.terms[0])
    found = equation.solve(family, reward)
    spread = float(np.sqrt(data.mean((data.terms[0] - reward.mean()) ** 2).mean()))
    residual = root_mean_square(found.residual) / (spread + 1e-9 * abs(found.mean) + 1e-300)
    outcome = data.terms[0] + found.model(data.y)
    centre = data.mean(outcome) if problem.chain.speed is None else reward + found.model(data.x)
    squares = problem.speed(data.x) * data.mean((outcome - centre[data.row]) ** 2)
    variance = equation.solve(family, squares)
    u = problem.solution(found.model)
    return found.model, Solved(u, found.mean, variance.mean, residual, spread)


def _learn(problem: Problem) -> tuple[Model, Solved, Solved | None]:
    """The fit to verify, and the fit to report. A spline is fitted twice, with different boxes
    and knots. The finer fit is reported, and the coarser is returned to measure its error."""
    settings, rng, d = problem.task.settings, problem.task.rng, problem.frame.d
    for finer in (1, tuning.FINER):
        family = family_for(problem.frame, settings, rng, finer)
        v, first = _fit(problem, family)
        if family.hidden:
            return v, first, None
        if first.residual < tuning.ACCURATE or d > 1 or isinstance(problem.chain, Opaque):
            break
    wider, share = replace(problem, frame=problem.frame.widened()), second_fit(d)
    second = _fit(wider, family_for(wider.frame, settings, rng, finer * share), share)[1]
    return (v, second, first) if share > 1 else (v, first, second)


def _plot(problem: Problem, u: Function, mean: float) -> Plot:
    chain, frame = problem.chain, problem.frame
    caption, extra = "The learned solution of Poisson's equation, an estimate.", []
    if not chain.bounded:
        usual = np.quantile(problem.pilot.states, tuning.PLOT_QUANTILES, axis=1).T
        seen = np.hstack([usual, chain.columns(problem.question.at)])
        frame = Frame.of(frame.axes, seen.min(axis=1), seen.max(axis=1))
    if frame.d == 1:
        (line,), x = slice_states(frame, tuning.PLOT_STATES)
        x = np.hstack([first_states(chain, problem.question, 1, problem.task.rng), x])
        totals = problem.totals(x, tuning.PLOT_PATHS, mean)
        gains = totals[1:] - totals[0]
        error = gains.std(axis=1) / np.sqrt(tuning.PLOT_PATHS - 1)
        caption += " The points are differences in total reward, simulated with common noise."
        extra.append(
            Curve("simulation (estimate)", line, gains.mean(axis=1), "points", error=error)
        )
    return picture("solution", caption, U, frame, {"learned u (estimate)": u}, tuple(extra))


def conclude(
    problem: Problem, v: Model | TableWitness, mean: float, answer: PoissonResult
) -> Proposal:
    """Seek the evidence for a bracket. `v` is the learned solution, and `mean` its mean."""
    if (u := answer.function) is not None:
        average = mean if answer.mean.estimate is None else answer.mean.estimate
        answer = replace(answer, plots=guarded("solution", lambda: _plot(problem, u, average)))
    try:
        section, facts, size = evidence.gather(problem, v, mean)
    except NotCertified as failure:
        return Proposal(answer.failing(failure))
    return Proposal(replace(answer, scale=size), section, facts)


@reproducible()
def solve(chain: Chain, question: Poisson, task: Task) -> Proposal:
    problem = prepare(chain, question, task, smoothing=True)
    with runtime.share_of_time(TRAINING_SHARE):
        v, first, second = _learn(problem)
    with runtime.share_of_time(1.0 if task.obstacle else ESTIMATE_SHARE):
        answer = estimates(problem, first, second)
    label = "Root-mean-square residual in training, relative to the reward's spread"
    answer = replace(answer, facts=((label, f"{first.residual:.2g}"),))
    return conclude(problem, v, first.mean, answer)
