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
from certify.questions.passage.evidence import WIDTH
from certify.questions.passage.problem import Problem
from certify.results import Value

_STEPS = 6e7  # of all the paths from one state, at effort 1
_STEPS_A_SECOND = 3e6  # a cautious figure, for keeping to a time limit
_LONGEST, _MOST_BLOCKS = 10**5, 10**4
_MARGIN = 1.45  # the stated half-width over the test's own, so that fresh draws confirm it


def _plan(
    problem: Problem,
    closing: Node,
    index: int,
    value: float,
    doubt: float,
    width: float,
    budget: float,
) -> Simulation | None:
    """A test of value +- half the width aimed at, if that would narrow a bracket of this width."""
    chain, question, task = problem.chain, problem.question, problem.task
    state = question.at[index]
    lengths = problem.follow(chain.columns([state]).repeat(4096, axis=1), budget / 8).steps
    most = min(int(budget / (lengths.mean() * BLOCK)), _MOST_BLOCKS)
    if most < 1:
        return None
    ladder = np.ceil(np.quantile(lengths, 0.99) * 1.4 ** np.arange(8)).clip(1, _LONGEST)
    for steps in ladder.astype(int).tolist():
        paths = paths_from(chain, question, closing, steps, index)
        pilot = paths.payoffs(8192, task.rng)
        blur = float(np.mean(pilot.high - pilot.low))
        if blur <= 0.02 * WIDTH * abs(value) and (steps >= lengths.max() or width < abs(value)):
            break
    reach = paths.payoffs(1, None)
    logarithm = math.log(4 * LOOKS * 2 * len(question.at) / (1 - task.settings.confidence))
    counts = BLOCK * np.arange(1, most + 1)
    halves = _MARGIN * float(pilot.anchor.std()) * np.sqrt(2 * logarithm / counts) + blur + doubt
    halves += 7 * float(reach.high[0] - reach.low[0]) * logarithm / (3 * counts)
    if not 2 * halves[-1] < 0.7 * width:
        return None
    k = int(np.argmax(halves <= max(WIDTH * abs(value) / 2, halves[-1])))
    bounds = [float(value + halves[k]), float(halves[k] - value)]
    return Simulation(
        index=index,
        steps=steps,
        blocks=k + 1,
        proof=Proof(method="sampling", cover=[], bounds=bounds),
    )


def simulations(problem: Problem, closing: Node, values: Sequence[Value]) -> list[Simulation]:
    """Paths cost the grade `proved`, so a bracket that is nearly narrow enough is left alone."""
    chain, question, settings = problem.chain, problem.question, problem.task.settings
    found = brackets(chain, question, closing, chain.columns(question.at))
    wide = [
        (k, value.estimate, value.error or 0.0, width)
        for k, (value, width) in enumerate(zip(values, found.high - found.low, strict=True))
        if value.estimate is not None and width > 2 * WIDTH * abs(value.estimate)
    ]
    if settings.grade == "proved" or not wide:
        return []
    affordable = runtime.current().seconds_left * _STEPS_A_SECOND / len(wide)
    budget = min(_STEPS * settings.effort, affordable)
    return [plan for entry in wide if (plan := _plan(problem, closing, *entry, budget))]
