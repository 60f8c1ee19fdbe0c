"""Running the user's Python code. Whatever goes wrong in it is reported with its file and line."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np

from certify.case.expressions import Names, Unavailable
from certify.case.messages import unknown
from certify.case.tracing import Constants, Traced, is_traced, scipy_forms
from certify.case.tracing.plain import Plain
from certify.case.tracing.redirect import redirecting
from certify.core import InputError

_PACKAGE = str(Path(__file__).parents[1])


def _library_function(frames: traceback.StackSummary, filename: str) -> str | None:
    """The installed function in which tracing failed, if the user's code had called one."""
    own = max(
        (k for k, frame in enumerate(frames) if frame.filename == filename), default=len(frames)
    )
    inner = [frame for frame in frames[own + 1 :] if not frame.filename.startswith(_PACKAGE)]
    installed = [frame.name for frame in inner if "site-packages" in Path(frame.filename).parts]
    public = [name for name in installed if not name.startswith(("_", "<", "wrapper"))]
    refused = frames[-1].name in ("__bool__", "__float__", "__array__")
    return public[0] if public and refused else None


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
        if isinstance(cause, InputError) and (function := _library_function(frames, filename)):
            message = (
                f"`{function}` cannot be traced, since it needs the numbers themselves. Write it "
                "with the NumPy operations that can"
            )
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


def _run(function: Callable[..., Any], given: Names) -> Any:
    """If the function fails after importing a part of SciPy, that part could not yet be traced."""
    traced = is_traced(list(given.values()))
    forms = scipy_forms.loaded() if traced else {}
    try:
        with redirecting(forms):
            return function(**{name: _argument(value) for name, value in given.items()})
    except Exception:
        if not traced or len(scipy_forms.loaded()) == len(forms):
            raise
    return _run(function, given)


def call(
    function: Callable[..., Any], given: Names, under: Literal["ignore", "raise"] = "ignore"
) -> Any:
    """`under` is what NumPy does at an underflow."""
    with reporting(source_file(function)), np.errstate(all="ignore", under=under):
        return _run(function, given)
