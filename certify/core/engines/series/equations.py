"""Solves u = g + Hu on a mesh in floating point, and proves how far the solution can be from u.

If w >= 0 is bounded, w - Hw >= e > 0 and |g + Hv - v| <= w - Hw, then |u - v| <= w. Nothing rests
on how v and w were found.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from certify.core import Floats, NotCertified, memory, runtime
from certify.core.engines.series import chebyshev
from certify.core.engines.series.operator import Operator
from certify.core.interval import EPSILON
from certify.core.interval.balls import Ball, up

# These steer the search for w. Any values are sound.
_ROUNDS, _REFINEMENTS = 100, 3
_ROOM = 1.1  # w is solved for this multiple of what it must exceed
# A polynomial cannot follow a w that falls by many orders across its cell. So each round that fails
# asks every site for a greater share of the most that any is asked for.
_FLOORS = (0, 0, 1e-30, 1e-24, 1e-18, 1e-15, 1e-12, 1e-9, 1e-6, 1e-4, 1e-2, 1, 1, 1, 1, 1)


class NoMajorant(NotCertified):
    """The mesh may be too coarse, or u may be infinite."""


class Solution(NamedTuple):
    """On each site, u is within `errors` of the function `v`. For each piece, `residual` bounds
    that of v, and `rounding` is the part of it that is the enclosure's."""

    v: Floats
    errors: Floats
    residual: Floats
    rounding: Floats


class Equations:
    """The operator's last gain must be 1 - H1, and `substochastic` says that it is not negative.
    `matrix` takes a combination of its columns to a function that is near their expectation."""

    def __init__(self, operator: Operator, substochastic: bool) -> None:
        from scipy.linalg import lapack

        self.operator, self._substochastic = operator, substochastic
        mesh = self.mesh = operator.mesh
        memory.require(4 * mesh.size**2, "the equations of the polynomials")
        self.matrix = _projected(operator)
        factors = lapack.dgetrf(np.eye(mesh.size) - self.matrix[:, : mesh.size])[:2]
        self._inverse: Callable[..., Floats] = lambda b, transposed=0: lapack.dgetrs(
            *factors, b, trans=transposed
        )[0]

    def columns(self, functions: Floats, gain: int | None = None) -> Floats:
        """The combinations whose expectations are Hv, or g + Hv."""
        found = np.zeros((self.matrix.shape[1], functions.shape[1]))
        found[: len(functions)] = functions
        if gain is not None:
            found[len(functions) + gain] = 1
        return found

    def majorant(self, demand: Floats) -> Floats:
        """A function w >= 0, with w - Hw positive and at least the demand on every piece."""
        mesh = self.mesh
        demand, floors = up(demand), iter(_FLOORS)
        wanted, sharp = mesh.by_site(demand), ~mesh.blurred
        for _ in range(_ROUNDS):
            runtime.checkpoint()
            w = self._inverse(mesh.flat(_ROOM * wanted))[:, None]
            drift = -self.operator.residuals(self.columns(w), w).high[:, 0]
            if not np.isfinite(drift).all():
                break
            # If H1 <= 1, a bounded w whose drift is positive cannot be negative anywhere.
            if (drift >= demand).all() and (self._substochastic or mesh.ranges(w).low.min() >= 0):
                return np.asarray(w[:, 0])
            short = mesh.by_site(demand - drift)
            wanted = np.where(short > 0, wanted + _ROOM * short, wanted)
            if (short[sharp] > 0).any():
                if (floor := next(floors, None)) is None:
                    break
                wanted = np.maximum(wanted, floor * wanted[sharp].max())
        raise NoMajorant("no Lyapunov function was found among the piecewise polynomials")

    def visits(self, starts: Floats) -> Floats:
        """About how often each site is visited, from a measure on the sites."""
        return np.asarray(np.abs(self._inverse(self.mesh.flat(starts), 1)[self.mesh.first]))

    def _level(self, v: Floats) -> float:
        """The median of v over the visits from the points."""
        values = v[self.mesh.first]
        order = np.argsort(values)
        visits = self.visits(np.where(np.arange(len(order)) < self.mesh.cells, 0.0, 1.0))[
            order
        ].cumsum()
        return float(values[order[np.argmax(visits >= visits[-1] / 2)]])

    def solve(self, gain: int | Floats, doubt: Floats | float = 0.0) -> Solution:
        """The reward is one of the gains, or a function, to within `doubt` on each piece.

        With v = c + d for a constant c, the residual is g - c (1 - H1) + Hd - d. Where the chain
        seldom stops, d is far smaller than v, and so is its error."""
        size = self.mesh.size
        given, which = (np.zeros(size), gain) if isinstance(gain, int) else (gain, None)
        columns = self.columns(np.zeros((size, 1)), which)
        level = self._level(self._inverse(self.matrix @ columns[:, 0] + given))
        columns[-1], d = -level, columns[:size, 0]
        for _ in range(_REFINEMENTS):
            d += self._inverse(self.matrix @ columns[:, 0] + given - d)
        pair = columns, (d - given)[:, None]
        residual = Ball.of(self.operator.residuals(*pair)).size[:, 0]
        v, w = d + self.mesh.constant(level), self.majorant(up(residual + doubt))
        errors = up(self.mesh.sizes(w) + EPSILON * self.mesh.sizes(v))
        return Solution(v, errors, residual, self.operator.rounding(*pair)[:, 0])


def _projected(operator: Operator) -> Floats:
    """Fits each cell's polynomial to the values on its pieces, by least squares."""
    mesh, own = operator.mesh, operator.mesh.own[1]
    found = np.zeros((mesh.size, operator.values.shape[2]))
    starts = np.searchsorted(mesh.site, np.arange(mesh.cells + 1))
    found[mesh.cells * mesh.order :] = operator.values[starts[-1] :, 0]
    spacing = np.sqrt(1 - chebyshev.nodes(mesh.nodes).mid ** 2)
    for cell in range(mesh.cells):
        runtime.checkpoint()
        at = slice(starts[cell], starts[cell + 1])
        share = (mesh.pieces.high[at] - mesh.pieces.low[at]) / np.ptp(mesh.knots[cell : cell + 2])
        basis = own[at].reshape(-1, mesh.order)
        weights = np.sqrt(np.outer(share, spacing).ravel() / np.sqrt(1.01 - basis[:, 1] ** 2))
        kept = 1 if mesh.blurred[cell] else mesh.order
        fit = np.linalg.pinv(weights[:, None] * basis[:, :kept]) * weights
        values = operator.values[at].reshape(len(basis), -1)
        found[mesh.first[cell] :][:kept] = fit @ values
    return found
