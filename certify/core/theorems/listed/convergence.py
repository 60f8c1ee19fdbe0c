"""Convergence of a listed chain: in total variation, and in the Wasserstein distance."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, Self

from flint import arb
from pydantic import Field

from certify.core.engines import LARGEST_DENSE
from certify.core.evidence import (
    Audit,
    Derivation,
    Index,
    Reader,
    Section,
    StoredNoise,
    Writer,
    require,
    stored_domain,
)
from certify.core.interval import above, below
from certify.core.model import Chain, Question, precision
from certify.core.theorems.convergence import ConvergenceSection, GeometricBound
from certify.core.theorems.listed.distances import Distances


@dataclass(frozen=True, kw_only=True)
class Mixing(Question):
    tolerance: float = 0.01


class _Converging(Section):
    """The claims are `bounds` and `steps`, on the distance to the one stationary law that the start
    leads to."""

    DISTANCE: ClassVar[str]
    WHOLE: ClassVar[int]  # the most states for which a sharp rate is worth its cubic cost
    engine: Literal["matrix"]
    start: list[Index] | None
    start_noise: list[StoredNoise]
    tolerance: Annotated[float, Field(gt=0)]
    bounds: list[GeometricBound] = Field(default_factory=list)
    steps: int | float | None = None

    @classmethod
    def of(cls, chain: Chain, question: Question, tolerance: float, write: Writer) -> Self:
        return cls(
            engine="matrix",
            grade="proved",
            domain=stored_domain(chain),
            start=None if question.start is None else list(map(write, question.start)),
            start_noise=list(map(StoredNoise.of, question.start_noise)),
            tolerance=tolerance,
        )

    def question(self, model: Reader) -> Mixing:
        start, noise = model.start(self.start, self.start_noise)
        return Mixing(start=start, start_noise=noise, tolerance=self.tolerance)

    def _distances(self, model: Reader, audit: Audit) -> Distances:
        found = Distances(model.on(self.domain), self.question(model), audit.solver)
        classes = "Closed classes and periods", found.cycles.describe()
        audit.premises += [found.cycles.listing.premise(), classes]
        return found

    def findings(self, derived: Self, model: Reader) -> list[str]:
        found, n = [], "n" if model.chain.speed is None else "t"
        for b in self.bounds:
            holds = any(
                k.rate <= b.rate and k.premultiplier <= b.premultiplier for k in derived.bounds
            )
            found.append((holds, f"{b.premultiplier!r} * {b.rate!r}^{n} for all {n}"))
        if self.steps is not None:
            holds = derived.steps is not None and derived.steps <= self.steps
            found.append((holds, f"{self.tolerance!r} from {n} = {self.steps} on"))
        return [require(holds, f"{self.DISTANCE}(X_{n}, X_inf) <= {b}") for holds, b in found]


class MixingSection(_Converging):
    """It also claims that the distance is still above the tolerance at the time `longer_than`."""

    STREAM, DISTANCE, WHOLE = 4, "TV", 1024
    longer_than: int | float | None = None

    def derive(self, model: Reader, audit: Audit) -> Derivation:
        found = self._distances(model, audit)
        after, before = found.within(self.tolerance)
        claims = self.claiming(
            steps=found.time(after),
            longer_than=None if before is None else found.time(before),
            bounds=list(filter(None, [found.bound(self.WHOLE)])),
        )
        return Derivation(claims, details=found)

    def findings(self, derived: Self, model: Reader) -> list[str]:
        found = super().findings(derived, model)
        if (time := self.longer_than) is not None:
            holds = derived.longer_than is not None and time <= derived.longer_than
            found.append(require(holds, f"the distance exceeds {self.tolerance!r} until {time}"))
        return found


class ListedConvergence(_Converging):
    """W is at most the diameter of the listed states times the distance in total variation."""

    STREAM, DISTANCE, WHOLE = ConvergenceSection.STREAM, "W", LARGEST_DENSE

    def derive(self, model: Reader, audit: Audit) -> Derivation:
        found = self._distances(model, audit)
        states = found.cycles.listing.states
        with precision():
            ends = zip(states.min(axis=1).tolist(), states.max(axis=1).tolist(), strict=True)
            diameter = (
                sum(((arb(high) - low) ** 2 for low, high in ends), arb(0)).max(arb(1)).sqrt()
            )
            steps = found.time(found.within(below(self.tolerance / diameter))[0])
            bounds = [
                GeometricBound(rate=b.rate, premultiplier=above(diameter * b.premultiplier))
                for b in filter(None, [found.bound(self.WHOLE)])
            ]
        return Derivation(self.claiming(steps=steps, bounds=bounds), details=found)
