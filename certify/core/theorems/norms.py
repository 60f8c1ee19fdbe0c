"""The norm in which a chain contracts, its operator norm, and its distance from the Euclidean."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from certify.core import NotCertified, runtime
from certify.core.evidence import Moderate, Record
from certify.core.graph import ONE, ZERO, Node, apply, constant, fold, total
from certify.core.interval import top_eigenvalue
from certify.core.tape import Program

Matrix = list[list[Node]]


def _dot(u: Sequence[Node], v: Sequence[Node]) -> Node:
    """Skipping the zeros keeps a large sparse Jacobian quick."""
    runtime.checkpoint()
    return total(p * q for p, q in zip(u, v, strict=True) if p is not ZERO and q is not ZERO)


def product(a: Matrix, b: Matrix) -> Matrix:
    columns = list(zip(*b, strict=True))
    return [[_dot(row, column) for column in columns] for row in a]


def gram(a: Matrix) -> Matrix:
    """A'A, with one node for each pair of mirrored entries."""
    columns = list(zip(*a, strict=True))

    @functools.cache
    def entry(i: int, j: int) -> Node:
        return _dot(columns[i], columns[j])

    return [[entry(min(i, j), max(i, j)) for j in range(len(a))] for i in range(len(a))]


def _row_sums(a: Iterable[Sequence[Node]]) -> Node:
    return fold("max", (total(map(abs, row)) for row in a))


def _nodes(rows: list[list[float]]) -> Matrix:
    return [list(map(constant, row)) for row in rows]


def _top(matrix: Matrix) -> Node:
    """An upper bound on the largest eigenvalue of a constant symmetric matrix."""
    d = len(matrix)
    entries = Program([entry for row in matrix for entry in row]).bounds()
    top = float(top_eigenvalue(entries.reshape(1, d, d)).high[0])
    if not np.isfinite(top):
        raise NotCertified("the norm's matrices are too large")
    return constant(top)


class Norm(Record):
    """|v| is the l1 or l-infinity norm of v, or the Euclidean norm of Tv, where T is `basis`.

    "l2" takes the operator norm inside the expectation, and "directional" outside. `inverse` is a
    matrix S near the inverse of T. With v = Su and s the least singular value of TS, we have
    |u| <= |Tv| / s. So |TJv| <= |TJS| |Tv| / s and |v| <= |S| |Tv| / s in Euclidean norms.
    """

    kind: Literal["l1", "linf", "l2", "directional"]
    basis: list[list[Moderate]] | None = None
    inverse: list[list[Moderate]] | None = None

    def _pair(self, d: int) -> tuple[Matrix, Matrix] | None:
        if self.basis is None and self.inverse is None:
            return None
        T, S = self.basis or [], self.inverse or []
        if self.kind in ("l1", "linf") or {len(T), len(S), *map(len, T + S)} != {d}:
            raise NotCertified("the norm's matrices do not match the model")
        return _nodes(T), _nodes(S)

    def stretch(self, d: int) -> Node:
        """At least 1 / s."""
        if (pair := self._pair(d)) is None:
            return ONE
        least = -_top([[-entry for entry in row] for row in gram(product(*pair))])
        if not least.data > 0:
            raise NotCertified("the norm's matrix is not proved to be invertible")
        return 1 / apply("sqrt", least)

    def to_euclidean(self, d: int) -> Node:
        """A factor c such that the Euclidean norm of v is at most c |v|."""
        if pair := self._pair(d):
            return apply("sqrt", _top(gram(pair[1]))) * self.stretch(d)
        return apply("sqrt", d) if self.kind == "linf" else ONE

    def transformed(self, J: Matrix) -> Matrix:
        pair = self._pair(len(J))
        return product(pair[0], product(J, pair[1])) if pair else J

    def length(self, v: Sequence[Node]) -> Node:
        if self.kind in ("l1", "linf"):
            return _row_sums([v] if self.kind == "l1" else [[entry] for entry in v])
        if pair := self._pair(len(v)):
            v = [row[0] for row in product(pair[0], [[entry] for entry in v])]
        return fold("hypot", [abs(v[0]), *v[1:]])

    def lipschitz(self, J: Matrix) -> Node:
        """At least the operator norm of J; equal to it, except for Euclidean norms past d = 2."""
        A = self.transformed(J)
        if self.kind in ("l1", "linf") or len(A) == 1:
            size = _row_sums(zip(*A, strict=True) if self.kind == "l1" else A)
        elif len(A) == 2:
            (a, b), (c, d) = A
            size = (apply("hypot", a + d, c - b) + apply("hypot", a - d, c + b)) * 0.5
        else:
            size = apply("sqrt", _row_sums(gram(A)))
        return size * self.stretch(len(A))

    def describe(self) -> str:
        name = {"l1": "l1", "linf": "l-infinity"}.get(self.kind, "Euclidean")
        name = "a fitted quadratic form" if self.basis else name
        return name + (", direction by direction" if self.kind == "directional" else "")
