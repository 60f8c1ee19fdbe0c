"""Following the user's code line by line as it runs."""

from __future__ import annotations

import dis
import gc
import linecache
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from certify.core import InputError

# Output reads the clock and keeps state, but returns nothing to the model. It is not followed.
_OUTPUT_PACKAGES = ("logging", "warnings")
_OUTPUT_METHODS = ("write", "flush")
_CODES_KEPT = 256

# Called with a frame, the line that it has just run, and the value that it returns, if any.
Visit = Callable[[FrameType, int, Any], None]


def package(module: object) -> str:
    """The first part of a module's name."""
    return str(module).partition(".")[0]


def follow(run: Callable[[], Any], visit: Visit) -> None:
    """Visit each line outside this package that `run` reaches, up to any InputError."""

    def enter(frame: FrameType, event: str, value: Any) -> Any:
        caller = frame.f_back
        if caller is None or (caller is not start and caller.f_trace is None):
            return None
        home = package(frame.f_globals.get("__name__"))
        if home == "certify":  # follow only what it calls
            frame.f_trace_lines = False
            return lambda *_: None
        if home in _OUTPUT_PACKAGES:
            return None
        if frame.f_code.co_name in _OUTPUT_METHODS and hasattr(frame.f_locals.get("self"), "flush"):
            return None
        line = frame.f_lineno

        def advance(frame: FrameType, event: str, value: Any) -> Any:
            nonlocal line
            visit(frame, line, value if event == "return" else None)
            line = frame.f_lineno
            return advance

        return advance

    start, previous = sys._getframe(), sys.gettrace()
    collecting = gc.isenabled()
    gc.disable()  # a collection runs other libraries' code in the middle of the user's
    sys.settrace(enter)
    try:
        with suppress(InputError):
            run()
    finally:
        sys.settrace(previous)
        if collecting:
            gc.enable()


@lru_cache(maxsize=_CODES_KEPT)
def dotted_names(code: CodeType) -> dict[int, list[list[str]]]:
    """The names that each line reads, such as ["np", "random", "normal"]."""
    lines: dict[int, list[list[str]]] = {}
    name: list[str] = []
    for step in dis.get_instructions(code):
        on_line = lines.setdefault((step.positions and step.positions.lineno) or 0, [])
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD") and name:
            name.append(step.argval)
            on_line.append(name)
        elif any(f"LOAD_{kind}" in step.opname for kind in ("GLOBAL", "DEREF", "FAST", "NAME")):
            for variable in step.argval if isinstance(step.argval, tuple) else [step.argval]:
                on_line.append(name := [variable])
        elif step.opname != "EXTENDED_ARG":
            name = []
    return {line: list({id(n): n for n in names}.values()) for line, names in lines.items()}


def place(code: CodeType, line: int) -> str:
    return f"{Path(code.co_filename).name}, line {line}"


def text(code: CodeType, line: int) -> str:
    """A line's source, or else the names on it."""
    names = dict.fromkeys(".".join(name) for name in dotted_names(code).get(line, []))
    return linecache.getline(code.co_filename, line).strip() or ", ".join(names)
