"""The evidence for a passage bracket: a Lyapunov function, and bounds on the residual."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from certify.core import Floats, NotCertified, runtime
from certify.core.evidence import Drift, StoredWitness
from certify.core.graph import ONE, Node
from certify.core.theorems import passage as theorems
from certify.core.theorems.residuals import Side
from certify.core.witnesses import TableWitness
from certify.learn.family import Family, Model
from certify.learn.linear import Equation
from certify.learn.transitions import Transitions
from certify.questions import sides
from certify.questions.passage import tuning
from certify.questions.passage.problem import Problem
from certify.search.attempt import Attempt
from certify.search.cover import Goal


@dataclass(frozen=True)
class Evidence:
    lyapunov: Drift
    residuals: list[sides.Proven]
    closing: Node
    facts: list[tuple[str, str]]


class Trapped(NotCertified):
    """The chain seems not to stop from some state, which discredits an estimate too."""


def _lyapunov(
    problem: Problem, family: Family, data: Transitions, demand: Node
) -> tuple[TableWitness, Attempt]:
    """The least Lyapunov function w solves a linear equation. If that solution is too rough to
    fit and verify, a second try fits a larger and smoother w."""
    slack = tuning.DRIFT_SLACK_ON_A_LINE if problem.frame.d == 1 else tuning.DRIFT_SLACK
    for weight in (1.0 if problem.enclosed else tuning.UNBOUNDED_WEIGHT, tuning.RETRY_WEIGHT):
        runtime.current().progress("training a Lyapunov function")
        if weight == tuning.RETRY_WEIGHT and problem.frame.d == 1:
            x = np.hstack([data.x, problem.frame.points(tuning.RETRY_STATES, problem.task.rng)])
            data = problem.transitions(
                x[:, problem.running(x)], (demand,), tuning.RETRY_NEXT_STATES
            )
        equation, need = Equation(data, data.terms[1]), 1 + data.mean(data.terms[2])
        found = (
            equation.solve(family, need)
            if weight == 1
            else equation.dominate(family, need, weight, tuning.DRIFT_TOLERANCE)
        )
        w = found.model.freeze(least=0.0)
        inequality = theorems.lyapunov_inequality(problem.chain, problem.question, w)
        attempt = problem.task.attempt(
            inequality, [Goal(slack - 1, slack, hopeless=0.0)], tuning.DRIFT_EFFORT
        )
        if attempt.bounds[0] < 0:
            return w, attempt
    state = problem.frame.snap(attempt.found.worst.anchor)
    failure = attempt.failure(
        "no Lyapunov function was verified: its drift is not shown to be negative",
        problem.chain,
        None if problem.enclosed else "Give a `region` that holds the states that matter.",
    )
    at = problem.chain.columns(problem.question.at)
    usual = problem.follow(
        at[:, problem.running(at)][:, :1].repeat(tuning.TRAP_PATHS, axis=1),
        tuning.TRAP_BUDGET / tuning.TRAPPED,
    )
    if problem.running(state).all() and not usual.unfinished.any():
        paths = problem.follow(state.repeat(tuning.TRAP_PATHS, axis=1), tuning.TRAP_BUDGET)
        if paths.unfinished.any() and not runtime.current().expired:
            raise Trapped(
                f"{failure}, and simulated paths from there had not stopped after "
                f"{paths.steps.max():,.0f} steps, so u may be infinite"
            )
    raise failure


def gather(problem: Problem, v: Model | TableWitness, values: Floats) -> Evidence:
    """`v` is the learned solution, and `values` its estimates at the states asked for."""
    chain, question, task = problem.chain, problem.question, problem.task
    demand = theorems.demand(chain, question)
    family = sides.spline_family(v, problem.frame, task)
    data = problem.transitions(problem.states(family, beyond=True), (demand,))
    equation, reward = Equation(data, data.terms[1]), data.mean(data.terms[0])
    with runtime.share_of_time(tuning.LYAPUNOV_SHARE):
        w, drift = _lyapunov(problem, family, data, demand)
    e = -drift.bounds[0]

    at = chain.columns(question.at)
    live = problem.running(at)
    times = theorems.brackets(chain, question, w.at(chain.axes, chain.x), at).high[live]
    ratios = np.abs(values[live]) / np.maximum(times, 1)
    scale = (
        float(ratios[ratios > 0].min()) if (ratios > 0).any() else sides.root_mean_square(reward)
    )
    cheap_cells = problem.frame.d == 1 or chain.integer.all()
    scale = max(scale, 1e-9 * np.abs(reward).max(), 1e-100)
    divisor = tuning.TIGHT_DIVISOR if cheap_cells else tuning.LOOSE_DIVISOR
    slack = scale * e * tuning.WIDTH * question.precision / divisor
    plans = sides.two_sided(v)
    if not problem.enclosed:
        plans = list(sides.one_sided(equation, family, reward, slack)) if cheap_cells else []

    with runtime.share_of_time(tuning.RESIDUAL_SHARE):
        active = ONE - question.until
        proven, _ = sides.prove(
            chain,
            plans,
            theorems.drift_terms(chain, question),
            active,
            0.0,
            slack,
            task,
            (1.0 if cheap_cells else tuning.LOOSE_EFFORT) / max(len(plans), 1),
            theorems.clock(chain, question),
        )
    known = {
        side: Side(item.witness, bound)
        for item in proven
        for side, bound in zip(item.record.sides, item.attempt.bounds, strict=True)
    }
    return Evidence(
        Drift(witness=StoredWitness.of(w), proof=drift.proof()),
        proven,
        theorems.envelope(chain, question, w, e, known),
        [("Lyapunov function", f"{w.describe()}; {drift.describe()}"), *(p.fact() for p in proven)],
    )
