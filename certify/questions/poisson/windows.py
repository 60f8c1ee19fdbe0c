"""Plans when to read the reward on a path of boxes, and how many paths to follow."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from certify.core import Floats, runtime
from certify.core.engines.looks import ROOM
from certify.core.engines.paths.boxes import maps_of
from certify.core.engines.wagers import BOLDEST
from certify.core.interval import Box
from certify.core.model import Chain
from certify.core.theorems.boxes.poisson import Rewards
from certify.core.theorems.boxes.trials import MOST_PATHS, BoxPaths
from certify.questions.task import Task
from certify.results import Value
from certify.search.boxes import Pilot, affordable, race, surprise
from certify.search.proofs import open_proof

# Operations at effort 1. A test gets the larger budget if the smaller leaves its bracket more than
# _FAR_OFF times as wide as was asked.
_PILOT_BUDGET, _TEST_BUDGETS, _FAR_OFF = 2e9, (1.2e10, 4e10), 4
_GAP_WEIGHT = 2  # wide boxes blur the estimate too, so their width counts this many times
_MARKS = 32  # starts and ends of a window, and numbers of paths, that are compared
_PILOT_SHARE, _TEST_SHARE = 0.25, 0.6  # of the time that is left
_PILOT_PATHS, _FEWEST_PATHS = (32, 512), 128
_SHRUNK = 0.01  # of the reward's size: the boxes have shrunk once their rewards span no more
_STILL_USEFUL = 0.5  # boxes that stall at a larger share give no bracket worth having
_LENGTH, _READINGS = 8, 256  # of the pilot: in the times that its boxes took to shrink, and in all
_READING_SHARE = 0.25  # of the operations may go to reading the reward
_AIM = 0.85  # of the width asked for, since the pilot's deviation is itself uncertain
_MEETING = 0.25  # of the pilot's boxes; so many make it all but sure that a test sees one meet


@dataclass(frozen=True)
class Window:
    """`centre` and `spread` are the mean and the deviation of a path's average, and `gap` is the
    mean distance between its two ends. `size` is the reward's, and `states` ended the pilot."""

    trials: BoxPaths
    burn_in: int
    stride: int
    readings: int
    centre: float
    spread: float
    gap: float
    size: float
    meeting: bool
    states: Floats

    @property
    def paths(self) -> int:
        return self.trials.paths

    @property
    def error(self) -> float:
        """The standard error of the test's average."""
        return self.spread / math.sqrt(self.paths)

    @property
    def pilot_mean(self) -> Value:
        error = self.spread / math.sqrt(self.states.shape[1]) + self.gap / 2
        return Value(self.centre, error=error)


class _Option(NamedTuple):
    """The least is the best: first within the budget, then narrow, then cheap."""

    over_budget: float
    width: float
    cost: float
    paths: int
    start: int
    stop: int
    spread: float


def _looseness(ends: Box) -> float:
    """How far apart the ends are, beside the size of what lies between them."""
    size = np.maximum(np.abs(ends.low), np.abs(ends.high)).mean()
    return float((ends.high - ends.low).mean() / size) if size else 0.0


def _read(pilot: Pilot, rewards: Rewards, stride: int, count: int) -> tuple[Box, Floats, Floats]:
    """After each stride: the reward on each path, the operations for one path so far, and the share
    of the boxes that have met."""
    found, costs, met = [], [], []
    for k in range(1, count + 1):
        pilot.run_to(k * stride)
        found.append(rewards.over(pilot.maps.states(pilot.boxes), pilot.rng).rows(None))
        costs.append(pilot.cost + k * rewards.cost)
        met.append(pilot.maps.met(pilot.boxes).mean())
        if runtime.current().expired and k >= count / _LENGTH:
            break
    return Box.join(found, axis=0), np.array(costs), np.array(met)


def _width(paths: Floats, spread: float, ranges: tuple[float, float], risk: float) -> Floats:
    """What sampling adds to a bracket, to second order in the bets of `Wagers`."""
    bets = [np.minimum(np.sqrt(2 * risk / paths) / spread, BOLDEST / (r + spread)) for r in ranges]
    return np.asarray((1 + ROOM) * sum(risk / (b * paths) + b * spread**2 / 2 for b in bets))


def plan(chain: Chain, rewards: Rewards, precision: float, task: Task) -> Window | None:
    """The cheapest test that gives the width asked for, or else the narrowest that the budget
    allows. There is none if the boxes do not shrink."""
    runtime.current().progress("following boxes")

    def looseness(pilot: Pilot) -> float:
        return _looseness(rewards.over(pilot.maps.states(pilot.boxes), task.rng))

    with runtime.share_of_time(_PILOT_SHARE):
        first = race(maps_of(chain), lambda p: looseness(p) <= _SHRUNK, task.settings, task.rng)
    if looseness(first) > _STILL_USEFUL:
        return None
    each = _READING_SHARE * first.cost / first.ticks
    stride = max(_LENGTH * first.ticks // _READINGS, min(int(rewards.cost / each), first.ticks), 1)
    with runtime.share_of_time(_PILOT_SHARE):
        count = affordable(_PILOT_BUDGET, task.settings) / (_LENGTH * first.cost)
        pilot = first.afresh(int(np.clip(count, *_PILOT_PATHS)))
        length = _LENGTH if count >= _PILOT_PATHS[0] else 2
        readings = max(length * first.ticks // stride, _READINGS // 4 * (count > _PILOT_PATHS[1]))
        ends, costs, met = _read(pilot, rewards, stride, readings)
    middle, gaps = ends.anchor, (ends.high - ends.low).mean(axis=1)
    later = middle[len(middle) // 2 :]
    centre, size = float(later.mean()), float(np.abs(later).mean())
    ranges, risk = (rewards.most - centre, centre - rewards.least), surprise(task.settings)
    least = 1e-9 * (sum(ranges) + abs(centre)) + 1e-90  # stands for a deviation of 0
    wanted = _AIM * precision * (abs(centre) if abs(centre) > precision * size else size)
    marks = np.unique(np.geomspace(1, len(costs), _MARKS).round().astype(int)).tolist()

    def option(start: int, stop: int, budget: float) -> _Option:
        spread = max(float(middle[start:stop].mean(axis=0).std()), least)
        most = np.clip(budget / costs[stop - 1], _FEWEST_PATHS, MOST_PATHS)
        paths = np.geomspace(_FEWEST_PATHS, most, _MARKS).round()
        widths = _GAP_WEIGHT * gaps[start:stop].mean() + _width(paths, spread, ranges, risk)
        k = int(np.maximum(widths, wanted).argmin())
        cost = paths[k] * costs[stop - 1]
        over = max(cost / budget, 1.01)
        return _Option(over, max(widths[k], wanted), cost, int(paths[k]), start, stop, spread)

    for operations in _TEST_BUDGETS:
        with runtime.share_of_time(_TEST_SHARE):
            budget = affordable(operations, task.settings) + 1
        best = min(option(a - 1, b, budget) for a in marks for b in marks if a <= b)
        if best.width <= _FAR_OFF * wanted:
            break
    *_, chosen, start, stop, spread = best
    return Window(
        trials=first.trials(chosen, open_proof(2)),
        burn_in=(start + 1) * stride,
        stride=stride,
        readings=stop - start,
        centre=centre,
        spread=spread,
        gap=float(gaps[start:stop].mean()),
        size=size,
        meeting=bool(met[stop - 1] >= _MEETING),
        states=pilot.maps.states(pilot.boxes).low,
    )
