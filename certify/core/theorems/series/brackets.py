"""Brackets on a passage problem's solution, from the enclosed operator and a bound on the tail.

Let l(x) be the distance from the range's far end towards the tail, in units that make it 1 at the
tail's end. By Minkowski's inequality, if the root mean square of l(X') is 1 - e - `Tail.lead` from
that end, it is at most l(x) - e on the whole tail. Let M bound |u| on the range. Then on the tail
|u| <= M + G l / e if |g| <= G, and |u| <= M + G l^2 / e if |g| <= G l.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from certify.core import Floats, NotCertified
from certify.core.engines.series.equations import Equations, Solution
from certify.core.engines.series.mesh import Mesh
from certify.core.engines.series.operator import Operator
from certify.core.interval import EPSILON
from certify.core.interval.balls import Ball, up
from certify.core.theorems.series.problem import DEPTH, ENTERS, NEXT_DEPTH, Problem


class TailTooNear(NotCertified):
    """A longer range may do."""


class Bracketed(NamedTuple):
    """On each site, u is within `errors` of the function `solution.v`. `from_tail` is the part of
    that which a longer range would remove. On the tail, |u| <= `beyond` l if g is bounded."""

    solution: Solution
    errors: Floats
    from_tail: Floats
    beyond: float


class Enclosed:
    """A problem on one mesh. `enters` bounds the chance of entering the tail, by site."""

    def __init__(self, problem: Problem, mesh: Mesh, tolerance: float) -> None:
        self.problem, self.mesh = problem, mesh
        self.operator = Operator.of(mesh, problem.moves, problem.gains, tolerance)
        self.equations = Equations(self.operator, problem.substochastic)
        count = int(problem.running.sum())
        self.asked = np.arange(len(mesh.first) - count, len(mesh.first))  # sites
        self.enters, self._depth = np.zeros((2, len(mesh.first)))
        self._escapes, self._pull = 1.0, 1.0
        if problem.tail:
            self.enters, self._depth = map(self._most, (ENTERS, DEPTH))
            nothing = np.zeros((mesh.size, 1))
            squares = self.operator.residuals(self.equations.columns(nothing, NEXT_DEPTH), nothing)
            root = up(np.sqrt(max(squares.high[-count - 1, 0], 0.0)))
            lead = problem.tail.lead / (problem.ends[1] - problem.ends[0])
            self._escapes, self._pull = 1 - self.enters.max(), 1 - up(root + lead)
            if not (self._escapes > EPSILON and self._pull > EPSILON):
                raise TailTooNear("the chain is not shown to come back from far away")

    def _most(self, gain: int) -> Floats:
        v, errors, *_ = self.equations.solve(gain)
        return np.asarray(up(self.mesh.sizes(v) + errors))

    def bracketed(self, gain: int | Floats, most: float, doubt: Floats | None = None) -> Bracketed:
        """The reward is as for `Equations.solve`, with a doubt for each site. On the tail its size
        is at most `most` l."""
        found = self.equations.solve(gain, 0.0 if doubt is None else doubt[self.mesh.site])
        errors, steep = found.errors, up(most / self._pull)
        sizes = up(self.mesh.sizes(found.v) + errors + steep * self._depth)
        greatest = up(sizes.max() / self._escapes)
        from_tail = up(greatest * self.enters + steep * self._depth)
        return Bracketed(found, up(errors + from_tail), from_tail, up(greatest + steep))

    def at(self, found: Bracketed, room: float) -> Ball:
        """u at the states of `at` that have not stopped. `room` is at least 1."""
        values = found.solution.v[self.mesh.first[self.asked]]
        return Ball(values, room * found.errors[self.asked])
