"""A mixing time from boxes that shrink to one state. docs/boxes.md has the proof.

A box that holds every start is carried for the time `lead`, widened to hold the question's start,
and carried for the time `horizon`. Let q < 1 bound the chance that its copies have not met by then.
There is then exactly one stationary law, and the distance to it from the start is at most q^(k+1)
at the time horizon + k (lead + horizon).
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Annotated, Literal, Self

import numpy as np
from flint import arb
from pydantic import Field

from certify.core import Floats, NotCertified
from certify.core.engines import Draws
from certify.core.engines.draws import Start
from certify.core.engines.engine import NOWHERE, Outcome
from certify.core.engines.paths.boxes import Maps
from certify.core.engines.paths.counts import Failures
from certify.core.evidence import Audit, Derivation, Reader
from certify.core.interval import Box, above
from certify.core.model import Chain, Premise, premises
from certify.core.model.starts import require_start
from certify.core.theorems.boxes.trials import GROWTH, BoxPaths
from certify.core.theorems.convergence import GeometricBound
from certify.core.theorems.distance import Mixing, MixingTerms

# Any values of these are sound.
_RUN_LOOKS = 3  # a run takes no more, so that a check has a much closer look in reserve
_ROOM = 1.2  # by which a run raises a bound that it could not establish as it was stated
_STAGES = 8  # after each, the paths that have met are set aside

Time = Annotated[int | float, Field(ge=0, lt=1e100)]


def prove_premises(chain: Chain, question: Mixing) -> list[Premise]:
    """The start is a state, and the step is defined and keeps to the domain."""
    require_start(chain, question)
    return premises.closed(chain)


class Starts:
    """Draws of the question's start. It is picklable."""

    def __init__(self, chain: Chain, question: Mixing) -> None:
        self._start = None if question.start is None else Start(chain, question)

    def joined(self, maps: Maps, boxes: Box, rng: np.random.Generator) -> Box:
        """Boxes that hold these, and each an independent start."""
        if self._start is None:
            return maps.whole(boxes.size)
        return maps.holding(maps.states(boxes).hull(self._start(boxes.size, rng)))


class Meetings(Failures):
    """The engine that bounds q. A run leaves room only where it must raise the stated bound."""

    growth, run_looks, room = GROWTH, _RUN_LOOKS, 0.0

    def __init__(
        self, maps: Maps, starts: Starts, lead: float, horizon: float, paths: int, size: int
    ) -> None:
        name = "the chance that the copies in a box are not seen to meet"
        super().__init__(name, self._apart, paths, size, NOWHERE)
        self._maps, self._starts, self._lead, self._horizon = maps, starts, lead, horizon

    def _apart(self, count: int, rng: np.random.Generator) -> int:
        """How many of these paths have not met. Copies that have met stay together, so they need
        not be followed."""
        maps = self._maps
        boxes = maps.after(maps.whole(count), maps.ticks(self._lead, count, rng), rng)
        boxes, left = self._starts.joined(maps, boxes, rng), maps.ticks(self._horizon, count, rng)
        stage = int(left.max()) // _STAGES + 1
        while left.any():
            ticks = np.minimum(left, stage)
            boxes = maps.after(boxes, ticks, rng)
            apart = ~maps.met(boxes)
            boxes, left = boxes.columns(apart), (left - ticks)[apart]
        return boxes.size

    def confirm(self, stated: Floats, draws: Draws | None, brief: bool) -> Outcome:
        found = super().confirm(stated, draws, brief)
        raised = np.minimum(_ROOM * found.bounds, 1.0)
        return found if found.state is None else found._replace(bounds=raised)


def steps_to(tolerance: float, q: float, lead: float, horizon: float) -> int | float:
    """The first time horizon + k (lead + horizon) at which q^(k+1) is at most the tolerance. It is
    an integer if `lead` and `horizon` are."""
    k = 0 if q <= tolerance else math.ceil(above(arb(tolerance).log() / arb(q).log())) - 1
    time = Fraction(horizon) + k * (Fraction(lead) + Fraction(horizon))
    return int(time) if isinstance(lead + horizon, int) else above(time)


class BoxedMixing(MixingTerms):
    """The one bound of `trials.proof` is q."""

    engine: Literal["boxes"] = "boxes"
    trials: BoxPaths
    lead: Time = 0
    horizon: Time

    def derive(self, model: Reader, audit: Audit) -> Derivation:
        chain, question = model.on(self.domain), self.question(model)
        lead, horizon = self.lead, self.horizon
        if not horizon or (chain.speed is None and not isinstance(lead + horizon, int)):
            raise NotCertified("the horizon must be positive, and in discrete time whole")
        audit.premises += prove_premises(chain, question)
        maps, starts = self.trials.maps(chain), Starts(chain, question)
        engine = Meetings(maps, starts, lead, horizon, self.trials.paths, self.trials.block)
        (q,) = audit.establish(chain, engine, self.trials.proof)
        if not 0 < q < 1:
            raise NotCertified("the boxes were not shown to shrink to one state")
        how = "all starts meet with positive probability, so a power of the step is a contraction"
        audit.premises.append(("There is exactly one stationary law", how))
        rate = above((arb(q).log() / (arb(lead) + arb(horizon))).exp())
        factor = above((-arb(horizon) * arb(rate).log()).exp())
        usable = rate < 1 and factor < math.inf
        bounds = [GeometricBound(rate=rate, premultiplier=factor)] if usable else []
        steps = steps_to(self.tolerance, q, lead, horizon)
        return Derivation(self.claiming(bounds=bounds, steps=steps, longer_than=None))

    def findings(self, derived: Self, model: Reader) -> list[str]:
        found = super().findings(derived, model)
        return [*found, "there is exactly one stationary law"] if found else []
