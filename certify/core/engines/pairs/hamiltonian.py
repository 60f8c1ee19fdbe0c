"""The coupling of Hamiltonian steps. Both copies get one momentum p, which draws them together.

Write F(x, p) for the end of the leapfrog steps. A copy at x that moves goes to F(a, p), where the
anchor a is a double near x, so that widths do not grow. Copies that are near share one anchor, and
so meet. The copy's own momentum is then the q near p with F(x, q) = F(a, p). Krawczyk's test shows
that q exists, and the path is kept with at most the ratio of the densities of q and p.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from certify.core import Bools, Floats, memory
from certify.core.engines.draws import Source
from certify.core.engines.pairs.coupling import Coupling, Step, U, below, chosen, uniforms
from certify.core.engines.pairs.formula import (
    Formula,
    settled,
    simplified,
    surely,
    surely_not,
    switches,
)
from certify.core.graph import apply, jacobian, total, variables
from certify.core.interval import Box
from certify.core.interval.balls import Ball, up
from certify.core.model.sampler import SamplerChain
from certify.core.tape import Program

# Any values of these are sound.
_ROOM = 2.0  # the radius in which q is sought, over the distance at which it is expected
_MATRIX_COST = 30  # of one entry of a Jacobian in one leapfrog step, in instructions of a tape


class _Flight(NamedTuple):
    """F and the last momentum. Where F is `smooth`, `slopes` has its Jacobians in p and in x."""

    end: Box
    momentum: Box
    slopes: Ball
    smooth: Bools


def _norms(matrices: Ball) -> Floats:
    """At least the largest sum of absolute values in a row, for each matrix."""
    return np.asarray(up(matrices.size.sum(axis=2), matrices.mid.shape[2]).max(axis=1))


def _inverses(matrices: Floats) -> Floats:
    """Any matrices would be sound."""
    usable = np.abs(np.linalg.slogdet(np.nan_to_num(matrices))[1]) < np.inf
    usable &= np.isfinite(matrices).all(axis=(1, 2))
    return np.linalg.inv(np.where(usable[:, None, None], matrices, np.eye(matrices.shape[1])))


class Hamiltonian(Coupling):
    """Copies share an anchor if they are within `near` step sizes in every coordinate."""

    def __init__(self, chain: SamplerChain, near: float) -> None:
        super().__init__(chain)
        x, d, self._leapfrog, self.near = chain.x, self.d, chain.sampler.leapfrog, near
        sizes, force = chain.sampler.step_sizes, simplified(chain.sampler.force)
        bends = simplified([entry for row in jacobian(force, x) for entry in row])
        self._force = Formula(force, x)
        self._bent = Formula([*force, *bends, *switches(force)], x)
        p, q, g = (variables(kind, d) for kind in ("first", "last", "force"))
        self._moves = {
            share: Program([a + share * h * v for a, h, v in zip(p, sizes, g, strict=True)], p, g)
            for share in (0.5, 1)
        }
        old, new, eta = variables("term", 3)
        lost_energy = 0.5 * total(a * a - b * b for a, b in zip(p, q, strict=True))
        self._test = Program([below(U, new - old + lost_energy)], [old], [new], p, q, [U])
        volume = d * apply("log", (1 - eta) / (1 + eta))
        self._keep = Program([below(U, volume + lost_energy)], [eta], p, q, [U])
        self.sizes, self._source = np.array(sizes)[:, None], Source(chain.noise[:-1])
        one = self._force.cost + 2 * self._bent.cost + _MATRIX_COST * d * (4 * d + 2)
        self.cost = 2 * self.cost + (self._leapfrog + 1) * one

    def _fly(self, x: Box, p: Box, sloped: bool) -> _Flight:
        d, count = self.d, x.size
        moved, speed = (Ball.exact(np.eye(d, 2 * d, k)[None]) for k in (d, 0))
        smooth = np.ones(count, dtype=np.bool_)
        for k in range(self._leapfrog + 1):
            last = k == self._leapfrog
            found = (self._bent if sloped and not last else self._force).bounds(x)
            share = 0.5 if last or not k else 1
            p = self._moves[share].bounds(p, self.state(found))
            if last:
                break
            x = self._moves[1].bounds(x, p)
            if sloped:
                bends = Ball.of(found.rows(slice(d, d + d * d))).T.reshape(count, d, d)
                speed += Ball.exact(share * self.sizes) * (bends @ moved)
                moved += Ball.exact(self.sizes) * speed
                smooth &= settled(found.rows(slice(d + d * d, None)))
        return _Flight(x, p, moved, smooth)

    def _advance(self, copy: Box, a: Floats, p: Box, u: Box, v: Box) -> tuple[Box, Bools, Bools]:
        """The next copy, where it moved, and where it is lost."""
        d, x, weight = self.d, self.state(copy), copy.rows(slice(self.d, None))
        own = self._fly(x, p, True)
        test = self._test.bounds(weight, self._read.bounds(own.end), p, own.momentum, u)
        stays = surely_not(test.rows(0))
        inverse = Ball.exact(_inverses(own.slopes.mid[..., :d]))
        offset = (Ball.of(x) - Ball.exact(a)).T.reshape(x.size, d, 1)
        radius = _ROOM * _norms(inverse @ (own.slopes[..., d:] @ offset))
        both = x.hull(Box.point(a))
        wide = self._fly(both, p.widened(2 * radius), True)
        eta = _norms(Ball.exact(np.eye(d)) - inverse @ wide.slopes[..., :d])
        shift = _norms(inverse @ (wide.slopes[..., d:] @ offset))
        exists = wide.smooth & (up(shift + eta * radius) <= radius) & (radius < np.inf)
        q, new = p.widened(radius), self.enter(self._fly(Box.point(a), p, False).end)
        kept = self._keep.bounds(Box.point(eta[None]), p, q, v).rows(0)
        test = self._test.bounds(weight, new.rows(slice(d, None)), q, wide.momentum, u)
        moves = ~stays & exists & surely(kept) & surely(test.rows(0))
        return chosen(moves, new, copy), moves, ~(stays | moves)

    def step(self, copies: Sequence[Box], rng: np.random.Generator) -> Step:
        count = copies[0].size
        memory.require(32 * count * self.d**2, "the Jacobians of the leapfrog steps")
        anchors = [self.state(copy).anchor for copy in copies]
        met = (np.abs(anchors[0] - anchors[-1]) <= self.near * self.sizes).all(axis=0)
        anchors[-1] = np.where(met, anchors[0], anchors[-1])
        draws = self._source(count, rng), uniforms(count, rng), uniforms(count, rng)
        after, lost = [], np.zeros(count, dtype=np.bool_)
        for copy, anchor in zip(copies, anchors, strict=True):
            new, moves, undecided = self._advance(copy, anchor, *draws)
            after.append(new)
            met, lost = met & moves, lost | undecided
        return Step(after, met & (len(copies) == 2), lost)
