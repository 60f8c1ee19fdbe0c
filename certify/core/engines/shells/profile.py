"""What one step does on each shell: how it stretches tangents, and how widely it scatters."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from certify.core import Floats, NotCertified, runtime
from certify.core.engines.shells.contraction import Directions, contraction
from certify.core.engines.shells.decomposition import Decomposition
from certify.core.engines.shells.fresh import Affine
from certify.core.engines.shells.ridges import Ridges
from certify.core.interval import Box
from certify.core.interval.balls import Ball, Vectors, up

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
                S, T = Ball.exact(axes), np.asarray(np.linalg.inv(axes), dtype=np.float64)
            except np.linalg.LinAlgError:
                raise NotCertified("the norm's matrix is not proved to be invertible") from None
            # With E = I - TS, the inverse is T + (E + E^2 + ...) T.
            E = Ball.exact(np.eye(len(T))) - Ball.exact(T) @ S
            error = up(E.size.sum(axis=1).max(), len(T))
            if not error < 0.5:
                raise NotCertified("the norm's matrix is not proved to be invertible")
            self._pair = S, Ball(T, up(2 * error * np.abs(T).max(axis=0)) + np.zeros(T.shape))
            self.to_euclidean = _root((S.T @ S).top())

    def shortens(self, box: Box) -> bool:
        """Whether clipping to the box is known to keep the centre and to lengthen no vector."""
        c = self.centre.mid
        return self._pair is None and bool(((box.low <= c) & (c <= box.high)).all())

    def vectors(self, rows: Ball) -> Ball:
        """S^-1 b for each row b."""
        return rows @ self._pair[1].T if self._pair else rows

    def forms(self, rows: Ball) -> Ball:
        """S'a for each row a."""
        return rows @ self._pair[0] if self._pair else rows

    def matrices(self, A: Ball) -> Ball:
        return self.vectors(self.forms(A).T).T


class Scatter(NamedTuple):
    """A random vector of mean 0 has a root mean square of at most `total`.

    If `jump` is finite, then in the convex order it is at most a sum of independent terms of mean
    0. That sum has a root mean square of at most `total`, and of at most `along` in any one
    direction. Each term is normal, or weighting it by exp(theta |term|) multiplies its second
    moments by at most exp(theta jump), for theta up to `steepest`.
    """

    total: float = 0.0
    along: float = 0.0
    jump: float = 0.0
    steepest: float = math.inf


class Shell(NamedTuple):
    """At each state whose distance is between `low` and `high`, E|Jv|^2 <= contraction^2 |v|^2,
    and f - Ef has this `scatter`."""

    low: float
    high: float
    contraction: float
    scatter: Scatter


@dataclass(frozen=True)
class Profile:
    """From the centre, the mean step is at most `offset` long, and f - Ef has this `scatter`."""

    offset: float
    scatter: Scatter
    shells: tuple[Shell, ...]


def _number(value: float) -> float:
    return math.inf if math.isnan(value) else float(value)


def _root(value: float) -> float:
    return float(up(math.sqrt(max(_number(value), 0.0))))


class _Range:
    """The values and slopes of some ridges over a ball that grows."""

    def __init__(self, ridges: Ridges, frame: Coordinates) -> None:
        self._ridges = ridges
        self.directions = Directions(ridges, frame.forms(ridges.a), frame.vectors(ridges.b))
        self._central = ridges.arguments(frame.centre)
        self._covered, self._radius = self._central.box, 0.0
        self._values, self._slopes = ridges.phi.enclose(self._covered)
        self._phi = Ball.of(self._values)
        g = ridges.values(self._phi)
        self.mean = ridges.mean(g.sum())
        self._apart = frame.vectors(g - Ball.exact(g.mid.mean(axis=0))).lengths
        self.all_slopes = Ball.of(ridges.phi.all_slopes)

    @property
    def slopes(self) -> Ball:
        return Ball.of(self._slopes)

    def grow(self, radius: float) -> None:
        """Only the new pieces of each argument's range are enclosed, which is tighter."""
        t, old = self._central, self._covered
        new = Ball(t.mid, up(t.radius + radius * self.directions.a.lengths)).box
        pieces = Box(new.low, old.low), Box(old.high, new.high)
        for values, slopes in map(self._ridges.phi.enclose, pieces):
            self._values, self._slopes = self._values.hull(values), self._slopes.hull(slopes)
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


