"""Paths of a passage problem in floating point, run until they stop or come back to a box."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from certify.case.opaque import Opaque
from certify.core import Bools, Floats, memory, runtime
from certify.core.graph import ZERO, Node, apply, choose, substitute, variables
from certify.core.model import Chain
from certify.core.theorems.passage import Passage, transition
from certify.simulation.frame import Frame
from certify.simulation.stepper import Stepper

_NEGLIGIBLE = 1e-14  # a discount below this ends a path
_STEP_COST = 8  # the fixed cost of a step, in paths
_PATHS_AT_ONCE = 1 << 13


class Excursions(NamedTuple):
    """u(start) = E[reward + discount * u(end)]. `unfinished` paths ran out of work first."""

    reward: Floats
    discount: Floats
    end: Floats
    steps: Floats
    unfinished: Bools


class Follower:
    """Follows paths from states that have not stopped. With a frame, a path ends at its first visit
    to the box after `least` steps. A path that has ended stands still until it is collected."""

    def __init__(
        self, chain: Chain, question: Passage, frame: Frame | None = None, least: int = 0
    ) -> None:
        going, reward, discount, steps = carried = variables("carried", 4)
        g, h = transition(chain, question)
        away = [apply("lt", steps, least)]
        for x, low, high in zip(chain.x, frame.low, frame.high, strict=True) if frame else ():
            away += [apply("lt", x, low), apply("lt", high, x)]
        goes_on = apply("lt", _NEGLIGIBLE, discount)
        if frame:
            goes_on = goes_on * functools.reduce(functools.partial(apply, "max"), away)
        moved: dict[Node, Node] = dict(zip(chain.x, chain.f, strict=True))
        moved |= {reward: reward + discount * g, discount: discount * h, steps: steps + 1}
        moved[going] = substitute([goes_on], moved)[0]
        after = {old: choose(going, new, old) for old, new in moved.items()}
        after[going] = choose(going, moved[going], ZERO)
        frozen = replace(chain, step=tuple(after[x] for x in chain.x))
        self._stepper = Stepper(frozen, carried={name: after[name] for name in carried})
        self._frame = frame if least == 0 else None
        self._at_once = min(_PATHS_AT_ONCE, memory.columns_at_once(len(chain.noise)))
        self.cost = self._stepper.cost

    def __call__(self, x: Floats, rng: np.random.Generator, work: float) -> Excursions:
        """`work` caps the steps of all the paths together."""
        d, count = x.shape
        paths = np.vstack([x, np.tile([[1.0], [0.0], [1.0], [0.0]], count)])
        if self._frame:
            paths[d] = ~self._frame.holds(x)
        running, stride = np.flatnonzero(paths[d]), 1
        while len(running) and work > 0 and not runtime.current().expired:
            for part in np.array_split(running, len(running) // self._at_once + 1):
                paths[:, part] = self._stepper.after(paths[:, part], stride, rng)
            work -= stride * (len(running) + _STEP_COST)
            before, running = len(running), running[paths[d, running] > 0]
            if not isinstance(
                self._stepper.chain, Opaque
            ):  # a simulator must not see a state that has stopped
                stride = 2 * stride if len(running) > 0.8 * before else max(1, stride * 2 // 3)
                stride = max(1, int(min(stride, work / (len(running) + _STEP_COST))))
        going, reward, discount, steps = paths[d:]
        return Excursions(reward, discount, paths[:d], steps, going > 0)
