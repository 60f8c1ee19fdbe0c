"""Plans the test of the law of T: how many paths in intervals, and how long."""

from __future__ import annotations

import math

import numpy as np

from certify.core import runtime
from certify.core.engines.paths.times import BLOCK, Times, clocked
from certify.core.model import Chain, State
from certify.core.theorems.paths import stopping
from certify.core.theorems.stopping import LawKeys, Passage
from certify.questions.passage.law import tuning
from certify.questions.passage.law.samples import Sample
from certify.questions.task import Task
from certify.results.answers import Rows
from certify.search.proofs import open_proof


def _wanted(keys: LawKeys, seen: Sample, precision: float) -> float:
    """The paths that would give each probability the precision asked for. A quantile or `sd` is
    taken to be as hard as a probability of 1/2."""
    chances = [float((seen.times <= t).mean()) for t in keys.within]
    odds = [(1 - p) / max(p, 1 / seen.size) for p in chances]
    odds += [1.0] * bool(keys.sd or keys.quantiles)
    return max(max(odds) * (tuning.ERRORS_WIDE / precision) ** 2, tuning.ERRORS_WIDE**2 / precision)


def _plan(
    chain: Chain, question: Passage, keys: LawKeys, start: State, seen: Sample, budget: float
) -> stopping.PathsFrom | None:
    """As many paths as are wanted and affordable. `keys.sd` is set only if there is a tail."""
    cost = Times(chain, question.until, start, 1, 0).cost + tuning.PATH_COST
    cost += tuning.DRAW_COST * len(clocked(chain)[0])
    paths = most = int(min(_wanted(keys, seen, question.precision), stopping.MOST_PATHS))
    for _ in range(2):  # the horizon and the number of paths depend on each other
        horizon = seen.horizon(keys, paths) if keys.within or keys.quantiles else 0.0
        level = max(1 - tuning.STILL_RUNNING / paths, 0.5)
        cut = float(np.quantile(seen.times, level, method="higher")) if keys.sd else 0.0
        horizon = max(horizon, cut)
        steps = math.ceil(horizon)
        if chain.speed is not None:
            share = np.minimum(horizon / np.maximum(seen.times, 1e-300), 1)
            steps = math.ceil(tuning.MORE_JUMPS * ((seen.steps * share).max() + tuning.ERRORS_WIDE))
        steps = min(max(steps, 1), stopping.MOST_STEPS)
        calls = min(steps, float(seen.steps.max())) * tuning.STEP_COST
        each = seen.mean_steps(horizon) * cost + calls / BLOCK
        if (paths := int(min(most, (budget - calls) / each))) < tuning.FEWEST_PATHS:
            return None
    item = stopping.PathsFrom(
        paths=paths,
        steps=steps,
        horizon=horizon,
        centre=min(float(seen.times.mean()), cut) if keys.sd else None,
        cut=cut,
        proof=open_proof(0),
    )
    return item.model_copy(update={"proof": open_proof(2 * len(item.questions(keys).names))})


def plans(
    chain: Chain, question: Passage, task: Task, keys: LawKeys, samples: list[Sample | None]
) -> list[stopping.PathsFrom | None]:
    affordable = runtime.current().seconds_left * tuning.OPERATIONS_A_SECOND
    budget = min(tuning.INTERVAL_BUDGET * task.settings.effort, affordable)
    budget /= max(sum(map(bool, samples)), 1)
    return [
        _plan(chain, question, keys, start, sample, budget) if sample else None
        for start, sample in zip(question.at, samples, strict=True)
    ]


def facts(chain: Chain, section: stopping.SampledLaw) -> Rows:
    return tuple(
        (
            f"Paths for the law of T from {chain.place(start)}",
            f"N = {item.paths:,}, in intervals, of at most {item.steps:,} steps",
        )
        for start, item in zip(section.at, section.starts, strict=True)
        if item
    )
