"""What one step does on each shell: how it stretches tangents, and how widely it scatters."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from certify.core import Floats, NotCertified, runtime
from certify.core.engines.shells.balls import Ball, Vectors, up
from certify.core.engines.shells.contraction import Directions, contraction
from certify.core.engines.shells.decomposition import Decomposition
from certify.core.engines.shells.ridges import Ridges
from certify.core.interval import Box

# Neither constant bears on truth.
_LEAST_SCALE = 1e-3  # the bound on a contraction is never below it
_SATURATED = 1e-3  # of its gap: this near the bound for the whole space, a shell takes that bound


class Coordinates:
    """x = centre + S u. Distances are Euclidean in u. `axes` is S, or None for the identity."""

    def __init__(self, centre: Floats, axes: Floats | None) -> None:
        self.centre, self._pair = Ball.exact(centre), None
        self.to_euclidean = 1.0
        if axes is not None:
            try:
                S, T = Ball.exact(axes), np.linalg.inv(axes)
            except np.linalg.LinAlgError:
                raise NotCertified("the norm's matrix is not proved to be invertible") from None
            # With E = I - TS, the inverse is T + (E + E^2 + ...) T.
            E = Ball.exact(np.eye(len(T))) - Ball.exact(T) @ S
            error = up(E.size.sum(axis=1).max(), len(T))
            if not error < 0.5:
                raise NotCertified("the norm's matrix is not proved to be invertible")
            self._pair = S, Ball(T, up(2 * error * np.abs(T).max(axis=0)) + np.zeros(T.shape))
            self.to_euclidean = up(math.sqrt((S.T @ S).top()))

    def vectors(self, rows: Ball) -> Ball:
        """S^-1 b for each row b."""
        return rows @ self._pair[1].T if self._pair else rows

    def forms(self, rows: Ball) -> Ball:
        """S'a for each row a."""
        return rows @ self._pair[0] if self._pair else rows

    def matrices(self, A: Ball) -> Ball:
        return self.vectors(self.forms(A).T).T


class Shell(NamedTuple):
    """At each state whose distance R is between `low` and `high`, E|Jv|^2 <= contraction^2 |v|^2.

    In the convex order, f - Ef is at most a sum of independent terms of mean 0. Their standard
    deviation in all is at most `deviation`, and each is normal or at most `jump` in length.
    """

    low: float
    high: float
    contraction: float
    deviation: float
    jump: float


@dataclass(frozen=True)
class Profile:
    """From the centre, the mean step is at most `offset` long, and has at most this `deviation`."""

    offset: float
    deviation: float
    shells: tuple[Shell, ...]


def _hull(*boxes: Box) -> Box:
    return Box(np.min([b.low for b in boxes], axis=0), np.max([b.high for b in boxes], axis=0))


def _number(value: float) -> float:
    return math.inf if math.isnan(value) else float(value)


class _Range:
    """The values and slopes of some ridges over a ball that grows."""

    def __init__(self, ridges: Ridges, frame: Coordinates) -> None:
        self._ridges = ridges
        self.directions = Directions(ridges, frame.forms(ridges.a), frame.vectors(ridges.b))
        self._central = ridges.arguments(frame.centre)
        self._covered, self._radius = self._central.box, 0.0
        self._values, self._slopes = ridges.enclose(self._covered)
        self._phi = Ball.of(self._values)
        g = ridges.values(self._phi)
        self.mean = ridges.mean(g.sum())
        self._apart = frame.vectors(g - Ball.exact(g.mid.mean(axis=0))).lengths
        line = np.full(len(self._central.mid), np.inf)
        self.all_slopes = Ball.of(ridges.enclose(Box(-line, line))[1])

    @property
    def slopes(self) -> Ball:
        return Ball.of(self._slopes)

    def grow(self, radius: float) -> None:
        """Only the new pieces of each argument's range are enclosed, which is tighter."""
        t, old = self._central, self._covered
        new = Ball(t.mid, up(t.radius + radius * self.directions.a.lengths)).box
        sides = [self._ridges.enclose(Box(*e)) for e in ((new.low, old.low), (old.high, new.high))]
        self._values = _hull(self._values, *(values for values, _ in sides))
        self._slopes = _hull(self._slopes, *(slopes for _, slopes in sides))
        self._covered, self._radius = new, radius

    def scatter(self) -> tuple[float, float]:
        """Bounds on the variance of the sum over independent rows, and on |g - Eg|."""
        ridges, (low, high), phi = self._ridges, self._values, self._phi
        if ridges.batch is None:
            return 0.0, 0.0
        by_values = up(np.maximum(np.abs(high - phi.mid), np.abs(low - phi.mid)) + phi.radius)
        by_slopes = up(self.slopes.size * up(self.directions.a.lengths * self._radius))
        moves = np.fmin(by_values, by_slopes) * self.directions.b.lengths
        sizes = up(self._apart + moves.reshape(-1, ridges.rows).sum(axis=0), ridges.terms)
        variance = up(ridges.count * np.square(sizes).mean(), ridges.rows)
        return _number(variance), _number(2 * sizes.max())


