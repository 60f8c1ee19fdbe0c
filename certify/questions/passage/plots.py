"""The learned solution, beside its bracket and an independent simulation."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Protocol

import numpy as np

from certify.core import Bools, Floats
from certify.core.interval import Box
from certify.questions.passage import tuning
from certify.questions.passage.excursions import Excursions
from certify.questions.pictures import Function, guarded, picture, slice_states
from certify.results import Curve, Plot
from certify.simulation.frame import Frame

Enclosure = Callable[[Floats], Box]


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
        "solution", lambda: _plots(problem.frame, u, *simulated(), bracket)
    )


def _simulated(problem: Problem, u: Function) -> tuple[Floats, int, int]:
    """The mean reward from the states of a coarse grid, the grid's size, and the paths a state."""
    frame = problem.frame
    count, paths = tuning.PLOT_ON_A_LINE if frame.d == 1 else tuning.PLOT_ON_A_GRID
    x = slice_states(frame, count)[1]
    live, simulated = problem.running(x), u(x)
    found = problem.follow(x[:, live].repeat(paths, axis=1), tuning.PLOT_BUDGET)
    rewards = np.where(found.unfinished, np.nan, found.reward)
    simulated[live] = rewards.reshape(-1, paths).mean(axis=1)
    return simulated, count, paths


def _plots(
    frame: Frame, u: Function, simulated: Floats, count: int, paths: int, bracket: Enclosure | None
) -> tuple[Plot, ...]:
    learned, label = {"learned u (estimate)": u}, f"simulation ({paths} paths a state)"
    caption = "The learned solution, and an independent simulation wherever all its paths stopped."
    fine, states = slice_states(frame)
    box = bracket(states) if bracket else None
    if frame.d == 1:
        band = [Curve("certified bracket", fine[0], box.low, "band", box.high)] if box else []
        extra = (*band, Curve(label, frame.lines(count)[0], simulated, "points"))
        return (picture("solution", caption, "u", frame, learned, extra),)
    both = {**learned, label: lambda x: simulated}
    solution = picture("solution", caption, "u", frame, both, count=count)
    if box is None:
        return (solution,)
    ends = {"certified lower end": lambda x: box.low, "certified upper end": lambda x: box.high}
    return solution, picture("bracket", "The bracket, wherever the claims hold.", "u", frame, ends)
