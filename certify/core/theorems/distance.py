"""What every engine's section stores and claims about the distance to a stationary law."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field

from certify.core.evidence import (
    Index,
    Reader,
    Section,
    StoredNoise,
    Writer,
    require,
    stored_domain,
)
from certify.core.model import Chain, Question
from certify.core.theorems.convergence import GeometricBound


@dataclass(frozen=True, kw_only=True)
class Mixing(Question):
    tolerance: float = 0.01


class DistanceTerms(Section):
    """The claims are `bounds` and `steps`, on the distance to the one stationary law that the start
    leads to."""

    DISTANCE: ClassVar[str]
    start: list[Index] | None
    start_noise: list[StoredNoise]
    tolerance: Annotated[float, Field(gt=0)]
    bounds: list[GeometricBound] = Field(default_factory=list)
    steps: int | float | None = None

    @classmethod
    def of(
        cls, chain: Chain, question: Question, tolerance: float, write: Writer, **evidence: Any
    ) -> Self:
        return cls(
            grade="statistical",
            domain=stored_domain(chain),
            start=None if question.start is None else list(map(write, question.start)),
            start_noise=list(map(StoredNoise.of, question.start_noise)),
            tolerance=tolerance,
            **evidence,
        )

    def question(self, model: Reader) -> Mixing:
        start, noise = model.start(self.start, self.start_noise)
        return Mixing(start=start, start_noise=noise, tolerance=self.tolerance)

    def findings(self, derived: Self, model: Reader) -> list[str]:
        n = "n" if model.chain.speed is None else "t"
        found = [b.finding(derived.bounds, n) for b in self.bounds]
        if self.steps is not None:
            holds = derived.steps is not None and derived.steps <= self.steps
            found.append((holds, f"{self.tolerance!r} from {n} = {self.steps} on"))
        return [require(holds, f"{self.DISTANCE}(X_{n}, X_inf) <= {b}") for holds, b in found]


class MixingTerms(DistanceTerms):
    """It also claims that the distance is still above the tolerance at the time `longer_than`."""

    STREAM, DISTANCE = 4, "TV"
    longer_than: int | float | None = None

    def findings(self, derived: Self, model: Reader) -> list[str]:
        found = super().findings(derived, model)
        if (time := self.longer_than) is not None:
            holds = derived.longer_than is not None and time <= derived.longer_than
            found.append(require(holds, f"the distance exceeds {self.tolerance!r} until {time}"))
        return found
