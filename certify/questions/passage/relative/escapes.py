"""The search for levels above which a chain is unlikely to come back."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from certify.core import Floats, LimitReached, NotCertified
from certify.core.theorems import escape
from certify.core.theorems.escape import Escape, Level
from certify.questions.passage.problem import Problem
from certify.questions.passage.relative import tuning
from certify.search.cover import Goal
from certify.simulation.frame import grid


class _Guess(NamedTuple):
    """Past `origin`, exp(-rate direction . x) seems superharmonic. Its chance is negligible from
    the distance `reach` on. `margin` is its drift at half that rate."""

    reach: float
    direction: Floats
    origin: Floats
    rate: float
    margin: float
    diffusive: bool  # the rate comes from two moments alone


def _directions(d: int, sides: list[tuple[int, int]]) -> Iterator[list[Floats]]:
    """Each open side alone; then mixtures of them all, for a chain that escapes along any."""
    units = [np.eye(d)[i] * (2 * side - 1) for i, side in sides]
    yield from ([unit] for unit in units)
    if 1 < len(sides) == len({i for i, _ in sides}):
        weights = itertools.product([1.0], *[tuning.MIXTURES] * (len(sides) - 1))
        yield [np.array(w) @ np.array(units) for w in weights]


def _guesses(problem: Problem, direction: Floats, base: Floats, steps: Floats) -> list[_Guess]:
    """The best guess from exponential moments, and from the first two, as quadrature finds them."""
    d, box = len(base), problem.running_box
    ladder = np.append(0, 2.0 ** np.arange(*tuning.PROBE_POWERS, d))
    lines = [
        (base[i] + steps[i] * (np.sign(s) * ladder if s else np.append(ladder, -ladder)[::4]))
        for i, s in enumerate(direction)
    ]
    x = grid(lines).clip(box.low[:, None], box.high[:, None])
    x = np.unique(np.where(problem.chain.integer[:, None], x.round(), x), axis=1)
    x = x[:, problem.running(x)]
    data = problem.transitions(x, (), tuning.PROBE_NODES // d**3)
    height, rise = direction @ (x - base[:, None]), direction @ (data.y - data.x[:, data.row])
    rates = 2.0 ** np.arange(*tuning.RATE_POWERS, 0.25) / (np.abs(direction) @ steps)
    drifts = np.array([data.mean(np.expm1(np.minimum(-r * rise, 500))) for r in rates])
    highest = np.where(drifts < 0, rates[:, None], 0).max(axis=0)
    mean, square = data.mean(rise), data.mean(rise**2) + 1e-300
    # The mean and the square of a step grow with the state if the step multiplies it.
    found = []
    for diffusive, each in enumerate([highest, np.where(mean > 0, 2 * mean / square, 0)]):
        options = []
        for k in np.flatnonzero(height > 0):
            above = height >= height[k]
            rate = each[k] * (mean[above] > 0).all() if diffusive else each[above].min()
            if rate > 0 and height[k] < height.max() / tuning.PROBED_BEYOND:
                reach, margin = height[k] + tuning.E_FOLDS / rate, rate * mean[above].min() / 4
                options.append(_Guess(reach, direction, x[:, k], rate, margin, bool(diffusive)))
        found += sorted(options, key=lambda guess: guess.reach)[:1]
    return found


def _verified(problem: Problem, level: Level, margin: float) -> Escape | bool:
    """The escape; or else whether a flatter level of its shape might do."""
    chain, question = problem.chain, problem.question
    try:
        escape.prove_nothing_is_earned(chain, question, level)
        inequality = escape.inequality(chain, question, level)
    except LimitReached:
        raise
    except NotCertified:
        return False
    goal = Goal(-tuning.ESCAPE_AIM * margin, margin, hopeless=0.0)
    attempt = problem.task.attempt(inequality, [goal], tuning.ESCAPE_EFFORT, sampled=False)
    if attempt.bounds[0] <= 0:
        return Escape(**vars(level), proof=attempt.proof())
    return attempt.found.at_worst < math.inf


def _families(guess: _Guess, base: Floats) -> Iterator[list[tuple[Level, float]]]:
    """Lists of levels of one shape, each flatter than the last, with their expected drifts."""
    cuts = [tuning.FIRST_FLATTENING * tuning.FLATTENING**k for k in range(tuning.FLATTENINGS)]

    def level(slope: float, origin: Floats, **shape: object) -> Level:
        slopes = (slope * guess.direction).tolist()
        return Level.model_validate({"slopes": slopes, "origin": origin.tolist(), **shape})

    if not guess.diffusive:
        yield [(level(guess.rate / cut, guess.origin), guess.margin / cut) for cut in cuts]
        return
    for j in tuning.LOG2_POWERS:
        slopes = [guess.rate / (2**j + 1) / cut for cut in cuts]
        shape = {"shape": "additive", "log2_power": j}
        yield [
            (level(s, guess.origin, **shape), guess.margin * 2**j * s / guess.rate) for s in slopes
        ]
    for j in tuning.LOG2_POWERS:
        shape = {"shape": "multiplicative", "log2_power": j}
        far = [guess.reach * cut for cut in cuts[::2]]
        margin = tuning.MULTIPLIED_MARGIN
        yield [(level(1 / a, base + a * guess.direction, **shape), margin) for a in far]


def _first(problem: Problem, guess: _Guess, base: Floats) -> Escape | None:
    for family in _families(guess, base):
        for level, margin in family:
            if isinstance(found := _verified(problem, level, margin), Escape):
                return found
            if not found:
                break
    return None


def search(problem: Problem, steps: Floats) -> list[Escape]:
    """An escape for each direction that has one. `steps` are typical lengths of a step."""
    box, at = problem.running_box, problem.chain.columns(problem.question.at)
    sides = [(i, side) for i, side in np.ndindex(len(steps), 2) if np.isinf(box[side][i])]
    base = np.where(np.isfinite(box.low), box.low, np.where(np.isfinite(box.high), box.high, 0))
    base = np.where(np.isinf(box.low) & np.isinf(box.high), at.mean(axis=1), base)
    found = []
    for directions in _directions(len(steps), sides):
        guesses = [g for direction in directions for g in _guesses(problem, direction, base, steps)]
        for diffusive in (False, True):
            kind = [guess for guess in guesses if guess.diffusive == diffusive]
            best = min(kind, key=lambda g: g.reach / np.abs(g.direction).mean(), default=None)
            if best and (proved := _first(problem, best, base)):
                found.append(proved)
                break
    return found
