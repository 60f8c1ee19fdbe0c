"""A stationary density at y, as the stationary mean of p(x, y). The domain may be unbounded."""

from __future__ import annotations

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from certify.core import InputError, NotCertified, runtime
from certify.core.engines.grid.landing import landing
from certify.core.evidence import Audit, Derivation, Index, Interval, Reader, Section
from certify.core.graph import Node, apply, unguarded
from certify.core.model import Chain, State, premises
from certify.core.theorems.density import NO_KERNEL, Density, DensitySection, around
from certify.core.theorems.grid import means, regeneration
from certify.core.theorems.grid.means import MeanProof
from certify.core.theorems.grid.regeneration import Regeneration

Pair = Annotated[list[Index], Field(min_length=2, max_length=2)]


def kernel_at(chain: Chain, draws: list[list[int]], y: State) -> Node:
    """An integrand for p(x, .) around y. `draws` pairs each coordinate with its own draw."""
    premises.in_steps(chain, NO_KERNEL)
    if sorted(i for i, _ in draws) != list(range(len(chain.axes))):
        raise NotCertified("a density needs one draw for each coordinate")
    f = unguarded(chain.f)
    ends = np.hstack(around(chain, chain.columns([y]))).tolist()
    return landing(chain, [(f[i], apply("hull", *ends[i], data=i), j) for i, j in draws])


class GridDensity(Section):
    """The claims are `values`, and that the step has exactly one stationary law."""

    STREAM = DensitySection.STREAM
    engine: Literal["grid"] = "grid"
    at: list[list[float]]
    draws: list[Pair]
    regeneration: Regeneration
    averages: list[MeanProof]
    values: list[Interval] = Field(default_factory=list)

    def question(self, model: Reader) -> Density:
        return Density(at=model.states(self.at))

    def derive(self, model: Reader, audit: Audit) -> Derivation:
        chain, at, guide = model.on(self.domain), self.question(model).at, audit.guide
        if not 0 < len(at) == len(self.averages) or self.regeneration.target.free(chain):
            raise NotCertified("a density needs a regeneration, and one mean for each state")
        kernels = [kernel_at(chain, self.draws, y) for y in at]
        audit.premises += premises.closed(chain)
        runtime.current().progress("checking the density")
        regeneration.establish(chain, self.regeneration, guide)
        audit.premises += [
            ("The step has a density", "each coordinate is an affine function of its own draw"),
            ("There is one stationary density", "the chain regenerates in a finite mean time"),
        ]
        pairs = zip(kernels, self.averages, strict=True)
        found = [means.establish(chain, p, proof, guide).bracket for p, proof in pairs]
        values = [Interval(lower=max(own.lower, 0.0), upper=own.upper) for own in found]
        return Derivation(self.claiming(values=values))

    def findings(self, derived: Self, model: Reader) -> list[str]:
        if len(self.values) != len(self.at):
            raise InputError("a density needs one bracket for each state")
        names = [f"density({model.exactly(state)})" for state in self.at]
        return [
            "the step has exactly one stationary law, which has a density",
            *map(Interval.implied_by, self.values, derived.values, names),
        ]
