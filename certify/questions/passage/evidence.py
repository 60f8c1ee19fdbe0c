"""The evidence for a passage bracket: a Lyapunov function, and bounds on the residual."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from certify.core import Floats, NotCertified, runtime
from certify.core.evidence import Drift, StoredWitness
from certify.core.graph import ONE, Node, Table
from certify.core.theorems import passage as theorems
from certify.core.theorems.relative import Ends
from certify.core.theorems.residuals import Side
from certify.core.witnesses import TableWitness
from certify.learn.family import Family, Model
from certify.learn.linear import Equation
from certify.learn.transitions import Transitions
from certify.questions import sides
from certify.questions.passage import tuning
from certify.questions.passage.advice import in_logarithms
from certify.questions.passage.problem import Problem
from certify.search.attempt import Attempt
from certify.search.cover import Goal


@dataclass(frozen=True)
class Evidence:
    lyapunov: Drift
    residuals: list[sides.Proven]
    ends: Ends
    facts: list[tuple[str, str]]


class Trapped(NotCertified):
    """The chain seems not to stop from some state, which discredits an estimate too."""


def _advice(problem: Problem, state: Floats) -> str | None:
    """What may help a drift that fails at this state. A `region` only moves the box on which the
    function is trained, so it cannot help within that box, or very far from it."""
    chain, frame = problem.chain, problem.frame
    if problem.enclosed:
        return None
    past = float((frame.distances(state)[:, 0] / np.maximum(frame.high - frame.low, 1e-100)).max())
    if 0 < past < tuning.REGION_REACH:
        verb = (
            "Give a `region` that holds"
            if problem.question.region is None
            else "Widen `region` to hold"
        )
        return f"{verb} that state."
    return (
        " ".join(in_logarithms(chain)) or "If the chain has natural bounds, put them in the model."
    )


def _concave(w: TableWitness) -> TableWitness:
    """A concave function of a bounded w, with slopes from 2 down to 1. By Jensen's inequality it
    gains drift wherever a step spreads w widely, which is where a cover loses most."""
    values = w.values.values
    return replace(w, values=Table(values * (2 - values / (2 * values.max() or 1))))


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
        if weight == tuning.RETRY_WEIGHT and not problem.enclosed and not any(w.tail):
            w = _concave(w)
        inequality = theorems.lyapunov_inequality(problem.verified, problem.question, w)
        attempt = problem.task.attempt(
            inequality, [Goal(slack - 1, slack, hopeless=0.0)], tuning.DRIFT_EFFORT
        )
        if attempt.bounds[0] < 0:
            return w, attempt
    state = attempt.worst(problem.chain)
    failure = attempt.failure(
        "no Lyapunov function was verified: its drift is not shown to be negative",
        problem.chain,
        _advice(problem, state),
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
    chain, question, task = problem.verified, problem.question, problem.task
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
        theorems.lyapunov_ends(chain, question, w, e, known),
        [("Lyapunov function", f"{w.describe()}; {drift.describe()}"), *(p.fact() for p in proven)],
    )
