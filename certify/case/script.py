"""The chain that a case takes from Python with `python = "file.py:name"`. This runs the file."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from certify.case.calls import reporting
from certify.case.files import Files
from certify.case.limits import CASE_BYTES
from certify.case.messages import located, unknown
from certify.case.scope import Definition
from certify.core import InputError


@contextmanager
def _importable(module: ModuleType, folder: str) -> Iterator[None]:
    """As for a script: the file can import its neighbours, and dataclasses can find its module."""
    sys.modules[module.__name__] = module
    sys.path.insert(0, folder)
    try:
        yield
    finally:
        sys.path.remove(folder)
        sys.modules.pop(module.__name__, None)


def load_script(reference: str, files: Files) -> tuple[Definition, str]:
    """The chain, and the text of its file."""
    filename, _, name = reference.rpartition(":")
    if not filename or not name.isidentifier():
        raise InputError(f'expected "file.py:name", not {reference!r:.60}')
    with located(filename):
        text = files.read(filename, CASE_BYTES)
    path = (files.folder / filename).resolve()
    module = ModuleType("certify_case")
    module.__file__ = str(path)
    with _importable(module, str(path.parent)), reporting(str(path)):
        exec(compile(text, str(path), "exec", dont_inherit=True), vars(module))
    chains = {key: value for key, value in vars(module).items() if isinstance(value, Definition)}
    if name not in chains:
        raise unknown(f"certify.Chain or Simulator in {filename} named", name, chains)
    return chains[name], text