def profile(step: Decomposition, frame: Coordinates, radii: Sequence[float]) -> Profile:
    """The shells between 0 and the increasing `radii`, of which the last may be infinite."""
    part, c, d = step.affine, frame.centre, len(frame.centre.mid)
    ranges = [_Range(ridges, frame) for ridges in step.ridges]
    mean = sum((r.mean for r in ranges), part.matrix @ c + part.constant)
    matrix, scatter = frame.matrices(part.matrix), Ball.exact(np.zeros((d, d)))
    vectors, growth = part.vectors, 0.0
    if part.matrices is not None:
        rows = Vectors(frame.matrices(part.matrices).reshape(-1, d))
        scatter = rows.outer(Ball.exact(np.ones(len(rows.mid))), rows)
        vectors, growth = vectors + part.matrices @ c, up(math.sqrt(max(scatter.top(), 0.0)))
    lengths = frame.vectors(vectors).lengths
    fresh = _number(up(math.sqrt(up(np.square(lengths).sum(), len(lengths)))))
    fresh_jump = _number(up(lengths * part.reach).max(initial=0.0))

    def spread(radius: float) -> tuple[float, float]:
        variances, jumps = zip((0.0, fresh_jump), *(r.scatter() for r in ranges), strict=True)
        own = fresh + growth * radius if growth else fresh
        return up(math.sqrt(up(own * own + sum(variances), len(ranges)))), max(jumps)

    central = spread(0.0)[0]
    random = [r for r in ranges if r.directions.ridges.batch]
    steepest = sum((r.directions.scatter(r.all_slopes) for r in random), scatter).top()
    slope = up(math.sqrt(max(steepest, 0.0)))  # of the deviation, along any line

    gamma = _first_scale(matrix, scatter, ranges)
    everywhere = contraction(matrix, scatter, [(r.directions, r.all_slopes) for r in ranges], gamma)
    shells, saturated = [], False
    for low, high in zip([0.0, *radii], radii, strict=False):
        runtime.checkpoint()
        for r in ranges:
            r.grow(high)
        if saturated or gamma == math.inf:
            gamma = everywhere
        else:
            slopes = [(r.directions, r.slopes) for r in ranges]
            gamma = min(everywhere, contraction(matrix, scatter, slopes, gamma))
            saturated = everywhere - gamma < _SATURATED * abs(1 - gamma)
        deviation, jump = spread(high)
        shells.append(Shell(low, high, gamma, min(deviation, up(central + slope * high)), jump))
    return Profile(_number(frame.vectors(mean - c).lengths.item()), central, tuple(shells))


def _first_scale(matrix: Ball, scatter: Ball, ranges: Sequence[_Range]) -> float:
    """About the contraction at the centre. Any positive number would be valid."""
    M, Q = matrix.mid, scatter.mid
    for r in ranges:
        ridges, a, b = r.directions.ridges, r.directions.a, r.directions.b
        M = M + ridges.mean(b.outer(r.slopes, a)).mid
        if ridges.batch:
            Q = Q + float(ridges.batch.correction) * r.directions.scatter(r.slopes).mid
    top = Ball.exact(M.T @ M + Q).top()
    if not top < math.inf:
        raise NotCertified("the step has no finite slope at the centre")
    return math.sqrt(max(top, _LEAST_SCALE**2))
