"""The user's own modules and files that a case's Python code reads.

The report lists them, and a sweep computes a point again when one of them has changed.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import Any

from certify.case.files import Files

_PACKAGE = Path(__file__).resolve().parents[1]
_SYSTEM_FOLDERS = (str(_PACKAGE), os.path.realpath(sysconfig.get_path("stdlib")), "/proc", "/sys")
_SYSTEM_NAMES = frozenset({"site-packages", "dist-packages", "__pycache__"})

_opened: ContextVar[set[Path] | None] = ContextVar("opened", default=None)
_modules: dict[str, ModuleType] = {}


def user_modules() -> list[ModuleType]:
    """The user's own modules that the case loaded last has imported."""
    return [module for name, module in _modules.items() if sys.modules.get(name) is module]


def _is_users(file: str) -> bool:
    path = Path(file).resolve()
    if _SYSTEM_NAMES.intersection(path.parts):
        return False
    return not any(path.is_relative_to(folder) for folder in _SYSTEM_FOLDERS) and path.is_file()


def _asked_by_user() -> bool:
    """Whether the user's code is opening a file, and not certify or a library that is loading."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_filename == __file__:
        frame = frame.f_back
    while frame:
        code = frame.f_code
        if _is_users(code.co_filename):
            return True
        if code.co_name == "<module>" or Path(code.co_filename).resolve().is_relative_to(_PACKAGE):
            return False
        frame = frame.f_back
    return False


def _note_open(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and (opened := _opened.get()) is not None:
        file, _, flags = arguments
        if not isinstance(file, int) and not flags & (os.O_WRONLY | os.O_TRUNC):
            name = os.fsdecode(file)
            if _is_users(name) and _asked_by_user():
                opened.add(Path(name).resolve())


@functools.cache
def _listen() -> None:
    """An audit hook cannot be removed, so there is just one, which is idle outside `recording`."""
    sys.addaudithook(_note_open)


@contextmanager
def recording(files: Files) -> Iterator[None]:
    """Add to `files` whatever of the user's the block imports or opens.

    The modules of the last case are imported afresh, so the code that runs is the code on disk.
    No bytecode is written, since Python would trust it after an edit made in the same second.
    """
    for module in user_modules():
        sys.modules.pop(module.__name__, None)
    _modules.clear()
    importlib.invalidate_caches()
    _listen()
    known = set(sys.modules)
    opened: set[Path] = set()
    token = _opened.set(opened)
    previous, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = previous
        _opened.reset(token)
        for name in sys.modules.keys() - known:
            file = inspect.getattr_static(sys.modules[name], "__file__", None)
            if isinstance(file, str) and _is_users(file):
                _modules[name] = sys.modules[name]
                opened.add(Path(file).resolve())
    for path in sorted(opened):
        files.record(path)
