"""A bound on the mean time T until a chain forgets its start, in all or some coordinates.

A step from x regenerates with a probability of at least s(x). If Pz - z - s <= -gamma < 0, then
E T <= (z(x) - inf z + 1) / gamma. Real coordinates that a regeneration leaves free must contract.
"""

from __future__ import annotations

import math
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from certify.core import Floats, NotCertified
from certify.core.engines import Guide
from certify.core.engines.grid.grid import Grid
from certify.core.engines.grid.landing import innermost, landing
from certify.core.evidence import Index, Record
from certify.core.evidence.records import Moderate
from certify.core.graph import (
    ONE,
    Node,
    Table,
    apply,
    constant,
    jacobian,
    reduced,
    substitute,
    total,
    unguarded,
)
from certify.core.model import Chain, flow, premises
from certify.core.tape import MOST_AXES
from certify.core.theorems.grid.lyapunov import (
    Layout,
    Levels,
    Lyapunov,
    Positive,
    Staged,
    balance,
)
from certify.core.witnesses.growing import mode_axes


class Spread(Record):
    """A coordinate is a function of a node, which a draw spreads evenly over an interval."""

    axis: Index
    draw: Index
    low: Moderate
    high: Moderate


class Target(Record):
    """Where a regeneration puts each coordinate: at its entry of `point`, or as in `spreads`. One
    with neither is free."""

    point: list[Moderate | None]
    spreads: Annotated[list[Spread], Field(max_length=MOST_AXES)]

    def free(self, chain: Chain) -> list[int]:
        if len(self.point) != len(chain.axes) or any(
            s.axis >= len(self.point) or not s.low < s.high for s in self.spreads
        ):
            raise NotCertified("a regeneration's target does not match the model")
        spread = {s.axis for s in self.spreads}
        return [i for i, value in enumerate(self.point) if value is None and i not in spread]

    def chance(self, chain: Chain) -> Node:
        """An integrand whose enclosures have lower ends that serve as s."""

        def hits(y: tuple[Node, ...] | list[Node]) -> Node:
            pins = (apply("eq", a, b) for a, b in zip(y, self.point, strict=True) if b is not None)
            return math.prod(pins, start=ONE)

        if self.free(chain) or self.spreads:
            premises.in_steps(chain, "in continuous time a regeneration must be at a point")
        if chain.speed is not None:
            return flow(chain, lambda y: hits(list(y)))
        f = unguarded(chain.f)
        equations = [
            (innermost(f[s.axis]), apply("hull", s.low, s.high, data=k), s.draw)
            for k, s in enumerate(self.spreads)
        ]
        volume = math.prod((constant(s.high) - s.low for s in self.spreads), start=ONE)
        return volume * landing(chain, equations, hits(f)) if equations else hits(f)


class Regeneration(Record):
    """`levels` are those of s, and `lyapunov` is z. If coordinates are free, `norm` has for each of
    them its weights over the knots of the mode axes."""

    target: Target
    layout: Layout
    levels: Levels
    lyapunov: Lyapunov
    norm: list[list[Positive]]


class Contraction(NamedTuple):
    """Two states that differ only in the `free` coordinates keep equal modes under common noise,
    and their mean distance shrinks by `rate` a step. Distance is l1, with the `weights`."""

    free: list[Node]
    weights: list[Node]
    rate: float


class Forgetting(NamedTuple):
    """`time` bounds E T, and grows like the power `degree` of the state."""

    target: Target
    time: Node
    degree: int
    contraction: Contraction | None


def chances(grid: Grid, target: Target, levels: list[int], guide: Guide) -> Floats:
    """s on each cell. It is taken to be 0 on the far ones."""
    found = grid.enclose(target.chance(grid.stage), levels, guide, among=~grid.far)
    return np.asarray(np.fmax(found.low, 0.0))


def whole_step(staged: Staged) -> Grid:
    """The first stage's cells, under the whole step."""
    return Grid(staged.chain, [line.values for line in staged.knots[0]])


def steepest(grid: Grid, sizes: list[Node], weights: list[Node], level: int, guide: Guide) -> float:
    """A bound on the mean of each size over its weight, at every state."""
    pairs = zip(sizes, weights, strict=True)
    levels = [level] * grid.cells.size
    found = [grid.enclose(size / weight, levels, guide).high for size, weight in pairs]
    return float(np.max(found))


def contraction(staged: Staged, proof: Regeneration, guide: Guide) -> Contraction | None:
    chain, free = staged.chain, proof.target.free(staged.chain)
    if not free:
        return None
    modes, norm = mode_axes(chain.axes), proof.norm
    knots = tuple(staged.knots[0][i] for i in modes)
    shape = [line.values.size for line in knots]
    if free != np.flatnonzero(~chain.integer).tolist() or proof.target.spreads:
        raise NotCertified("the free coordinates must be the real ones")
    if list(map(len, norm)) != [math.prod(shape)] * len(free):
        raise NotCertified("the norm needs a weight for each real coordinate and mode")
    x, f = [chain.x[i] for i in free], unguarded(chain.f)
    premises.continuous(chain, x)
    here = [chain.x[i] for i in modes]
    weights = [
        apply("interpolate", *here, data=(knots, Table(np.reshape(row, shape))))
        if modes
        else constant(row[0])
        for row in norm
    ]
    after = substitute(weights, dict(zip(chain.x, f, strict=True)))
    stretches = [
        total(reduced("mul", c, abs(slope)) for c, slope in zip(after, column, strict=True))
        for column in zip(*jacobian([f[i] for i in free], x), strict=True)
    ]
    rate = steepest(whole_step(staged), stretches, weights, max(proof.levels, default=0), guide)
    if not 0 <= rate < 1:
        raise NotCertified("the step is not proved to contract")
    return Contraction(x, weights, rate)


def establish(chain: Chain, proof: Regeneration, guide: Guide) -> Forgetting:
    """The premises of `closed` must be proved already, and that the chain does not explode."""
    staged, z = Staged(chain, proof.layout), proof.lyapunov
    if proof.target.chance(chain) is ONE:  # every step regenerates
        return Forgetting(proof.target, ONE, 1, contraction(staged, proof, guide))
    costs = [np.zeros(grid.cells.size) for grid in staged.grids]
    costs[0] = -chances(whole_step(staged), proof.target, proof.levels, guide)
    gamma = -balance(staged, z, costs, staged.drifts(z, guide)).delta
    if not gamma > 0:
        raise NotCertified("the mean time to regenerate is not proved finite")
    time = (staged.height(z) + 1) / gamma
    return Forgetting(proof.target, time, z.degree, contraction(staged, proof, guide))
