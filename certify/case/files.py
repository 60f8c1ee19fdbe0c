"""Reading the files of a case, and recording their hashes."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from certify.case.limits import at_most
from certify.errors import InputError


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
            text = content.decode("utf-8-sig")
        except OSError as error:
            raise InputError(f"the file cannot be read: {error.strerror}") from None
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(f"line {line} is not UTF-8 text; save the file as UTF-8") from None
        key = path.name if Path(name).is_absolute() else name
        self.hashes[key] = hashlib.sha256(content).hexdigest()
        return text
