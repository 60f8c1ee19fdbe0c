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
from certify.questions.passage.problem import Problem
from certify.search.attempt import Attempt
from certify.search.cover import Goal

WIDTH = 0.009  # the relative width aimed at
_DENSE = 8192
_TRAP_WORK = (
    5e6  # steps of the paths that look for a trap; from `at`, paths must be 20 times shorter
)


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
    """The least w solves an equation. Where that is too rough to fit, a larger w will do."""
    slack = 0.1 if problem.frame.d == 1 else 0.3
    for tight in (1.0, 1e-4) if problem.enclosed else (1e-2, 1e-4):
        runtime.current().progress("training a Lyapunov function")
        if tight < 1e-3 and problem.frame.d == 1:  # closer states, to find where the equation jumps
            x = np.hstack([data.x, problem.frame.points(_DENSE, problem.task.rng)])
            data = problem.transitions(x[:, problem.running(x)], (demand,), 96)
        equation, need = Equation(data, data.terms[1]), 1 + data.mean(data.terms[2])
        found = (
            equation.solve(family, need)
            if tight == 1
            else equation.dominate(family, need, tight, 0.2)
        )
        w = found.model.freeze(least=0.0)
        inequality = theorems.lyapunov_inequality(problem.chain, problem.question, w)
        attempt = problem.task.attempt(inequality, [Goal(slack - 1, slack, hopeless=0.0)], 0.7)
        if attempt.bounds[0] < 0:
            return w, attempt
    state = problem.frame.snap(attempt.found.worst.anchor)
    failure = attempt.failure(
        "no Lyapunov function was verified: its drift is not shown to be negative",
        problem.chain,
        None if problem.enclosed else "Give a `region` that holds the states that matter.",
    )
    at = problem.chain.columns(problem.question.at)
    usual = problem.follow(at[:, problem.running(at)][:, :1].repeat(32, axis=1), _TRAP_WORK / 20)
    if problem.running(state).all() and not usual.unfinished.any():
        paths = problem.follow(state.repeat(32, axis=1), _TRAP_WORK)
        if paths.unfinished.any() and not runtime.current().expired:
            raise Trapped(
                f"{failure}, and simulated paths from there had not stopped after "
                f"{paths.steps.max():,.0f} steps, so u may be infinite"
            )
    raise failure


def gather(problem: Problem, v: Model | TableWitness, values: Floats) -> Evidence:
    """`v` is the learned solution, and `values` its estimates at the states asked for."""
    chain, question, task = problem.chain, problem.question, problem.task
    g, h = theorems.transition(chain, question)
    demand = theorems.demand(chain, question)
    family = sides.helper_family(v, problem.frame, task)
    data = problem.transitions(problem.states(family, beyond=True), (demand,))
    equation, reward = Equation(data, data.terms[1]), data.mean(data.terms[0])
    with runtime.share_of_time(0.5):
        w, drift = _lyapunov(problem, family, data, demand)
    e = -drift.bounds[0]

    at = chain.columns(question.at)
    live = problem.running(at)
    times = theorems.brackets(chain, question, w.at(chain.axes, chain.x), at).high[live]
    ratios = np.abs(values[live]) / np.maximum(times, 1)
    scale = float(ratios[ratios > 0].min()) if (ratios > 0).any() else sides.typical_size(reward)
    simple = problem.frame.d == 1 or chain.integer.all()
    slack = max(scale, 1e-9 * np.abs(reward).max(), 1e-100) * e * WIDTH / (2.1 if simple else 0.5)
    plans = sides.two_sided(v)
    if not problem.enclosed:
        plans = sides.one_sided(equation, family, reward, slack) if simple else []

    with runtime.share_of_time(0.7):
        active = ONE - question.until
        proven, _ = sides.prove(
            chain,
            plans,
            (g, h),
            active,
            0.0,
            slack,
            task,
            (1.0 if simple else 0.1) / max(len(plans), 1),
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
