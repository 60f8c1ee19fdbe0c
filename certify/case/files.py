"""Reading the files of a case, and recording their hashes."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import chardet

from certify.case.limits import at_most
from certify.core import InputError

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def _decoded(content: bytes) -> str:
    found = chardet.detect(
        content, include_encodings=_ENCODINGS, max_bytes=len(content) + 1, no_match_encoding=None
    )
    if found["encoding"] is None:
        raise InputError("this is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return content.decode(found["encoding"])


@dataclass
class Files:
    """The files under one folder. `hashes` maps the name of each one read to its SHA-256."""

    folder: Path
    hashes: dict[str, str] = field(default_factory=dict)

    def read(self, name: str, limit: int) -> str:
        path = self.folder / name
        try:
            if not path.is_file():
                raise InputError("this is not a file" if path.exists() else "there is no such file")
            at_most(limit, path.stat().st_size, "the file's size in bytes")
            content = path.read_bytes()
            text = _decoded(content)
        except OSError as error:
            raise InputError(f"the file cannot be read: {error.strerror}") from None
        except UnicodeDecodeError as error:
            raise InputError(f"byte {error.start:,} is not valid {error.encoding} text") from None
        key = path.name if Path(name).is_absolute() else name
        self.hashes[key] = hashlib.sha256(content).hexdigest()
        return text

    def record(self, path: Path) -> None:
        """Add the hash of a file that other code has read, unless it is gone again."""
        with suppress(OSError), path.open("rb") as stream:
            folder = self.folder.resolve()
            name = os.path.relpath(path, folder) if path.anchor == folder.anchor else path.name
            self.hashes[Path(name).as_posix()] = hashlib.file_digest(stream, "sha256").hexdigest()
