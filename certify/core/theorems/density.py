"""Brackets on a stationary density on a bounded box. docs/density.md has the proof.

Let p >= 0 have mass m(x) in [1 - h, 1 + h], let P = p / m, and let e, the integral over y of
inf_x p(x, y), be positive. Then P has one stationary density pi, and for any probability density q

    |q - pi| <= (1 + h)(|qp - q| + h) / e  in L1,
    |qP(y) - pi(y)| <= |q - pi| osc(P(., y)) / 2  at every y.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from certify.core import Floats, InputError, NotCertified, runtime
from certify.core.engines import Guide, Inequality, Scores, mean
from certify.core.evidence import (
    Audit,
    Derivation,
    Index,
    Interval,
    Reader,
    Record,
    Section,
    StoredWitness,
    intervals,
    require,
    stored_domain,
)
from certify.core.graph import Node, apply, rational, substitute, variables
from certify.core.interval import Box, Bracket, above, average, decimals
from certify.core.model import (
    Chain,
    Maximiser,
    Noise,
    Premise,
    Question,
    Support,
    make_law,
    premises,
)
from certify.core.tape import Program
from certify.core.witnesses import TableWitness

MOST_SPLITS, HIGHEST_LEVEL = 18, 44
# Limits on the work of branch and bound. Any values are sound.
_DOEBLIN_SPLITS, _BOXES, _BOXES_A_STATE = 12, 200_000, 100
Level = Annotated[int, Field(ge=-HIGHEST_LEVEL, le=HIGHEST_LEVEL)]


NO_KERNEL = (
    "a stationary density is computed from the transition density of a step, and a chain of events "
    "has none: from each state it jumps to one of finitely many others"
)


@dataclass(frozen=True, kw_only=True)
class Density(Question):
    """`kernel` is in the inputs "state" and "next". None means that it comes from the step."""

    kernel: Node | None = None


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


class Kernel:
    """Enclosures of a transition density p, and of integrals of it."""

    def __init__(self, chain: Chain, p: Node) -> None:
        self.chain, self.p = chain, p
        ahead = tuple(replace(axis, name=f"next_{axis.name}") for axis in chain.axes)
        self.pairs = Chain(chain.axes + ahead, (), None)
        self.support = Support(self.pairs.axes)
        self.joint = self._at(chain.x, self.pairs.x[len(ahead) :])
        self._z = variables("noise", len(ahead))

    def _at(self, x: Sequence[Node], y: Sequence[Node]) -> Node:
        inputs = self.chain.x + self.chain.next
        return substitute([self.p], dict(zip(inputs, [*x, *y], strict=True)))[0]

    def prove_premises(self) -> list[Premise]:
        if not self.chain.bounded:
            raise NotCertified(
                "the domain is unbounded, and there a density is certified only at the states of "
                "`at`, from a step and no `kernel`"
            )
        if self.chain.integer.any() or (self.chain.low == self.chain.high).any():
            raise NotCertified("a density needs every coordinate to range over an interval")
        defined = premises.defined(self.pairs, self.support, [self.joint])
        sign = premises.nonnegative(self.joint, self.support, "the kernel")
        return [("The kernel is defined", defined), ("The kernel is nonnegative", sign)]

    def _most(self, node: Node, targets: Box, budget: int) -> Floats:
        """Bounds an expression from above, over every state and each box of next states."""
        everywhere = Support(self.chain.axes).domain.columns(np.zeros(targets.size, dtype=int))
        roots = Box.join([everywhere, targets], axis=0)
        return Maximiser(node, self.support)(roots, -np.inf, budget).upper

    def extent(self, y: Box) -> Box:
        """The range of p(., y) over each box of states y."""
        budget = _BOXES // 10 + _BOXES_A_STATE * y.size
        low, high = -self._most(-self.joint, y, budget), self._most(self.joint, y, budget)
        return Box(np.maximum(low, 0), high)

    def doeblin(self) -> float:
        """A positive lower bound on e."""
        splits = [k % len(self.chain.axes) for k in range(_DOEBLIN_SPLITS)]
        cells = Grid(splits=splits, level=0).cells(self.chain)
        e = integral(cells, np.maximum(-self._most(-self.joint, cells, _BOXES), 0)).lower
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

    def image(self, w: TableWitness, residual: bool = False) -> Scores:
        """wp(y), or with `residual` wp(y) - w(y)."""
        axes, y = self.chain.axes, self.chain.x
        integrand = w.at(axes, self._z) * self._at(self._z, y)
        return self._integrals(integrand, w.at(axes, y) if residual else None)


def integral(cells: Box, heights: Floats) -> Bracket:
    """Of the step function with these heights on the cells."""
    low, high = (variables(kind, len(cells.low)) for kind in ("state", "next"))
    (height,) = variables("term", 1)
    piece = math.prod((b - a for a, b in zip(low, high, strict=True)), start=height)
    pieces = Program([piece], low, high, [height]).bounds(*map(Box.point, [*cells, heights[None]]))
    return Bracket(*(float(end[0]) for end in average(pieces, np.ones(cells.size))))


def normaliser(chain: Chain, w: TableWitness) -> Bracket:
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


def enclose(scores: Scores, cells: Box, level: int, guide: Guide) -> Box:
    return scores.enclose(cells, np.full(cells.size, level), guide).rows(0)


def around(chain: Chain, states: Floats) -> Box:
    """A neighbourhood of each state, since at a single point a density may have any value."""
    ends = chain.low[:, None], chain.high[:, None]
    return Box(*(np.nextafter(states, side).clip(*ends) for side in (-np.inf, np.inf)))


def _at_states(
    kernel: Kernel, image: Box, states: Box, size: Bracket, mass: Bracket, distance: float
) -> Box:
    """pi at each state, from `image`, which encloses wp there. `size` encloses the integral of w,
    and `mass` every m(x). As a mean of P(., y), pi(y) also lies within the range of that."""
    wp, least, most, total, m = variables("term", 5)
    error = (most / mass.lower - least / mass.upper) * distance / 2
    lower = apply("max", wp / (total * m) - error, least / m)
    upper = apply("min", wp / (total * m) + error, most / m)
    ends = Program([lower, upper], [wp], [least, most], [total, m]).bounds(
        image.rows(None),
        Box.point(np.stack(kernel.extent(states))),
        Box.column([size.lower, mass.lower], [size.upper, mass.upper]),
    )
    return Box(np.maximum(ends.low[0], 0.0), ends.high[1])


class DensitySection(Section):
    """The claims are `values`, and `distance`, from the normalised witness to the density in L1.
    No bound is stored as evidence: each is computed from its grid, without random draws."""

    STREAM = 3
    engine: Literal["cells"] = "cells"
    kernel: Index
    at: list[list[float]]
    witness: StoredWitness
    mass: Grid
    residual: Grid
    level: Level
    around: bool = False  # whether `values` hold on neighbourhoods of the states
    distance: float | None = None
    values: list[Interval] = Field(default_factory=list)

    def question(self, model: Reader) -> Density:
        p = model(self.kernel, model.chain.x + model.chain.next)
        return Density(kernel=p, at=model.states(self.at))

    def derive(self, model: Reader, audit: Audit) -> Derivation:
        chain, question, guide = model.chain, self.question(model), audit.guide
        assert question.kernel is not None
        premises.in_steps(chain, NO_KERNEL)
        if self.domain != stored_domain(chain):
            raise NotCertified("a density's domain must be the model's")
        kernel, w = Kernel(chain, question.kernel), self.witness.load(len(chain.axes))
        audit.premises += kernel.prove_premises()
        size, e = normaliser(chain, w), kernel.doeblin()
        runtime.current().progress("checking the kernel's mass and the density's residual")
        masses = enclose(kernel.mass(), self.mass.cells(chain), self.mass.level, guide)
        mass = Bracket(float(masses.low.min()), float(masses.high.max()))
        cells = self.residual.cells(chain)
        misfit = enclose(kernel.image(w, residual=True), cells, self.residual.level, guide)
        total = integral(cells, np.maximum(-misfit.low, misfit.high)).upper
        if not (mass.lower > 0 and mass.upper < 2 and total < math.inf):
            raise NotCertified("the kernel's mass or the residual has no useful enclosure")
        h = max(1 - Fraction(mass.lower), Fraction(mass.upper) - 1)
        r = Fraction(total) / Fraction(size.lower)
        distance = above((1 + h) * (r + h) / Fraction(e))
        if not distance < 2:
            raise NotCertified(
                f"the Doeblin constant, {e:.3g}, is too small beside the enclosures of the "
                f"residual, {above(r):.3g}, and of the error in the kernel's mass, {above(h):.3g}"
            )
        least, most = decimals.down(mass.lower, 7), decimals.up(mass.upper, 7)
        audit.premises += [
            ("The kernel's mass m is near 1", f"it is within [{least}, {most}]"),
            (
                "There is one stationary density",
                f"the Doeblin constant is at least {decimals.down(e)}",
            ),
            ("The witness q is nearly stationary", f"|qp - q| <= {decimals.up(above(r))} in L1"),
            ("So q is near the density", f"they are within {decimals.up(distance)} in L1"),
        ]

        def bracket(states: Floats, level: int = self.residual.level) -> Box:
            y = around(chain, states) if self.around else Box.point(states)
            return _at_states(
                kernel, enclose(kernel.image(w), y, level, guide), y, size, mass, distance
            )

        values = intervals(bracket(chain.columns(question.at), self.level)) if self.at else []
        return Derivation(self.claiming(distance=distance, values=values), bracket)

    def findings(self, derived: Self, model: Reader) -> list[str]:
        if len(self.values) != len(self.at) or self.distance is None or derived.distance is None:
            raise InputError("a density needs a distance, and one bracket for each state")
        near = f"a normalised witness within {self.distance!r} of that density in L1"
        version = "density" if self.around else "the mean of the kernel at "
        names = [f"{version}({model.exactly(state)})" for state in self.at]
        return [
            "the stored kernel, divided by its mass, has exactly one stationary density",
            require(derived.distance <= self.distance, near),
            *map(Interval.implied_by, self.values, derived.values, names),
        ]
