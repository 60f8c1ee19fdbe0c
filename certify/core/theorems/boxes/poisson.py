"""A bracket on the long-run average reward, from boxes that hold every start. See docs/boxes.md.

The reward is enclosed over a path's box after `burn_in` ticks and then after every `stride` more,
`readings` times in all. The mean of the lower ends and that of the upper ends hold between them the
long-run average from every start, and the mean under every stationary law.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from flint import arb
from pydantic import Field

from certify.core import Floats, InputError, LimitReached, NotCertified
from certify.core.engines import Draws
from certify.core.engines.draws import around
from certify.core.engines.engine import NOWHERE, Outcome
from certify.core.engines.paths.boxes import MOST_TICKS, Maps
from certify.core.engines.paths.cancel import cancelled
from certify.core.evidence import (
    Audit,
    Derivation,
    Index,
    Interval,
    Moderate,
    Reader,
    Section,
    intervals,
    require,
)
from certify.core.graph import Node, apply, mask, variable
from certify.core.interval import Box, above, average
from certify.core.model import Chain, Premise, Support, draw, extent, premises, support_of
from certify.core.tape import Program
from certify.core.theorems.boxes.trials import Trials, looks
from certify.core.theorems.poisson import Poisson

MOST_READINGS = 1024
_LARGEST_REWARD = 1e100
# Any values of these in (0, 1) are sound.
STAKE = 0.9  # the most that one path can lose of a bet
ROOM = 0.4  # of a half-width: a check's last look then fails less than once in 10,000 times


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
        self._support = Support((), chain.noise if reward.uses & mask(chain.z) else ())
        self._program = Program(cancelled([reward], mask(chain.x)), chain.x, self._support.z)
        self.cost = len(self._program) + len(chain.axes) + len(self._support.noise)

    def over(self, states: Box, rng: np.random.Generator) -> Box:
        noise = self._support.noise
        z = around(noise, draw(noise, rng, states.size), self._support.draws)
        ends = self._program.bounds(states, z).rows(0)
        return Box(*(end.clip(self.least, self.most) for end in ends))


def mean_at_most(x: Floats, most: float, centre: float, spread: float, risk: float) -> float:
    """A bound that the mean of independent draws x <= `most` exceeds with probability at most
    `risk`. The other arguments are fixed before the draws: guesses at their mean and deviation.

    For 0 < b < 1 / (most - centre), the product of the n factors 1 + b (centre - x) is positive,
    and its mean is at most exp(n b (centre - mean)). Markov's inequality does the rest.
    """
    bet = math.sqrt(-2 * math.log(risk) / len(x)) / spread
    bet = min(bet, STAKE / (most - centre)) if most > centre else bet
    value = variable("state", 0)
    gains = Program([apply("log", 1 + bet * (centre - value))], [value]).bounds(Box.point(x[None]))
    gain = float(average(gains, np.full(len(x), 1 / len(x))).low[0])
    return above(centre - (arb(risk).log() / len(x) + arb(gain)) / bet)


class Averages:
    """The engine that bounds the mean of the upper ends, and minus that of the lower. It is
    picklable. A test leaves the paths' own average in `seen`, and in `met` whether any box met."""

    names: Sequence[str] = (
        "the upper end of the average reward",
        "the lower end of the average reward",
    )

    def __init__(self, maps: Maps, rewards: Rewards, section: BoxedPoisson) -> None:
        self._maps, self._rewards, self._section = maps, rewards, section
        self.seen, self.met = section.centre, False

    def _follow(self, count: int, rng: np.random.Generator) -> tuple[Box, bool]:
        maps, section, found = self._maps, self._section, []
        boxes = maps.whole(count)
        for ticks in [section.burn_in] + [section.stride] * (section.readings - 1):
            boxes = maps.after(boxes, ticks, rng)
            found.append(self._rewards.over(maps.states(boxes), rng).rows((..., None)))
        mean = average(Box.join(found), np.full(len(found), 1 / len(found)))
        limits = self._rewards.least, self._rewards.most
        return Box(*(end.clip(*limits) for end in mean)), bool(maps.met(boxes).any())

    def _bounds(self, low: Floats, high: Floats, risk: float) -> Floats:
        """Bounds from above on the mean of `high`, and on that of -`low`."""
        centre, rewards = self._section.centre, self._rewards
        sides = (high, rewards.most, centre), (-low, -rewards.least, -centre)
        return np.array([mean_at_most(*side, self._section.spread, risk) for side in sides])

    def confirm(self, stated: Floats, draws: Draws | None, brief: bool) -> Outcome:
        """With `brief` there is one look, which must leave room for other draws to pass."""
        known, refuted = np.full(2, np.inf), False
        for found, risk in looks(self._follow, self._section.trials.paths, draws):
            low, high = Box.join([ends for ends, _ in found])
            self.met = any(met for _, met in found)
            self.seen = float(low.mean() / 2 + high.mean() / 2)
            now = self._bounds(low, high, risk)
            room = ROOM * np.abs(now - [high.mean(), -low.mean()]) if brief else 0.0
            known = np.fmin(known, now + room)
            if (known <= stated).all():
                return Outcome(stated)
            refuted = bool((-now[::-1] > stated).any())  # one end lies beyond the other's bound
            if brief or refuted:
                break
        return Outcome(np.maximum(known, stated), NOWHERE, refuted)


