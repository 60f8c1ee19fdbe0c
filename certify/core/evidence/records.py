"""The records that a certificate is made of. They are plain data, validated on reading."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from certify.core import NotCertified
from certify.core.graph import Table
from certify.core.interval import Box
from certify.core.tape import MOST_AXES
from certify.core.witnesses import TableWitness

Index = Annotated[int, Field(ge=0, lt=2**31)]
Moderate = Annotated[float, Field(gt=-1e150, lt=1e150)]
Certified = Literal["proved", "statistical"]
Ends = Annotated[list[float | None], Field(min_length=2, max_length=2)]  # null is infinite
_CLOSEST_KNOTS = 1e-100  # so that no slope between moderate values overflows


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)


class Proof(Record):
    """Bounds on the scores of an inequality, and the cover on which they can be checked."""

    method: Literal["partition", "sampling"]
    cover: list[Annotated[int, Field(gt=-400, lt=2**31)]]
    bounds: list[float]


def increasing(knots: Iterable[Sequence[float]]) -> bool:
    """Whether each axis has two or more knots, in order and not too close."""
    gaps = ([b - a for a, b in itertools.pairwise(line)] for line in knots)
    return all(min(own, default=0) >= _CLOSEST_KNOTS for own in gaps)


class StoredWitness(Record):
    knots: Annotated[list[list[Moderate]], Field(max_length=MOST_AXES)]
    values: list[Moderate]
    tail: Annotated[list[Moderate], Field(max_length=10)]
    exponential: bool

    @model_validator(mode="after")
    def _is_a_grid(self) -> Self:
        if not increasing(self.knots):
            raise ValueError("each axis needs two or more increasing knots")
        if len(self.values) != math.prod(map(len, self.knots)):
            raise ValueError("there must be one value for each node of the grid")
        return self

    @staticmethod
    def of(witness: TableWitness) -> StoredWitness:
        return StoredWitness(
            knots=[axis.values.tolist() for axis in witness.knots],
            values=witness.values.values.ravel().tolist(),
            tail=list(witness.tail),
            exponential=witness.exponential,
        )

    def load(self, dimension: int) -> TableWitness:
        if len(self.knots) not in (0, dimension):
            raise NotCertified("a witness does not match the model's dimension")
        values = Table(np.reshape(self.values, [len(axis) for axis in self.knots]))
        return TableWitness(
            tuple(map(Table, self.knots)), values, tuple(self.tail), self.exponential
        )


class Drift(Record):
    """A witness, and the proof of its inequality. `short` picks the form of its increments."""

    witness: StoredWitness
    proof: Proof
    short: bool = False


class Interval(Record):
    """The claim that a quantity lies between two numbers."""

    lower: float
    upper: float

    def implied_by(self, derived: Interval, name: str) -> str:
        """The claim in words, if the derived interval lies within this one."""
        holds = self.lower <= derived.lower and derived.upper <= self.upper
        return require(holds, f"{self.lower!r} <= {name} <= {self.upper!r}")


def require(holds: bool, claim: str) -> str:
    """The stated claim, if what was derived implies it."""
    if not holds:
        raise NotCertified(f"the evidence does not give {claim}")
    return claim


def intervals(ends: Box) -> list[Interval]:
    low, high = ends
    if not (np.isfinite(high - low).all() and (low <= high).all()):
        raise NotCertified("the bracket is infinite or empty")
    pairs = zip((low + 0.0).tolist(), (high + 0.0).tolist(), strict=True)
    return [Interval(lower=lower, upper=upper) for lower, upper in pairs]


class Charge(Record):
    """A line of the ledger: the probability that this statement is false, yet passed its test."""

    statement: str
    probability: Annotated[float, Field(ge=1e-100, lt=1)]
