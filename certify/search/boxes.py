"""Pilots of boxes: how to cut them, and how long they take to shrink. Nothing rests on these."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from certify.case.case import Settings
from certify.core import NotCertified, runtime
from certify.core.engines.paths.boxes import Cuts, Maps
from certify.core.evidence import Proof
from certify.core.graph import walk
from certify.core.interval import Box
from certify.core.model import Chain
from certify.core.theorems.boxes.trials import GROWTH, BoxPaths

# None; the two ends of one coordinate, for unit jumps; more for batches; and several coordinates.
_CUTS = (Cuts(0, 1), Cuts(1, 3), Cuts(3, 7), Cuts(24, 49), Cuts(2, 256))
_PATHS = 32  # enough to see when half of them have shrunk
_BUDGET = 1.5e9  # operations for each way of cutting, at effort 1; one takes about a nanosecond
_UNBOUNDED_SHARE = 1 / 32  # of it, while every box is still unbounded
_LARGEST_UNBOUNDED = 20_000  # nodes; a larger step takes seconds to prepare, and seldom shrinks it
_LONGER = 1.15  # each round of the race runs this many times as long as the one before
_PATIENCE = 1.5  # a cheaper way of cutting may take this many times as long as the fastest
_COST_WEIGHT = 0.15  # twice the operations are worth paying for a time that is 10% shorter
_OPERATIONS_A_SECOND = 3e8  # on a slow machine: a plan is cut down to fit a time limit
_STATEMENTS = 4  # among which a certificate is expected to share its risk


def affordable(operations: float, settings: Settings) -> float:
    """A budget at the run's effort, and within its time limit."""
    seconds = runtime.current().seconds_left
    if seconds * _OPERATIONS_A_SECOND < operations * settings.effort:
        runtime.current().hurried.set()  # so that a failure names the time limit
        return seconds * _OPERATIONS_A_SECOND
    return operations * settings.effort


def surprise(settings: Settings) -> float:
    """Minus the logarithm of the risk that one look of a test is expected to have."""
    return math.log(_STATEMENTS * len(GROWTH) / (1 - max(settings.confidence, 0.99)))


def not_proved(settings: Settings) -> NotCertified | None:
    if settings.grade != "proved":
        return None
    return NotCertified("boxes follow sampled noise, and prove nothing", "Leave out `--grade`.")


def too_large(chain: Chain) -> NotCertified | None:
    if chain.bounded or len(walk(chain.f)) <= _LARGEST_UNBOUNDED:
        return None
    return NotCertified("boxes were not tried, as the domain is unbounded and the step is large")


@dataclass
class Pilot:
    """Some boxes after `ticks`, and the operations spent on them."""

    maps: Maps
    cuts: Cuts
    boxes: Box
    rng: np.random.Generator
    ticks: int = 0
    work: int = 0

    def run_to(self, ticks: int) -> None:
        self.boxes, work = self.maps.counted(self.boxes, ticks - self.ticks, self.rng)
        self.ticks, self.work = ticks, self.work + work

    def afresh(self, paths: int) -> Pilot:
        return Pilot(self.maps, self.cuts, self.maps.whole(paths), self.rng)

    @property
    def cost(self) -> float:
        """The operations for one path so far."""
        return self.work / self.boxes.size

    @property
    def unbounded(self) -> bool:
        return bool(np.isinf(self.boxes.high - self.boxes.low).any(axis=0).all())

    def trials(self, paths: int, proof: Proof) -> BoxPaths:
        return BoxPaths(paths=paths, proof=proof, **self.cuts._asdict())


def race(
    maps: Maps, shrunk: Callable[[Pilot], bool], settings: Settings, rng: np.random.Generator
) -> Pilot:
    """Runs each way of cutting on the same draws. It gives the best pilot whose boxes have shrunk
    or, if there is none, the one that ran the longest."""
    seed, ways = int(rng.integers(2**63)), _CUTS if maps.can_cut else _CUTS[:1]
    pilots = [
        Pilot(maps.cutting(cuts), cuts, maps.whole(_PATHS), np.random.default_rng(seed))
        for cuts in ways
    ]
    budget = settings.effort * _BUDGET * 2 * len(_CUTS) / (len(ways) + len(_CUTS))
    running, done, ticks = list(pilots), list[Pilot](), 0
    while running and not (done and ticks > _PATIENCE * done[0].ticks):
        ticks = math.ceil(_LONGER * ticks + 0.5)
        for pilot in list(running):
            pilot.run_to(ticks)
            if shrunk(pilot):
                done.append(pilot)
            elif pilot.work < budget * (_UNBOUNDED_SHARE if pilot.unbounded else 1):
                continue
            running = [other for other in running if other is not pilot]
        running = [p for p in running if not done or p.work < done[0].work]
        if runtime.current().expired:
            break
    if done:
        return min(done, key=lambda pilot: pilot.ticks * pilot.work**_COST_WEIGHT)
    return max(reversed(pilots), key=lambda pilot: pilot.ticks)
