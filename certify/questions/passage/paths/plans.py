"""Plans the paths from each state: where they are cut, how many there are, and the stakes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from certify.core import Floats, NotCertified
from certify.core.engines.draws import around
from certify.core.engines.paths.controls import NO_CONTROL
from certify.core.engines.paths.sequential import ROOM, RUN_BLOCKS
from certify.core.engines.paths.walker import Cut, Terms, Walker
from certify.core.engines.wagers import BOLDEST
from certify.core.interval import Box, Pair
from certify.core.model import draw, enclosure, on_box, support_of
from certify.core.tape import Program
from certify.core.theorems.paths.distances import contraction
from certify.core.theorems.paths.passage import MOST_BLOCKS, PathTest, Shadowing
from certify.core.theorems.paths.waits import MOST_TICKS
from certify.questions.passage.paths import tuning
from certify.questions.passage.paths.control import Candidate
from certify.questions.passage.paths.pilot import Pilot, extrapolated
from certify.search.proofs import open_proof


def aim(pilot: Pilot, payoffs: Floats) -> float:
    """The width wanted of the mean. One that may be 0 is measured against the payoffs' size."""
    share = tuning.WIDTH * pilot.question.precision
    size, mean = np.abs(payoffs).mean(), payoffs.mean()
    near_zero = abs(mean) < tuning.ERRORS * payoffs.std() / math.sqrt(len(payoffs))
    return share * float(size if near_zero else abs(mean)) / (1 + share / 2) or 1e-100


