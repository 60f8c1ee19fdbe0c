"""Paths of a passage problem in floating point, run until they stop or come back to a box."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from certify.case.opaque import Opaque
from certify.core import Bools, Floats, NotCertified, memory, runtime
from certify.core.graph import ZERO, Node, apply, choose, substitute, variables
from certify.core.model import Chain
from certify.core.theorems.passage import transition
from certify.core.theorems.stopping import Passage
from certify.questions.passage import tuning
from certify.simulation.frame import Frame
from certify.simulation.stepper import Stepper


class Excursions(NamedTuple):
    """u(start) = E[reward + discount * u(end)]. `unfinished` paths ran out of budget or time."""

    reward: Floats
    discount: Floats
    end: Floats
    steps: Floats
    unfinished: Bools

    def require_finished(self, state: str, advice: str) -> None:
        """Refuse to train on unfinished paths. `state` says what they had not done. Paths that the
        time limit cut short say nothing about whether u is finite."""
        if not self.unfinished.any():
            return
        if runtime.current().expired:
            raise NotCertified(
                "at the time limit, the paths for training were still being simulated",
                "Raise `--time-limit`.",
            )
        raise NotCertified(
            f"{self.unfinished.sum():,} of {len(self.steps):,} {state} after "
            f"{self.steps.max():,.0f} steps, so u may be infinite",
            advice,
        )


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
        goes_on = apply("lt", tuning.NEGLIGIBLE_DISCOUNT, discount)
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
        self._at_once = min(tuning.PATHS_AT_ONCE, memory.columns_at_once(len(chain.noise)))
        self.cost = self._stepper.cost

    def __call__(self, x: Floats, rng: np.random.Generator, budget: float) -> Excursions:
        """`budget` caps the steps of all the paths together."""
        d, count = x.shape
        paths = np.vstack([x, np.tile([[1.0], [0.0], [1.0], [0.0]], count)])
        if self._frame:
            paths[d] = ~self._frame.holds(x)
        running, stride = np.flatnonzero(paths[d]), 1
        while len(running) and budget > 0 and not runtime.current().expired:
            for part in np.array_split(running, len(running) // self._at_once + 1):
                paths[:, part] = self._stepper.after(paths[:, part], stride, rng)
            budget -= stride * (len(running) + tuning.STEP_COST)
            before, running = len(running), running[paths[d, running] > 0]
            # A simulator must not see a state that has stopped, so its stride stays 1.
            if not isinstance(self._stepper.chain, Opaque):
                few_ended = len(running) > tuning.MOSTLY_RUNNING * before
                stride = 2 * stride if few_ended else stride * 2 // 3
                stride = max(1, int(min(stride, budget / (len(running) + tuning.STEP_COST))))
        going, reward, discount, steps = paths[d:]
        return Excursions(reward, discount, paths[:d], steps, going > 0)
