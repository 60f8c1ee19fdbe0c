"""The operators and functions of expressions, on constants and traced values alike.

A constant is an array of doubles, or of booleans so that a comparison can serve as a mask.
"""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from certify.case.limits import ARRAY_SIZE, at_most
from certify.case.tracing import Traced, array_function, elementwise, matrices, take
from certify.core import InputError
from certify.core.graph import OPERATORS, Table, check_curve

_LOPSIDED = 1e-9  # of the diagonal; a smaller departure from symmetry may be rounding


def number(value: Any) -> Any:
    return value if isinstance(value, Traced) else np.asarray(value, dtype=np.float64)


def fits(size: int) -> None:
    at_most(ARRAY_SIZE, size, "the size of an array")


def defined(value: Any) -> Any:
    if not isinstance(value, Traced) and np.isnan(value).any():
        raise InputError("a value here is undefined (NaN)")
    return value


def whole(value: Any, what: str) -> Any:
    """A constant as integers."""
    if isinstance(value, Traced):
        raise InputError(f"{what} cannot depend on the state or the noise")
    values = number(value)
    bad = values[(values != np.floor(values)) | (np.abs(values) > 2**53)]
    if bad.size:
        raise InputError(f"{what} must be a whole number of moderate size, not {bad[0]:g}")
    return values.astype(np.int64)


def integer(value: Any, what: str) -> int:
    if np.ndim(value):
        raise InputError(f"{what} must be one number, not an array of shape {np.shape(value)}")
    return int(whole(value, what))


def broadcast(function: Callable[..., Any], *operands: Any) -> Any:
    shapes = [np.shape(operand) for operand in operands]
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        raise InputError(f"the shapes {' and '.join(map(str, shapes))} do not match") from None
    fits(math.prod(shape))
    return function(*map(number, operands))


def decide(function: Callable[..., Any], *operands: Any) -> Any:
    """A comparison or a logical operation, which would otherwise hide a NaN."""
    return broadcast(function, *map(defined, operands))


def matmul(a: Any, b: Any) -> Any:
    left, right = np.shape(a), np.shape(b)
    if not (0 < len(left) < 3 and 0 < len(right) < 3) or left[-1] != right[0]:
        raise InputError(f"@ cannot multiply the shapes {left} and {right}")
    fits(math.prod(left[:-1] + right[1:]))
    return number(a) @ number(b)


def stack(entries: list[Any]) -> Any:
    shapes = {np.shape(entry) for entry in entries}
    if len(shapes) != 1:
        raise InputError(
            f"a list's entries differ in shape: {sorted(shapes)}" if shapes else "a list is empty"
        )
    fits(len(entries) * math.prod(shapes.pop()))
    return np.stack(entries)


def subscript(array: Any, parts: list[Any]) -> Any:
    def position(part: Any) -> Any:
        if part is None or isinstance(part, slice | Traced):
            return part
        return part if np.ndim(part) and part.dtype == np.bool_ else whole(part, "an index")

    shape = np.shape(array)
    if not shape:
        raise InputError("a single number cannot be indexed")
    arrays = [part for part in parts if part is not None and not isinstance(part, slice)]
    picked = math.prod(np.broadcast_shapes(*map(np.shape, arrays)))
    axes = zip(shape, [part for part in parts if part is not None], strict=False)
    indexed = math.prod(length for length, part in axes if not isinstance(part, slice))
    fits(picked * math.prod(shape) // max(indexed, 1))
    return take(array, tuple(map(position, parts)))


def _axis(axis: Any) -> int | None:
    return None if axis is None else integer(axis, "axis")


def _reduction(function: Callable[..., Any], x: Any, axis: Any = None) -> Any:
    return function(number(x), axis=_axis(axis))


def _extreme(
    reduction: Callable[..., Any], pair: Callable[..., Any], x: Any, *others: Any, axis: Any = None
) -> Any:
    if others and axis is not None:
        raise InputError("axis= goes with one argument only")
    if others:
        return reduce(partial(broadcast, pair), others, x)
    return _reduction(reduction, x, axis)


def _elementary(name: str, x: Any) -> Any:
    return elementwise(name, x) if isinstance(x, Traced) else OPERATORS[name].on_arrays(number(x))


def _norm(x: Any, ord: Any = None, axis: Any = None) -> Any:
    if ord is not None and (isinstance(ord, Traced) or np.ndim(ord)):
        raise InputError("a norm's order must be one constant number")
    return np.linalg.norm(np.atleast_1d(number(x)), ord if ord is None else float(ord), _axis(axis))


def _length(x: Any) -> Any:
    if not np.ndim(x):
        raise InputError("len needs a vector or a matrix, not a single number")
    return number(len(x))


def _special(name: str, x: Any, axis: Any = None) -> Any:
    """A reduction of scipy.special, which is slow to import."""
    if isinstance(x, Traced):
        return array_function(name, x, _axis(axis))
    return _reduction(getattr(importlib.import_module("scipy.special"), name), x, axis)


def _interp(x: Any, xs: Any, ys: Any) -> Any:
    if not isinstance(xs, Traced) and not isinstance(ys, Traced):
        check_curve(Table(xs), Table(ys))
    return np.interp(number(x), number(xs), number(ys))


def _diag(x: Any) -> Any:
    if np.ndim(x) not in (1, 2):
        raise InputError(f"diag needs a vector or a matrix, not an array of shape {np.shape(x)}")
    fits(len(x) ** 2 if np.ndim(x) == 1 else 0)
    return np.diag(number(x))


def _solve(A: Any, b: Any) -> Any:
    matrices.system(np.shape(A), np.shape(b))
    try:
        return np.linalg.solve(number(A), number(b))
    except np.linalg.LinAlgError:
        raise InputError("solve needs a matrix that is not singular") from None


def _cholesky(A: Any) -> Any:
    matrices.square(np.shape(A), "cholesky")
    if not isinstance(A := number(A), Traced):
        size = np.sqrt(np.abs(A.diagonal()))
        if (np.abs(A - A.T) > _LOPSIDED * np.outer(size, size)).any():
            raise InputError("cholesky needs a symmetric matrix")
    try:
        return np.linalg.cholesky(A)
    except np.linalg.LinAlgError:
        raise InputError("cholesky needs a positive definite matrix") from None


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "min": partial(_extreme, np.min, np.minimum),
    "max": partial(_extreme, np.max, np.maximum),
    "clip": lambda x, low, high: broadcast(np.clip, x, low, high),
    **{name: partial(_elementary, name) for name, rule in OPERATORS.items() if rule.case_files},
    "sum": partial(_reduction, np.sum),
    "mean": partial(_reduction, np.mean),
    "var": lambda x, axis=None: _reduction(np.var, x, axis),
    "argmax": lambda x, axis=None: number(_reduction(np.argmax, defined(x), axis)),
    "logsumexp": lambda x, axis=None: _special("logsumexp", x, axis),
    "softmax": lambda x, axis=None: _special("softmax", x, axis),
    "log1p": lambda x: np.log1p(number(x)),
    "interp": _interp,
    "diag": _diag,
    "solve": _solve,
    "cholesky": _cholesky,
    "norm": _norm,
    "sort": lambda x, axis=-1: _reduction(np.sort, x, axis),
    "len": _length,
    "where": lambda condition, a, b: broadcast(np.where, defined(condition), a, b),
}
