"""Paths in floating point, which show where the chain goes and for how long."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from certify.core import Floats, NotCertified, memory
from certify.core.interval import Box
from certify.core.model import draw
from certify.core.theorems.passage import transition
from certify.questions.passage.excursions import Excursions, Follower
from certify.questions.passage.paths import tuning
from certify.questions.passage.stopping import Stopping
from certify.simulation.frame import LARGEST_WITNESS, Frame
from certify.simulation.stepper import Stepper


def extrapolated(values: Floats, chance: float) -> float:
    """A level that further values should exceed with about this chance, or less often."""
    ordered = np.sort(values)
    top = ordered[-max(int(tuning.TAIL_SHARE * len(values)), 1) - 1 :]
    length = float((top[1:] - top[0]).mean()) * tuning.TAIL_MARGIN
    return max(
        float(top[0]) + length * math.log(max(tuning.TAIL_SHARE / chance, 1)), float(top[-1])
    )


class Sample(NamedTuple):
    """Of each path: what it earned, its steps, its last state and a box around its states. Then
    some states that the paths stepped from, and what was earned from each on."""

    payoffs: Floats
    steps: Floats
    ends: Floats
    extent: Box
    visited: Floats
    returns: Floats


@dataclass
class Pilot(Stopping):
    """A passage problem, and what its paths show."""

    rng: np.random.Generator

    @property
    def beside_cells(self) -> bool:
        return len(self.chain.axes) <= LARGEST_WITNESS

    @cached_property
    def stepper(self) -> Stepper:
        return Stepper(self.chain, transition(self.chain, self.question))

    def follow(self, x: Floats, budget: float) -> Excursions:
        return Follower(self.chain, self.question)(x, self.rng, budget)

    @cached_property
    def starts(self) -> dict[int, Floats]:
        """The states of `at` that have not stopped, by their position there."""
        at = self.chain.columns(self.question.at)
        return {k: at[:, [k]] for k in np.flatnonzero(self.running(at)).tolist()}

    def _sample(self, x: Floats, longest: int, kept: float) -> Sample:
        """Follow a path from each column, and keep this share of the states."""
        count = x.shape[1]
        ends, (payoffs, steps) = np.empty((3, *x.shape)), np.zeros((2, count))
        low, high, owner, (earned, weight) = x, x, np.arange(count), np.tile([[0.0], [1.0]], count)
        seen = []
        for step in range(1, longest + 1):
            k = np.flatnonzero((self.rng.random(len(owner)) < kept) & (weight > tuning.CLEAR))
            if len(k):
                seen.append(np.vstack([owner[k], earned[k], weight[k], x[:, k]]))
            low, high = np.minimum(low, x), np.maximum(high, x)
            x, (g, h) = self.stepper(x, draw(self.chain.noise, self.rng, len(owner)))
            earned, weight = earned + weight * g, weight * h
            if (going := weight > tuning.FAINT).all():
                continue
            done = owner[~going]
            payoffs[done], steps[done] = earned[~going], step
            ends[:, :, done] = [part[:, ~going] for part in (x, low, high)]
            x, low, high, earned, weight = (a[..., going] for a in (x, low, high, earned, weight))
            owner = owner[going]
            if not len(owner):
                break
        if len(owner):
            raise NotCertified(f"some simulated paths had not stopped after {longest:,} steps")
        if not (np.isfinite(payoffs).all() and np.isfinite(ends).all()):
            raise NotCertified("simulated paths overflow or become undefined")
        rows = np.hstack([np.zeros((3 + len(x), 0)), *seen])
        returns = (payoffs[rows[0].astype(int)] - rows[1]) / rows[2]
        return Sample(payoffs, steps, ends[0], Box(ends[1], ends[2]), rows[3:], returns)

    def _from(self, x: Floats, share: float) -> Sample:
        """Paths from the columns in turn, on this share of the pilot's steps and states."""
        longest = tuning.LONGEST_BESIDE_CELLS if self.beside_cells else tuning.LONGEST

        def cycled(count: int) -> Floats:
            return x[:, np.arange(count) % x.shape[1]]

        length = self._sample(cycled(tuning.TRIAL_PATHS), longest, 0.0).steps.mean()
        count = int(np.clip(share * tuning.PILOT_STEPS / length, *tuning.PILOT_PATHS))
        states = share * min(tuning.STATES, memory.columns_at_once(len(x)))
        return self._sample(cycled(count), tuning.OVERRUN * longest, states / (count * length))

    @cached_property
    def samples(self) -> dict[int, Sample]:
        return {k: self._from(x, 1 / len(self.starts)) for k, x in self.starts.items()}

    @cached_property
    def longest(self) -> int:
        return int(max(sample.steps.max() for sample in self.samples.values()))

    @cached_property
    def visited(self) -> Floats:
        return np.hstack([*self.starts.values(), *(s.visited for s in self.samples.values())])

    def region(self, chance: float) -> Box:
        """The box of the running states, closed on each open side where paths seldom pass."""
        ends = [end.copy() for end in self.running_box]
        for side, sign in enumerate((-1, 1)):
            for i in np.flatnonzero(np.isinf(ends[side])):
                rows = (sign * sample.extent[side][i] for sample in self.samples.values())
                reach = max(extrapolated(row, chance) for row in rows)
                ends[side][i] = sign * (math.ceil(reach) + 1 if self.chain.integer[i] else reach)
        return Box(*ends)

    @cached_property
    def frame(self) -> Frame:
        """The box of the running states; on an open side, `region` and wherever the paths went."""
        asked = np.array(self.question.region or self.visited[:, :1])
        seen, (low, high) = np.hstack([self.visited, asked]), self.running_box
        low = np.where(np.isfinite(low), low, seen.min(axis=1))
        return Frame.of(self.chain.axes, low, np.where(np.isfinite(high), high, seen.max(axis=1)))

    def training_set(self) -> tuple[Floats, Floats]:
        """States, and what a path earned from each. In few dimensions they fill the frame."""
        samples = list(self.samples.values())
        if self.beside_cells:
            x = self.frame.states(self.rng.random((self.frame.d, tuning.PILOT_PATHS[1])))
            if (live := self.running(x)).any():
                samples.append(self._from(x[:, live], 1 / 2))
        return np.hstack([s.visited for s in samples]), np.hstack([s.returns for s in samples])
