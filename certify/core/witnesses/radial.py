"""Functions of a distance R that grow like R^2 / 2 near 0, and like exp(theta R) far out."""

from __future__ import annotations

from typing import NamedTuple

from flint import arb


class Psi(NamedTuple):
    """psi(R) = dimension * (F - 1) / theta^2, where F is the mean of exp(theta R s) and s is one
    coordinate of a uniform unit vector with this `dimension`. In dimension 1, F is cosh(theta R).

    It is a power series in R^2 with positive coefficients, and is R^2 / 2 at theta = 0.
    """

    theta: float
    dimension: int

    def __call__(self, R: arb | float) -> arb:
        theta, R = self.theta, arb(R)
        if not (theta and R.is_finite()):
            return R * R / 2
        half = R * theta / 2
        if self.dimension == 1:
            return 2 * half.sinh() ** 2 / theta / theta
        F = (half * half).hypgeom_0f1(arb(self.dimension) / 2)
        return self.dimension * (F - 1) / theta / theta
