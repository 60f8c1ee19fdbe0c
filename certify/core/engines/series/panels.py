"""Integrates over strips, with proved errors, for every Chebyshev polynomial of the cell at once.

Along a strip t runs from 0 to 1, and the integral is that of W(x, t) T_k(position(x, t)). A panel
is an interval of t. Gauss's rule integrates over it at the nodes of the piece, and discs around the
panel and the piece bound the errors of that rule and of interpolation in x. A panel on which those
fail, or are worse than its whole mass, is left out, and its mass is the error.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from certify.core import Bools, Floats, Ints, TooLarge, memory
from certify.core.engines.series import chebyshev
from certify.core.engines.series.chebyshev import LEBESGUE, RADII
from certify.core.engines.series.densities import Z
from certify.core.engines.series.discs import discs, require_analytic
from certify.core.engines.series.inverse import S, X
from certify.core.engines.series.mesh import Mesh, middle_and_half
from certify.core.engines.series.strips import Strips
from certify.core.engines.series.terms import Term
from certify.core.graph import Node, jacobian, substitute, variables
from certify.core.interval import EPSILON, Box
from certify.core.interval.balls import Ball, up
from certify.core.tape import Program

_T, _START, _END = _ALONG = variables("strip", 3)

# These only decide which panels are halved. Any values are sound.
_SPARE_NODES = 6  # of Gauss's rule, beyond the degree
_DECAY = 4.0  # the factor by which a function's coefficients are expected to fall
_DEEPEST, _MOST_PANELS = 200, 400_000


class Panels(NamedTuple):
    """`errors` has a column for each polynomial. A panel that is not `counted` is left out."""

    strip: Ints
    t: Floats  # its ends, as columns
    counted: Bools
    errors: Floats
    badness: Floats  # its likely error, relative to the weight


class Integrand:
    """Of a term's strips between the bounds of two carriers. If both bound the next state, t moves
    evenly in that carrier, and the next state does not depend on x. Otherwise t moves evenly in
    the draw."""

    def __init__(self, term: Term, first: int, last: int) -> None:
        def draw(carrier: int, value: Node) -> Node:
            return substitute([term.carriers[carrier].inverse.formula], {S: value})[0]

        self._term, target = term, term.target
        if term.move and first == last == term.move.carrier:
            s, formula = _START + _T * (_END - _START), term.carriers[first].inverse.formula
            z, (target,) = draw(first, s), substitute([term.move.forward], {S: s})
            length = substitute(jacobian([formula], [S])[0], {S: s})[0] * (_END - _START)
        else:
            start, end = draw(first, _START), draw(last, _END)
            length = end - start  # the draw is measured from an end that stands still, if one does
            z = end - (1 - _T) * length if start.uses & X.uses else start + _T * length
        weight, density, self._target = substitute([term.weight, term.formula, target], {Z: z})
        self._size = weight * density * length
        require_analytic([self._size, self._target])
        self._ranges = Program([abs(weight), abs(density * length), z], [X, *_ALONG])

    def _on(self, mesh: Mesh, strips: Strips, x: Ball, t: Ball) -> tuple[Ball, Ball]:
        """W and the position. The arrays have three axes, the first for the strips."""
        start, end = (Ball.of(Box(*ends.T)).reshape(-1, 1, 1) for ends in strips[4:6])
        size, target = discs([self._size, self._target], {X: x, _T: t, _START: start, _END: end})
        zero = np.zeros((len(strips.cell), 1, 1))
        position = Ball.exact(zero)
        if self._term.to_cells:
            position = mesh.position(target, strips.cell[:, None, None])
        return size, position

    def _remainders(self, mesh: Mesh, strips: Strips, x: Box, t: Box) -> Floats:
        """For each polynomial, the errors of Gauss's rule and of interpolation, over t's length."""
        order, total = mesh.order if self._term.to_cells else 1, np.zeros(1)
        ranges = [[ball.reshape(-1, 1, 1) for ball in middle_and_half(box)] for box in (x, t)]
        for moved, errors in (
            (0, chebyshev.interpolation_errors(mesh.nodes)),
            (1, up(LEBESGUE / 2 * chebyshev.quadrature_errors(mesh.degree + _SPARE_NODES))),
        ):
            around = [
                Ball(middle.mid, up(middle.radius + half.size * (RADII if k == moved else 1.0)))
                for k, (middle, half) in enumerate(ranges)
            ]
            size, position = self._on(mesh, strips, *around)
            real = not self._target.uses & (X, _T)[moved].uses
            grown = chebyshev.powers(chebyshev.growth(position, real), order)
            bounds = up(up(size.size * errors)[..., None] * grown)[:, 0]
            total = up(total + np.where(np.isnan(bounds), np.inf, bounds).min(axis=1))
        return total

    def _masses(self, strips: Strips, x: Box, t: Box) -> tuple[Floats, Floats]:
        """At least the weight's size on each panel, and its probability."""
        inputs = [x, t, Box(*strips.start.T), Box(*strips.end.T)]
        low, high = self._ranges.bounds(Box.join([box.rows(None) for box in inputs], axis=0))
        mass = np.fmin(up(high[1] * (t.high - t.low)), 1.0)
        return high[0], np.minimum(mass, self._term.density.mass_at_ends(low[2], high[2]))

    def panels(self, mesh: Mesh, pieces: Box, strips: Strips, tolerance: float) -> Panels:
        """Panels that fill the strips, halved while their errors exceed the tolerance."""
        strip = np.arange(len(strips.piece))
        t, done, count = np.tile([0.0, 1.0], (len(strip), 1)), [], 0
        order = mesh.order if self._term.to_cells else 1
        decay = _DECAY ** -np.arange(order)
        for depth in range(_DEEPEST + 1):
            if (count := count + len(strip)) > _MOST_PANELS:
                raise TooLarge("the high-order enclosure needs too many panels")
            own, along, length = strips.part(strip), Box(*t.T), t[:, 1] - t[:, 0]
            x = pieces.rows(own.piece)
            weight, mass = self._masses(own, x, along)
            errors = np.repeat(up(weight * mass)[:, None], order, axis=1)
            unit = np.where((weight > 0) & (weight < np.inf), weight, 1.0)
            badness, tried = errors[:, 0] / unit, np.flatnonzero(own.sure & (mass > tolerance))
            own, x, along = own.part(tried), x.rows(tried), along.rows(tried)
            fine = up(self._remainders(mesh, own, x, along) * length[tried, None])
            likely = (fine * decay).max(axis=1) / unit[tried]
            counted, better = np.zeros(len(strip), dtype=np.bool_), likely < badness[tried]
            counted[tried[better]] = True
            errors[counted], badness[counted] = fine[better], likely[better]
            # Halving is no use if only the piece is to blame.
            bad = badness[tried] > tolerance
            own, x, along, tried = own.part(bad), x.rows(bad), along.rows(bad), tried[bad]
            by_t, by_x = (
                (self._remainders(mesh, own, *boxes) * decay).max(axis=1) * length[tried]
                > share * tolerance * unit[tried]
                for boxes, share in (
                    ((Box.point(x.anchor), along), 1.0),
                    ((x, Box.point(along.anchor)), 0.25),
                )
            )
            middle, halved = t.mean(axis=1), np.zeros_like(counted)
            halved[tried] = (by_t | ~by_x) & (depth < _DEEPEST)
            halved &= length > 4 * EPSILON * middle
            done.append([array[~halved] for array in (strip, t, counted, errors, badness)])
            if not halved.any():
                break
            strip, t, middle = np.tile(strip[halved], 2), t[halved], middle[halved]
            t = np.column_stack([np.append(t[:, 0], middle), np.append(middle, t[:, 1])])
        return Panels(*map(np.concatenate, zip(*done, strict=True)))

    def sums(self, mesh: Mesh, strips: Strips, t: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """Gauss's rule on some panels at a time: their places, the sums by panel, node and
        polynomial, and bounds on the rounding errors of those."""
        order, count = mesh.order if self._term.to_cells else 1, mesh.degree + _SPARE_NODES
        nodes, weights = chebyshev.gauss(count)
        for block in memory.pieces(len(t), 128 * mesh.nodes * count):  # this fits a cache
            own = strips.part(which := np.arange(block.start, block.stop))
            (x, half_x), (along, half) = (
                [ball.reshape(-1, 1, 1) for ball in middle_and_half(box)]
                for box in (mesh.pieces.rows(own.piece), Box(*t[which].T))
            )
            x = x + half_x * chebyshev.nodes(mesh.nodes).reshape(-1, 1)
            size, position = self._on(mesh, own, x, along + half * nodes)
            size = size * (half * weights)
            mid = np.broadcast_to(size.mid, (len(which), mesh.nodes, count))
            each = chebyshev.polynomials(position.mid, order)
            if position.mid.shape[1:] == (1, count):
                sums = mid @ np.stack([values[:, 0] for values in each], axis=-1)
            else:
                sums = np.stack([(mid * values).sum(axis=-1) for values in each], axis=-1)
            whole, radius = (
                up(a.sum(axis=-1), count).max(axis=1) for a in (size.size, size.radius)
            )
            moved = chebyshev.misplacement(position, 2, order).max(axis=1)
            errors = whole[:, None] * (moved + count * EPSILON) + radius[:, None] * (1 + moved)
            yield slice(block.start, block.stop), sums, up(errors)


def groups(term: Term, strips: Strips) -> Iterator[tuple[Integrand, Strips]]:
    """The strips, by the carriers of their ends."""
    for key in sorted(set(zip(strips.first.tolist(), strips.last.tolist(), strict=True))):
        if key not in term.integrands:
            term.integrands[key] = Integrand(term, *key)
        yield term.integrands[key], strips.part((strips.first == key[0]) & (strips.last == key[1]))