def _compact(chain: Chain) -> str | None:
    """Why a stationary law exists, if the domain alone shows it."""
    if chain.bounded and chain.integer.all():
        return "there are finitely many states"
    if chain.bounded and chain.speed is None:
        try:
            return f"{premises.continuous(chain)}, and the domain is compact"
        except LimitReached:
            raise
        except NotCertified:
            pass
    return None


class BoxedPoisson(Section):
    """The claims are those of `PoissonSection`. The bounds of `trials.proof` are the upper end and
    minus the lower. `centre` and `spread` guess the mean and the deviation of one path's average.
    With `meeting`, some box is expected to shrink to one state."""

    STREAM = 2
    engine: Literal["boxes"] = "boxes"
    reward: Index
    trials: Trials
    burn_in: Annotated[int, Field(ge=0, le=MOST_TICKS)]
    stride: Annotated[int, Field(ge=1, le=MOST_TICKS)]
    readings: Annotated[int, Field(ge=1, le=MOST_READINGS)]
    centre: Moderate
    spread: Annotated[float, Field(gt=1e-100, lt=1e150)]
    meeting: bool = False
    seen: Moderate = 0.0  # the average over the run's own paths, which claims nothing
    mean: Interval | None = None
    stationary: bool = False
    unique: bool = False
    open_ends: Annotated[list[str], Field(max_length=0)] = Field(default_factory=list)

    def question(self, model: Reader) -> Poisson:
        return Poisson(reward=model(self.reward, model.chain.x + model.chain.z))

    def derive(self, model: Reader, audit: Audit) -> Derivation:
        chain, question = model.on(self.domain), self.question(model)
        audit.premises += prove_premises(chain, question)
        rewards = Rewards(chain, question.reward)
        engine = Averages(self.trials.maps(chain), rewards, self)
        upper, negated = audit.establish(chain, engine, self.trials.proof)
        ends = Box(np.array([max(-negated, rewards.least)]), np.array([min(upper, rewards.most)]))
        (bracket,), unique = intervals(ends), self.meeting and engine.met
        exists = _compact(chain)
        if unique:
            how = "a box shrank to one state, which has probability 0 unless that is so"
            audit.premises.append(("There is exactly one stationary law", how))
        elif exists:
            audit.premises.append(("A stationary law exists", exists))
        claimed = self.claiming(mean=bracket, stationary=unique or bool(exists), unique=unique)
        return Derivation(claimed.claiming(seen=engine.seen))

    def findings(self, derived: Self, model: Reader) -> list[str]:
        if self.mean is None or derived.mean is None:
            raise InputError("the section on Poisson's equation claims nothing")
        found = [self.mean.implied_by(derived.mean, "the long-run average reward from any start")]
        if self.stationary:
            found.append(
                require(derived.stationary, "existence of a stationary law, with that mean")
            )
        if self.unique:
            found.append(require(derived.unique, "uniqueness of the stationary law"))
        return found
