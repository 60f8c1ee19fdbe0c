"""Bounds a sum of ridges by a constant on each shell r' <= |u| <= r, where x = centre + factor u.

Along a ray from the centre, the curvature of the sum is at most the top eigenvalue of
sum K_i b_i b_i', where b_i = factor' a_i and K_i bounds ridge i's curvature so far. Integrating
twice bounds the sum. The concave ridges alone, plus the others' greatest values, give a second
bound, which also holds beyond the last shell.
"""

from __future__ import annotations

import itertools
import math

import numpy as np
from flint import arb

from certify.core import Bools, Floats, Ints, NotCertified, runtime
from certify.core.engines.draws import Source
from certify.core.engines.pairs.formula import Formula
from certify.core.engines.pairs.parts import Part
from certify.core.engines.pairs.ridges import Ridges
from certify.core.graph import Node, apply, power, total, variables
from certify.core.interval import Box, above
from certify.core.interval.balls import Ball, Vectors, up
from certify.core.model import Noise
from certify.core.model.sampler import NORMAL, UNIFORM
from certify.core.tape import calculate

# Any values of these are sound. A unit of u is about one deviation of the target.
_THICKNESS, _MARGIN = 0.05, 8.0  # of the shells, out to this far beyond the root of the dimension
_FAR = np.geomspace(1.05, 1e4, 100)  # the later radii, as multiples of that one


class _Profile:
    """A bound on the sum of some ridges along every ray, and on that bound's slope."""

    def __init__(self, own: Bools, at_centre: Box, rows: Ball, rest: arb) -> None:
        value, slope = (Ball.of(at_centre.rows((k, own))) for k in (0, 1))
        self._own, self._rows = own, Vectors(rows[own])
        self.value = rest + float(value.sum().box.high)
        self.slope = arb(float((slope[None] @ rows[own]).lengths[0]))

    def advance(self, curvatures: Floats, distance: arb, most: float) -> float:
        """Go outwards, and return a bound on the way. The curvature is also at most `most`."""
        matrix = self._rows.outer(Ball.exact(curvatures[self._own]), self._rows)
        value, slope = self.value, self.slope
        self.slope = slope + distance * min(matrix.top(), most)
        self.value = value + distance * (slope + self.slope) / 2
        return above(value + distance * max(above(slope), above(self.slope), 0.0))


def _concave(ridges: Ridges, rows: Ball, curvatures: Floats) -> Bools:
    """Ridges whose sum is concave. The squares may be so together, though not one by one."""
    own, vectors = ridges.squares, Vectors(rows[ridges.squares])
    together = vectors.outer(Ball.exact(curvatures[own]), vectors).top() <= 0
    return ridges.concave | (own & together)


class Ellipsoids:
    """The `Pieces` of an envelope. Volumes and masses are in units of that of the ball |u| <= 1."""

    def __init__(self, part: Part, ridges: Ridges, centre: Floats, factor: Floats) -> None:
        d, (low, high) = len(part.coordinates), part.inside.columns(0)
        fits = centre.shape == (d,) and factor.shape == (d, d)
        if not (fits and ((low <= centre) & (centre <= high)).all()):
            raise NotCertified("the centre of the shells is not a state")
        if np.triu(factor, 1).any() or not np.diag(factor).all():
            raise NotCertified("the factor of the shells is not triangular and regular")
        near = np.arange(0, math.sqrt(d) + _MARGIN, _THICKNESS)
        self._radii = np.concatenate([near, near[-1] * _FAR])
        self._bound(ridges, ridges.arguments(centre), ridges.rows @ Ball.exact(factor), d)

        def volume(inner: Node, outer: Node) -> Node:
            return d * apply("log", outer) + apply("log", 1 - power(inner / outer, d))

        self.volumes = calculate(volume, Box.point(self._radii[:-1]), Box.point(self._radii[1:]))
        (inner, outer), (u, *z) = ends, noise = variables("end", 2), variables("noise", d + 1)
        hole = power(inner / outer, d)
        radius = outer * apply("exp", apply("log", hole + u * (1 - hole)) / d)
        scale = radius / apply("sqrt", total(v * v for v in z))
        x = [
            c + total(b * (scale * v) for b, v in zip(row, z, strict=True) if b)
            for c, row in zip(centre.tolist(), factor.tolist(), strict=True)
        ]
        self._place = Formula(x, ends, noise)
        self._source = Source([Noise("U", UNIFORM), *[Noise("Z", NORMAL)] * d])
        self.description = f"{len(self.heights)} shells"

    def _bound(self, ridges: Ridges, t: Box, rows: Ball, d: int) -> None:
        at_centre, lengths = ridges.derivatives(t), rows.lengths
        curvatures, reached = at_centre.high[2], t
        concave, line = _concave(ridges, rows, curvatures), np.full(t.size, np.inf)
        tops = ridges.derivatives(Box(-line, line)).high[0, ~concave]
        outer = _Profile(concave, at_centre, rows, sum(map(arb, tops.tolist()), arb(0)))
        whole = None if concave.all() else _Profile(line > 0, at_centre, rows, arb(0))
        heights = []
        for inner, radius in itertools.pairwise(self._radii.tolist()):
            runtime.checkpoint()
            further = t.widened(up(radius * lengths))
            for new in (Box(further.low, reached.low), Box(reached.high, further.high)):
                curvatures = np.maximum(curvatures, ridges.derivatives(new).high[2])
            curvatures = np.where(ridges.concave, np.minimum(curvatures, 0), curvatures)
            reached, distance = further, arb(radius) - inner
            found = whole.advance(curvatures, distance, math.inf) if whole else math.inf
            heights.append(min(found, outer.advance(curvatures, distance, 0.0)))
        # Beyond R, the bound falls at least linearly, and r^(d-1) <= R^(d-1) e^((d-1)(r-R)/R).
        last = arb(float(self._radii[-1]))
        fall = -outer.slope - (d - 1) / last
        self.heights = np.array(heights)
        self.outside = above(outer.value + (d * last ** (d - 1) / fall).log())
        self.height = max(float(self.heights.max()), above(outer.value))
        if not (fall > 0 and math.isfinite(self.outside) and math.isfinite(self.height)):
            raise NotCertified("its concave terms are not proved to fall in every direction")

    def points(self, pieces: Ints, rng: np.random.Generator) -> Box:
        ends = Box.point([self._radii[pieces], self._radii[pieces + 1]])
        return self._place.bounds(ends, self._source(len(pieces), rng))
