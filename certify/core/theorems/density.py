"""Brackets on a stationary density on a bounded box. docs/density.md has the proof.

Let p >= 0 have mass m(x) in [1 - h, 1 + h], let P = p / m, and let e, the integral over y of
inf_x p(x, y), be positive. Then P has one stationary density pi, and for any probability density q

    |q - pi| <= (1 + h)(|qp - q| + h) / e  in L1,
    |qP(y) - pi(y)| <= |q - pi| osc(P(., y)) / 2  at every y.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Annotated

import numpy as np
from pydantic import Field

from certify.core import Floats, InputError, NotCertified, runtime
from certify.core.engines import Enclosure, Inequality, Scores, mean
from certify.core.evidence import (
    Audit,
    Index,
    Interval,
    Proof,
    Reader,
    Record,
    Section,
    StoredWitness,
    stored_ends,
)
from certify.core.graph import Node, apply, rational, substitute, variables
from certify.core.interval import Box, Bracket, above, average
from certify.core.model import Chain, Density, Maximiser, Noise, Support, make_law, premises
from certify.core.tape import Program
from certify.core.theorems import residuals
from certify.core.witnesses import Witness

MOST_SPLITS, HIGHEST_LEVEL = 18, 44
_DOEBLIN_SPLITS = 12
Level = Annotated[int, Field(ge=-HIGHEST_LEVEL, le=HIGHEST_LEVEL)]


class Grid(Record):
    """Every cell is halved along each axis of `splits` in turn. `level` is as in a cover."""

    splits: Annotated[list[Index], Field(max_length=MOST_SPLITS)]
    level: Level

    def cells(self, chain: Chain) -> Box:
        if max(self.splits, default=0) >= len(chain.axes):
            raise NotCertified("a grid does not match the model's dimension")
        states = Support(chain.axes)
        cells = states.domain
        for axis in self.splits:
            cells = Box.join(list(states.halve(cells, np.full(cells.size, axis))))
        return cells


class DensitySection(Section):
    """`distance` bounds the L1 distance from the normalised witness to the stationary density."""

    kernel: Index
    at: list[list[float]]
    witness: StoredWitness
    mass: Grid
    residual: Grid
    level: Level
    distance: float | None = None
    values: list[Interval] = Field(default_factory=list)

    def proofs(self) -> Iterator[Proof]:
        """No bound is stored: each is computed again from its grid, without random draws."""
        yield from ()

    def question(self, model: Reader) -> Density:
        chain = model.chain
        return Density(model(self.kernel, chain.x + chain.next), at=model.states(self.at))


class Kernel:
    """Enclosures of a transition density p, and of integrals of it."""

    def __init__(self, chain: Chain, p: Node) -> None:
        self.chain, self.p = chain, p
        ahead = tuple(replace(axis, name=f"next_{axis.name}") for axis in chain.axes)
        self.pairs = Chain(chain.axes + ahead, (), None)
        self._support = Support(self.pairs.axes)
        self._joint = self._at(chain.x, self.pairs.x[len(ahead) :])
        self._z = variables("noise", len(ahead))

    def _at(self, x: Sequence[Node], y: Sequence[Node]) -> Node:
        inputs = self.chain.x + self.chain.next
        return substitute([self.p], dict(zip(inputs, [*x, *y], strict=True)))[0]

    def prove_premises(self) -> list[tuple[str, str]]:
        if not self.chain.bounded:
            raise NotCertified("the domain is unbounded, and a density is certified only on a box")
        if self.chain.integer.any() or (self.chain.low == self.chain.high).any():
            raise NotCertified("a density needs every coordinate to range over an interval")
        defined = premises.defined(self.pairs, self._support, [self._joint])
        sign = premises.nonnegative(self._joint, self._support, "the kernel")
        return [("The kernel is defined", defined), ("The kernel is nonnegative", sign)]

    def lowest(self) -> tuple[Floats, float]:
        """A pair of states where p is low, and an upper bound on p there."""
        found = Maximiser(-self._joint, self._support)(self._support.whole, 0.0, 20_000)
        return found.point[:, 0], -float(found.attained[0])

    def _most(self, node: Node, targets: Box, work: int) -> Floats:
        """Bounds an expression from above, over every state and each box of next states."""
        everywhere = Support(self.chain.axes).domain.columns(np.zeros(targets.size, dtype=int))
        roots = Box.join([everywhere, targets], axis=0)
        return Maximiser(node, self._support)(roots, work=work).upper

    def extent(self, states: Floats) -> Box:
        """The range of p(., y) for each state y."""
        y, work = Box.point(states), 20_000 + 100 * states.shape[1]
        low, high = -self._most(-self._joint, y, work), self._most(self._joint, y, work)
        return Box(np.maximum(low, 0), high)

    def doeblin(self) -> float:
        """A positive lower bound on e."""
        splits = [k % len(self.chain.axes) for k in range(_DOEBLIN_SPLITS)]
        cells = Grid(splits=splits, level=0).cells(self.chain)
        e = integral(cells, np.maximum(-self._most(-self._joint, cells, 200_000), 0)).lower
        if not e > 0:
            raise NotCertified(
                "the Doeblin constant is not proved positive: no set of next states was found "
                "that every state can reach in one step"
            )
        return e

    def _integrals(self, integrand: Node, less: Node | None = None) -> Scores:
        """The integral over z in the domain: the volume times a mean over uniform noise."""
        axes = self.chain.axes
        noise = tuple(Noise(a.name, make_law("uniform", [a.low, a.high])) for a in axes)
        sides = (Fraction(a.high) - Fraction(a.low) for a in axes)
        node = integrand * rational(math.prod(sides, start=Fraction(1)))
        outputs = (node if less is None else node - less,)
        return Scores(Inequality(Support(axes, noise), outputs, (mean(0),), ("",)), sampled=False)

    def mass(self) -> Scores:
        """m(x)."""
        return self._integrals(self._at(self.chain.x, self._z))

    def image(self, w: Witness, residual: bool = False) -> Scores:
        """wp(y), or with `residual` wp(y) - w(y)."""
        axes, y = self.chain.axes, self.chain.x
        integrand = w.at(axes, self._z) * self._at(self._z, y)
        return self._integrals(integrand, w.at(axes, y) if residual else None)


def enclose(scores: Scores, cells: Box, level: int) -> Enclosure:
    found = scores(cells, np.full(cells.size, level), None)
    return found._replace(value=found.value.rows(0))


def integral(cells: Box, heights: Floats) -> Bracket:
    """Of the step function with these heights on the cells."""
    low, high = (variables(kind, len(cells.low)) for kind in ("state", "next"))
    (height,) = variables("term", 1)
    piece = math.prod((b - a for a, b in zip(low, high, strict=True)), start=height)
    pieces = Program([piece], low, high, [height]).bounds(*map(Box.point, [*cells, heights[None]]))
    return Bracket(*(float(end[0]) for end in average(pieces, np.ones(cells.size))))


def normaliser(chain: Chain, w: Witness) -> Bracket:
    """The witness's integral, which the trapezoid rule gives exactly."""
    spans = [(knots.values[0], knots.values[-1]) for knots in w.knots]
    if spans != [(a.low, a.high) for a in chain.axes] or w.exponential or w.tail or w.least < 0:
        raise NotCertified("the witness is not a nonnegative table that spans the domain")
    sums = Box.point(w.values.values)
    for knots in reversed(w.knots):
        padded = np.pad(knots.values, 1, mode="edge")
        sums = average(sums, (padded[2:] - padded[:-2]) / 2)
    if not 1e-100 < sums.low <= sums.high < math.inf:
        raise NotCertified("the witness cannot be normalised")
    return Bracket(float(sums.low), float(sums.high))


