"""The learned solution, beside its bracket and an independent simulation."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from certify.core import Bools, Floats
from certify.core.interval import Box
from certify.questions.passage import tuning
from certify.questions.passage.excursions import Excursions
from certify.questions.pictures import Function, guarded, picture, slice_states
from certify.results import Curve, Plot
from certify.results.labels import U
from certify.simulation.frame import Frame

Enclosure = Callable[[Floats], Box]
# A bracket is drawn if an end is relatively so near to u at this share of the states. Paths give
# only a crude one away from `at`, which would flatten the figure.
_NEAR, _SHARE_NEAR = 0.5, 0.25


class Problem(Protocol):
    """What the figures need of a passage problem."""

    @property
    def frame(self) -> Frame: ...

    def running(self, x: Floats) -> Bools: ...

    def follow(self, x: Floats, budget: float) -> Excursions: ...


def plots(problem: Problem, u: Function | None) -> Callable[[Enclosure | None], tuple[Plot, ...]]:
    """The figures, for a function that encloses u or for none. They share one simulation."""
    if u is None:
        return lambda bracket: ()
    simulated = functools.cache(lambda: _simulated(problem, u))
    return lambda bracket: guarded(
        "solution", lambda: _plots(problem.frame, u, simulated(), bracket)
    )


class _Simulated(NamedTuple):
    """The mean reward from the states of a coarse grid, with `side` of them along each axis."""

    mean: Floats
    error: Floats
    side: int
    paths: int


def _simulated(problem: Problem, u: Function) -> _Simulated:
    frame = problem.frame
    count, paths = tuning.PLOT_ON_A_LINE if frame.d == 1 else tuning.PLOT_ON_A_GRID
    x = slice_states(frame, count)[1]
    live, mean, error = problem.running(x), u(x), np.zeros(x.shape[1])
    found = problem.follow(x[:, live].repeat(paths, axis=1), tuning.PLOT_BUDGET)
    rewards = np.where(found.unfinished, np.nan, found.reward).reshape(-1, paths)
    mean[live], error[live] = rewards.mean(axis=1), rewards.std(axis=1) / np.sqrt(paths - 1)
    return _Simulated(mean, error, count, paths)


def _informative(box: Box, values: Floats) -> bool:
    """Whether an end of the bracket follows the function, where it is not known exactly."""
    near = np.fmin(values - box.low, box.high - values) < _NEAR * np.abs(values)
    inexact = box.low < box.high
    return bool(inexact.any() and near[inexact].mean() >= _SHARE_NEAR)


def _plots(
    frame: Frame, u: Function, seen: _Simulated, bracket: Enclosure | None
) -> tuple[Plot, ...]:
    learned, label = {"learned u (estimate)": u}, f"simulation ({seen.paths} paths a state)"
    caption = "The learned solution, and an independent simulation wherever all its paths stopped."
    fine, states = slice_states(frame)
    box = bracket(states) if bracket else None
    if box and not _informative(box, u(states)):
        box = None
    if frame.d == 1:
        band = [Curve("certified bracket", fine[0], box.low, "band", box.high)] if box else []
        points = Curve(label, frame.lines(seen.side)[0], seen.mean, "points", error=seen.error)
        return (picture("solution", caption, U, frame, learned, (*band, points)),)
    both = {**learned, label: lambda x: seen.mean}
    solution = picture("solution", caption, U, frame, both, count=seen.side)
    if box is None:
        return (solution,)
    ends = {"certified lower end": lambda x: box.low, "certified upper end": lambda x: box.high}
    caption = "The certified bracket on u, at the points of a grid. It is blank where none holds."
    return solution, picture("bracket", caption, U, frame, ends)
