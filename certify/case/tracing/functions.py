"""NumPy's array functions on arrays of nodes. Every reduction runs from left to right."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from certify.case.tracing import curves, matrices, scalars
from certify.case.tracing.budget import charge
from certify.case.tracing.scalars import RULES, Nodes, Rule
from certify.core import InputError
from certify.core.graph import ONE, ZERO, Node
from certify.core.graph import nodes as graph


def mapped(rule: Rule, *arrays: Any) -> Nodes:
    """The rule applied to each entry of the arrays, which are broadcast together."""
    charge(math.prod(np.broadcast_shapes(*map(np.shape, arrays))))
    with np.errstate(all="ignore"):
        return np.asarray(np.frompyfunc(rule, len(arrays), 1)(*arrays), dtype=object)


def constants(values: Any) -> Nodes:
    numbers = np.asarray(values)
    if numbers.dtype.kind not in "biuf":
        raise InputError(f"expected real numbers, not {values!r:.60}")
    if np.isnan(numbers).any():
        raise InputError("a constant here is NaN")
    return mapped(graph.constant, numbers.astype(np.float64))


def _rows(a: Nodes, axis: int | None) -> Nodes:
    """A copy that has this axis last. With no axis, it is flat."""
    return np.array(a.ravel() if axis is None else np.moveaxis(a, axis, -1))


def fold(
    name: str, first: Node | None, a: Nodes, axis: int | None = None, *, keepdims: bool = False
) -> Nodes:
    charge(a.size)
    rows = _rows(a, axis)
    if first is None and not rows.shape[-1]:
        raise InputError(f"an empty array has no {name}")
    result = np.empty(rows.shape[:-1], dtype=object)
    for index in np.ndindex(result.shape):
        result[index] = reduce(RULES[name], rows[index] if first is None else [first, *rows[index]])
    if keepdims:
        return result.reshape((1,) * a.ndim) if axis is None else np.expand_dims(result, axis)
    return result


total = partial(fold, "add", ZERO)
largest = partial(fold, "maximum", None)


def mean(a: Nodes, axis: int | None = None, *, keepdims: bool = False) -> Nodes:
    count = a.size if axis is None else a.shape[axis]
    return mapped(RULES["divide"], total(a, axis, keepdims=keepdims), graph.constant(count))


def var(a: Nodes, axis: int | None = None, *, ddof: float = 0, keepdims: bool = False) -> Nodes:
    count = a.size if axis is None else a.shape[axis]
    squares = mapped(RULES["square"], mapped(RULES["subtract"], a, mean(a, axis, keepdims=True)))
    divisor = graph.constant(max(count - ddof, 0))
    return mapped(RULES["divide"], total(squares, axis, keepdims=keepdims), divisor)


def _argbest(better: str, best: str, a: Nodes, axis: int | None = None) -> Nodes:
    """The first place at which the best value is taken."""
    charge(3 * a.size)
    rows = _rows(a, axis)
    if not rows.shape[-1]:
        raise InputError(f"an empty array has no {best}")
    result = np.empty(rows.shape[:-1], dtype=object)
    for index in np.ndindex(result.shape):
        place, records = ZERO, itertools.accumulate(rows[index], RULES[best])
        for k, (entry, record) in enumerate(zip(rows[index][1:], records, strict=False), 1):
            place = scalars.where(RULES[better](entry, record), graph.constant(k), place)
        result[index] = place
    return result


def softmax(a: Nodes, axis: int | None = None) -> Nodes:
    """Entry i is the sigmoid of a_i minus the logsumexp of the others. Nothing can overflow, and
    each a_j appears once, so the enclosure is tight."""
    charge(5 * a.size)
    rows = _rows(a, axis)
    join, nothing = RULES["logaddexp"], graph.constant(-math.inf)
    for index in np.ndindex(rows.shape[:-1]):
        row = list(rows[index])
        before, after = (
            [*itertools.accumulate(r, join, initial=nothing)] for r in (row, row[::-1])
        )
        scalars.finite(before[-1])
        for i, entry in enumerate(row):
            others = join(before[i], after[len(row) - 1 - i])
            if nothing in (entry, others):
                rows[*index, i] = ZERO if entry is nothing else ONE
            else:
                rows[*index, i] = RULES["sigmoid"](entry - others)
    return rows.reshape(a.shape) if axis is None else np.moveaxis(rows, -1, axis)


def cumsum(a: Nodes, axis: int | None = None) -> Nodes:
    charge(a.size)
    rows = _rows(a, axis)
    for index in np.ndindex(rows.shape[:-1]):
        rows[index] = list(itertools.accumulate(rows[index], RULES["add"]))
    return np.moveaxis(rows, -1, axis or 0)


def norm(a: Nodes, ord: float | None = None, axis: int | None = None) -> Nodes:
    if ord is not None and axis is None and a.ndim > 1:
        raise InputError("of the norms of a varying matrix, only the default can be traced")
    if ord in (1, math.inf) or (a.size == 1 and ord in (None, 2)):
        return (largest if ord == math.inf else total)(mapped(RULES["absolute"], a), axis)
    if ord not in (None, 2):
        raise InputError(f"a norm's order must be 1, 2 or inf, not {ord}")
    return mapped(RULES["sqrt"], total(mapped(RULES["square"], a), axis))


def matmul(a: Nodes, b: Nodes) -> Nodes:
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise InputError(f"@ cannot multiply the shapes {a.shape} and {b.shape}")
    if b.ndim > 1:
        b = np.swapaxes(b, -1, -2)
        a, b = (a, b) if a.ndim == 1 else (a[..., None, :], b[..., None, :, :])
    a, b = np.broadcast_arrays(a, b)
    charge(a.size)  # the products
    charge(a.size)  # and the sums
    result = np.empty(a.shape[:-1], dtype=object)
    for index in np.ndindex(result.shape):
        result[index] = scalars.inner(list(a[index]), list(b[index]))
    return result


def dot(a: Nodes, b: Nodes) -> Nodes:
    if max(a.ndim, b.ndim) > 2:
        raise InputError("dot takes numbers, vectors and matrices; use @ for stacks of them")
    return matmul(a, b) if a.ndim and b.ndim else mapped(RULES["multiply"], a, b)


def clip(a: Nodes, low: Nodes, high: Nodes) -> Nodes:
    return mapped(scalars.minimum, mapped(scalars.maximum, a, low), high)


def _exchanges(n: int) -> Iterator[tuple[int, int]]:
    """The pairs of Batcher's odd-even merge sort."""
    run = 1
    while run < n:
        gap = run
        while gap:
            for start in range(gap % run, n - gap, 2 * gap):
                for i in range(start, min(start + gap, n - gap)):
                    if i // (2 * run) == (i + gap) // (2 * run):
                        yield i, i + gap
            gap //= 2
        run *= 2


