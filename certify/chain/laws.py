"""CONTRACT for the laws (to be replaced by the package certify/chain/laws/ with these names)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from flint import arb

from certify.arrays import Floats


class Law:
    """A scalar law. Immutable, hashable, picklable, equal when name and parameters are equal."""

    name: str
    parameters: tuple[float | tuple[float, ...], ...]  # plain data: make_law(name, parameters) == law
    low: float  # closed hull of the support; may be infinite
    high: float
    discrete: bool
    integer: bool  # every value is an integer
    atoms: Floats | None  # sorted distinct values if finitely many (at most 2**20), else None
    centre: float  # a typical value in the support (finite, deterministic, no scipy)
    scale: float  # a typical spread, > 0 (finite, deterministic, no scipy)

    def sample(self, rng: np.random.Generator, count: int) -> Floats: ...
    def quantile(self, u: Floats) -> Floats: ...  # untrusted; finite for 0 < u < 1
    def moments(self, low: float, high: float) -> tuple[arb, arb, arb]:
        """Rigorous E[Z^k; low <= Z <= high] for k = 0, 1, 2; finite ends, closed interval."""
    def tail(self, cut: float, degree: int, rate: float) -> float:
        """Rigorous upper bound on E[(1 + |Z|)^degree exp(rate |Z|); |Z - centre| >= cut], inf if
        that is infinite. cut = 0 gives the whole moment. Tends to 0 as cut grows if finite."""


def make_law(name: str, parameters: Sequence[float | Sequence[float]]) -> Law: ...


@dataclass(frozen=True)
class Noise:
    """One noise coordinate. Those with the same `subset` number are drawn without replacement
    from their common law integers(n); all others are independent."""

    name: str
    law: Law
    subset: int | None = None


def draw(noise: Sequence[Noise], rng: np.random.Generator, count: int) -> Floats:
    """Independent draws, shape (len(noise), count)."""
