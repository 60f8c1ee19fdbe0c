"""A sampler's parts as a certificate stores them, and the premises about them."""

from __future__ import annotations

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from certify.core import NotCertified
from certify.core.engines.pairs.formula import simplified
from certify.core.engines.pairs.target import Frames
from certify.core.evidence import Index, Moderate, Reader, Record, Writer
from certify.core.limits import STATE_SIZE
from certify.core.model import Premise, Question, premises, support_of
from certify.core.model.sampler import Sampler, SamplerChain
from certify.core.model.starts import require_start

_MOST_LEAPFROG = 1_000_000
Nodes = Annotated[list[Index], Field(max_length=STATE_SIZE)]
Vector = Annotated[list[Moderate], Field(max_length=STATE_SIZE)]


class StoredSampler(Record):
    method: Literal["random_walk", "independence", "mala", "hmc"]
    target: Index
    proposal: Nodes
    force: Nodes
    step_sizes: Vector
    leapfrog: Annotated[int, Field(ge=1, le=_MOST_LEAPFROG)]

    @classmethod
    def of(cls, sampler: Sampler, write: Writer) -> Self:
        assert sampler.method != "ula"
        return cls(
            method=sampler.method,
            target=write(sampler.target),
            proposal=list(map(write, sampler.proposal)),
            force=list(map(write, sampler.force)),
            step_sizes=list(sampler.step_sizes),
            leapfrog=sampler.leapfrog,
        )

    def load(self, model: Reader) -> SamplerChain:
        """The model's chain, once the step that these parts give is seen to be its own."""
        chain = model.chain
        sampler = Sampler(
            self.method,
            model(self.target, chain.x),
            tuple(model(k, chain.z) for k in self.proposal),
            tuple(model(k, chain.x) for k in self.force),
            tuple(self.step_sizes),
            self.leapfrog,
        )
        if chain.speed is not None or sampler.step(chain.axes, chain.noise)[0] != chain.step:
            raise NotCertified("the model's step is not that of the stored sampler")
        return SamplerChain(chain.axes, chain.noise, chain.step, sampler)


class StoredFrame(Record):
    """Shells for the part that begins at `coordinate`. `factor` has its rows up to the diagonal."""

    coordinate: Index
    centre: Vector
    factor: Annotated[list[Vector], Field(max_length=STATE_SIZE)]

    @classmethod
    def of(cls, frames: Frames) -> list[Self]:
        return [
            cls(
                coordinate=k,
                centre=centre.tolist(),
                factor=[row[: i + 1] for i, row in enumerate(factor.tolist())],
            )
            for k, (centre, factor) in frames.items()
        ]


def loaded_frames(stored: list[StoredFrame]) -> Frames:
    frames = {}
    for frame in stored:
        d = len(frame.centre)
        if list(map(len, frame.factor)) != list(range(1, d + 1)):
            raise NotCertified("the factor of the shells is not triangular")
        factor = np.array([row + [0.0] * (d - len(row)) for row in frame.factor])
        frames[frame.coordinate] = np.array(frame.centre), factor
    return frames


def prove_premises(chain: SamplerChain, question: Question) -> list[Premise]:
    """The step is defined wherever its weight and its force are, and it never leaves the domain."""
    sampler = chain.sampler
    roots = simplified([sampler.target, sampler.weight(chain.axes, chain.noise), *sampler.force])
    how = premises.defined(chain, support_of(chain), roots)
    require_start(chain, question)
    return [
        ("The model is defined", how),
        (
            "The target is invariant",
            f"the step is that of {sampler.method}, built again from its parts",
        ),
    ]
