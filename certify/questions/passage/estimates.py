"""Estimates at the states asked for: the learned solution, or simulation where that is better."""

from __future__ import annotations

import math

import numpy as np

from certify import runtime
from certify.arrays import Floats
from certify.errors import NotCertified
from certify.learn.excursions import Excursions, inside
from certify.questions.passage.problem import Problem
from certify.questions.pictures import Function
from certify.questions.work import columns

_ACCURATE = 2e-4  # a relative residual below which simulation could not improve an estimate
_CREDIBLE = 0.02  # and one below which the solution stands where paths are too long to simulate
_WORK = 1.5e7  # simulated steps for one state, at effort 1


def _paths(problem: Problem, state: Floats) -> Excursions:
    work = _WORK * problem.work.settings.effort / (8 if problem.chain.opaque else 1)
    work = min(work, runtime.current().seconds_left * 1e6 + 1e6)
    trial = problem.follow(state.repeat(64, axis=1), work / 2)
    if trial.unfinished.any():
        return trial
    count = int(np.clip(work / trial.steps.mean(), 64, 1 << 20))
    return problem.follow(state.repeat(count, axis=1), 4 * work)


def _trapped(paths: Excursions) -> bool:
    """Whether the paths that did not stop ran far longer than those that did."""
    stopped = paths.steps[~paths.unfinished]
    return bool(len(stopped) and paths.steps.max() > 20 * stopped.max())


def estimates(problem: Problem, u: Function, error: float) -> tuple[Floats, Floats]:
    """The values, and their likely errors. `error` is the relative residual left by training."""
    at = columns(problem.chain, problem.question.at)
    values = u(at)
    doubts = np.abs(values) * min(error, _ACCURATE)
    rough = (error > _ACCURATE) | ~inside(problem.frame, at) | (not problem.enclosed)
    for k in np.flatnonzero(problem.running(at) & rough):
        place = problem.chain.place(at[:, k])
        runtime.current().progress(f"simulating from {place}")
        paths = _paths(problem, at[:, [k]])
        if paths.unfinished.any():
            if error < _CREDIBLE and problem.enclosed and not _trapped(paths):
                continue
            raise NotCertified(
                f"{paths.unfinished.sum():,} of {len(paths.steps):,} simulated paths from {place} "
                f"had not stopped after {paths.steps.max():,.0f} steps, so u may be infinite",
                "Check that `until` can be reached from every state. If it can, raise `--effort`.",
            )
        value, spread = paths.reward.mean(), paths.reward.std() / math.sqrt(len(paths.reward))
        sizes = np.abs(paths.reward)
        if np.count_nonzero(sizes) > 1000 and not sizes.max() < 0.2 * sizes.sum():
            raise NotCertified("one simulated path outweighs the rest, so u may be infinite")
        agree = abs(value - values[k]) < 3 * spread and spread > error * abs(value) / 4
        values[k], doubts[k] = values[k] if agree or not sizes.any() else value, spread
    return values, doubts
