"""Plans for narrowing a bracket at single states, by paths simulated in intervals."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from certify.core import runtime
from certify.core.engines import BLOCK, LOOKS
from certify.core.evidence import Proof
from certify.core.graph import Node
from certify.core.theorems.passage import Simulation, brackets, paths_from
from certify.questions.passage import tuning
from certify.questions.passage.problem import Problem
from certify.results import Value


def _plan(
    problem: Problem,
    closing: Node,
    index: int,
    value: float,
    error: float,
    width: float,
    budget: float,
) -> Simulation | None:
    """A test of value +- half the width aimed at, if that would narrow a bracket of this width."""
    chain, question, task = problem.chain, problem.question, problem.task
    state = question.at[index]
    lengths = problem.follow(
        chain.columns([state]).repeat(tuning.LENGTH_PATHS, axis=1), budget * tuning.LENGTH_SHARE
    ).steps
    most = min(int(budget / (lengths.mean() * BLOCK)), tuning.MOST_BLOCKS)
    if most < 1:
        return None
    ladder = np.ceil(
        np.quantile(lengths, tuning.FIRST_CUT) * tuning.CUT_GROWTH ** np.arange(tuning.CUTS)
    ).clip(1, tuning.LONGEST_PATH)
    for steps in ladder.astype(int).tolist():
        paths = paths_from(chain, question, closing, steps, index)
        pilot = paths.payoffs(tuning.PAYOFF_PATHS, task.rng)
        payoff_width = float(np.mean(pilot.high - pilot.low))
        if payoff_width <= tuning.CUT_ERROR * tuning.WIDTH * question.precision * abs(value) and (
            steps >= lengths.max() or width < abs(value)
        ):
            break
    reach = paths.payoffs(1, None)
    logarithm = math.log(4 * LOOKS * 2 * len(question.at) / (1 - task.settings.confidence))
    counts = BLOCK * np.arange(1, most + 1)
    halves = (
        tuning.MARGIN * float(pilot.anchor.std()) * np.sqrt(2 * logarithm / counts)
        + payoff_width
        + error
    )
    # The second term of the empirical Bernstein bound, from the range of the payoff.
    halves += 7 * float(reach.high[0] - reach.low[0]) * logarithm / (3 * counts)
    if not 2 * halves[-1] < tuning.NARROWED * width:
        return None
    k = int(
        np.argmax(halves <= max(tuning.WIDTH * question.precision * abs(value) / 2, halves[-1]))
    )
    bounds = [float(value + halves[k]), float(halves[k] - value)]
    return Simulation(
        index=index,
        steps=steps,
        blocks=k + 1,
        proof=Proof(method="sampling", cover=[], bounds=bounds),
    )


def wide(
    problem: Problem, closing: Node, values: Sequence[Value]
) -> list[tuple[int, float, float, float]]:
    """The position, estimate, error and width of each state whose bracket is wide."""
    chain, question = problem.chain, problem.question
    found = brackets(chain, question, closing, chain.columns(question.at))
    return [
        (k, value.estimate, value.error or 0.0, width)
        for k, (value, width) in enumerate(zip(values, found.high - found.low, strict=True))
        if value.estimate is not None
        and width > tuning.WIDE * tuning.WIDTH * question.precision * abs(value.estimate)
    ]


def simulations(problem: Problem, closing: Node, values: Sequence[Value]) -> list[Simulation]:
    """A plan for each state whose bracket is wide and can be narrowed."""
    settings, states = problem.task.settings, wide(problem, closing, values)
    if settings.grade == "proved" or not states:
        return []
    affordable = runtime.current().seconds_left * tuning.STEPS_A_SECOND / len(states)
    budget = min(tuning.INTERVAL_BUDGET * settings.effort, affordable)
    return [plan for entry in states if (plan := _plan(problem, closing, *entry, budget))]