def _fresh(vectors: Vectors, part: Affine) -> Scatter:
    """That of the affine part at the centre."""
    lengths = vectors.lengths
    covariance = vectors.outer(Ball.exact(np.ones(len(lengths))), vectors)
    total = _root(up(np.square(lengths).sum(), len(lengths)))
    jump = _number(up(lengths * part.reach).max(initial=0.0))
    steepest = np.nan_to_num(part.tilt / up(lengths)).min(initial=math.inf)
    return Scatter(total, _root(covariance.top()), jump, float(steepest))


def _scatter(fresh: Scatter, more: float, ranges: Sequence[_Range]) -> Scatter:
    """That of the step, if the affine part's root mean square exceeds `fresh` by at most `more`."""
    variances, jumps = zip((0.0, fresh.jump), *(r.scatter() for r in ranges), strict=True)
    own = (fresh.total + more, fresh.along + more)
    total, along = (_root(up(size * size + sum(variances), len(ranges))) for size in own)
    return Scatter(total, along, max(jumps), fresh.steepest)


def profile(step: Decomposition, frame: Coordinates, radii: Sequence[float]) -> Profile:
    """The shells between 0 and the increasing `radii`, of which the last may be infinite."""
    part, c, d = step.affine, frame.centre, len(frame.centre.mid)
    if np.isfinite(step.unclipped).any() and not frame.shortens(step.unclipped):
        raise NotCertified("a clipped step needs the Euclidean norm, and a centre that it keeps")
    ranges = [_Range(ridges, frame) for ridges in step.ridges]
    mean = sum((r.mean for r in ranges), part.matrix @ c + part.constant)
    matrix, variance = frame.matrices(part.matrix), Ball.exact(np.zeros((d, d)))
    vectors, growth = part.vectors, 0.0
    if part.matrices is not None:
        rows = Vectors(frame.matrices(part.matrices).reshape(-1, d))
        variance = rows.outer(Ball.exact(np.ones(len(rows.mid))), rows)
        vectors, growth = vectors + part.matrices @ c, _root(variance.top())
    fresh = _fresh(Vectors(frame.vectors(vectors)), part)
    central = _scatter(fresh, 0.0, ranges)
    random = [r for r in ranges if r.directions.ridges.batch]
    slope = _root(sum((r.directions.variance(r.all_slopes) for r in random), variance).top())

    gamma = _first_scale(matrix, variance, ranges)
    everywhere = contraction(
        matrix, variance, [(r.directions, r.all_slopes) for r in ranges], gamma
    )
    shells, saturated = [], False
    for low, high in zip([0.0, *radii], radii, strict=False):
        runtime.checkpoint()
        for r in ranges:
            r.grow(high)
        if saturated or gamma == math.inf:
            gamma = everywhere
        else:
            slopes = [(r.directions, r.slopes) for r in ranges]
            gamma = min(everywhere, contraction(matrix, variance, slopes, gamma))
            saturated = everywhere - gamma < _SATURATED * abs(1 - gamma)
        own = _scatter(fresh, growth * high if growth else 0.0, ranges)
        total = min(own.total, _number(up(central.total + slope * high)))
        shells.append(
            Shell(low, high, gamma, own._replace(total=total, along=min(own.along, total)))
        )
    return Profile(_number(frame.vectors(mean - c).lengths.item()), central, tuple(shells))


def _first_scale(matrix: Ball, variance: Ball, ranges: Sequence[_Range]) -> float:
    """About the contraction at the centre. Any positive number would be valid."""
    M, Q = matrix.mid, variance.mid
    for r in ranges:
        ridges, a, b = r.directions.ridges, r.directions.a, r.directions.b
        M = M + ridges.mean(b.outer(r.slopes, a)).mid
        if ridges.batch:
            Q = Q + float(ridges.batch.correction) * r.directions.variance(r.slopes).mid
    top = Ball.exact(M.T @ M + Q).top()
    if not top < math.inf:
        raise NotCertified("the step has no finite slope at the centre")
    return math.sqrt(max(top, _LEAST_SCALE**2))
