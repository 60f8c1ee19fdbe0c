"""Functions of a distance R: psi(R) = (cosh(theta R) - 1) / theta^2, or R^2 / 2 at theta = 0."""

from __future__ import annotations

from flint import arb


def psi(theta: float, R: arb | float) -> arb:
    """It increases with R and with theta. So does R psi'(R) / psi(R)."""
    root = (arb(R) * theta / 2).sinh() * 2 / theta if theta else arb(R)
    return root * root / 2
