"""Replace a Markdown document and the files that belong to it, as one.

The document's last line records an edition (a hash of the whole set) and the names of its files.
Nothing else in the directory is ever touched. To publish, under a lock:

1. write and sync the new set in a pending folder, which is where a full disk stops us;
2. move the old document's files into the pending folder;
3. rename the new document over the old one, which is the commit;
4. settle: move in the pending files of whichever edition the document now is.

So a file never lies beside a document of another edition. Settling also undoes step 2 after an
interrupt, and every later use of the directory settles first, in case a process was killed.
"""

from __future__ import annotations

import errno
import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, SoftFileLock, Timeout

from certify.core import InputError

_FOOTER = re.compile(rb"^<!-- certify edition ([0-9a-f]{16}):((?: \w[\w.-]*)*) -->\r?$", re.M)
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP)
_MARKER_SECONDS = 10.0  # the longest wait for another run's marker file to go


@dataclass(frozen=True)
class Document:
    """A Markdown file, and the contents of the files that belong beside it."""

    name: str
    text: str
    files: dict[str, bytes] = field(default_factory=dict)

    @property
    def edition(self) -> str:
        digest = hashlib.sha256(self.text.encode())
        for name, content in sorted(self.files.items()):
            digest.update(name.encode() + hashlib.sha256(content).digest())
        return digest.hexdigest()[:16]


def prepare(directory: Path, name: str, reserved: Iterable[str] = ()) -> None:
    """Raise InputError unless the document and files with the reserved names can be written."""
    with _locked(directory, name):
        _refuse_foreign(directory, name, reserved)
        _pending(directory, name).mkdir()


def publish(document: Document, directory: Path, reserved: Iterable[str] = ()) -> None:
    """Write the document and its files. No foreign file may have one of the reserved names."""
    name, edition = document.name, document.edition
    footer = f"<!-- certify edition {edition}:{''.join(f' {file}' for file in document.files)} -->"
    with _locked(directory, name):
        _refuse_foreign(directory, name, [*reserved, *document.files])
        pending = _pending(directory, name)
        (pending / "partial").mkdir(parents=True)
        for file, content in document.files.items():
            _write(pending / "partial" / file, content)
        _write(pending / name, f"{document.text}\n{footer}\n".encode())
        (pending / "partial").replace(pending / edition)

        old = _footer(directory / name)
        if old and old.edition != edition:
            (pending / old.edition).mkdir()
            for file in old.files:
                if (directory / file).is_file():
                    (directory / file).replace(pending / old.edition / file)
        (pending / name).replace(directory / name)


def withdraw(directory: Path, name: str) -> None:
    """Remove the document and its files, if certify wrote it. It goes last, as it lists them."""
    if (directory / name).is_file():
        with _locked(directory, name):
            if footer := _footer(directory / name):
                for file in (*reversed(footer.files), name):
                    if (directory / file).is_file():
                        (directory / file).unlink()


def published(directory: Path, name: str) -> Document | None:
    """The document in the directory, if it and all its files are exactly as they were written."""
    with _locked(directory, name):
        footer = _footer(directory / name)
        if footer is None or not all((directory / file).is_file() for file in footer.files):
            return None
        files = {file: (directory / file).read_bytes() for file in footer.files}
    document = Document(name, footer.text, files)
    return document if document.edition == footer.edition else None


@dataclass(frozen=True)
class _Footer:
    edition: str
    files: list[str]
    text: str


def _footer(path: Path) -> _Footer | None:
    """What a document says of itself and the text above that, or None if it is not ours."""
    content = path.read_bytes() if path.is_file() else b""
    if not (matches := list(_FOOTER.finditer(content))):
        return None
    last = matches[-1]
    text = content[: last.start()].decode(errors="replace").removesuffix("\n")
    return _Footer(last[1].decode(), last[2].decode().split(), text)


def _refuse_foreign(directory: Path, name: str, files: Iterable[str]) -> None:
    footer = _footer(directory / name)
    ours = {name, *footer.files} if footer else set()
    for file in (name, *files):
        path = directory / file
        if os.path.lexists(path) and (file not in ours or not path.is_file()):
            raise InputError(
                f"{path} is not part of an earlier {name} by certify, so it will not be replaced. "
                "Move it, or choose another directory."
            )


def _pending(directory: Path, name: str) -> Path:
    return directory / f".{name}.pending"


def _write(path: Path, content: bytes) -> None:
    with path.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())


def _settle(directory: Path, name: str) -> None:
    pending = _pending(directory, name)
    if pending.exists():
        if footer := _footer(directory / name):
            for file in reversed(footer.files):
                if (pending / footer.edition / file).exists():
                    (pending / footer.edition / file).replace(directory / file)
        shutil.rmtree(pending)


@contextmanager
def _lock(directory: Path) -> Iterator[None]:
    """The file system's lock or, where it has none, a marker file, which a kill may leave."""
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(directory / ".certify.lock", fallback_to_soft=False))
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            marker = directory / ".certify.busy"
            try:
                stack.enter_context(SoftFileLock(marker, timeout=_MARKER_SECONDS))
            except Timeout:
                raise InputError(
                    f"{directory} is in use. If no other run is writing there, remove {marker}"
                ) from None
        yield


@contextmanager
def _locked(directory: Path, name: str) -> Iterator[None]:
    """Sole use of the directory, which is settled before and after."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with _lock(directory):
            try:
                _settle(directory, name)
                yield
                _settle(directory, name)
            finally:  # an interrupt may also have come while settling
                _settle(directory, name)
    except OSError as error:
        cause = "it is not a directory" if directory.is_file() else error.strerror or error
        raise InputError(f"cannot write into {directory}: {cause}") from error
