"""`Traced`, an array that records what NumPy is asked to do with it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from certify.case.tracing import indexing
from certify.case.tracing.functions import FUNCTIONS, JOINS, constants, mapped
from certify.case.tracing.plain import is_plain, plain, positions
from certify.case.tracing.scalars import RULES, Nodes
from certify.core import InputError
from certify.core.graph import Node

_METHODS = frozenset(
    {"sum", "prod", "mean", "min", "max", "any", "all", "cumsum", "dot", "clip", "ravel", "squeeze"}
    | {"var", "std", "argmax", "argmin"}
)


class Traced(NDArrayOperatorsMixin):
    """A number or an array that depends on the state or the noise."""

    def __init__(self, entries: Any) -> None:
        self.nodes: Nodes = np.asarray(entries, dtype=object)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.nodes.shape

    @property
    def ndim(self) -> int:
        return self.nodes.ndim

    @property
    def size(self) -> int:
        return self.nodes.size

    @property
    def T(self) -> Traced:
        return Traced(self.nodes.T)

    def copy(self) -> Traced:
        return Traced(self.nodes.copy())

    def __deepcopy__(self, memo: object) -> Traced:
        return self.copy()

    __copy__ = copy

    def flatten(self) -> Traced:
        return Traced(self.nodes.flatten())

    def reshape(self, *shape: Any) -> Traced:
        return Traced(self.nodes.reshape(*shape))

    def astype(self, dtype: Any) -> Traced:
        """Only conversions that change no value: to float, or of a comparison to any type."""
        if np.dtype(dtype) != np.float64 and not indexing.is_mask(self.nodes.ravel()):
            raise InputError(f"astype({np.dtype(dtype)}) cannot be traced; use np.floor")
        return self.copy()

    def __getattr__(self, name: str) -> Callable[..., Any]:
        """Array methods, and the methods that NumPy calls on the entries of an object array."""
        if name in _METHODS:
            return partial(getattr(np, name), self)
        if name in RULES:
            return partial(elementwise, name, self)
        raise AttributeError(f"a traced value has no attribute {name!r}")

    def __repr__(self) -> str:
        return f"Traced(shape={self.shape})"

    def __len__(self) -> int:
        return len(self.nodes)

    def __iter__(self) -> Iterator[Traced]:
        return map(Traced, self.nodes)

    def __getitem__(self, index: Any) -> Any:
        return take(self, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, tuple) and is_traced(index):
            raise InputError("an assignment can have only one varying index; use np.where")
        if is_traced(index):
            indexing.scatter(self.nodes, nodes(index), nodes(value))
        else:
            self.nodes[index] = nodes(value)[()]

    def __bool__(self) -> NoReturn:
        raise InputError(
            "a branch on the state or the noise cannot be traced. Write np.where(condition, a, b) "
            "for `if`, np.minimum and np.maximum for min and max, & | ~ for and, or, not, "
            "and np.stack([...]) for np.array([...])"
        )

    def __float__(self) -> NoReturn:
        raise InputError(
            "a value that depends on the state or the noise cannot become a plain number. Use "
            "NumPy's functions for those of math, np.stack or np.zeros_like(x) for an array to "
            "fill, and certify.take(array, index) to index by it"
        )

    __int__ = __index__ = __float__

    def __floor__(self) -> Traced:
        return elementwise("floor", self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Nodes:
        """np.array(...) of traced values is an object array of traced numbers."""
        if dtype is not None and np.dtype(dtype) != object:
            self.__float__()
        entries = np.empty(self.shape, dtype=object)
        for index in np.ndindex(self.shape):
            entries[index] = Traced(self.nodes[index])
        return entries

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        name, (out,) = ufunc.__name__, options.pop("out", (None,))
        if method != "__call__" or options:
            raise InputError(f"{name} can be traced only as a plain call, without options")
        result = elementwise(name, *inputs) if name in RULES else _function(name, inputs, {})
        if isinstance(out, Traced) and out.ndim:
            out[...] = result
            return out
        if isinstance(out, np.ndarray):
            # `plain += traced` rebinds the name. Other names for that array must not pass as valid.
            out[...] = np.asarray(result) if out.dtype == object else math.nan
        return result

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return _function(function.__name__, args, options)


class Constants(np.ndarray[Any, Any]):
    """An ordinary array that also accepts traced indices."""

    def __getitem__(self, index: Any) -> Any:
        if is_traced(index):
            return take(self, index)
        return plain(self)[index] if is_plain(index) else super().__getitem__(positions(index))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array.view(Constants) if array.ndim else array[()]


def is_traced(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(is_traced, value))
    if isinstance(value, np.ndarray) and value.dtype == object:
        return any(map(is_traced, value.flat))
    return isinstance(value, Traced)


def nodes(value: Any) -> Nodes:
    """The nodes of a traced value, a constant, or a nested sequence of either."""
    if isinstance(value, Traced):
        return value.nodes
    if isinstance(value, np.ndarray) and value.dtype == object:
        return nodes(value.tolist())
    return np.stack([nodes(entry) for entry in value]) if is_traced(value) else constants(value)


def elementwise(name: str, *operands: Any) -> Traced:
    """The elementwise function of this name in NumPy, SciPy or a case file."""
    return Traced(mapped(RULES[name], *map(nodes, operands)))


def _function(name: str, args: Any, options: dict[str, Any]) -> Any:
    if name == "take" and len(args) == 2 and not options:
        return take(np.ravel(args[0]), args[1])
    if name not in FUNCTIONS:
        raise InputError(f"the function {name} cannot be traced")
    if name == "clip":
        options, given = dict(options), [*args, None, None]
        low = options.pop("a_min", options.pop("min", given[1]))
        high = options.pop("a_max", options.pop("max", given[2]))
        ends = (-math.inf if low is None else low, math.inf if high is None else high)
        args = (args[0], *ends, *args[3:])
    function, count = FUNCTIONS[name]
    values = [[*map(nodes, arg)] if name in JOINS else nodes(arg) for arg in args[:count]]
    result = function(*values, *args[count:], **options)
    return Traced(result) if isinstance(result, np.ndarray | Node) else result


def array_function(name: str, *args: Any, **options: Any) -> Any:
    """The array function of this name in NumPy or SciPy."""
    return _function(name, args, options)


def take(array: Any, index: Any) -> Any:
    """array[index], where the index may depend on the state or the noise."""
    traced = is_traced(array)
    entries = nodes(array) if traced else np.asarray(array)
    parts = index if isinstance(index, tuple) else (index,)
    if is_plain([array, index]):  # one comparison picks the entry 0 or 1, as it does when traced
        return plain(entries)[tuple(1 * p if is_plain(p) and not np.ndim(p) else p for p in parts)]
    if not is_traced(index):
        return Traced(entries[index]) if traced else entries[positions(index)]
    if any(part is None or part is Ellipsis for part in parts) or len(parts) > entries.ndim:
        raise InputError(f"a varying index needs one entry for each axis of shape {entries.shape}")
    axes = [axis for axis, part in enumerate(parts) if not isinstance(part, slice)]
    entries = entries[tuple(part if isinstance(part, slice) else slice(None) for part in parts)]
    picks = [nodes(parts[axis]) for axis in axes]
    result = indexing.gather(np.moveaxis(entries, axes, range(len(axes))), picks)
    if axes[-1] - axes[0] == len(axes) - 1:  # NumPy leaves adjacent indexed axes in their place
        picked = np.arange(result.ndim - entries.ndim + len(axes))
        result = np.moveaxis(result, picked.tolist(), (picked + axes[0]).tolist())
    return Traced(result)
