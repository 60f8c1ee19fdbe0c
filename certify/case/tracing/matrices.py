"""Linear algebra on arrays of nodes."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from certify.case.tracing.budget import charge
from certify.case.tracing.scalars import RULES, Nodes, finite, inner
from certify.core import InputError
from certify.core.graph import ONE, ZERO, Node, constant, total

_CRAMER = 4  # the most rows for Cramer's rule, which needs no pivots but whose cost is exponential


def square(shape: tuple[int, ...], name: str) -> int:
    if len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
        raise InputError(f"{name} needs a square matrix, not an array of shape {shape}")
    return shape[0]


def system(left: tuple[int, ...], right: tuple[int, ...]) -> int:
    """The number of equations, given the shapes of their two sides."""
    if len(right) not in (1, 2) or right[0] != square(left, "solve"):
        raise InputError(f"solve cannot take the shapes {left} and {right}")
    return right[0]


def _products(a: Any, b: Any) -> Node:
    return total(p * q for p, q in zip(a, b, strict=True) if ZERO not in (p, q))


def cholesky(a: Nodes, *, upper: bool = False) -> Nodes:
    """The lower triangular L with L L^T = a. Like NumPy, it reads one triangle only."""
    if upper:
        return cholesky(a.T).T
    n = square(a.shape, "cholesky")
    charge(n**3 // 3 + n * n)
    factor = np.full((n, n), ZERO, dtype=object)
    for i in range(n):
        for j in range(i + 1):
            rest = finite(a[i, j]) - _products(factor[i, :j], factor[j, :j])
            if i == j and rest.op == "const" and rest.data <= 0:
                raise InputError("cholesky needs a positive definite matrix")
            factor[i, j] = RULES["sqrt"](rest) if i == j else rest / factor[j, j]
    return factor


def _determinant(a: Nodes) -> Node:
    @functools.cache
    def minor(columns: tuple[int, ...]) -> Node:
        """Of the last rows, in these columns."""
        result = ZERO if columns else ONE
        for k, column in enumerate(columns):
            term = _products([a[-len(columns), column]], [minor(columns[:k] + columns[k + 1 :])])
            result = result - term if k % 2 else result + term
        return result

    return minor(tuple(range(len(a))))


def _quotient(a: Node, b: Node) -> Node:
    if b is ZERO:
        raise InputError("solve needs a matrix that is not singular")
    return a / b


def _by_cramer(a: Nodes, b: Nodes) -> list[Node]:
    replaced = (np.column_stack([a[:, :j], b, a[:, j + 1 :]]) for j in range(len(a)))
    return [_quotient(_determinant(matrix), _determinant(a)) for matrix in replaced]


def _by_elimination(a: Nodes, b: Nodes) -> list[Node]:
    """Rows are exchanged only to pass over a constant 0, so the pivots must never vanish."""
    n, rows = len(a), np.column_stack([a, b])
    for j in range(n):
        pivot = next((i for i in range(j, n) if rows[i, j] is not ZERO), j)
        rows[[j, pivot]] = rows[[pivot, j]]
        for row in rows[j + 1 :]:
            if row[j] is not ZERO:
                ratio = row[j] / rows[j, j]
                row[j:] = [row[k] - _products([ratio], [rows[j, k]]) for k in range(j, n + 1)]
    x: list[Node] = []
    for j in reversed(range(n)):
        x.insert(0, _quotient(rows[j, n] - _products(rows[j, j + 1 : n], x), rows[j, j]))
    return x


def solve(a: Nodes, b: Nodes) -> Nodes:
    """The x with a x = b. A constant matrix is inverted in doubles, like any other constant."""
    n = system(a.shape, b.shape)
    columns = b.reshape(n, -1).T
    for entry in (*a.flat, *b.flat):
        finite(entry)
    if all(entry.op == "const" for entry in a.flat):
        charge(2 * n * b.size)
        try:
            inverse = np.linalg.inv([[entry.data for entry in row] for row in a])
        except np.linalg.LinAlgError:
            raise InputError("solve needs a matrix that is not singular") from None
        found = [[inner([*map(constant, row)], list(c)) for row in inverse] for c in columns]
    else:
        charge(n * n * b.size)
        found = [(_by_cramer if n <= _CRAMER else _by_elimination)(a, c) for c in columns]
    return np.array(found, dtype=object).T.reshape(b.shape)


def diag(a: Nodes, k: int = 0) -> Nodes:
    if a.ndim != 1:
        return np.diag(a, k).copy()
    charge((a.size + abs(k)) ** 2)
    places: Nodes = np.diag(np.arange(1, a.size + 1), k)
    return np.array([ZERO, *a], dtype=object)[places]