@dataclass(frozen=True)
class Derived:
    """`size` encloses the integral of w, `mass` every m(x), and `distance` bounds |q - pi|."""

    kernel: Kernel
    w: Witness
    size: Bracket
    mass: Bracket
    distance: float

    def brackets(self, states: Floats, level: int) -> Box:
        """pi at each state. As a mean of P(., y), it also lies within the range of that."""
        image, least, most, size, m = variables("term", 5)
        error = (most / self.mass.lower - least / self.mass.upper) * self.distance / 2
        lower = apply("max", image / (size * m) - error, least / m)
        upper = apply("min", image / (size * m) + error, most / m)
        ends = Program([lower, upper], [image], [least, most], [size, m]).bounds(
            enclose(self.kernel.image(self.w), Box.point(states), level).value.rows(None),
            Box.point(np.stack(self.kernel.extent(states))),
            Box.column([self.size.lower, self.mass.lower], [self.size.upper, self.mass.upper]),
        )
        return Box(np.maximum(ends.low[0], 0.0), ends.high[1])


def derive(
    chain: Chain, question: Density, section: DensitySection, audit: Audit
) -> tuple[Derived, list[Bracket]]:
    assert question.kernel is not None
    if section.domain != list(map(stored_ends, chain.axes)):
        raise NotCertified("a density's domain must be the model's")
    kernel, w = Kernel(chain, question.kernel), audit.witness(section.witness, chain)
    audit.premises += kernel.prove_premises()
    size, e = normaliser(chain, w), kernel.doeblin()
    runtime.current().progress("checking the kernel's mass and the density's residual")
    masses = enclose(kernel.mass(), section.mass.cells(chain), section.mass.level).value
    mass = Bracket(float(masses.low.min()), float(masses.high.max()))
    cells = section.residual.cells(chain)
    misfit = enclose(kernel.image(w, residual=True), cells, section.residual.level).value
    total = integral(cells, np.maximum(-misfit.low, misfit.high)).upper
    if not (mass.lower > 0 and mass.upper < 2 and total < math.inf):
        raise NotCertified("the kernel's mass or the residual has no useful enclosure")
    h = max(1 - Fraction(mass.lower), Fraction(mass.upper) - 1)
    r = Fraction(total) / Fraction(size.lower)
    distance = above((1 + h) * (r + h) / Fraction(e))
    if not distance < 2:
        raise NotCertified(
            f"the Doeblin constant, {e:.3g}, is too small beside the enclosures of the residual, "
            f"{above(r):.3g}, and of the error in the kernel's mass, {above(h):.3g}",
        )
    audit.premises += [
        ("The kernel's mass m is near 1", f"it is within [{mass.lower!r}, {mass.upper!r}]"),
        ("There is one stationary density", f"the Doeblin constant is at least {e!r}"),
        ("The witness q is nearly stationary", f"|qp - q| is at most {above(r)!r} in L1"),
    ]
    derived = Derived(kernel, w, size, mass, distance)
    states = np.array(question.at, dtype=np.float64).reshape(-1, len(chain.axes)).T
    low, high = derived.brackets(states, section.level) if question.at else np.zeros((2, 0))
    if not (np.isfinite(high).all() and (low <= high).all()):
        raise NotCertified("the bracket is infinite or empty")
    return derived, list(map(Bracket, (low + 0.0).tolist(), (high + 0.0).tolist()))


def check(model: Reader, section: DensitySection, audit: Audit) -> list[str]:
    """Derive the section's claims again, and put each into words."""
    question = section.question(model)
    if len(section.values) != len(question.at) or section.distance is None:
        raise InputError("a density needs a distance, and one bracket for each state")
    derived, brackets = derive(model.chain, question, section, audit)
    claim = f"the normalised witness is within {section.distance!r} of that density in L1"
    if not derived.distance <= section.distance:
        raise NotCertified(f"the evidence does not show that {claim}")
    names = [f"density({model.exactly(state)})" for state in question.at]
    return [
        "the stored kernel, divided by its mass, has exactly one stationary density",
        claim,
        *map(residuals.implied, names, section.values, brackets),
    ]
