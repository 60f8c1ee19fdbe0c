"""Gauss-Legendre discretisations of the step g(x) + sd * Z, with Z standard normal.

The kernel is analytic, so the error falls geometrically in the number of nodes.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from certify.core import Floats


def clipped(
    g: Callable[[Floats], Floats], sd: float, low: float, high: float, nodes: int
) -> tuple[Floats, Floats]:
    """States and transition matrix of the step clipped to [low, high]. The ends are atoms, and
    come first and last."""
    t, w = np.polynomial.legendre.leggauss(nodes)
    half = (high - low) / 2
    x = np.concatenate([[low], low + half * (t + 1), [high]])
    z = (x - g(x)[:, None]) / sd
    inside = half * w * np.exp(-(z[:, 1:-1] ** 2) / 2) / (sd * np.sqrt(2 * np.pi))
    return x, np.column_stack([ndtr(z[:, 0]), inside, ndtr(-z[:, -1])])


def spectral_radius(matrix: Floats) -> float:
    return float(np.abs(np.linalg.eigvals(matrix)).max())


def mean_errors(x: Floats, P: Floats, start: int, steps: int) -> Floats:
    """|E X_n - E X_inf| for n < steps. Removing the stationary part at every step keeps the
    relative accuracy of small values."""
    stationary = np.linalg.solve((np.eye(len(x)) - P + 1).T, np.ones(len(x)))
    errors, h = np.empty(steps), x
    for n in range(steps):
        h = h - stationary @ h
        errors[n], h = abs(h[start]), P @ h
    return errors
