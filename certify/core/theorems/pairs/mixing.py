"""The distance of a Metropolis sampler from its target. docs/samplers.md proves each argument."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Annotated, Any, Literal, NamedTuple, Self

from flint import arb
from pydantic import Field

from certify.core import NotCertified, memory
from certify.core.engines.draws import Start
from certify.core.engines.pairs.formula import simplified
from certify.core.engines.pairs.parts import split
from certify.core.engines.pairs.paths import Meetings, Missing, Reaching, coupling_of
from certify.core.engines.pairs.regeneration import Regeneration
from certify.core.engines.pairs.target import Frames, Stationary
from certify.core.engines.pairs.trials import Trial, Trials
from certify.core.evidence import Audit, Derivation, Index, Proof, Reader, Record, stored_domain
from certify.core.interval import Box, above, below
from certify.core.limits import STATE_SIZE
from certify.core.model.sampler import SamplerChain
from certify.core.theorems.convergence import GeometricBound
from certify.core.theorems.distance import Mixing, MixingTerms
from certify.core.theorems.pairs.sampler import (
    StoredFrame,
    StoredSampler,
    loaded_frames,
    prove_premises,
)

MOST_STEPS, LARGEST_BLOCK, MOST_BLOCKS = 1_000_000, 1 << 16, 1 << 10
Steps = Annotated[int, Field(ge=1, le=MOST_STEPS)]


class Setting(NamedTuple):
    """What an argument starts from."""

    chain: SamplerChain
    question: Mixing
    frames: Frames
    near: float
    audit: Audit

    def stationary(self) -> Stationary:
        if self.question.start is None:
            raise NotCertified("paths need a start")
        parts = split(self.chain, simplified([self.chain.sampler.target])[0])
        found = Stationary(self.chain, parts, self.frames, self.question.tolerance)
        pieces = ", ".join(dict.fromkeys(part.pieces.description for part in found.parts))
        how = f"an envelope that holds at every state: {pieces:.200}, and a bound beyond them"
        self.audit.premises.append(("The target has finite mass", how))
        return found


class Sample(Record):
    """A bound, and the blocks of trials in the first look at it."""

    size: Annotated[int, Field(ge=1, le=LARGEST_BLOCK)]
    blocks: Annotated[int, Field(ge=1, le=MOST_BLOCKS)]
    proof: Proof

    def establish(self, trial: Trial, given: Setting) -> tuple[float, Trials]:
        memory.require(8 * self.size * len(given.chain.axes), "a block of paths")
        engine = Trials(trial, self.size, self.blocks)
        return given.audit.establish(given.chain, engine, self.proof)[0], engine


class Meeting(Record):
    """The distance at n is at most the chance that the chain has not met a stationary copy."""

    kind: Literal["meeting"] = "meeting"
    horizon: Steps
    steps: Sample

    def claims(self, given: Setting) -> tuple[dict[str, Any], Trials]:
        chain, question, horizon = given.chain, given.question, self.horizon
        if not given.audit.issuing:  # a later meeting cannot help the stated bound
            horizon = int(max(min([horizon, *self.steps.proof.bounds]), 0))
        stationary, coupling = given.stationary(), coupling_of(chain, given.near)
        trial = Meetings(coupling, Start(chain, question), stationary, question.tolerance, horizon)
        steps, engine = self.steps.establish(trial, given)
        return {"steps": math.ceil(steps)}, engine


class Renewal(Record):
    """If a step forgets its start but for a chance r, the distance at n is at most r^n."""

    kind: Literal["renewal"] = "renewal"
    rate: Sample

    def claims(self, given: Setting) -> tuple[dict[str, Any], None]:
        chain = given.chain
        parts = split(chain, simplified([chain.sampler.weight(chain.axes, chain.noise)])[0])
        rate = self.rate.establish(Regeneration(chain, parts, given.frames), given)[0]
        if not 0 < rate < 1:
            raise NotCertified("too few steps were seen to forget their start")
        given.audit.premises.append(("The weight is bounded", "an enclosure at every state"))
        steps = math.ceil(above(arb(given.question.tolerance).log() / arb(rate).log()))
        bounds = [GeometricBound(rate=rate, premultiplier=1.0)]
        return {"steps": max(steps, 0), "bounds": bounds}, None


class Unreached(Record):
    """The distance at `steps`, and so at every earlier time, is at least the target's mass in a
    region, less the chance that the chain is there. The region is a range of one coordinate."""

    kind: Literal["unreached"] = "unreached"
    coordinate: Index
    low: float
    high: float
    steps: Steps
    missing: Sample
    reaching: Sample

    @property
    def mass(self) -> float:
        """At most the target's mass in the region, once that is established."""
        return below(1 - Fraction(self.missing.proof.bounds[0]))

    def claims(self, given: Setting) -> tuple[dict[str, Any], None]:
        chain, question = given.chain, given.question
        if self.coordinate >= len(chain.axes):
            raise NotCertified("the region's coordinate is not one of the state's")
        region = Box.column(*([end] * len(chain.axes) for end in (-math.inf, math.inf)))
        region.low[self.coordinate], region.high[self.coordinate] = self.low, self.high
        self.missing.establish(Missing(given.stationary(), region), given)
        trial = Reaching(coupling_of(chain, given.near), Start(chain, question), region, self.steps)
        chance = self.reaching.establish(trial, given)[0]
        if not Fraction(self.mass) - Fraction(chance) > question.tolerance:
            raise NotCertified("the distance was not shown to exceed the tolerance")
        return {"longer_than": self.steps}, None


class PairedMixing(MixingTerms):
    engine: Literal["pairs"] = "pairs"
    sampler: StoredSampler
    frames: Annotated[list[StoredFrame], Field(max_length=STATE_SIZE)]
    near: Annotated[float, Field(ge=0)]
    argument: Annotated[Meeting | Renewal | Unreached, Field(discriminator="kind")]

    @property
    def answers(self) -> bool:
        return self.steps is not None

    def derive(self, model: Reader, audit: Audit) -> Derivation:
        chain, question = self.sampler.load(model), self.question(model)
        if self.domain != stored_domain(chain):
            raise NotCertified("a sampler's domain must be the model's own")
        if not question.tolerance < 1:
            raise NotCertified("the tolerance must be below 1")
        audit.premises += prove_premises(chain, question)
        given = Setting(chain, question, loaded_frames(self.frames), self.near, audit)
        claims, details = self.argument.claims(given)
        none: dict[str, Any] = {"steps": None, "longer_than": None, "bounds": []}
        return Derivation(self.claiming(**(none | claims)), details=details)

    def findings(self, derived: Self, model: Reader) -> list[str]:
        found, shown = super().findings(derived, model), derived.argument
        if found and isinstance(shown, Unreached):
            name, chance = model.chain.axes[shown.coordinate].name, shown.reaching.proof.bounds[0]
            found.append(
                f"the chain has not mixed: {shown.low!r} <= {name} <= {shown.high!r} has mass >= "
                f"{shown.mass!r}, and probability <= {chance!r} at n = {shown.steps}"
            )
        return found
