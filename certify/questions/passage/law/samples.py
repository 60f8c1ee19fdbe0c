"""Stopping times simulated in floating point, for estimates and for planning a test."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from certify.case.opaque import Opaque
from certify.core import Bools, Floats, memory, runtime
from certify.core.engines.paths.times import clocked
from certify.core.graph import ONE, ZERO, Node, choose, variables
from certify.core.model import Chain, State, ahead
from certify.core.theorems.stopping import LawKeys
from certify.questions.passage.law import tuning
from certify.simulation.stepper import Stepper


class Sample(NamedTuple):
    """For each path: T if it has `stopped`, and else the least that T can be; and its steps."""

    times: Floats
    stopped: Bools
    steps: Floats

    @property
    def size(self) -> int:
        return len(self.times)

    def passing(self, level: float, paths: int) -> float:
        """A time by which this many paths would show that they have passed a quantile, or inf."""
        level += tuning.QUANTILE_MARGIN * math.sqrt(level * (1 - level) / min(paths, self.size))
        late = np.where(self.stopped, self.times, np.inf)
        if level < 1:
            return float(np.quantile(late, level, method="higher"))
        return tuning.LONGER * float(late.max())

    def horizon(self, keys: LawKeys, paths: int) -> float:
        """The latest of the times that matter which the sample has reached, or else its own."""
        reach = float(self.times[~self.stopped].min(initial=np.inf))
        wanted = [*keys.within, *(self.passing(q, paths) for q in keys.quantiles)]
        last = min(reach, tuning.LONGER * float(self.times.max()))
        return min(max((t for t in wanted if t <= reach and t < math.inf), default=last), last)

    def mean_steps(self, horizon: float) -> float:
        """Of a path that is followed up to the horizon."""
        share = np.minimum(horizon / np.maximum(self.times, 1e-300), 1)
        return max(float((self.steps * share).mean()), 1.0)


class Timer:
    """Follows paths from a state that has not stopped. One that has ended stands still."""

    def __init__(self, chain: Chain, until: Node, rng: np.random.Generator) -> None:
        noise, wait = clocked(chain)
        going, time, steps = variables("carried", 3)
        moved: dict[Node, Node] = dict(zip(chain.x, chain.f, strict=True))
        moved |= {going: choose(ahead(chain, [until])[0], ZERO, ONE)}
        moved |= {time: time + wait, steps: steps + 1}
        after = {old: choose(going, new, old) for old, new in moved.items()}
        frozen = replace(chain, noise=noise, step=tuple(after.pop(x) for x in chain.x))
        self._stepper, self._rng = Stepper(frozen, carried=after), rng
        self._whole, self._opaque = chain.speed is None, isinstance(chain, Opaque)
        height = len(chain.axes) + len(noise) + 3
        self._at_once = min(tuning.PATHS_AT_ONCE, memory.columns_at_once(height))

    def _follow(
        self,
        start: State,
        count: int,
        horizon: float,
        budget: float,
        enough: Callable[[Sample], bool] | None = None,
    ) -> tuple[Sample, float]:
        """The paths, and what is left of the budget."""
        paths = np.repeat([[*start, 1.0, 0.0, 0.0]], count, axis=0).T
        running, stride, cost, look = np.arange(count), 1, self._stepper.cost, 1

        def sample() -> Sample:
            going, time, steps = paths[-3:].copy()
            return Sample(time + going * self._whole, going == 0, steps)

        while len(running) and budget > 0 and not runtime.current().expired:
            paths[:, running] = found = self._stepper.after(paths[:, running], stride, self._rng)
            budget -= stride * (len(running) + tuning.CALL_COST) * cost
            before, running = len(running), running[(found[-3] > 0) & (found[-2] <= horizon)]
            if enough and found[-1].max() >= look:
                look *= 2
                if enough(sample()):
                    break
            if not self._opaque:  # a simulator must not see a state that has stopped
                few_ended = len(running) > tuning.MOSTLY_RUNNING * before
                stride = 2 * stride if few_ended else stride // 2
                most = budget / ((len(running) + tuning.CALL_COST) * cost)
                stride = max(1, int(min(stride, most, found[-1].max() // 4)))
        return sample(), budget

    def __call__(self, start: State, keys: LawKeys, effort: float) -> Sample:
        """A pilot finds how far to follow the paths. Then as many are followed as is affordable."""

        def enough(seen: Sample) -> bool:
            reach = seen.times[~seen.stopped].min(initial=np.inf)
            wanted = [*keys.within, *(seen.passing(q, seen.size) for q in keys.quantiles)]
            return not keys.sd and max(wanted) < reach

        count = min(tuning.PILOT_PATHS, self._at_once)
        with runtime.share_of_time(tuning.ESTIMATE_SHARE):
            pilot, _ = self._follow(start, count, math.inf, tuning.PILOT_BUDGET * effort, enough)
        parts, budget = [pilot], tuning.BUDGET * effort
        most = int(tuning.MOST_PATHS * min(effort * tuning.FULL_STATES, 1))
        while (total := sum(part.size for part in parts)) < most:
            to_the_end = keys.sd and all(part.stopped.all() for part in parts)
            horizon = math.inf if to_the_end else pilot.horizon(keys, most)
            each = pilot.mean_steps(horizon) * self._stepper.cost
            count = int(min(self._at_once, most - total, budget / each / 2))
            if runtime.current().deadline is not None:
                count = min(count, total)  # the deadline then wastes at most half of the work
            if count < pilot.size or not (to_the_end or keys.within or keys.quantiles):
                break
            allowed = tuning.OVERRUN * count * each + tuning.PILOT_BUDGET * effort
            part, left = self._follow(start, count, horizon, allowed)
            if runtime.current().expired:
                break
            budget, parts = budget - (allowed - left), [*parts, part]
        return Sample(*map(np.concatenate, zip(*parts, strict=True)))
