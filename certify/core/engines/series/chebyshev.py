"""Chebyshev polynomials on [-1, 1], and the errors of interpolation and of Gauss's rule.

Let f be analytic, and at most M in size, inside the ellipse with foci -1 and 1 whose half-axes add
up to rho. Its k-th Chebyshev coefficient is then at most 2 M rho^-k in size, so those from the n-th
on add up to at most M * `_rest`(n).
"""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np
from flint import arb

from certify.core import Floats
from certify.core.interval import EPSILON, Box, above, below
from certify.core.interval.balls import Ball, up
from certify.core.model import precision

_RHO = np.array([2.0, 4.0, 8.0, 16.0, 64.0])  # the best is used; powers of 2 have exact powers
RADII = (_RHO + 1 / _RHO) / 2  # of discs that hold those ellipses
MOST_NODES = 40
LEBESGUE = 3.35  # above 1 + (2 / pi) log(MOST_NODES), which bounds the Lebesgue constant


def _rest(n: int) -> Floats:
    return np.asarray(up(2 * _RHO**-n / (1 - 1 / _RHO)))


def interpolation_errors(n: int) -> Floats:
    """Over M, for each of `RADII`. At n nodes, each later T_k is taken for 0 or some +-T_j."""
    return 2 * _rest(n)


def quadrature_errors(n: int) -> Floats:
    """Over M, for each of `RADII`. The rule is exact below 2n, and errs by at most 4 on any T_k."""
    return 4 * _rest(2 * n)


def _balls(values: list[arb]) -> Ball:
    return Ball.of(Box(np.array(list(map(below, values))), np.array(list(map(above, values)))))


@functools.cache
def nodes(n: int) -> Ball:
    """The zeros of T_n."""
    if n > MOST_NODES:
        raise ValueError(f"the Lebesgue constant is not bounded for {n} nodes")
    with precision():
        return _balls([(arb(2 * k + 1) / (2 * n)).cos_pi() for k in range(n)])


@functools.cache
def gauss(n: int) -> tuple[Ball, Ball]:
    """Nodes and weights."""
    with precision():
        pairs = [arb.legendre_p_root(n, k, weight=True) for k in range(n)]
    return _balls([node for node, _ in pairs]), _balls([weight for _, weight in pairs])


def growth(position: Ball, real: bool = False) -> Floats:
    """G >= 1, with |T_k| <= G^k and |T_k'| <= k^2 G^k on a disc, or on its real part.

    G = s + sqrt(s^2 - 1), where s is at least half the sum of the distances to -1 and 1."""
    size = position.size
    s = np.maximum(size, 1)
    if not real:
        around = np.maximum(np.abs(position.mid), 1) + position.radius
        s = up(np.minimum(around, np.sqrt(1 + size * size)))
    return np.asarray(up(s + np.sqrt((s - 1) * (s + 1))))


def powers(base: Floats, count: int) -> Floats:
    """At least base^k for k < count, along a new last axis."""
    return np.asarray(up(base[..., None] ** np.arange(count), 64))


def polynomials(position: Floats, count: int) -> Iterator[Floats]:
    """T_k for k < count, at the nearest point of [-1, 1]. Each step of the recurrence errs by at
    most 2 EPSILON, which j steps later has grown by |U_j| <= j + 1: in all by k^2 EPSILON."""
    t = np.clip(np.nan_to_num(position), -1, 1)
    before, now = t, np.ones_like(t)
    for _ in range(count):
        yield now
        before, now = now, 2 * t * now - before


def misplacement(position: Ball, axis: int, count: int) -> Floats:
    """At least the distance from `polynomials` at the centres to T_k anywhere in the real balls.
    The greatest is taken along an axis, and k is a new last axis."""
    moved = up(position.radius + np.maximum(np.abs(position.mid) - 1, 0) + EPSILON).max(axis=axis)
    grown = powers(growth(position, real=True).max(axis=axis), count)
    return np.asarray(up(moved[..., None] * np.arange(count) ** 2 * grown))


def spread(values: Floats) -> Box:
    """The range of the polynomials with these values at the nodes, which lie along axis 1."""
    low, high = values.min(axis=1), values.max(axis=1)
    ball = Ball.of(Box(low, high))
    return Ball(ball.mid, up(LEBESGUE * ball.radius)).box
