"""Compiled kernels, kept in a per-user folder named by a hash of their source."""

from __future__ import annotations

import functools
import hashlib
import os
import shutil
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock

_lock = threading.Lock()


def _uses_numba(file: Path) -> bool:
    return file.parent.name in ("interval", "tape") or b"@kernel(" in file.read_bytes()


@functools.cache
def _source_hash() -> str:
    """Numba does not notice a change to a helper, so every file that kernels use is hashed."""
    package = Path(__file__).parents[2]
    files = sorted(file for file in package.rglob("*.py") if _uses_numba(file))
    digest = hashlib.sha256(numba.__version__.encode() + b"".join(f.read_bytes() for f in files))
    return digest.hexdigest()[:16]


def folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "markov-certify"
    return Path(os.environ.get("CERTIFY_CACHE") or home) / _source_hash()


def _fingerprint(directory: Path) -> bytes:
    files = sorted(directory.rglob("*.nb?"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def _compile(function: Callable[..., Any], signature: str, cache: bool) -> Callable[..., Any]:
    options: dict[str, Any] = {"error_model": "numpy", "fastmath": False, "no_cfunc_wrapper": True}
    compiled: Callable[..., Any] = numba.njit(signature, cache=cache, nogil=True, **options)(
        function
    )
    return compiled


def _load(function: Callable[..., Any], signature: str) -> Callable[..., Any]:
    """Damaged machine code could compute anything, so files are used only if they match a seal."""
    directory = folder() / function.__name__
    seal = directory / "seal"
    config: Any = numba.config
    directory.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(directory.with_suffix(".lock"), fallback_to_soft=False):
        if not (seal.is_file() and seal.read_bytes() == _fingerprint(directory)):
            shutil.rmtree(directory, ignore_errors=True)
        previous, config.CACHE_DIR = config.CACHE_DIR, str(directory)
        try:
            compiled = _compile(function, signature, cache=True)
        finally:
            config.CACHE_DIR = previous
        seal.write_bytes(_fingerprint(directory))
    return compiled


def kernel(signature: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A serial kernel that releases the GIL, compiled or loaded on its first call."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        compiled: list[Callable[..., Any]] = []

        @functools.wraps(function)
        def call(*args: Any) -> Any:
            if not compiled:
                with _lock:
                    try:
                        compiled.append(compiled[0] if compiled else _load(function, signature))
                    except OSError:  # a disk that is read-only, full or without locks costs time
                        compiled.append(_compile(function, signature, cache=False))
            return compiled[0](*args)

        return call

    return decorate
