"""A sampler's parts as a certificate stores them, and the premises about them."""

from __future__ import annotations

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from certify.core import NotCertified
from certify.core.engines.pairs.ceiling import require_ceiling
from certify.core.engines.pairs.formula import simplified
from certify.core.engines.pairs.target import Frames
from certify.core.evidence import Index, Moderate, Reader, Record, Writer
from certify.core.limits import STATE_SIZE
from certify.core.model import Premise, Question, premises, support_of
from certify.core.model.sampler import Ceiling, Sampler, SamplerChain
from certify.core.model.starts import require_start

_MOST_LEAPFROG = 1_000_000
Nodes = Annotated[list[Index], Field(max_length=STATE_SIZE)]
Vector = Annotated[list[Moderate], Field(max_length=STATE_SIZE)]


class StoredEnd(Record):
    coordinate: Index
    side: Literal["low", "high"]


class StoredCeiling(Record):
    """None stands for an infinite end."""

    height: Moderate
    low: Annotated[list[Moderate | None], Field(max_length=STATE_SIZE)]
    high: Annotated[list[Moderate | None], Field(max_length=STATE_SIZE)]

    @classmethod
    def of(cls, ceiling: Ceiling) -> Self:
        sides = zip(*ceiling.ranges, strict=True)
        low, high = ([end if math.isfinite(end) else None for end in side] for side in sides)
        return cls(height=ceiling.height, low=low, high=high)

    def load(self) -> Ceiling:
        low = (-math.inf if end is None else end for end in self.low)
        high = (math.inf if end is None else end for end in self.high)
        return Ceiling(self.height, tuple(zip(low, high, strict=False)))


class StoredSampler(Record):
    method: Literal["random_walk", "independence", "mala", "hmc"]
    target: Index
    proposal: Nodes
    force: Nodes
    step_sizes: Vector
    leapfrog: Annotated[int, Field(ge=1, le=_MOST_LEAPFROG)]
    open_ends: Annotated[list[StoredEnd], Field(max_length=2 * STATE_SIZE)] = []
    ceiling: StoredCeiling | None = None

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
            open_ends=[
                StoredEnd(coordinate=i, side="high" if sign > 0 else "low")
                for i, sign in sampler.open_ends
            ],
            ceiling=StoredCeiling.of(sampler.ceiling) if sampler.ceiling else None,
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
            tuple((end.coordinate, 1 if end.side == "high" else -1) for end in self.open_ends),
            self.ceiling.load() if self.ceiling else None,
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
    how = premises.defined(chain, support_of(chain), [sampler.read(r, chain.axes) for r in roots])
    require_ceiling(chain)
    require_start(chain, question)
    return [
        ("The model is defined", how),
        (
            "The target is invariant",
            f"the step is that of {sampler.method}, built again from its parts",
        ),
    ]
