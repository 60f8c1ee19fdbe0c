"""Running the user's Python code. Whatever goes wrong in it is reported with its file and line."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from certify.case.expressions import Names, Unavailable
from certify.case.messages import unknown
from certify.chain.tracing import Constants, Traced
from certify.chain.tracing.plain import Plain
from certify.errors import InputError


@contextmanager
def reporting(filename: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == filename]
        # NumPy wraps the refusal to store a traced value in an array of numbers.
        cause = error.__cause__ if isinstance(error.__cause__, InputError) else error
        message = (
            str(cause) if isinstance(cause, InputError) else f"{type(cause).__name__}: {cause}"
        )
        if isinstance(error, SyntaxError) and error.filename == filename:
            lines, message = [error.lineno], f"SyntaxError: {error.msg}"
        if isinstance(error, IndexError) and "indices" in message and "integer" in message:
            message += ". To index by the state or the noise, use certify.take(array, index)"
        place = f"{Path(filename).name}, line {lines[-1]}: " if lines else ""
        raise InputError(place + message) from error


def _argument(value: Any) -> Any:
    """A value that the function is free to change."""
    if isinstance(value, Traced | Plain):
        return value.copy()
    return value.copy().view(Constants) if isinstance(value, np.ndarray) else value


def source_file(function: Callable[..., Any]) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code.co_filename if code else ""


def arguments(function: Callable[..., Any], names: Names) -> dict[str, Any]:
    """The values that a function's parameters name."""
    usable = {key: value for key, value in names.items() if not isinstance(value, Unavailable)}
    with reporting(source_file(function)):
        wanted: list[str] = []
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                wanted = list(usable)
            elif name in usable:
                wanted.append(name)
            elif name in names:
                raise InputError(f"{name!r} cannot be used here: {names[name].reason}")
            elif parameter.default is parameter.empty:
                raise unknown("argument", name, usable)
    return {name: usable[name] for name in wanted}


def call(function: Callable[..., Any], given: Names) -> Any:
    with reporting(source_file(function)), np.errstate(all="ignore"):
        return function(**{name: _argument(value) for name, value in given.items()})
