"""A geometric bound from a radial witness. docs/shells.md has the proofs.

With R the distance from a centre, let V^2 = W = 1 + the sum of weight * psi(R). If
contraction^2 * E W(next) <= r^2 W on every shell, then KV <= rV, and with Y stationary

    W(X_n, X_inf) <= r^n (E D(X_0) + E D(Y)),   where D = R sqrt(1 + (W - 1) / 3).
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from flint import arb
from pydantic import Field, model_validator

from certify.core import NotCertified, runtime
from certify.core.engines.shells import Coordinates, Profile, Scatter, decompose, profile
from certify.core.engines.shells.drift import Growth, growths, spread
from certify.core.evidence import Moderate, Record
from certify.core.interval import above
from certify.core.interval.balls import Ball
from certify.core.model import Chain, Question, Support, enclosure, precision
from certify.core.witnesses.radial import Psi

Size = Annotated[float, Field(ge=0, lt=1e150)]


class RadialTerm(Record):
    """weight * psi_theta. Its stationary mean is bounded through E psi(next) <= (1 - shrink) psi +
    a constant, unless `shrink` is 0."""

    theta: Size
    weight: Size
    shrink: Annotated[float, Field(ge=0, le=1)]


class Radial(Record):
    """A witness, and the bound that it is stated to give. Each psi has the dimension of the state
    if it is `spherical`, and otherwise 1."""

    terms: Annotated[list[RadialTerm], Field(min_length=1, max_length=64)]
    spherical: bool
    rate: Annotated[float, Field(ge=0, lt=1)]
    premultiplier: Annotated[float, Field(ge=0)]

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.terms[0].theta or any(
            p.theta >= q.theta for p, q in itertools.pairwise(self.terms)
        ):
            raise ValueError("the values of theta must increase from 0")
        return self


class Shells(Record):
    """A state is centre + axes u, at the distance |u|. The shells lie between 0 and the `radii`,
    and one more is unbounded unless the domain lies within the last radius."""

    centre: list[Moderate]
    axes: list[list[Moderate]] | None
    radii: Annotated[list[Size], Field(min_length=1, max_length=2000)]
    witnesses: Annotated[list[Radial], Field(max_length=16)]

    @model_validator(mode="after")
    def _is_well_formed(self) -> Self:
        if any(a >= b for a, b in itertools.pairwise([0.0, *self.radii])):
            raise ValueError("the radii must be positive and increase")
        if self.axes is not None and {len(self.axes), *map(len, self.axes)} != {len(self.centre)}:
            raise ValueError("the axes must be a square matrix that matches the centre")
        return self

    def coordinates(self, chain: Chain) -> Coordinates:
        centre = np.array(self.centre)
        if not chain.holds(self.centre):
            raise NotCertified("the centre of the shells is not in the domain")
        return Coordinates(centre, None if self.axes is None else np.array(self.axes))

    def ends(self, chain: Chain, frame: Coordinates) -> list[float]:
        """The outer radius of each shell."""
        enough = farthest(chain, frame) <= self.radii[-1]
        return self.radii if enough else [*self.radii, math.inf]


def farthest(chain: Chain, frame: Coordinates) -> float:
    """At least the distance of every state of the domain."""
    if not chain.bounded:
        return math.inf
    return float(frame.vectors(Ball.of(Support(chain.axes).domain)[:, 0] - frame.centre).lengths)


def start_law(chain: Chain, question: Question, frame: Coordinates) -> tuple[float, Scatter]:
    """The start is a point within some distance, plus noise of mean 0."""
    if question.start is None:
        return farthest(chain, frame), Scatter()
    noise = chain.noise + question.start_noise
    box = enclosure(question.start, Support(chain.axes, noise))
    if np.isfinite(box).all():
        return float(frame.vectors(Ball.of(box) - frame.centre).lengths), Scatter()
    drawn = profile(decompose(question.start, noise), frame, [1.0])  # a step that forgets x
    return drawn.offset, drawn.scatter


def at_start(psi: Psi, start: tuple[float, Scatter]) -> arb:
    """At least E psi(X_0)."""
    G, K = spread(psi, start[1])
    return G * psi(start[0]) + K


def contracts(
    shells: Profile, terms: Sequence[RadialTerm], table: Sequence[Sequence[Growth]], rate: float
) -> bool:
    """Whether contraction^2 * E W(next) <= rate^2 W on every shell. `table` has each term's
    growths."""
    used = [(term.weight, row) for term, row in zip(terms, table, strict=True) if term.weight]
    target = arb(rate) * rate
    for j, shell in enumerate(shells.shells):
        kappa = arb(shell.contraction) * shell.contraction
        constant = kappa * sum((w * row[j].constant for w, row in used), arb(1)) - target
        slopes = [(w * (kappa * row[j].factor - target), row[j]) for w, row in used]
        if shell.high < math.inf or not slopes:
            excess = sum((growth.most(slope) for slope, growth in slopes), constant)
        else:  # each earlier term, and the constant, only shrinks beside the last
            *earlier, (slope, last) = slopes
            rest = sum((s.max(arb(0)) * growth.low for s, growth in earlier), constant.max(arb(0)))
            excess = rest + last.most(slope)
        finite = constant.is_finite() and all(slope.is_finite() for slope, _ in slopes)
        if not (finite and excess.is_finite() and excess <= 0):
            return False
    return True


def stationary_mean(row: Sequence[Growth], shrink: float) -> float:
    """E psi(next) <= (1 - shrink) psi + beta gives E psi(Y) <= beta / shrink."""
    if not (shrink and all(growth.factor.is_finite() for growth in row)):
        return math.inf
    return max(above((g.most(g.factor - 1 + shrink) + g.constant) / shrink) for g in row)


def premultiplier(
    terms: Sequence[RadialTerm],
    table: Sequence[Sequence[Growth]],
    first: Sequence[arb],
    frame: Coordinates,
) -> float:
    """E D(X_0) + E D(Y), each by Cauchy-Schwarz, as a Euclidean distance. `first` has each
    term's E psi(X_0)."""

    def length(means: Sequence[arb]) -> arb:
        rest = sum((t.weight * m for t, m in zip(terms, means, strict=True) if t.weight), arb(0))
        return arb(above(2 * means[0] * (1 + rest / 3))).sqrt()

    own = [stationary_mean(row, term.shrink) for term, row in zip(terms, table, strict=True)]
    settled = [arb(min(own[k:])) for k in range(len(own))]  # psi increases with theta
    return above((length(first) + length(settled)) * frame.to_euclidean)


@precision()
def establish(chain: Chain, question: Question, evidence: Shells) -> None:
    """Raise NotCertified unless each witness gives the bound that it states. The premises of a
    rate must have been proved."""
    runtime.current().progress("checking the shells")
    frame = evidence.coordinates(chain)
    shells = profile(decompose(chain.step or (), chain.noise), frame, evidence.ends(chain, frame))
    start = start_law(chain, question, frame)
    for witness in evidence.witnesses:
        family = [Psi(t.theta, len(chain.axes) if witness.spherical else 1) for t in witness.terms]
        table, first = [growths(shells, p) for p in family], [at_start(p, start) for p in family]
        if not contracts(shells, witness.terms, table, witness.rate):
            raise NotCertified("the stated rate is not established on every shell")
        if not premultiplier(witness.terms, table, first, frame) <= witness.premultiplier:
            raise NotCertified("the stated pre-multiplier is not established by the shells")
