"""Giving another library's Python functions a second body, for calls on traced values.

NumPy hands a call to its arguments, but most of SciPy does not. The user may hold such a function
under any name, so for the length of a traced call it is the function itself that is changed.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from types import CodeType, FunctionType
from typing import Any

from certify.case.tracing.traced import is_traced

_lock = threading.RLock()


@functools.cache
def _forwarding(cells: int) -> CodeType:
    """Code that passes its call on. It must have as many free variables as the code it replaces."""
    names = "".join(f"cell{k}, " for k in range(cells))
    source = f"lambda {names}: lambda *args, _to, **options: (_to(args, options), {names})[0]"
    code: CodeType = eval(source)(*range(cells)).__code__
    return code


@contextmanager
def _redirected(function: FunctionType, traced: Callable[..., Any]) -> Iterator[None]:
    code, defaults = function.__code__, function.__kwdefaults__
    usual = FunctionType(
        code, function.__globals__, None, function.__defaults__, function.__closure__
    )
    usual.__kwdefaults__ = defaults

    def choose(args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        return (traced if is_traced([*args, *options.values()]) else usual)(*args, **options)

    # In this order, the function works at every moment for any other thread that calls it.
    function.__kwdefaults__ = {**(defaults or {}), "_to": choose}
    function.__code__ = _forwarding(len(code.co_freevars))
    try:
        yield
    finally:
        function.__code__ = code
        function.__kwdefaults__ = defaults


@contextmanager
def redirecting(bodies: Mapping[FunctionType, Callable[..., Any]]) -> Iterator[None]:
    """Inside the block, a call to a key with a traced argument goes to its value."""
    with _lock, ExitStack() as stack:
        for function, traced in bodies.items():
            stack.enter_context(_redirected(function, traced))
        yield
