"""A bound on E|Jv|^2 / |v|^2, for all slopes in given intervals: the lemma "Contraction" of
docs/shells.md."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from certify.core import Floats
from certify.core.engines.shells.ridges import Ridges
from certify.core.interval import above
from certify.core.interval.balls import Ball, Vectors, up

_LEAST_MULTIPLIER = 0.25  # times |b| / |a|. Any positive multiplier is valid.


class Directions:
    """The vectors a and b of some ridges, in the coordinates of the shells."""

    def __init__(self, ridges: Ridges, a: Ball, b: Ball) -> None:
        self.ridges, self.a, self.b = ridges, Vectors(a), Vectors(b)
        self._along = np.einsum("ij,ij->i", a.mid, b.mid)
        # One row's share of E|Jv|^2 is at most the sum of this times (slope * a . v)^2.
        self.weights: Floats = up(ridges.terms * self.b.lengths**2) * (ridges.batch is not None)

    def variance(self, slopes: Ball) -> Ball:
        """Q such that the variance of Jv, over a batch of independent rows, is at most v'Qv."""
        size = Ball.exact(slopes.size)
        return self.ridges.mean(self.a.outer(Ball.exact(self.weights) * size * size, self.a))

    def blocks(self, slopes: Ball, scale: float) -> list[Ball]:
        """What the ridges add to the blocks (v, v), (w, v) and (w, w) of the lemma's matrix."""
        batch, a, b = self.ridges.batch, self.a, self.b
        nu = Ball.exact(up(self.weights * (above(batch.correction) if batch else 0.0) / scale))
        mid, delta = Ball.exact(slopes.mid), Ball.exact(slopes.radius)
        e = nu * mid
        tilted = b.lengths**2 + 2 * e.mid * self._along + (e.mid * a.lengths) ** 2
        multiplier = np.sqrt(np.fmax(tilted, (_LEAST_MULTIPLIER * b.lengths) ** 2)) / a.lengths
        ww = delta / multiplier
        vv = nu * (mid * mid + delta * delta) + delta * Ball.exact(multiplier) + ww * e * e
        sums = a.outer(vv, a), b.outer(mid + ww * e, a), b.outer(ww, b)
        return [self.ridges.mean(block) for block in sums]


def contraction(
    matrix: Ball, variance: Ball, ridges: Sequence[tuple[Directions, Ball]], scale: float
) -> float:
    """A number gamma >= scale with E|Jv|^2 <= gamma^2 |v|^2. The affine part has the mean `matrix`
    and adds a variance of at most v' variance v. Each entry of `ridges` comes with its slopes."""
    blocks = [variance / scale, matrix, Ball.exact(np.zeros(matrix.mid.shape))]
    for directions, slopes in ridges:
        blocks = [p + q for p, q in zip(blocks, directions.blocks(slopes, scale), strict=True)]
    vv, wv, ww = blocks
    mid = np.block([[vv.mid, wv.mid.T], [wv.mid, ww.mid]])
    radius = np.block([[vv.radius, wv.radius.T], [wv.radius, ww.radius]])
    return max(Ball(mid, radius).top(), scale)
