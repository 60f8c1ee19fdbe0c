"""An enclosed matrix: for each function v on a mesh, E[h v(X')] and some E[g] on every piece."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from certify.core import Floats, NotCertified, memory
from certify.core.engines.series import chebyshev
from certify.core.engines.series.chebyshev import LEBESGUE
from certify.core.engines.series.growth import growth
from certify.core.engines.series.mesh import Mesh
from certify.core.engines.series.panels import groups
from certify.core.engines.series.strips import cut
from certify.core.engines.series.terms import Term
from certify.core.graph import Node
from certify.core.interval import EPSILON, Box
from certify.core.interval.balls import Ball, up


def atoms(moves: Sequence[Term]) -> list[Node]:
    """The constant next states."""
    return list(dict.fromkeys(term.target for term in moves if not term.to_cells))


@dataclass(frozen=True)
class Operator:
    """There is a column for each coefficient of a function, and then one for each gain g. At every
    state of a piece, the column's expectation is within `errors` of the polynomial that takes
    `values` at the piece's nodes. The errors leave room for rounding in a product with `values`."""

    mesh: Mesh
    values: Floats  # by piece, node and column
    errors: Floats  # by piece and column

    @staticmethod
    def of(
        mesh: Mesh, moves: Sequence[Term], gains: Sequence[Sequence[Term]], tolerance: float
    ) -> Operator:
        """The mesh's points must begin with the `atoms`. From every state of the mesh, the terms of
        `moves` must have no weight outside the cells and those atoms."""
        shape = mesh.pieces.size, mesh.size + len(gains)
        memory.require(mesh.nodes * shape[0] * shape[1], "the enclosed matrix")
        values = np.zeros((shape[0], mesh.nodes, shape[1]))
        errors, sizes, counts = np.zeros((3, *shape))
        for term, base in _columns(mesh, moves, gains):
            size, degree, rate = growth(term, mesh.pieces)
            reach = term.density.reach(tolerance, degree, rate)
            found, k = cut(term, mesh.pieces, mesh.knots, reach), np.arange(mesh.order)
            k = k if term.to_cells else k[:1]
            if len(found.beyond[0]):
                place = found.beyond[0][:, None], base + mesh.order * found.beyond[1][:, None] + k
                np.add.at(errors, place, up(size * term.density.tail(reach, degree, rate)))
                np.add.at(counts, place, 1)
            for integrand, strips in groups(term, found.strips):
                panels = integrand.panels(mesh, mesh.pieces, strips, tolerance)
                strips = strips.part(panels.strip)
                piece, column = strips.piece[:, None], base + mesh.order * strips.cell[:, None] + k
                np.add.at(errors, (piece, column), panels.errors)
                np.add.at(counts, (piece, column), 2)
                kept = panels.counted
                piece, column, node = piece[kept], column[kept], np.arange(mesh.nodes)[:, None]
                for at, sums, rounding in integrand.sums(mesh, strips.part(kept), panels.t[kept]):
                    np.add.at(values, (piece[at, None], node, column[at, None]), sums)
                    np.add.at(sizes, (piece[at], column[at]), np.abs(sums).max(axis=1))
                    np.add.at(errors, (piece[at], column[at]), up(LEBESGUE * rounding))
        # Each entry is a sum of its panels, and a product adds up the entries that are not 0.
        roundings = counts + np.count_nonzero(sizes, axis=1)[:, None] + 4
        errors = up(errors + LEBESGUE * EPSILON * roundings * sizes, int(counts.max()))
        if not (np.isfinite(errors).all() and np.isfinite(values).all()):
            raise NotCertified("an expectation has no finite high-order enclosure")
        return Operator(mesh, values, errors)

    @cached_property
    def _own_errors(self) -> Floats:
        return np.asarray(up(LEBESGUE * (self.mesh.own[2] + (self.mesh.order + 4) * EPSILON)))

    def rounding(self, columns: Floats, less: Floats) -> Floats:
        """The part of `residuals` that no polynomial accounts for."""
        own = np.einsum("pk,pkm->pm", self._own_errors, np.abs(less)[self.mesh.own[0]])
        return np.asarray(up(self.errors @ np.abs(columns) + own, len(columns) + self.mesh.order))

    def residuals(self, columns: Floats, less: Floats) -> Box:
        """By piece, for each combination of the columns: its expectation, less a function. The
        coefficients of that function may each have been rounded once."""
        places, own, _ = self.mesh.own
        memory.require(3 * own[..., 0].size * less.shape[1], "the residuals at the nodes")
        ahead = self.values.reshape(-1, len(columns)) @ columns
        gaps = ahead.reshape(*self.values.shape[:2], -1) - own @ less[places]
        nothing = np.zeros((len(gaps), less.shape[1]))
        return (Ball.of(chebyshev.spread(gaps)) + Ball(nothing, self.rounding(columns, less))).box


def _columns(
    mesh: Mesh, moves: Sequence[Term], gains: Sequence[Sequence[Term]]
) -> Iterator[tuple[Term, int]]:
    """Each term, with the first of its columns."""
    landing = dict(zip(atoms(moves), mesh.first[mesh.cells :].tolist(), strict=False))
    yield from ((term, 0 if term.to_cells else landing[term.target]) for term in moves)
    yield from ((term, mesh.size + k) for k, terms in enumerate(gains) for term in terms)
