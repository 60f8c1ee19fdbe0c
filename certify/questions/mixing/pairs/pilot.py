"""Trial runs of coupled pairs. They give the estimate and size the proof, but prove nothing."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from certify.core import Floats, runtime
from certify.core.engines.pairs.coupling import Coupling
from certify.core.engines.pairs.hamiltonian import Hamiltonian
from certify.core.engines.pairs.paths import Start, after, follow
from certify.core.interval import Box
from certify.questions.mixing.pairs import tuning


@dataclass(frozen=True)
class Pilot:
    """`apart` has the share of pairs that had not met after each number of steps, from 0. It
    includes the share that was `lost`. `left` has the last states of the pairs still followed."""

    size: int
    apart: Floats
    lost: float
    left: list[Floats]
    work: float  # for one pair

    @property
    def steps(self) -> int:
        return len(self.apart) - 1

    def doubtful(self, tolerance: float) -> bool:
        """Whether the share that stayed apart is too near the tolerance to tell which is larger."""
        left, error = float(self.apart[-1]), math.sqrt(tolerance / self.size)
        near = abs(left - tolerance) < tuning.CLEAR_GAP * error
        return near and left > tuning.ENOUGH_MET * tolerance

    def estimate(self, tolerance: float) -> int | None:
        reached = np.flatnonzero(self.apart <= tolerance)
        supported = self.size * tolerance >= 1 and not self.doubtful(tolerance)
        return int(reached[0]) if supported and len(reached) else None


def largest_block(coupling: Coupling) -> int:
    height = coupling.d ** (2 if isinstance(coupling, Hamiltonian) else 1)
    return max(tuning.BLOCK_NUMBERS // (height + 3), 1)


def largest_pilot(coupling: Coupling) -> int:
    return tuning.PILOT_BLOCKS * largest_block(coupling)


def pilot_size(coupling: Coupling, tolerance: float) -> int:
    affordable = tuning.PILOT_WORK / (2 * coupling.cost * tuning.TYPICAL_STEPS)
    fewest, most = tuning.FEWEST_PILOT_PAIRS / tolerance, tuning.MOST_PILOT_PAIRS / tolerance
    size = max(min(affordable, max(most, tuning.FEWEST_TRIALS)), fewest, tuning.FEWEST_TRIALS / 4)
    return min(math.ceil(size), largest_pilot(coupling))


def _hopeful(apart: Sequence[float], gaps: Sequence[float], tolerance: float) -> bool:
    """Whether, at the pace of the last half of the steps, the pairs would meet in time."""
    n = len(apart) - 1
    halves = 2 * (tuning.MOST_STEPS - n) / n
    meeting = apart[n] * (apart[n] / apart[n // 2]) ** halves <= tolerance
    return meeting or gaps[-1] <= (gaps[-2] - gaps[-1]) * halves


def run(
    coupling: Coupling,
    states: Sequence[Box],
    size: int,
    tolerance: float,
    rng: np.random.Generator,
    effort: float,
    most_steps: int = tuning.MOST_STEPS,
) -> Pilot:
    """Follow the pairs until few are apart, or there is no hope. Of `size`, those that `states`
    lacks were lost at the start."""
    apart, gaps, lost, work, reached = [1.0], [math.inf], size - states[0].size, 0.0, math.inf
    left = [box.anchor for box in states]
    for n, step in enumerate(follow(coupling, states, rng), 1):
        lost, following = lost + int(step.lost.sum()), step.copies[0].size
        apart.append((following + lost) / size)
        work += 2 * coupling.cost * len(step.met)
        reached = min(reached, n) if apart[-1] <= tolerance else reached
        done = apart[-1] <= tuning.ENOUGH_MET * tolerance or n >= most_steps
        done |= following <= tuning.ENOUGH_MET * lost or runtime.current().expired
        done |= n >= tuning.HORIZON * reached or work > tuning.MOST_PILOT_WORK * effort
        if done or not n & (n - 1):
            left = [coupling.state(copy).anchor for copy in step.copies]
            gaps.append(float(np.abs(left[0] - left[1]).sum() / max(following, 1)))
            if done or (n >= tuning.PATIENCE and not _hopeful(apart, gaps, tolerance)):
                break
    return Pilot(size, np.array(apart), lost / size, left, work / size)


def tune_near(
    coupling: Coupling, typical: Callable[[int], Box], tolerance: float, rng: np.random.Generator
) -> float:
    """Set the distance at which Hamiltonian copies try to meet, so that few tries are lost."""
    if not isinstance(coupling, Hamiltonian):
        return 0.0
    size = min(tuning.FEWEST_PILOT_PAIRS / tolerance / tuning.NEAR_LOSS, largest_block(coupling))
    x, near = typical(math.ceil(size)).anchor, tuning.FIRST_NEAR
    while near > tuning.LAST_NEAR and x.size:
        coupling.near = near
        other = x + near * coupling.sizes * rng.uniform(-1, 1, x.shape)
        lost = coupling.step([coupling.enter(Box.point(v)) for v in (x, other)], rng).lost.mean()
        if lost <= tuning.NEAR_LOSS * tolerance:
            break
        near = max(near * tuning.NEAR_LOSS * tolerance / (2 * lost), tuning.LAST_NEAR)
    coupling.near = float(near)
    return coupling.near


def _repeated(states: Box, count: int) -> Box:
    return states.columns(np.arange(count) % states.size)


def lagged(
    coupling: Coupling, start: Start, tolerance: float, rng: np.random.Generator, effort: float
) -> Pilot | None:
    """With no envelope, a copy that has run for longer stands in for a stationary one. The lag
    grows until the pairs meet in much less."""
    size, lag = pilot_size(coupling, tolerance), tuning.FIRST_LAG
    size = min(size, max(tuning.FEWEST_TRIALS, math.ceil(tuning.FEWEST_PILOT_PAIRS / tolerance)))
    y, age = start(size, rng), 0
    while (
        lag <= tuning.LONGEST_LAG and lag * size * coupling.cost <= tuning.MOST_PILOT_WORK * effort
    ):
        y, age = after(coupling, y, lag - age, rng), lag
        if y.size < (1 - tolerance) * size or runtime.current().expired:
            return None
        tune_near(coupling, partial(_repeated, y), tolerance, rng)
        found = run(coupling, [start(y.size, rng), y], size, tolerance, rng, effort, lag // 2)
        if found.estimate(tolerance) is not None:
            return found
        lag *= tuning.LAG_GROWTH
    return None


def unreached(pilot: Pilot) -> tuple[float, int, float, float] | None:
    """The range of one coordinate that holds most stationary copies, less other copies, at the
    pilot's end: that share of the pairs, the coordinate, and the range's ends."""
    best = None
    for k, (x, y) in enumerate(zip(*pilot.left, strict=True)):
        if not len(x):
            return None
        values = np.concatenate([x, y])
        order = np.argsort(values)
        sums = np.concatenate([[0], np.cumsum(np.where(order < len(x), -1, 1))])
        last = int(np.argmax(sums - np.minimum.accumulate(sums)))
        first = int(np.flatnonzero(sums[: last + 1] == sums[: last + 1].min())[-1])
        if last > first and (best is None or (sums[last] - sums[first]) / pilot.size > best[0]):
            low, high = values[order[[first, last - 1]]].tolist()
            digits = tuning.REGION_DIGITS - math.floor(math.log10(high - low or 1))
            ends = round(low - 10.0**-digits, digits), round(high + 10.0**-digits, digits)
            best = float(sums[last] - sums[first]) / pilot.size, k, *ends
    return best
