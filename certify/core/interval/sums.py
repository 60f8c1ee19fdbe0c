"""Reductions over arrays, with the rounding error of the whole reduction bounded at once."""

from __future__ import annotations

import numpy as np

from certify.core import Floats
from certify.core.interval.box import Box
from certify.core.interval.rounding import TINY

EPSILON = 2.0**-52
_LARGEST_ENTRY = 1e100  # of a matrix, so that nothing computed from it overflows
_LARGEST_SKEW = 1e-6  # eigenvectors further from orthonormal than this are not used


def average(values: Box, weights: Floats) -> Box:
    """The weighted sum along the last axis, for true weights >= 0 within a relative 4 EPSILON of
    those given.

    Relative to the sum of |value| * weight, n products added in any order err by about n/2 EPSILON,
    the weights by 4, and the last subtraction by 1/2. Taking n + 8 leaves nearly as much again for
    second-order terms and for the rounding of the bound itself. TINY covers underflows.
    """
    with np.errstate(invalid="ignore", over="ignore"):
        sizes = np.maximum(-values.low, values.high)
        underflow = TINY * sizes.any(axis=-1)
        error = (len(weights) + 8) * EPSILON * (sizes * weights).sum(axis=-1) + underflow
        low = (values.low * weights).sum(axis=-1) - error
        high = (values.high * weights).sum(axis=-1) + error
    return Box(np.where(np.isfinite(low), low, -np.inf), np.where(np.isfinite(high), high, np.inf))


def top_eigenvalue(matrices: Box) -> Box:
    """Encloses the largest eigenvalue of every symmetric matrix in each (d, d) box of a stack.

    With w, V a computed eigensystem of the midpoint, M = V diag(w) V' + E. Weyl's inequality moves
    the eigenvalue by at most the largest row sum of |E|, and Ostrowski's theorem scales it by a
    factor within the largest row sum of |V'V - I| of 1.

    Those row sums are `moved` and `skew`. Rows and columns of V have length about 1, so in units of
    EPSILON / 2 rounding changes the first by d (d + 1) size + (d + 1) moved, and the second by d^2.
    The last sums add 5 (size + moved). The allowance, 16 (d + 2)^2 (size + moved), is over 8 times
    their total.
    """
    d = matrices.low.shape[-1]
    usable = np.maximum(-matrices.low, matrices.high).max(axis=(-2, -1)) < _LARGEST_ENTRY
    low, high = (np.where(usable[:, None, None], end, 0.0) for end in matrices)
    w, V = np.linalg.eigh(low / 2 + high / 2)
    rebuilt = np.einsum("nik,njk->nij", V * w[:, None, :], V)
    moved = np.maximum(high - rebuilt, rebuilt - low).sum(axis=-1).max(axis=-1)
    skew = np.abs(np.einsum("nki,nkj->nij", V, V) - np.eye(d)).sum(axis=-1).max(axis=-1)
    size = np.abs(w).max(axis=-1)
    error = moved + size * skew + 8 * (d + 2) ** 2 * EPSILON * (size + moved) + TINY
    usable &= skew < _LARGEST_SKEW
    top = w.max(axis=-1)
    return Box(np.where(usable, top - error, -np.inf), np.where(usable, top + error, np.inf))