def sort(a: Nodes, axis: int | None = -1) -> Nodes:
    rows = _rows(a, axis)
    charge(a.size * rows.shape[-1].bit_length() ** 2 // 2)
    for index in np.ndindex(rows.shape[:-1]):
        row = rows[index]
        for i, j in _exchanges(len(row)):
            row[i], row[j] = scalars.minimum(row[i], row[j]), scalars.maximum(row[i], row[j])
    return np.moveaxis(rows, -1, axis or 0)


def _logical(name: str, first: Node, a: Nodes, axis: int | None = None) -> Nodes:
    return fold(name, None if a.size else first, mapped(scalars.condition, a), axis)


def _diff(a: Nodes) -> Nodes:
    return mapped(RULES["subtract"], a[..., 1:], a[..., :-1])


def _filled(value: Node, a: Nodes, dtype: object = None) -> Nodes:
    return np.full(a.shape, value, dtype=object)


_MOVES = """reshape ravel transpose squeeze expand_dims atleast_1d atleast_2d broadcast_to flip roll
    tile repeat delete copy swapaxes moveaxis diagonal shape ndim size"""
_JOINS = "stack concatenate hstack vstack column_stack"

# Each function by NumPy's name, with the number of leading arguments that hold values.
FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    **{name: (getattr(np, name), 1) for name in (_MOVES + " " + _JOINS).split()},
    "append": (np.append, 2),
    "sum": (total, 1),
    "prod": (partial(fold, "multiply", ONE), 1),
    "max": (largest, 1),
    "amax": (largest, 1),
    "min": (partial(fold, "minimum", None), 1),
    "amin": (partial(fold, "minimum", None), 1),
    "any": (partial(_logical, "maximum", ZERO), 1),
    "all": (partial(_logical, "minimum", ONE), 1),
    "mean": (mean, 1),
    "var": (var, 1),
    "std": (lambda *args, **options: mapped(RULES["sqrt"], var(*args, **options)), 1),
    "argmax": (partial(_argbest, "greater", "maximum"), 1),
    "argmin": (partial(_argbest, "less", "minimum"), 1),
    "logsumexp": (partial(fold, "logaddexp", None), 1),
    "softmax": (softmax, 1),
    "interp": (curves.interp, 3),
    "diag": (matrices.diag, 1),
    "solve": (matrices.solve, 2),
    "cholesky": (matrices.cholesky, 1),
    "cumsum": (cumsum, 1),
    "diff": (_diff, 1),
    "norm": (norm, 1),
    "sort": (sort, 1),
    "matmul": (matmul, 2),
    "dot": (dot, 2),
    "outer": (lambda a, b: mapped(RULES["multiply"], a.reshape(-1, 1), b.ravel()), 2),
    "clip": (clip, 3),
    "where": (lambda test, a, b: mapped(scalars.where, test, a, b), 3),
    "zeros_like": (partial(_filled, ZERO), 1),
    "empty_like": (partial(_filled, ZERO), 1),
    "ones_like": (partial(_filled, ONE), 1),
}
JOINS = frozenset(_JOINS.split())
