"""The default `Solver` of the matrix engine: sparse linear algebra in floating point."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from certify.core import Floats, Ints, TooLarge, runtime
from certify.core.engines import Listing
from certify.core.tape import compiled
from certify.search import tuning

Inverse = Callable[[Floats, bool], Floats]


@compiled("void(i4[::1], i4[::1], f8[::1], f8[::1], f8[::1])")
def _sweeps(first: Ints, column: Ints, entry: Floats, diagonal: Floats, x: Floats) -> None:
    """A Gauss-Seidel sweep forwards and one backwards, from 0, on the right-hand side in x."""
    for i in range(len(x)):
        total = x[i]
        for k in range(first[i], first[i + 1]):
            if column[k] < i:
                total -= entry[k] * x[column[k]]
        x[i] = total / diagonal[i]
    for i in range(len(x) - 1, -1, -1):
        total = 0.0
        for k in range(first[i], first[i + 1]):
            if column[k] > i:
                total -= entry[k] * x[column[k]]
        x[i] += total / diagonal[i]


def _iterated(matrix: Any, b: Floats, most: int) -> tuple[Floats, bool]:
    """BiCGSTAB, restarted when it breaks down, and whether it came close."""
    from scipy.sparse.linalg import LinearOperator, bicgstab

    parts = matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data
    diagonal, size = matrix.diagonal(), np.abs(b).max() or 1.0

    def swept(y: Floats) -> Floats:
        runtime.checkpoint()
        _sweeps(*parts, diagonal, y := np.array(y, dtype=np.float64))
        return y

    sweeps, x = LinearOperator(matrix.shape, swept, dtype=np.float64), np.zeros(len(b))
    for _ in range(tuning.RESTARTS):
        x, failed = bicgstab(matrix, b / size, x, rtol=tuning.RESIDUAL, maxiter=most, M=sweeps)
        if not failed or not np.isfinite(x).all():
            break
    return x * size, not failed


def _banded(matrix: Any, order: Ints, band: int) -> Inverse:
    """The transpose is factored, since its columns' dominant diagonal needs no pivoting."""
    from scipy.linalg.lapack import dgbtrf, dgbtrs

    place, entries = np.argsort(order), matrix.tocoo()
    row, column = place[entries.col], place[entries.row]
    packed = np.zeros((3 * band + 1, len(order)), order="F")
    packed[2 * band + row - column, column] = entries.data
    factors, pivots, _ = dgbtrf(packed, band, band, overwrite_ab=True)
    return lambda b, transposed: dgbtrs(factors, band, band, b[order], pivots, 1 - transposed)[0][
        place
    ]


def _factored(matrix: Any) -> Inverse:
    from scipy.sparse.linalg import splu

    try:
        factors = splu(matrix.T, "MMD_AT_PLUS_A", 0.0, *tuning.SUPERNODES, {"SymmetricMode": True})
    except RuntimeError:  # exactly singular
        return lambda b, _: np.zeros_like(b)
    return lambda b, transposed: factors.solve(b, "N" if transposed else "T")


def _layout(matrix: Any) -> tuple[Ints, int, int]:
    """An order that keeps the entries near the diagonal; how near; and how near without the hubs,
    which a sparse factorisation leaves to the last."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    graph = (matrix + matrix.T).tocsr()
    usual = np.diff(graph.indptr) <= tuning.HUB * np.sqrt(matrix.shape[0])
    graph = graph if usual.all() else graph[usual][:, usual]
    if not graph.nnz:
        return np.arange(matrix.shape[0]), matrix.shape[0], 0
    order, entries = reverse_cuthill_mckee(graph, symmetric_mode=True), graph.tocoo()
    place = np.argsort(order)
    band = int(np.abs(place[entries.row] - place[entries.col]).max())
    return order, band if usual.all() else matrix.shape[0], band


def inverse(matrix: Any) -> Inverse:
    """Where the graph has sets of w states that cut it in two, a factorisation costs about w^3, and
    an iteration takes about as many passes as there are such sets."""
    size = matrix.shape[0]
    if not size:
        return lambda b, _: b
    matrix.sum_duplicates()
    order, band, width = _layout(matrix)
    if band <= tuning.WIDEST_BAND and size * (3 * band + 1) <= tuning.BAND_NUMBERS:
        return _banded(matrix, order, band)
    passes = tuning.PASSES_A_LEVEL * size // max(width, 1)
    fits = width <= tuning.WIDEST_CUT and size <= tuning.MOST_FACTORED
    if fits and width**3 <= passes * matrix.nnz:
        return _factored(matrix)
    most = min(tuning.PATIENCE * passes + tuning.FEWEST_PASSES, tuning.ITERATED // matrix.nnz)
    direct: list[Inverse] = []

    def solve(b: Floats, transposed: bool) -> Floats:
        if not direct:
            system = matrix.T.tocsr() if transposed else matrix
            x, close = _iterated(system, b, most)
            if close:
                return x
            if not fits:
                raise TooLarge(
                    "the linear equations are too large to factor, and too slow to iterate"
                )
            direct.append(_factored(matrix))
        return direct[0](b, transposed)

    return solve


@compiled("void(i8[::1], i4[::1], f8[::1], i8[::1], i8[::1], i8[::1], i8[::1])")
def _walk(
    first: Ints, target: Ints, weight: Floats, label: Ints, best: Ints, steps: Ints, visits: Ints
) -> None:
    """From each state of `best`, a walk that keeps to its label. It leaves there the state that the
    walk's second half visits most. Its draws are a Weyl sequence of squares, which is enough."""
    for k in range(len(best)):
        x = best[k]
        for step in range(steps[k]):
            u = (step * step * 0.6180339887498949) % 1 * weight[first[x] : first[x + 1]].sum()
            edge = first[x]
            while edge + 1 < first[x + 1] and u >= weight[edge]:
                u -= weight[edge]
                edge += 1
            x = target[edge] if label[target[edge]] == k else x
            visits[x] += 2 * step >= steps[k]
            best[k] = x if visits[x] > visits[best[k]] else best[k]


def often_visited(listing: Listing, label: Ints) -> Ints:
    members = np.flatnonzero(label >= 0)
    _, places, sizes = np.unique(label[members], return_index=True, return_counts=True)
    steps = np.minimum((sizes - 1) * tuning.WALK_A_STATE, tuning.LONGEST_WALK)
    best, weight = members[places], np.ascontiguousarray(listing.weight.low)
    _walk(
        listing.first,
        listing.target,
        weight,
        label.astype(int),
        best,
        steps,
        np.zeros(len(label), int),
    )
    return best
