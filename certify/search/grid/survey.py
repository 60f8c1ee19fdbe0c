"""A step's stages, and where the chain lives at each of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from certify.core import Floats, NotCertified
from certify.core.engines.grid.stages import stages
from certify.core.graph import ONE, Node, affine_form, tested, unguarded
from certify.core.model import Chain, draw
from certify.core.witnesses.growing import mode_axes
from certify.learn.breaks import state_jumps
from certify.search.grid import tuning
from certify.search.grid.moves import branches, draws, long_axes
from certify.simulation.pilot import Pilot, robust_spread
from certify.simulation.points import PointProgram


class Site(NamedTuple):
    """One stage. `least` and `most` hold what the pilot saw and what is asked about. `breaks` has,
    for each axis, the values at which the stage jumps."""

    stage: Chain
    centre: Floats
    spread: Floats
    stride: Floats
    least: Floats
    most: Floats
    breaks: list[list[float]]
    draws: int


class Survey(NamedTuple):
    late: list[int]
    sites: list[Site]


def _continuous(stage: Chain, terms: Sequence[Node] = ()) -> int:
    return max(draws(stage, nodes)[0] for nodes in branches(stage, terms))


def _modes(stage: Chain) -> float:
    return math.prod(stage.high[i] - stage.low[i] + 1 for i in mode_axes(stage.axes))


def _usable(stage: Chain) -> bool:
    """A bounded integer axis gets a knot for every value."""
    small = long_axes(stage) <= tuning.MOST_AXES and _modes(stage) <= tuning.MOST_MODES
    return small and bool((stage.low < stage.high).all())


def late_draws(chain: Chain, reward: Node) -> list[int]:
    """Continuous draws that can have stages of their own, while the first has several. It raises
    NotCertified if a grid is not affordable."""
    late: list[int] = []
    first = chain
    if not _usable(chain):
        raise NotCertified("the chain has too many dimensions for a grid")
    while _continuous(first, [reward]) > 1:
        for j in reversed(range(len(chain.noise))):
            with suppress(NotCertified):
                found = stages(chain, [*late, j], reward)
                fewer = _continuous(found[0], [reward]) < _continuous(first, [reward])
                if fewer and _usable(found[1]):
                    late, first = [*late, j], found[0]
                    break
        else:
            break
    if _continuous(first, [reward]) > tuning.MOST_DRAWS:
        raise NotCertified("the step has too many draws for a grid")
    return late


def breaks(stage: Chain, roots: Sequence[Node]) -> list[list[float]]:
    """On each real axis, the thresholds with which the roots compare that coordinate alone."""
    found: list[list[float]] = [[] for _ in stage.axes]
    for node in state_jumps(stage, roots):
        form = affine_form(tested(node)) if node.is_comparison else {}
        offset = form.pop(ONE, 0)
        for i, x in enumerate(stage.x):
            if list(form) == [x] and not stage.integer[i]:
                found[i].append(float(-offset / form[x]))
    return found


def survey(
    chain: Chain, reward: Node, early: bool, pilot: Pilot, asked: Floats, rng: np.random.Generator
) -> Survey:
    """`asked` has states that the grids must hold. With `early`, the reward is counted a step
    ahead, so its jumps need no knots."""
    late, sites = late_draws(chain, reward), []
    x, marks = pilot.pick(tuning.STATES, rng), breaks(chain, [reward])
    for i, values in enumerate(marks):  # a rare reward lies beyond what the pilot saw
        there = np.repeat(pilot.centre[:, None], len(values), axis=1)
        there[i] = np.clip(values, chain.low[i], chain.high[i])
        asked = np.hstack([asked, there])
    x = np.hstack([x, asked, pilot.states.min(axis=1)[:, None], pilot.states.max(axis=1)[:, None]])
    for j, stage in enumerate(stages(chain, late, reward)):
        own = [reward] * (j == 0 and not early)
        usual, least, most = x[:, : tuning.STATES], x.min(axis=1), x.max(axis=1)
        centre = np.quantile(usual, 0.5, axis=1)
        spread = np.maximum(robust_spread(usual), (most - least) / tuning.MOST_SPREADS)
        spread = np.where(spread > 0, spread, tuning.LEAST_SPREAD * (1 + np.abs(centre)))
        spread = np.maximum(spread, stage.integer)
        stride = np.where(pilot.stride > 0, pilot.stride, spread)
        jumps, count = breaks(stage, [*stage.f, *own]), _continuous(stage, own)
        sites.append(Site(stage, centre, spread, stride, least, most, jumps, count))
        if late:
            step = PointProgram(unguarded(stage.f), stage.x, stage.z)
            x = step.values(x, draw(stage.noise, rng, x.shape[1]))
    return Survey(late, sites)
