"""Gauss-Legendre discretisations of a step on a line.

The kernel is analytic, so the error falls geometrically in the number of nodes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import stats

from certify.core import Floats


def moved(
    after: Callable[[Floats], Any], low: float, high: float, nodes: int, at: Sequence[float] = ()
) -> tuple[Floats, Floats]:
    """States and transition matrix of a step clipped to [low, high]. `after` gives SciPy's law of
    the step from each state. The ends are atoms. The states of `at` follow, and have no weight."""
    t, w = np.polynomial.legendre.leggauss(nodes)
    half = (high - low) / 2
    x = np.concatenate([[low], low + half * (t + 1), [high], at])
    law, unvisited = after(x[:, None]), np.zeros((len(x), len(at)))
    inside = half * w * law.pdf(x[1 : nodes + 1])
    return x, np.hstack([law.cdf(low), inside, law.sf(high), unvisited])


def clipped(
    g: Callable[[Floats], Floats], sd: float, low: float, high: float, nodes: int
) -> tuple[Floats, Floats]:
    """The same for the step g(x) + sd * Z, with Z standard normal."""
    return moved(lambda x: stats.norm(g(x), sd), low, high, nodes)


def spectral_radius(matrix: Floats) -> float:
    return float(np.abs(np.linalg.eigvals(matrix)).max())


def stationary(P: Floats) -> Floats:
    return np.asarray(np.linalg.solve((np.eye(len(P)) - P + 1).T, np.ones(len(P))), float)


def mean_errors(x: Floats, P: Floats, start: int, steps: int) -> Floats:
    """|E X_n - E X_inf| for n < steps. Removing the stationary part at every step keeps the
    relative accuracy of small values."""
    errors, law, h = np.empty(steps), stationary(P), x
    for n in range(steps):
        h = h - law @ h
        errors[n], h = abs(h[start]), P @ h
    return errors
