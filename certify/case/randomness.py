"""Refusing a function that draws random numbers or reads the clock.

A traced function cannot branch on the state or the noise, so one call runs every line that matters.
The names on those lines are looked up, and none may be a source of randomness. The numbers drawn
play no part, so a shock is found however rare it is.
"""

from __future__ import annotations

import inspect
import re
import sys
import traceback
from collections import ChainMap, Counter
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from certify.case.lines import dotted_names, follow, package, place, text
from certify.core import InputError

ADVICE = "A function must keep no state and draw no random numbers: declare those as noise"

_RANDOM = re.compile(
    r"(_?random|secrets|numpy\.random|torch\.random)\..*|torch\._C\.Generator.*"
    r"|(posix|nt)\.(urandom|getrandom)"
)
_CLOCK = re.compile(r"time\.(?!sleep).*|(posix|nt)\.times|datetime\.\w+\.(now|utcnow|today)")
_VISITS = 20  # the runs of one line that are examined
_MEMBERS = 100  # the longest list or dict that is searched for a source


def _full_name(function: Any) -> str:
    """Where a function, a method or a class is defined, as in "time.time"."""
    owner = getattr(function, "__objclass__", None) or getattr(function, "__self__", None)
    if owner is None or isinstance(owner, ModuleType) or isinstance(function, type):
        return f"{getattr(function, '__module__', '')}.{getattr(function, '__name__', '')}"
    kind = owner if isinstance(owner, type) else type(owner)
    return f"{_full_name(kind)}.{getattr(function, '__name__', '')}"


@lru_cache
def is_generator(kind: type) -> bool:
    return any(_RANDOM.fullmatch(_full_name(base)) for base in kind.__mro__)


def _look_up(name: list[str], variables: Mapping[str, Any]) -> Any:
    """The value of a dotted name, found without running any code."""
    value = variables.get(name[0])
    for attribute in name[1:]:
        value = inspect.getattr_static(value, attribute, None)
    return value


def _compiled_names(function: FunctionType) -> Iterator[Any]:
    """The values of all the names in a function that Numba runs, whose lines cannot be followed."""
    variables = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    for names in dotted_names(function.__code__).values():
        yield from (_look_up(name, variables) for name in names)


def _offence(value: Any, seen: set[int]) -> str | None:
    """What is wrong with calling a value, or something that it holds."""
    if id(value) in seen:
        return None
    seen.add(id(value))
    parts: Any = ()
    if isinstance(value, partial):
        parts = [value.func]
    elif isinstance(value, staticmethod):
        parts = [value.__func__]
    elif type(value) in (list, tuple, dict) and len(value) <= _MEMBERS:
        parts = value.values() if isinstance(value, dict) else value
    elif package(type(value).__module__) == "numba" and hasattr(value, "__wrapped__"):
        parts = _compiled_names(inspect.unwrap(value))
    elif callable(value) and (inspect.isroutine(value) or isinstance(value, type)):
        name = _full_name(value)
        if _RANDOM.fullmatch(name):
            return "draws random numbers or makes a generator"
        if _CLOCK.fullmatch(name):
            return "reads the clock, which acts as a random draw"
    return next(filter(None, (_offence(part, seen) for part in parts)), None)


def _called_from(frame: FrameType, filename: str) -> str:
    """The line of the function's own file that led to a frame in another file."""
    for caller, line in traceback.walk_stack(frame):
        if (code := caller.f_code).co_filename == filename:
            return "" if caller is frame else f"{place(code, line)}: `{text(code, line)}` reaches "
    return ""


def refuse_draws(run: Callable[[], Any], filename: str) -> None:
    """Follow one call of a function from this file, and refuse any source that it uses."""
    visits: Counter[tuple[CodeType, int]] = Counter()
    found: list[str] = []

    def examine(frame: FrameType, line: int, name: str, value: Any) -> None:
        if offence := _offence(value, set()):
            source = f"{place(frame.f_code, line)}: `{name}` {offence}"
            found.append(_called_from(frame, filename) + source)

    def profile(frame: FrameType, event: str, function: Any) -> None:
        """Python reports the calls of its built-in functions, even those that no line names."""
        if event == "c_call" and frame.f_trace and frame.f_trace_lines and not found:
            examine(frame, frame.f_lineno, _full_name(function), function)

    def visit(frame: FrameType, line: int, returned: Any) -> None:
        code = frame.f_code
        visits[code, line] += 1
        if found or visits[code, line] > _VISITS:
            return
        variables = ChainMap(frame.f_locals, frame.f_globals)
        for name in dotted_names(code).get(line, []):
            examine(frame, line, ".".join(name), _look_up(name, variables))

    profiling = sys.getprofile() is not None  # a running profiler cannot be put back
    if not profiling:
        sys.setprofile(profile)
    try:
        follow(run, visit)
    finally:
        if not profiling:
            sys.setprofile(None)
    if found:
        raise InputError(f"{found[0]}. {ADVICE}")
