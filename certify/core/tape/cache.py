"""Compiled functions, each kept in a per-user folder named by a hash of its source."""

import functools
import hashlib
import inspect
import os
import re
import shutil
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from certify.core import runtime

_ROOT = Path(__file__).parents[3]
_IMPORT = re.compile(r"^ *(?:from|import) (certify[\w.]*)(?: import (\([^)]*|.*))?", re.MULTILINE)
_lock = threading.Lock()
ROUTINES: list[Callable[..., Any]] = []


@functools.cache
def _imported(source: Path) -> list[Path]:
    found: list[Path] = []
    for module, names in _IMPORT.findall(source.read_text(encoding="utf-8")):
        for name in ["", *re.findall(r"\w+", names)]:
            path = _ROOT.joinpath(*module.split("."), name)
            found += filter(Path.is_file, (path.with_suffix(".py"), path / "__init__.py"))
    return found


def sources(file: Path) -> list[Path]:
    """The file, and every file of the package that it imports, directly or not. Numba does not
    notice a change to a helper or a constant in another file, so all of these are hashed."""
    found, seen = [file], {file}
    for source in found:
        found += [path for path in dict.fromkeys(_imported(source)) if path not in seen]
        seen.update(_imported(source))
    return found


def folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "markov-certify"
    return Path(os.environ.get("CERTIFY_CACHE") or home)


def _fingerprint(directory: Path) -> bytes:
    files = sorted(directory.rglob("*.nb?"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def _directory(function: Callable[..., Any]) -> Path:
    from numba import __version__ as version

    source = b"".join(file.read_bytes() for file in sources(Path(inspect.getfile(function))))
    digest = hashlib.sha256(version.encode() + source).hexdigest()
    return folder() / digest[:16] / function.__name__


def is_kept(function: Any) -> bool:
    """Whether a `compiled` function has been compiled into the folder before."""
    return (_directory(function.__wrapped__) / "seal").is_file()


def _load(function: Callable[..., Any], signature: str) -> Any:
    """Damaged machine code could compute anything, so files are used only if they match a seal."""
    from certify.core.tape.native import compile_now

    try:
        directory = _directory(function)
        seal = directory / "seal"
        directory.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(directory.with_suffix(".lock"), fallback_to_soft=False):
            if not (seal.is_file() and seal.read_bytes() == _fingerprint(directory)):
                shutil.rmtree(directory, ignore_errors=True)
            loaded = compile_now(function, signature, str(directory))
            seal.write_bytes(_fingerprint(directory))
        return loaded
    except OSError:  # the disk is read-only, full or without locks, so nothing is kept
        return compile_now(function, signature, None)


def compiled(signature: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A serial function that releases the GIL, compiled or loaded on its first call."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        loaded: list[Callable[..., Any]] = []

        @functools.wraps(function)
        def call(*args: Any) -> Any:
            if not loaded:
                with runtime.clock.paused(), _lock:
                    loaded.append(loaded[0] if loaded else _load(function, signature))
            return loaded[0](*args)

        call.__dict__["signature"] = signature
        return call

    return decorate


def keep(function: Any) -> None:
    """Compile a `compiled` function into the folder, for other processes to load."""
    with _lock:
        _load(function.__wrapped__, function.signature)


def routine(function: Any) -> Any:
    """A `compiled` function in the form that other compiled code can call."""
    ROUTINES.append(function.__wrapped__)
    return function.__wrapped__
