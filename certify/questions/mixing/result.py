"""The answer to `[mixing]`, and its wording."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

from certify.core.model import Chain
from certify.core.theorems.distance import Mixing, MixingTerms
from certify.core.theorems.pairs.mixing import PairedMixing, Unreached
from certify.results import Answer, Trend, numbers

_COUPLING_TIME = (
    "It is the time that simulated copies took to meet. The laws can be close sooner, and states "
    "that no run reached can make the true time far longer."
)


@dataclass(frozen=True, kw_only=True)
class MixingResult(Answer):
    """The total-variation distance is at most `tolerance` from `steps` on, and still above it at
    `longer_than`. At every time n it is at most premultiplier * rate^n, if those are given.

    `law` names the stationary law, where it has a name. `unreached` is the evidence that a sampler
    has not mixed, and `remark` a limit of the estimate.
    """

    TITLE = "Mixing time"
    tolerance: float = 0.01
    steps: float | None = None
    longer_than: float | None = None
    rate: float | None = None
    premultiplier: float | None = None
    estimated_steps: float | None = None
    law: str | None = None
    unreached: Unreached | None = field(default=None, repr=False)
    remark: str | None = None

    def claiming(self, section: MixingTerms) -> Self:
        bound = section.bounds[0].model_dump() if section.bounds else {}
        if isinstance(section, PairedMixing):
            bound["estimated_steps"] = self.estimated_steps or section.steps
            if isinstance(section.argument, Unreached):
                bound |= {"unreached": section.argument, "estimated_steps": None}
        return replace(self, steps=section.steps, longer_than=section.longer_than, **bound)

    def claim(self, chain: Chain, question: Mixing) -> str:
        assert self.steps is not None
        when = f"after {numbers.duration(self.steps)} steps"
        if chain.speed is not None:
            when = f"at time {numbers.duration(self.steps)}"
        law = self.law or "the stationary law" + " that it leads to" * (question.start is not None)
        return (
            f": from {numbers.start(chain, question)}, the total-variation distance to {law} is at "
            f"most {self.tolerance} {when}, and ever after."
        )

    def _not_mixed(self, chain: Chain, region: Unreached) -> str:
        risk = numbers.up(math.fsum(charge.probability for charge in self.ledger), 2)
        chance = numbers.up(region.reaching.proof.bounds[0], 2)
        return (
            f"The chain has not mixed after {region.steps:,} steps: the target has a mass of at "
            f"least {numbers.down(region.mass, 2)} at {chain.axes[region.coordinate].name} in "
            f"[{region.low}, {region.high}], where the chain then is with a probability of at most "
            f"{chance}. The certificate holds this claim, whose chance of error is at most {risk}."
        )

    def notes(self, chain: Chain) -> list[tuple[str, str]]:
        notes = [("Note", self.remark)] if self.remark else []
        if self.steps is None and self.estimated_steps is not None:
            notes.append(("The estimate", _COUPLING_TIME))
        if self.rate is None:
            return notes
        n, when = ("n", "after n steps") if chain.speed is None else ("t", "at time t")
        bound = f"For every {n}, the distance {when} is also at most pre-multiplier * rate^{n}."
        return [*notes, ("Notation", bound)]

    def caveats(self, chain: Chain, question: Mixing) -> list[str]:
        if self.unreached is not None:
            return [self._not_mixed(chain, self.unreached)]
        if self.longer_than is None:
            return []
        if chain.speed is None and self.longer_than + 1 == self.steps:
            return ["No fewer steps will do."]
        time = numbers.down(self.longer_than, numbers.TIME_DIGITS)
        return [f"At {'step' if chain.speed is None else 'time'} {time} it is still larger."]

    def overview(self, chain: Chain) -> dict[str, str]:
        name, cells = f"{'time' if chain.speed else 'steps'} to {self.tolerance}", {}
        if self.steps is not None:
            cells[f"mixing {name}"] = numbers.duration(self.steps)
        elif self.estimated_steps is not None:
            cells[f"estimated mixing {name}"] = numbers.roughly(self.estimated_steps)
        return cells

    def figures(self, chain: Chain) -> list[dict[str, str]]:
        cells = self.overview(chain)
        if self.rate is not None and self.premultiplier is not None:
            cells |= {
                "rate": numbers.rate(self.rate),
                "pre-multiplier": numbers.up(self.premultiplier),
            }
        return [cells]

    def data(self) -> dict[str, Any]:
        keys = ("steps", "estimated_steps", "rate", "premultiplier", "longer_than")
        return {key: getattr(self, key) for key in keys}

    def trend(self, chain: Chain) -> Trend:
        return Trend("mixing time", self.estimated_steps, self.longer_than or 0, self.steps)
