"""The evidence for a bracket on the mean: residual bounds, and Foster's drift."""

from __future__ import annotations

import numpy as np

from certify.core import runtime
from certify.core.evidence import Drift, StoredWitness, stored_domain
from certify.core.graph import ONE
from certify.core.theorems import poisson as theorems
from certify.core.witnesses import TableWitness
from certify.learn.family import Family, Model
from certify.learn.linear import Equation
from certify.questions import sides
from certify.questions.poisson import tuning
from certify.questions.poisson.problem import Problem
from certify.search.cover import Goal


def _foster(problem: Problem, equation: Equation, family: Family, size: float) -> Drift | None:
    """A drift towards the middle of the frame that outweighs a reward of about `size`."""
    runtime.current().progress("training Foster's function")
    frame, data = problem.frame, equation.data
    offset = np.abs(frame.unit(data.x) - frame.unit(frame.centre[:, None])).max(axis=0)
    pull = tuning.PULL * size * np.clip((offset - tuning.PULL_FROM) / tuning.PULL_RAMP, 0, 1)
    demand = data.mean(np.abs(data.terms[0])) + pull
    z = equation.dominate(family, demand, tuning.FOSTER_WEIGHT, size / 2).model.freeze()
    inequality = theorems.foster_inequality(problem.chain, problem.reward, z)
    goals = [Goal(-size / 10, size / 2, hopeless=0.0), Goal(1e100, 1e100)]
    attempt = problem.task.attempt(inequality, goals, tuning.FOSTER_EFFORT)
    usable = attempt.bounds[0] < 0 and np.isfinite(attempt.bounds).all()
    return Drift(witness=StoredWitness.of(z), proof=attempt.proof()) if usable else None


def gather(
    problem: Problem, v: Model | TableWitness, mean: float
) -> tuple[theorems.PoissonSection, list[tuple[str, str]], float]:
    """The section, facts about it, and the reward's typical size. `v` is the learned solution and
    `mean` its estimate."""
    chain, task = problem.chain, problem.task
    task.require_cells(chain)
    typical = problem.transitions(problem.pilot.pick(tuning.SIZE_STATES, task.rng))
    size = float(typical.mean(np.abs(typical.terms[0])).mean()) or tuning.NO_REWARD
    dimensions = problem.frame.d + sum(not noise.law.discrete for noise in chain.noise)
    slack = (
        max(abs(mean), size * tuning.LEAST_MEAN)
        * tuning.WIDTH
        * problem.question.precision
        / 2
        * tuning.WIDTH_SHARES.get(dimensions, 1)
    )
    plans, foster = sides.two_sided(v), None
    if not chain.bounded:
        family = sides.spline_family(v, problem.frame, task)
        equation = problem.equation(family, beyond=True)
        plans = sides.one_sided(equation, family, equation.data.mean(equation.data.terms[0]), slack)
    with runtime.share_of_time(1.0 if chain.bounded else tuning.RESIDUAL_SHARE):
        proven, failed = sides.prove(
            chain, plans, (problem.reward, ONE), ONE, mean, slack, task, 1 / len(plans)
        )
    if failed:
        raise failed[0].failure("no finite bound was found on reward + Pv - v", chain)
    if not chain.bounded:
        foster = _foster(problem, equation, family, size)
    section = theorems.PoissonSection(
        grade="statistical",
        domain=stored_domain(chain),
        reward=task.write(problem.question.reward),
        ahead=problem.ahead,
        residuals=[item.record for item in proven],
        foster=foster,
    )
    return section, [item.fact() for item in proven], size