class Forecast(NamedTuple):
    """What the pilot's payoffs in intervals say of a test. `cost` is that of one path, and `fixed`
    is the width that no number of paths removes."""

    payoffs: Floats
    aim: float
    cut: Cut
    cost: float
    fixed: float
    reach: Floats  # from the mean to each end of the payoffs' range
    logarithm: float  # of one over the risk of an end

    def stake(self, count: float) -> float:
        variance = float(self.payoffs.var()) + 1e-200
        return min(
            math.sqrt(2 * self.logarithm / count / variance), BOLDEST / (self.reach.min() + 1e-90)
        )

    def width(self, count: float) -> float:
        stakes = np.minimum(self.stake(count), BOLDEST / (self.reach + 1e-90))
        halves = self.logarithm / (count * stakes) + stakes * self.payoffs.var() / 2
        return (1 + ROOM) * float(halves.sum()) + self.fixed

    def count(self, budget: float) -> int:
        """The fewest paths that meet the aim, or else as many as still narrow the bracket."""
        count, goal = float(tuning.FEWEST_PATHS), max(self.aim, tuning.SETTLED * self.fixed)
        while self.width(count) > goal and count * self.cost < budget:
            count *= tuning.COUNT_GROWTH
        return int(count)

    def test(self, index: int, budget: float) -> PathTest:
        count = self.count(budget)
        size = min(count // 2, int(np.clip(count / tuning.BLOCKS, *tuning.BLOCK_PATHS)))
        # A run may follow more blocks than planned. Where it will not meet the aim, it does.
        blocks = count / size / (1 if self.width(count) <= self.aim else RUN_BLOCKS)
        centre = float(self.payoffs.mean())
        return PathTest(
            index=index,
            **self.cut._asdict(),
            size=size,
            blocks=min(math.ceil(blocks), MOST_BLOCKS),
            aim=self.aim,
            centre=centre,
            stake=self.stake(count),
            proof=open_proof(2),
        )


@dataclass
class Planner:
    """`budget` is for each state."""

    pilot: Pilot
    terms: Terms
    region: Box
    logarithm: float
    budget: float
    shadowing: Shadowing | None = None

    def __post_init__(self) -> None:
        samples = self.pilot.samples.values()
        left = enclosure([self.terms.closing], on_box(self.pilot.chain, self.region))
        self._aim = min(aim(self.pilot, sample.payoffs) for sample in samples)
        self._left = max(float(left.high[0] - left.low[0]), self._aim)
        if not math.isfinite(self._left):
            raise NotCertified("the bracket at every state is infinite where the paths go")
        self._chance = max(tuning.CUT_SHARE * self._aim / self._left, 1e-100)
        longest = max(extrapolated(sample.steps, self._chance) for sample in samples)
        self._steps = min(math.ceil(tuning.LONGER * longest), MOST_TICKS)
        self.negligible = max(tuning.CUT_SHARE**2 * self._aim / self._steps, 1e-140)

    def _walker(self, candidate: Candidate | None) -> Walker:
        chain, control = self.pilot.chain, candidate.control if candidate else NO_CONTROL
        shadow = self.shadowing.load(chain, self.pilot.question.at[0]) if self.shadowing else None
        return Walker(chain, self.terms, control, self.region, self.negligible, shadow)

    def _follow(self, walker: Walker, k: int, count: int) -> tuple[Box, int]:
        cut = Cut(self._steps, self._chance, -math.inf, math.inf)
        return walker.payoffs(self.pilot.question.at[k], cut, count, self.pilot.rng)

    def _blown_up(self) -> bool:
        """Whether enclosures grow along a path until they no longer decide `until`."""
        k = max(self.pilot.samples, key=lambda k: self.pilot.samples[k].steps.mean())
        (low, high), _ = self._follow(self._walker(None), k, tuning.PROBE_PATHS)
        return not np.quantile(high - low, tuning.PROBE_QUANTILE) <= tuning.BLOWN_UP * self._aim

    def shadow_if_needed(self) -> None:
        if not self._blown_up():
            return
        chain, x, support = self.pilot.chain, self.pilot.visited, support_of(self.pilot.chain)
        try:
            factor = contraction(chain, self.pilot.question.at[0])[0]
        except NotCertified as failure:
            raise NotCertified(
                f"paths in intervals leave `until` undecided, and cannot be shadowed: {failure}"
            ) from None
        z = around(chain.noise, draw(chain.noise, self.pilot.rng, x.shape[1]), support.draws)
        low, high = Program(chain.f, chain.x, chain.z).bounds(Box.point(x), z)
        rounding = tuning.ROUNDING_MARGIN * float((high - low).sum(axis=0).max()) + 1e-140
        chance = self._chance / tuning.USUAL_REACH / self._steps
        radius = 2 * rounding / (1 - factor) / math.sqrt(chance)
        if not radius < 1e100:
            raise NotCertified("a step in intervals has no finite width")
        self.shadowing = Shadowing(rounding=rounding, radius=radius)

    def _forecast(self, walker: Walker, k: int, step_cost: float, values: Pair) -> Forecast:
        length = float(self.pilot.samples[k].steps.mean())
        count = int(
            np.clip(tuning.PAYOFF_STEPS / len(self.pilot.samples) / length, *tuning.PAYOFF_PATHS)
        )
        while True:
            found, steps = self._follow(walker, k, count)
            rare = np.count_nonzero(found.low * found.high) < tuning.EVENTS
            count *= tuning.MORE_PATHS
            if not rare or count * length * step_cost > tuning.PAYOFF_SHARE * self.budget:
                break
        payoffs, (least, most) = found.anchor, values
        low = -extrapolated(-payoffs, self._chance) - most
        high = extrapolated(payoffs, self._chance) - least
        cut = Cut(self._steps, self._chance, min(low, 0.0), max(high, 0.0))
        *ends, bias = walker.reach(cut)
        fixed = float((found.high - found.low).mean()) + 2 * bias
        if not max(-ends[0], ends[1], fixed) < 1e90:
            raise NotCertified("what a step earns has no bound, even without the noise's far tails")
        reach, cost = np.abs(np.array(ends) - payoffs.mean()), step_cost * steps / len(payoffs)
        return Forecast(payoffs, aim(self.pilot, payoffs), cut, cost, fixed, reach, self.logarithm)

    def forecasts(self, candidate: Candidate | None, values: Pair) -> dict[int, Forecast]:
        """`values` is about the range of u where the paths go."""
        walker = self._walker(candidate)
        cost = tuning.STEP_COST + tuning.OPERATION_COST * walker.operations
        added = candidate.cost if candidate else 0
        cost += tuning.DRAW_COST * len(self.pilot.chain.noise) + added
        return {k: self._forecast(walker, k, cost, values) for k in self.pilot.starts}

    def cost(self, forecasts: dict[int, Forecast]) -> float:
        """That of meeting every aim, or a large one that grows with the width that is left."""
        counts = [(f, f.count(self.budget)) for f in forecasts.values()]
        return sum(
            f.cost * n if f.width(n) <= f.aim else self.budget * (f.width(n) / f.aim) ** 2
            for f, n in counts
        )
