"""The evidence for a passage bracket: a Lyapunov function, residual bounds, and simulated paths."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from certify import runtime
from certify.arrays import Floats
from certify.certificate import passage as theorems
from certify.certificate.records import Drift, Proof, StoredWitness
from certify.certificate.residuals import Side
from certify.chain.graph import ONE, Node
from certify.errors import NotCertified
from certify.interval.box import Box
from certify.learn.family import Family, Model
from certify.learn.linear import Equation
from certify.learn.trainer import family_for
from certify.learn.transitions import Transitions
from certify.questions import sides
from certify.questions.passage.problem import Problem
from certify.questions.work import Attempt, columns
from certify.verify.paths import BLOCK, Paths
from certify.verify.search import Goal
from certify.verify.witness import Witness

WIDTH = 0.009  # the relative width aimed at
_DENSE = 8192
_PATH_STEPS = 6e7  # for one state, at effort 1
_MARGIN = 1.45  # the stated half-width over the test's own, so that fresh draws confirm it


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
) -> tuple[Witness, Attempt]:
    """The least w solves an equation. Where that solution is too rough to fit, a larger w will do."""
    slack = 0.05 if problem.frame.d == 1 else 0.3
    for tight in (1.0, 1e-4) if problem.enclosed else (1e-2, 1e-4):
        runtime.current().progress("training a Lyapunov function")
        if tight < 1e-3 and problem.frame.d == 1:  # closer states, to find where the equation jumps
            x = np.hstack([data.x, problem.frame.points(_DENSE, problem.work.rng)])
            data = problem.transitions(x[:, problem.running(x)], (demand,), 96)
        equation, need = Equation(data, data.terms[1]), 1 + data.mean(data.terms[2])
        found = (
            equation.solve(family, need)
            if tight == 1
            else equation.dominate(family, need, tight, 0.2)
        )
        w = found.model.freeze(least=0.0)
        inequality = theorems.lyapunov_inequality(problem.chain, problem.question, w)
        attempt = problem.work.attempt(inequality, [Goal(slack - 1, slack, hopeless=0.0)], 0.7)
        if attempt.bounds[0] < 0:
            return w, attempt
    state = problem.frame.snap(attempt.found.worst.anchor)
    where = f"no Lyapunov function was verified: its drift is not shown to be negative near {problem.chain.place(state[:, 0])}"
    if (
        problem.running(state).all()
        and problem.follow(state.repeat(32, axis=1), 5e6).unfinished.any()
    ):
        raise Trapped(f"{where}, and simulated paths from there do not stop, so u may be infinite")
    raise NotCertified(
        where, "Raise `--effort`, or give a `region` that holds the states that matter."
    )


def gather(problem: Problem, v: Model | Witness, values: Floats) -> Evidence:
    """`v` is the learned solution, and `values` its estimates at the states asked for."""
    chain, question, work = problem.chain, problem.question, problem.work
    g, h = theorems.transition(chain, question)
    demand = theorems.demand(chain, question)
    family = (
        v.family if isinstance(v, Model) else family_for(problem.frame, work.settings, work.rng)
    )
    data = problem.transitions(problem.states(family, beyond=True), (demand,))
    equation, reward = Equation(data, data.terms[1]), data.mean(data.terms[0])
    with runtime.share_of_time(0.5):
        w, drift = _lyapunov(problem, family, data, demand)
    e = -drift.bounds[0]

    at = columns(chain, question.at)
    live = problem.running(at)
    times = theorems.brackets(chain, question, w.at(chain.axes, chain.x), at).high[live]
    ratios = np.abs(values[live]) / np.maximum(times, 1)
    scale = float(ratios[ratios > 0].min()) if (ratios > 0).any() else sides.typical_size(reward)
    simple = problem.frame.d == 1 or chain.integer.all()
    slack = max(scale, 1e-9 * np.abs(reward).max(), 1e-100) * e * WIDTH / (2.1 if simple else 0.5)
    plans = sides.two_sided(v)
    if not problem.enclosed:
        plans = sides.one_sided(equation, family, reward, slack) if simple else []

    def residual(witness: Witness) -> Node:
        return theorems.residual(chain, g, h, witness)

    with runtime.share_of_time(0.7):
        active = ONE - question.until
        proven = sides.prove(
            chain,
            plans,
            residual,
            active,
            0.0,
            slack,
            work,
            (1.0 if simple else 0.1) / max(len(plans), 1),
        )
    known = {
        side: Side(item.record.witness.load(), bound)
        for item in proven
        for side, bound in zip(item.record.sides, item.attempt.bounds, strict=True)
    }
    return Evidence(
        Drift(witness=StoredWitness.of(w), proof=drift.proof()),
        proven,
        theorems.envelope(chain, question, w, e, known),
        [("Lyapunov function", f"{w.describe()}; {drift.describe()}"), *(p.fact() for p in proven)],
    )


def _simulation(
    problem: Problem, closing: Node, index: int, bracket: Box, value: float, doubt: float
) -> theorems.Simulation | None:
    """Plan a test of value +- half the width aimed at, if that would narrow the bracket."""
    chain, question, work = problem.chain, problem.question, problem.work
    state = question.at[index]
    lengths = problem.follow(columns(chain, [state]).repeat(4096, axis=1), 2e7).steps
    for steps in np.ceil(np.quantile(lengths, 0.99) * 1.4 ** np.arange(8)).astype(int).tolist():
        paths = Paths(chain, question, closing, min(steps, 10**5))
        pilot = paths.payoffs(state, 8192, work.rng)
        blur = float(np.mean(pilot.high - pilot.low))
        if (
            (blur <= 0.02 * WIDTH * abs(value)
            and steps >= lengths.max())
            or (blur <= 0.02 * WIDTH * abs(value)
            and np.ptp(bracket) < abs(value))
        ):
            break
    reach = paths.payoffs(state, 1, None)
    span, deviation = float(reach.high[0] - reach.low[0]), float(pilot.anchor.std())
    logarithm = math.log(2 * 4 * 4 * len(question.at) / (1 - work.settings.confidence))
    most = int(_PATH_STEPS * work.settings.effort / (lengths.mean() * BLOCK))
    paths_counts = BLOCK * np.arange(1, min(most, 10**4) + 1)
    halves = _MARGIN * deviation * np.sqrt(2 * logarithm / paths_counts)
    halves += 7 * span * logarithm / (3 * paths_counts) + blur + doubt
    if not len(halves) or not 2 * halves[-1] < 0.7 * float(bracket.high - bracket.low):
        return None
    k = int(np.argmax(halves <= max(WIDTH * abs(value) / 2, halves[-1])))
    proof = Proof(
        method="sampling", cover=[], bounds=[float(value + halves[k]), float(halves[k] - value)]
    )
    return theorems.Simulation(index=index, steps=min(steps, 10**5), blocks=k + 1, proof=proof)


def simulations(
    problem: Problem, closing: Node, values: Floats, doubts: Floats
) -> list[theorems.Simulation]:
    """Paths for each state whose bracket is wide. They cost the grade `proved`, so a bracket that is
    nearly narrow enough is left alone. `doubts` bound the errors of the estimates `values`."""
    chain, question = problem.chain, problem.question
    found = theorems.brackets(chain, question, closing, columns(chain, question.at))
    wide = np.flatnonzero(found.high - found.low > 2 * WIDTH * np.abs(values))
    if problem.work.settings.grade == "proved" or runtime.current().expired:
        return []
    plans = [
        _simulation(problem, closing, k, found.columns(k), values[k], doubts[k])
        for k in wide.tolist()
    ]
    return [plan for plan in plans if plan]
