"""`Plain`, an array of actual numbers, on which a function is run to check its trace.

NumPy does all the work, with its own types, casts and views. A plain array departs from it only
where a step is promised more: two comparisons add up to 2, a whole number of any type is an index,
and doubles are used where NumPy would reject the types, overflow an integer or lose precision.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

_LARGEST_INTEGER = 2.0**62  # beyond this, NumPy's integers may have wrapped around
_UNSET = 77  # fills np.empty_like, so that reading an entry too early always shows


class Plain(np.ndarray[Any, Any]):
    """The numbers that a traced value stands for at one state and one draw of the noise."""

    def __getitem__(self, index: Any) -> Any:
        return plain(np.asarray(self)[positions(index)])

    def __setitem__(self, index: Any, value: Any) -> None:
        np.asarray(self)[positions(index)] = value

    def dot(self, other: Any) -> Any:  # type: ignore[override]
        return np.dot(self, other)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        (out,) = options.pop("out", (None,))
        inputs = _arrays(inputs)
        if ufunc is np.add and all(np.asarray(value).dtype == bool for value in inputs):
            inputs = tuple(np.asarray(value, np.int64) for value in inputs)
        result = _computed(getattr(ufunc, method), inputs, _arrays(options))
        number = isinstance(out, _Number) and not out.ndim
        if out is None or number or not np.can_cast(result.dtype, out.dtype, "same_kind"):
            return plain(result)
        out[...] = result
        return out.view(Plain)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is np.take:
            args = (args[0], positions(args[1]), *args[2:])
        if function is np.empty_like:
            function, args = np.full_like, (args[0], _UNSET, *args[1:])
        return plain(_computed(function, _arrays(args), _arrays(options)))


class _Number(Plain):
    """Stands for a NumPy scalar, which `+=` replaces where it would change an array."""


def plain(value: Any) -> Any:
    """A NumPy array or scalar as a plain array. Any other value is returned as it is."""
    if isinstance(value, np.generic):
        return np.asarray(value).view(_Number)
    return value.view(Plain) if isinstance(value, np.ndarray) else value


def is_plain(value: Any) -> bool:
    return (
        any(map(is_plain, value)) if isinstance(value, list | tuple) else isinstance(value, Plain)
    )


def positions(index: Any) -> Any:
    """An index, with its whole floats as integers."""
    if isinstance(index, tuple):
        return tuple(map(positions, index))
    if isinstance(index, np.ndarray | np.floating | list):
        array = np.asarray(index)
        whole = array.dtype.kind == "f" and (array == np.floor(array)).all()
        return (array.astype(np.int64) if whole else array)[()]
    return index


def _arrays(value: Any, dtype: type | None = None) -> Any:
    """The arguments of a call, with each array as an ordinary one, and of `dtype` if given."""
    if isinstance(value, list | tuple):
        return tuple(_arrays(entry, dtype) for entry in value)
    if isinstance(value, dict):
        return {key: _arrays(entry, dtype) for key, entry in value.items()}
    return np.asarray(value, dtype) if isinstance(value, np.ndarray) else value


def _computed(function: Callable[..., Any], args: Any, options: dict[str, Any]) -> Any:
    def in_doubles() -> Any:
        return function(*_arrays(args, np.float64), **options)

    try:
        result = function(*args, **options)
    except (TypeError, ValueError, OverflowError):
        return in_doubles()
    dtype = getattr(result, "dtype", None)
    if dtype in (np.float16, np.float32):
        return in_doubles()
    if dtype == np.int64:
        with suppress(TypeError):  # some functions take integers only
            if (np.abs(wide := in_doubles()) > _LARGEST_INTEGER).any():
                return wide
    return result
