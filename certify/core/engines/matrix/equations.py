"""Encloses the solution of a linear equation on the listed states.

Let Av = kill v - scale (Pv - v) at the free states, for a v that is 0 at the others, with
scale >= 0. If w >= 0 and Aw > 0, then A has a nonnegative inverse. So if the residual of any v is
at most Aw in size, then v is within w of the solution. An untrusted solver proposes v and w.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from certify.core import Bools, Floats, Ints, NotCertified
from certify.core.engines.matrix.listing import Function, Listing, plus
from certify.core.interval import EPSILON, TINY, Box
from certify.core.tape import calculate

# These only decide how long v and w are improved, and any values are sound.
_ROUNDS, _CLOSE, _UNEVEN_ROUNDS = 8, 1e-6, 2
_SINGULAR = "the linear equations are singular, or too nearly so for doubles"


class Solver(Protocol):
    """Floating-point linear algebra. It is not trusted: its answers cost tightness only."""

    def inverse(self, matrix: Any) -> Callable[[Floats, bool], Floats]:
        """Solves a sparse system for a right-hand side, transposed if the flag is set."""

    def often_visited(self, listing: Listing, label: Ints) -> Ints:
        """For each label from 0 up, a state with that label where the chain often is."""


class Equations:
    """g + scale (Pu - u) - kill u = 0 at the `free` states. In continuous time, read Qu for Pu - u.

    `terms` is (scale, kill), by default (1, 0).
    """

    def __init__(
        self, listing: Listing, free: Bools, solver: Solver, terms: tuple[Box, Box] | None = None
    ) -> None:
        from scipy import sparse

        self.listing, self.free, self.solver, self.terms = listing, free, solver, terms
        self.zero = Box.point(np.zeros(listing.size))
        moves = listing.matrix(listing.weight.low * (listing.source != listing.target))
        matrix = sparse.diags_array(moves.sum(axis=1)) - moves
        if terms:
            matrix = sparse.diags_array(terms[0].low) @ matrix + sparse.diags_array(terms[1].low)
        self._diagonal = np.abs(matrix.diagonal())
        self._inverse = solver.inverse(matrix.tocsr()[free][:, free])

    def estimate(self, g: Floats, transposed: bool = False) -> Floats:
        """About the inverse of A times g. Nothing is known of its error."""
        found = np.zeros(len(g))
        found[self.free] = self._inverse(g[self.free], transposed)
        return found

    def residual(self, g: Box, v: Function) -> Box:
        """The left side of the equation for v, at every state."""
        change = self.listing.change(v)
        if self.terms is None:
            return plus(g, change)
        parts = g, *self.terms, change, Box.point(v.head), v.tail
        return calculate(lambda g, scale, kill, c, a, b: g + scale * c - kill * (a + b), *parts)

    def _improved(self, v: Function, residual: Floats) -> tuple[Function, Floats]:
        """The head takes what a double can hold of the correction, and the tail the rest."""
        if not np.isfinite(step := self.estimate(residual)).all():
            raise NotCertified(_SINGULAR)
        rest = np.where(self.free, v.tail.low + step, 0)
        head = v.head + rest
        tail = (np.where(self.free, rest - (head - v.head), end) for end in v.tail)
        return Function(head, Box(*tail)), step

    def _error(self, size: Floats) -> Box:
        """A function w >= 0 with Aw >= size."""
        w, demand, lacking = Function.of(self.zero), 2 * size, 2 * size
        for turn in range(_ROUNDS):
            w = self._improved(w, lacking)[0]
            short, values = self.residual(Box.point(size), w), plus(Box.point(w.head), w.tail)
            if (short.high <= 0)[self.free].all() and (values.low >= 0).all():
                return values
            unseen = EPSILON * self._diagonal * np.abs(w.head)  # a demand that w cannot resolve
            demand = demand + 2 * (short.high - short.low) + np.where(short.high > 0, unseen, 0)
            if turn >= _UNEVEN_ROUNDS:  # the solver's error is spread over all states
                demand = demand + 2 * short.high[self.free].max(initial=0)
            lacking = short.anchor - size + demand
        raise NotCertified(_SINGULAR)

    def solve(self, g: Box, boundary: Box | None = None) -> Box:
        """The one solution that equals `boundary`, by default 0, where a state is not free."""
        fixed = Box(*(np.where(self.free, 0.0, end) for end in boundary or self.zero))
        v = Function.of(fixed)
        residual = self.residual(g, v)
        for _ in range(_ROUNDS):
            v, step = self._improved(v, residual.anchor)
            residual = self.residual(g, v)
            if not np.abs(step).max() > _CLOSE * np.abs(v.head).max():
                break
        w = self._error(np.where(self.free, np.maximum(-residual.low, residual.high) + TINY, 0))
        low, high = plus(plus(Box.point(v.head), v.tail), Box(-w.high, w.high))
        if (g.low >= 0)[self.free].all() and (fixed.low >= 0).all():
            low = np.maximum(low, 0)
        return Box(low, high)
