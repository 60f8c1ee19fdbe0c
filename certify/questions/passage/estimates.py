"""Estimates at the states asked for: the learned solution, checked against simulation."""

from __future__ import annotations

import numpy as np

from certify.case.opaque import Opaque
from certify.core import Floats, memory, runtime
from certify.core.model import enclosure, support_of
from certify.core.theorems.passage import plain_range, transition
from certify.questions.passage import tuning
from certify.questions.passage.excursions import Excursions
from certify.questions.passage.problem import Problem
from certify.questions.passage.result import PassageResult
from certify.questions.pictures import Function
from certify.questions.tuning import LONGEST_EFFECT
from certify.results import Estimate
from certify.simulation.estimates import (
    MAY_BE_INFINITE,
    Doubt,
    Finding,
    checked,
    measured,
    refitted,
    refutes,
    reported,
    settled,
    supported,
    within,
)
from certify.simulation.rare import RareDraws
from certify.simulation.samples import sample_mean
from certify.simulation.stepper import Stepper
from certify.simulation.ties import rounding_decides


def _trapped(paths: Excursions) -> bool:
    stopped = paths.steps[~paths.unfinished]
    return bool(
        len(stopped) >= tuning.TRIAL_PATHS / 2
        and paths.steps.max() > tuning.TRAPPED * stopped.max()
    )


def _finding(problem: Problem, state: Floats, paths: Excursions) -> Finding:
    if not paths.unfinished.any():
        return sample_mean(paths.reward)
    if not paths.steps.any():
        return Doubt.of_length(f"no path from {problem.chain.place(state[:, 0])} had taken a step")
    return Doubt.of_length(
        f"{paths.unfinished.sum():,} of {len(paths.steps):,} simulated paths from "
        f"{problem.chain.place(state[:, 0])} had not stopped after {paths.steps.max():,.0f} steps"
        + MAY_BE_INFINITE
    )


def _simulate(
    problem: Problem, state: Floats, learned: Estimate | None, budget: float
) -> tuple[Finding, Excursions]:
    """From few paths if those confirm the learned value, and otherwise from as many as a
    `budget` of steps allows."""
    runtime.current().progress(f"simulating from {problem.chain.place(state[:, 0])}")
    paths = problem.follow(state.repeat(tuning.TRIAL_PATHS, axis=1), budget)
    found = _finding(problem, state, paths)
    for most in (tuning.CHECK_PATHS, tuning.MOST_PATHS):
        count = int(min(budget / paths.steps.mean(), most, memory.columns_at_once(len(state))))
        if paths.unfinished.any() or count < 2 * len(paths.steps):
            break
        more = problem.follow(state.repeat(count, axis=1), tuning.OVERRUN * budget)
        if more.unfinished.any() and runtime.current().expired:
            break
        paths, found = more, _finding(problem, state, more)
        if settled(found, learned, tuning.ESTIMATE_AIM):
            break
    return found, paths


def _rare_draws(problem: Problem, states: Floats) -> RareDraws:
    stepper = Stepper(problem.chain, transition(problem.chain, problem.question))

    def effect(x: Floats, forced: Floats, usual: Floats) -> Floats:
        y, (g, h) = stepper(x, forced)
        live = np.flatnonzero(h > 0)
        g[live] += h[live] * problem.follow(y[:, live], LONGEST_EFFECT * len(live)).reward
        return np.asarray(g)

    return RareDraws.force(problem.chain, states, effect, problem.task.rng)


def _plain_ranges(problem: Problem) -> tuple[float, float, bool]:
    """The range of u that the sign of the rewards gives, and whether no discount exceeds 1."""
    chain, question = problem.chain, problem.question
    if isinstance(chain, Opaque):
        return -np.inf, np.inf, True
    terms = [question.reward, question.final, question.discount]
    low, high = enclosure(terms, support_of(chain))
    least, most = 0.0 if low[:2].min() >= 0 else -np.inf, 0.0 if high[:2].max() <= 0 else np.inf
    lowest, highest = plain_range(chain, question)
    return max(least, lowest), min(most, highest), bool(high[2] <= 1)


def estimates(
    problem: Problem,
    u: Function,
    second: Function | None = None,
    residual: float = 0.0,
    as_learned: bool = False,
) -> PassageResult:
    """`second` is another fit, which measures the error of u. Without it the values come from
    simulation or, with `as_learned`, are u's own with their distance from simulation."""
    chain, question, task = problem.chain, problem.question, problem.task
    at = chain.columns(question.at)
    values, live = u(at).tolist(), np.flatnonzero(problem.running(at))
    found: list[Finding] = [Estimate(value, 0.0) for value in values]
    wrong, scale = False, 0.0
    if len(live):
        terms = [question.reward, question.final, question.discount]
        tie = rounding_decides(chain, terms, at[:, live], task.rng, 1 - question.until)
        rare, (least, most, shrinks) = _rare_draws(problem, at[:, live]), _plain_ranges(problem)
        steps = tuning.ESTIMATE_BUDGET * task.settings.effort / problem.step_cost
        steps *= min(1, tuning.FULL_STATES / len(live))
    for k in live:
        if tie:
            found[k], wrong = tie, True
            continue
        state, learned = at[:, [k]], None
        if second is not None:
            learned = refitted(values[k], float(second(state)[0]), residual)
        simulated, paths = _simulate(problem, state, learned, steps)
        size = float(np.abs(paths.reward).mean())
        own = checked(learned, simulated, shrinks and not _trapped(paths))
        own = measured(values[k], simulated) if as_learned else own
        if own is not learned:  # unlike training, simulation can miss rare draws
            own = rare.widen(own, 1, paths.steps.sum(), paths.steps.mean())
        found[k] = within(supported(own, size), least, most)
        wrong |= isinstance(found[k], Doubt) or refutes(simulated, values[k], size)
        scale = max(scale, size)
    doubts = [own for own in found if isinstance(own, Doubt)]
    empty = bool(doubts) and len(doubts) == len(live)
    return PassageResult(
        grade="none" if empty else "estimate",
        reason=f"u has no estimate: {doubts[0].reason}" if empty else None,
        advice=doubts[0].advice if empty else None,
        values=tuple(map(reported, found, question.at)),
        scale=scale,
        function=None if wrong else u,
    )
