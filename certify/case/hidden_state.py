"""Refusing a function that changes anything which outlives its call.

A snapshot records all that the function can reach: its globals, closure and defaults, what those
hold in turn, and the generators that libraries share. A call must leave the snapshot as it was.
"""

from __future__ import annotations

import array
import ctypes
import gc
import io
import pickle
import site
import sys
import sysconfig
import weakref
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from numbers import Number
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from certify.case.lines import package
from certify.case.randomness import ADVICE, is_generator
from certify.core import InputError
from certify.core.graph import Node

_MOST_OBJECTS = 50_000  # the nearest to the function are recorded first
_IMMUTABLE = frozenset({int, float, complex, bool, str, bytes, type(None), CodeType, Node})
_CLOSED_PACKAGES = ("logging", "numba")  # their objects hold output or a compiler, not the model
_LIBRARIES = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())

# For each object: whether it is a random generator, and its parts by name. A part that is itself
# recorded appears as its position in the list.
Snapshot = list[tuple[bool, dict[str, list[Any]]]]


def _shared_generators() -> Iterator[tuple[str, Any]]:
    """The states of the libraries' default generators. No library is imported for this."""
    if module := sys.modules.get("random"):
        yield "random", module.getstate()
    if module := sys.modules.get("numpy.random"):
        yield "np.random", pickle.dumps(module.get_state(legacy=False))
    if module := sys.modules.get("torch"):
        yield "torch", module.get_rng_state().numpy().tobytes()
    if module := sys.modules.get("numba._helperlib"):
        pointers = module.rnd_get_np_state_ptr(), module.rnd_get_py_state_ptr()
        yield "numba", [module.rnd_get_state(pointer) for pointer in pointers]


def _is_library(module: str, own: str) -> bool:
    """Whether a module is installed code, other than the function's own package."""
    if package(module) in ("certify", *sys.builtin_module_names):
        return True
    path = getattr(sys.modules.get(module), "__file__", None) or ""
    return package(module) != own and path.startswith(_LIBRARIES)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _variables(function: FunctionType, own: str) -> Iterator[tuple[str, Any]]:
    code = function.__code__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the variable is not yet bound
            yield name, cell.cell_contents
    parameters = reversed(code.co_varnames[: code.co_argcount])
    yield from zip(parameters, reversed(function.__defaults__ or ()), strict=False)
    yield from (function.__kwdefaults__ or {}).items()
    if not _is_library(function.__globals__.get("__name__", ""), own):
        for name in dict.fromkeys(_names(code)):
            yield name, function.__globals__.get(name, sys.modules.get(name))


def _parts(name: str, value: Any, own: str) -> Iterator[tuple[str, Any]]:
    """What an object holds, each part with a name for messages."""
    kind = type(value)
    if package(kind.__module__) in _CLOSED_PACKAGES or isinstance(value, io.IOBase):
        yield name, getattr(value, "__wrapped__", None)
        return
    if isinstance(value, type | ModuleType):
        module = value.__module__ if isinstance(value, type) else value.__name__
        if _is_library(module, own):
            return
        yield from ((base.__name__, base) for base in getattr(value, "__bases__", ()))
    attributes = getattr(value, "__dict__", {}) if kind.__dictoffset__ else {}
    yield from ((f"{name}.{key}", part) for key, part in list(attributes.items()))
    if isinstance(value, FunctionType):
        yield from _variables(value, own)
    elif isinstance(value, np.ndarray):
        yield from ((name, part) for part in (value.flat if value.dtype == object else ()))
    elif not isinstance(value, type | ModuleType):
        if isinstance(value, dict):
            yield name, list(value)
        yield from ((name, part) for part in gc.get_referents(value) if part is not attributes)


def _raw_state(value: Any) -> Any:
    """The state that an object keeps as raw memory, not as other objects."""
    kind: type = type(value)
    with suppress(Exception):  # the state cannot be read, as for random.SystemRandom
        if is_generator(kind):
            return pickle.dumps(value)
        if isinstance(value, Iterator):
            if isinstance(value, io.IOBase) and value.writable():
                return None
            # An iterator written in C has its position after the header that all objects share.
            memory = ctypes.string_at(id(value), kind.__basicsize__)
            return memory[object.__basicsize__ :], getattr(value, "iterindex", None)
        if hasattr(kind, "__dlpack__") or isinstance(value, bytearray | array.array):
            numbers = np.asarray(value)
            changeable = numbers.flags.writeable and not numbers.dtype.hasobject
            return numbers.shape, changeable and zlib.crc32(np.ascontiguousarray(numbers).data)
        if isinstance(value, Number | np.generic | date | timedelta | range):
            return repr(value)
    return None


def snapshot(function: Callable[..., Any]) -> Snapshot:
    own = package(getattr(function, "__module__", ""))
    found: Snapshot = []
    # The objects are kept, so that no address is used twice.
    seen: dict[int, tuple[int, Any]] = {id(function): (0, function)}
    queue = deque([(getattr(function, "__name__", "self"), function)])
    while queue and len(found) < _MOST_OBJECTS:
        name, value = queue.popleft()
        contents: dict[str, list[Any]] = {name: [_raw_state(value)]}
        for label, part in _parts(name, value, own):
            if isinstance(part, weakref.ref):
                continue
            if type(part) not in _IMMUTABLE:
                if id(part) not in seen:
                    seen[id(part)] = len(seen), part
                    queue.append((label, part))
                part = (seen[id(part)][0],)
            contents.setdefault(label, []).append(part)
        kind: type = type(value)
        found.append((is_generator(kind), contents))
    return [*found, *((True, {name: [state]}) for name, state in _shared_generators())]


def refuse_changes(before: Snapshot, after: Snapshot) -> None:
    for (random, old), (_, new) in zip(before, after, strict=False):
        for name in old | new:
            if old.get(name) != new.get(name):
                fault = (
                    f"draws from the random generator of `{name}`"
                    if random
                    else f"keeps hidden state: each call changes `{name}`"
                )
                raise InputError(f"the function {fault}. {ADVICE}")
