"""A bracket on the long-run average reward, from boxes that hold every start. See docs/boxes.md.

The reward is enclosed over a path's box after `burn_in` ticks and then after every `stride` more,
`readings` times in all. The mean of the lower ends and that of the upper ends hold between them the
long-run average from every start, and the mean under every stationary law.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from certify.core import NotCertified
from certify.core.engines.draws import Source
from certify.core.engines.looks import ROOM, Looks, Reading, Sampled
from certify.core.engines.paths.boxes import MOST_TICKS, Maps
from certify.core.engines.paths.cancel import cancelled
from certify.core.engines.wagers import Wagers
from certify.core.evidence import Audit, Derivation, Moderate, Reader, intervals
from certify.core.graph import Node, mask
from certify.core.interval import Box, average
from certify.core.model import Chain, Premise, Support, extent, premises, support_of
from certify.core.tape import Program
from certify.core.theorems.boxes.trials import GROWTH, BoxPaths
from certify.core.theorems.poisson import Poisson, PoissonTerms, continuity

MOST_READINGS = 1024
_LARGEST_REWARD = 1e100


def prove_premises(chain: Chain, question: Poisson) -> list[Premise]:
    if chain.speed is not None and question.reward.uses & mask(chain.z):
        raise NotCertified("in continuous time a question's terms must be functions of the state")
    return premises.closed(chain, [question.reward])


class Rewards:
    """Enclosures of a bounded reward over boxes, each with noise of its own. It is picklable."""

    def __init__(self, chain: Chain, reward: Node) -> None:
        self.least, self.most = extent(reward, support_of(chain))
        if not -_LARGEST_REWARD < self.least <= self.most < _LARGEST_REWARD:
            raise NotCertified("the reward is not proved to be bounded")
        support = Support((), chain.noise if reward.uses & mask(chain.z) else ())
        self._source = Source(support.noise)
        self._program = Program(cancelled([reward], mask(chain.x)), chain.x, support.z)
        self.cost = len(self._program) + len(chain.axes) + len(support.noise)

    def over(self, states: Box, rng: np.random.Generator) -> Box:
        ends = self._program.bounds(states, self._source(states.size, rng)).rows(0)
        return Box(*(end.clip(self.least, self.most) for end in ends))


class Averages(Sampled[tuple[Box, bool]]):
    """The engine that bounds the mean of the upper ends, and minus that of the lower. A test leaves
    the paths' own average in `seen`, and in `met` whether any box met."""

    anytime, growth = True, GROWTH

    def __init__(self, maps: Maps, rewards: Rewards, section: BoxedPoisson) -> None:
        names = [f"the {end} end of the average reward" for end in ("upper", "lower")]
        super().__init__(names, section.trials.paths, section.trials.block)
        self._maps, self._rewards, self._section = maps, rewards, section
        self.seen, self.met = section.centre, False

    def block(self, count: int, rng: np.random.Generator) -> tuple[Box, bool]:
        maps, section, found = self._maps, self._section, []
        boxes = maps.whole(count)
        for ticks in [section.burn_in] + [section.stride] * (section.readings - 1):
            boxes = maps.after(boxes, ticks, rng)
            found.append(self._rewards.over(maps.states(boxes), rng).rows((..., None)))
        mean = average(Box.join(found), np.full(len(found), 1 / len(found)))
        return mean, bool(maps.met(boxes).any())

    def readings(
        self, looks: Looks[tuple[Box, bool]], risk: float, brief: bool
    ) -> Iterator[Reading]:
        stake = math.sqrt(2 * math.log(2 / risk) / self._count) / self._section.spread
        wagers = Wagers((self._rewards.least, self._rewards.most), self._section.centre, stake)
        for blocks in looks:
            for ends, met in blocks:
                wagers.add(wagers.sums(ends), ends.size)
                self.met |= met
            self.seen = sum(wagers.means()) / 2
            yield wagers.reading(risk, ROOM)


class BoxedPoisson(PoissonTerms):
    """The bounds of `trials.proof` are the upper end and minus the lower. `centre` and `spread`
    guess the mean and the deviation of one path's average. With `meeting`, some box is expected to
    shrink to one state."""

    engine: Literal["boxes"] = "boxes"
    trials: BoxPaths
    burn_in: Annotated[int, Field(ge=0, le=MOST_TICKS)]
    stride: Annotated[int, Field(ge=1, le=MOST_TICKS)]
    readings: Annotated[int, Field(ge=1, le=MOST_READINGS)]
    centre: Moderate
    spread: Annotated[float, Field(gt=1e-100, lt=1e150)]
    meeting: bool = False
    seen: Moderate = 0.0  # the average over the run's own paths, which claims nothing
    open_ends: Annotated[list[str], Field(max_length=0)] = Field(default_factory=list)

    def derive(self, model: Reader, audit: Audit) -> Derivation:
        chain, question = model.on(self.domain), self.question(model)
        audit.premises += prove_premises(chain, question)
        rewards = Rewards(chain, question.reward)
        engine = Averages(self.trials.maps(chain), rewards, self)
        upper, negated = audit.establish(chain, engine, self.trials.proof)
        ends = Box(np.array([max(-negated, rewards.least)]), np.array([min(upper, rewards.most)]))
        (bracket,), unique = intervals(ends), self.meeting and engine.met
        exists = continuity(chain) if chain.bounded else None
        if unique:
            how = "a box shrank to one state, which has probability 0 unless that is so"
            audit.premises.append(("There is exactly one stationary law", how))
        elif exists:
            audit.premises.append(
                ("A stationary law exists", f"{exists}, and the domain is compact")
            )
        claimed = self.claiming(mean=bracket, stationary=unique or bool(exists), unique=unique)
        return Derivation(claimed.claiming(seen=engine.seen))
