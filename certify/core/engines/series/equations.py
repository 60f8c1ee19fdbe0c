"""Solves u = g + Hu on a mesh in floating point, and proves how far the solution can be from u.

If w >= 0 is bounded, w - Hw >= e > 0 and |g + Hv - v| <= w - Hw, then |u - v| <= w. Nothing rests
on how v and w were found.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from certify.core import Floats, NotCertified, memory, runtime
from certify.core.engines.series import chebyshev
from certify.core.engines.series.operator import Operator
from certify.core.engines.shells.balls import Ball, up

# These steer the search for w. Any values are sound.
_ROUNDS = 30
_ROOM = 1.1  # w is solved for this multiple of what it must exceed
_LEAST_DEMAND = 1e-60  # of the greatest, so that w - Hw is positive everywhere


class Solution(NamedTuple):
    """u is within the function `w` of the function `v`. For each piece, `residual` bounds that of
    v, and `rounding` is the part of it that is the enclosure's."""

    v: Floats
    w: Floats
    residual: Floats
    rounding: Floats


class Equations:
    """`substochastic` says that H1 <= 1. `matrix` takes a combination of the operator's columns to
    a function that is near its expectation."""

    def __init__(self, operator: Operator, substochastic: bool) -> None:
        from scipy.linalg import lapack

        self.operator, self._substochastic = operator, substochastic
        mesh = self.mesh = operator.mesh
        memory.require(4 * mesh.size**2, "the equations of the polynomials")
        self.matrix = _projected(operator)
        factors = lapack.dgetrf(np.eye(mesh.size) - self.matrix[:, : mesh.size])[:2]
        self.inverse = lambda b, trans=0: lapack.dgetrs(*factors, b, trans=trans)[0]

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
        demand = np.maximum(demand, up(_LEAST_DEMAND * demand.max()))
        wanted = mesh.by_site(demand)
        for _ in range(_ROUNDS):
            runtime.checkpoint()
            w = self.inverse(mesh.flat(_ROOM * wanted))[:, None]
            drift = -self.operator.residuals(self.columns(w), w).high[:, 0]
            if not np.isfinite(drift).all():
                break
            # If H1 <= 1, a bounded w whose drift is positive cannot be negative anywhere.
            if (drift >= demand).all() and (self._substochastic or mesh.ranges(w).low.min() >= 0):
                return np.asarray(w[:, 0])
            short = mesh.by_site(demand - drift)
            wanted = np.where(short > 0, wanted + 2 * short, wanted)
        raise NotCertified("no Lyapunov function was found among the piecewise polynomials")

    def solve(self, gain: int | Floats, doubt: Floats | float = 0.0) -> Solution:
        """The reward is one of the gains, or a function, to within `doubt` on each piece."""
        given = np.zeros(self.mesh.size) if isinstance(gain, int) else gain
        which = gain if isinstance(gain, int) else None
        reward = given if which is None else self.matrix[:, self.mesh.size + which]
        v = self.inverse(reward)
        v += self.inverse(reward + self.matrix[:, : len(v)] @ v - v)
        pair = self.columns(v[:, None], which), (v - given)[:, None]
        residual = Ball.of(self.operator.residuals(*pair)).size[:, 0]
        rounding = self.operator.rounding(*pair)[:, 0]
        return Solution(v, self.majorant(up(residual + doubt)), residual, rounding)


def _projected(operator: Operator) -> Floats:
    """Fits each cell's polynomial to the values on its pieces, by least squares."""
    mesh, own = operator.mesh, operator.mesh.own[1]
    found = np.empty((mesh.size, operator.values.shape[2]))
    starts = np.searchsorted(mesh.site, np.arange(mesh.cells + 1))
    found[mesh.cells * mesh.order :] = operator.values[starts[-1] :, 0]
    spacing = np.sqrt(1 - chebyshev.nodes(mesh.nodes).mid ** 2)
    for cell in range(mesh.cells):
        runtime.checkpoint()
        at = slice(starts[cell], starts[cell + 1])
        share = (mesh.pieces.high[at] - mesh.pieces.low[at]) / np.ptp(mesh.knots[cell : cell + 2])
        basis = own[at].reshape(-1, mesh.order)
        weights = np.sqrt(np.outer(share, spacing).ravel() / np.sqrt(1.01 - basis[:, 1] ** 2))
        fit = np.linalg.pinv(weights[:, None] * basis, 1e-8) * weights
        values = operator.values[at].reshape(len(basis), -1)
        found[cell * mesh.order : (cell + 1) * mesh.order] = fit @ values
    return found
