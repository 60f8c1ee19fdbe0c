"""The answer to `[mixing]`, and its wording."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

from certify.core.model import Chain
from certify.core.theorems.distance import Mixing, MixingTerms
from certify.results import Answer, Trend, numbers


@dataclass(frozen=True, kw_only=True)
class MixingResult(Answer):
    """The total-variation distance is at most `tolerance` from `steps` on, and still above it at
    `longer_than`. At every time n it is at most premultiplier * rate^n, if those are given."""

    TITLE = "Mixing time"
    tolerance: float = 0.01
    steps: float | None = None
    longer_than: float | None = None
    rate: float | None = None
    premultiplier: float | None = None
    estimated_steps: float | None = None

    def claiming(self, section: MixingTerms) -> Self:
        bound = section.bounds[0].model_dump() if section.bounds else {}
        return replace(self, steps=section.steps, longer_than=section.longer_than, **bound)

    def claim(self, chain: Chain, question: Mixing) -> str:
        assert self.steps is not None
        when = f"after {numbers.duration(self.steps)} steps"
        if chain.speed is not None:
            when = f"at time {numbers.duration(self.steps)}"
        law = "the stationary law" + " that it leads to" * (question.start is not None)
        return (
            f": from {numbers.start(chain, question)}, the total-variation distance to {law} is at "
            f"most {self.tolerance} {when}, and ever after."
        )

    def caveats(self, chain: Chain, question: Mixing) -> list[str]:
        if self.longer_than is None:
            return []
        if chain.speed is None and self.longer_than + 1 == self.steps:
            return ["No fewer steps will do."]
        return [f"At {numbers.down(self.longer_than, numbers.TIME_DIGITS)} it is still larger."]

    def overview(self, chain: Chain) -> dict[str, str]:
        name, cells = f"{'time' if chain.speed else 'steps'} to {self.tolerance}", {}
        if self.steps is not None:
            cells[f"mixing {name}"] = numbers.duration(self.steps)
        elif self.estimated_steps is not None:
            cells[f"estimated mixing {name}"] = numbers.duration(self.estimated_steps)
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
        return {
            key: getattr(self, key) for key in ("steps", "estimated_steps", "rate", "premultiplier")
        }

    def trend(self, chain: Chain) -> Trend:
        return Trend("mixing time", self.estimated_steps, self.longer_than or 0, self.steps)
