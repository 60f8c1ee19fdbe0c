"""Plans the test of the law of T: how many paths in intervals, and how long."""

from __future__ import annotations

import math

import numpy as np

from certify.core import runtime
from certify.core.engines.paths.times import BLOCK, Times, clocked
from certify.core.model import Chain, State
from certify.core.theorems.paths import stopping
from certify.core.theorems.stopping import LawKeys, Passage
from certify.questions.passage.advice import in_logarithms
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


def doubts(
    chain: Chain, question: Passage, task: Task, starts: list[stopping.PathsFrom | None]
) -> list[str]:
    """Why the brackets will be wide, if many paths may have stopped but never surely do."""
    for start, item in zip(question.at, starts, strict=True):
        if item:
            paths = Times(chain, question.until, start, item.steps, item.horizon)
            early, late = paths.follow(tuning.PROBE_PATHS, task.rng)
            if np.mean((early <= item.horizon) & np.isinf(late)) > tuning.UNDECIDED_SHARE:
                why = (
                    f"intervals widen along the paths from {chain.place(start)} until the stop is "
                    "undecided, so some ends say little"
                )
                return [". ".join([why, *(s.removesuffix(".") for s in in_logarithms(chain))])]
    return []


def facts(chain: Chain, section: stopping.SampledLaw) -> Rows:
    return tuple(
        (
            f"Paths for the law of T from {chain.place(start)}",
            f"N = {item.paths:,}, in intervals, of at most {item.steps:,} steps",
        )
        for start, item in zip(section.at, section.starts, strict=True)
        if item
    )
