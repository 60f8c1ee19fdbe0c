"""A case as an integral over the draw, between bounds that are solved for it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from certify.core import NotCertified
from certify.core.engines.series.cases import Case, cases
from certify.core.engines.series.densities import Density, Z
from certify.core.engines.series.discs import require_analytic
from certify.core.engines.series.inverse import Inverse, Signs, Solver, Unsigned, X
from certify.core.graph import ONE, Node, apply
from certify.core.interval import Box, above, below
from certify.core.model import Chain
from certify.core.tape import Program

_MOST_SIGNS = 4  # each doubles the terms of a case


class Carrier(NamedTuple):
    """A monotone function of the draw, which must lie between two constants."""

    inverse: Inverse
    low: Box
    high: Box

    def within(self, bound: Box, side: Any) -> Carrier:
        """With one more bound: from below if `side` is positive, and else from above."""
        if side > 0:
            return self._replace(low=Box(*map(np.maximum, self.low, bound)))
        return self._replace(high=Box(*map(np.minimum, self.high, bound)))


class Move(NamedTuple):
    """The next state is `forward`, a function of the value S of one carrier, with this inverse."""

    carrier: int
    inverse: Inverse
    forward: Node


@dataclass(eq=False)
class Term:
    """Where `when` holds, the integral of weight * formula * v(target) over the draws at which each
    carrier is within its bounds. The first carrier is the draw itself. The target uses the
    draw only if there is a `move`. The inverses hold where `regular` does."""

    when: Node
    regular: Node
    weight: Node
    target: Node
    density: Density
    formula: Node
    carriers: list[Carrier]
    move: Move | None
    integrands: dict[tuple[int, int], Any] = field(default_factory=dict)  # kept by `panels`

    @property
    def to_cells(self) -> bool:
        """Otherwise the target is a constant: an atom, or none."""
        return bool(self.target.uses)

    @cached_property
    def of_state(self) -> Program:
        """`when`, `regular`, and a target that does not use the draw."""
        return Program([self.when, self.regular, ONE if self.move else self.target], [X])


def _number(value: Fraction | float) -> Box:
    ends = (below(value), above(value)) if isinstance(value, Fraction) else (value, value)
    return Box(*(np.array([end]) for end in ends))


def _solved(case: Case, density: Density, signs: Signs) -> list[Term]:
    solver, zero, move = Solver(signs), _number(0.0), None
    anywhere = _number(-math.inf), _number(math.inf)
    carriers = {Z: Carrier(solver.to_draw(Z), *anywhere)}

    def entered(node: Node) -> tuple[Inverse, Node]:
        outer, forward = solver.to_carrier(node)
        carriers.setdefault(outer.inner, Carrier(solver.to_draw(outer.inner), *anywhere))
        return outer, forward

    if case.target.uses & Z.uses:
        outer, forward = entered(case.target)
        move = Move(list(carriers).index(outer.inner), outer, forward)
    for gap in case.positive:
        outer = entered(gap)[0]
        carriers[outer.inner] = carriers[outer.inner].within(outer.bounds(zero, zero), outer.sign)
    when, regular = case.when, ONE
    for factor, sign in signs.items():
        when = when * apply("le", 0, sign * factor)
        regular = regular * apply("lt", 0, sign * factor)
    own, *others = carriers.values()
    require_analytic([case.weight, case.target, *(c.inverse.formula for c in others)])
    return [
        Term(when, regular, *case[:2], density, formula, [bounded, *others], move)
        for low, high, formula in density.pieces
        for bounded in [own.within(_number(low), 1).within(_number(high), -1)]
    ]


def _signed(case: Case, density: Density, signs: Signs) -> Iterator[Term]:
    try:
        yield from _solved(case, density, signs)
    except Unsigned as open_:
        if len(signs) == _MOST_SIGNS:
            raise NotCertified("the draw has too many factors of unknown sign") from None
        for sign in (1, -1):
            yield from _signed(case, density, {**signs, open_.factor: sign})


def terms(chain: Chain, weight: Node, moves: bool) -> list[Term]:
    """They add up to E[weight v(X')] if `moves`, and else to E[weight]."""
    return [term for found in cases(chain, weight, moves) for term in _signed(*found, {})]
