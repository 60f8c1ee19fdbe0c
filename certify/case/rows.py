"""The header and the rows of CSV text. No row is lost to a stray quote.

A row's number is that of the line on which it starts.
"""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, tee
from typing import TYPE_CHECKING

from certify.case.limits import LINE_LENGTH, at_most
from certify.case.messages import unknown
from certify.case.numerals import is_missing, is_numeric
from certify.core import InputError

if TYPE_CHECKING:
    from _csv import Reader

HEADER_ROWS = 100  # the header is among this many lines with text
_HEADER_LINES = 1000  # and among this many lines of any kind

# The first of these wins a tie, so that a file of one column keeps its decimal commas.
_SEPARATORS = "\t;,|"

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class _Header:
    """`first` and `last` are the numbers of its first and last lines."""

    separator: str
    first: int
    last: int
    names: list[str]


def _reader(lines: Iterable[str], separator: str) -> Reader:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _key(name: str) -> str:
    return " ".join(name.casefold().split())


def _possible_headers(lines: list[str]) -> Iterator[_Header]:
    """Each line is tried afresh, so that a stray quote in a title hides nothing."""
    starts = [i for i, line in enumerate(lines) if line.strip(_SEPARATORS + " \n")]
    for separator in _SEPARATORS:
        for start in starts[:HEADER_ROWS]:
            reader = _reader(lines[start:], separator)
            with suppress(csv.Error):  # the wrong separator can make a line one endless cell
                names = [cell.strip() for cell in next(reader)]
                yield _Header(separator, start + 1, start + reader.line_num, names)


def _header(lines: list[str], columns: Sequence[str]) -> _Header:
    """The separator and row that hold the most of the names: the widest such, then the first."""
    wanted = set(map(_key, columns))

    def merit(header: _Header) -> tuple[int, int]:
        return len(wanted.intersection(map(_key, header.names))), len(header.names)

    best = max(_possible_headers(lines), key=merit, default=None)
    if best is None:
        raise InputError("the file has no rows that can be read as CSV")
    return best


def _positions(header: list[str], columns: Sequence[str]) -> list[int]:
    alike: dict[str, list[int]] = {}
    for i, cell in enumerate(header):
        alike.setdefault(_key(cell), []).append(i)
    positions = []
    for name in columns:
        matches = alike.get(_key(name), [])
        matches = [i for i in matches if header[i] == name] or matches
        if not matches:
            raise unknown("column", name, header)
        if len(matches) > 1:
            raise InputError(f"the header has {len(matches)} columns named {name!r}")
        positions.append(matches[0])
    return positions


def _stray_quote(number: int, effect: str) -> InputError:
    return InputError(
        f"row {number} opens a quote that {effect}. Remove the quote if it is stray, "
        "or else keep the quoted text on one line"
    )


class Sheet:
    """CSV text whose header has these columns. `positions` says where each of them is,
    or with `others`, where every other column is."""

    def __init__(self, text: str, columns: Sequence[str], others: bool = False) -> None:
        self._stream = io.StringIO(text, newline=None)
        longest = max(map(len, self._stream), default=0)
        at_most(LINE_LENGTH, longest, "the number of characters in the longest line")
        top = list(islice(self._lines_after(0), _HEADER_LINES))
        self.header = header = _header(top, columns)
        if header.last > header.first:
            self._require_closed(header.first, top[header.first - 1 : header.last])
        try:
            self.positions = _positions(header.names, columns)
        except InputError:  # a stray quote may hide the real header
            for number, line in enumerate(top[: header.first - 1], 1):
                self._require_closed(number, [line])
            raise
        if others:
            self.positions = self._other_positions()
        if any(map(self._looks_like_data, top[header.first : header.last])):
            raise _stray_quote(header.first, "takes rows of data into the header")

    def _other_positions(self) -> list[int]:
        """An empty column is passed over if it has no name. With values, it may be row numbers."""
        names, named = self.header.names, set(self.positions)
        positions = [i for i, name in enumerate(names) if name and i not in named]
        if not positions:
            raise InputError("except leaves no columns")
        if not named and all(is_numeric(names[i]) for i in positions):
            raise InputError(f"row {self.header.first} holds numbers, where a header is needed")
        self.positions = positions
        nameless = [i for i, name in enumerate(names) if not name]
        for number, cells in self.rows() if nameless else ():
            if filled := [i for i in nameless if cells[i].strip()]:
                raise InputError(
                    f"column {filled[0] + 1} has no name, but has a value in row {number}. Name "
                    "it or remove it, or list the columns that you want"
                )
        return positions

    def _lines_after(self, number: int) -> Iterator[str]:
        self._stream.seek(0)
        return islice(self._stream, number, None)

    def has_more_rows_than(self, count: int) -> bool:
        """This is much quicker than `rows`, to which it leaves any fault in the text."""
        rows = filter(any, _reader(self._lines_after(self.header.last), self.header.separator))
        with suppress(csv.Error):
            return next(islice(rows, count, None), None) is not None
        return False

    def rows(self) -> Iterator[Row]:
        """The rows below the header that are not blank, each with one cell for each name."""
        top, width = self.header.last, len(self.header.names)
        parsed, lines = tee(self._lines_after(top))
        reader = _reader(parsed, self.header.separator)
        last = top
        try:
            for cells, line in zip(reader, lines, strict=True):
                first, last = last + 1, top + reader.line_num
                if last > first:
                    self._require_one_row(first, [line, *islice(lines, last - first)])
                    cells = [cell.replace("\n", " ") for cell in cells]
                # In a file of one column, "" is how a program writes a missing value.
                if "".join(cells).strip() or (width == 1 and '"' in line):
                    yield first, cells if len(cells) == width else self._fit(first, cells)
        except csv.Error:  # a cell outgrew the reader's limit
            raise InputError(
                f"row {last + 1} has a cell of over {csv.field_size_limit():,} characters; "
                "it may open a quote that is never closed"
            ) from None

    def _fit(self, number: int, cells: list[str]) -> list[str]:
        """The cells of a row that is shorter or longer than the header."""
        names, separator = self.header.names, self.header.separator
        if "".join(cells[len(names) :]).strip():
            raise InputError(f"row {number} has {len(cells)} cells, the header {len(names)}")
        quoted_separators = "".join(cells[: max(self.positions)]).count(separator)
        if quoted_separators and any(names[len(cells) :]):
            raise InputError(
                f"row {number} has {len(cells)} cells, the header {len(names)}; "
                "two stray quotes may have joined some of them"
            )
        return cells[: len(names)] + [""] * (len(names) - len(cells))

    def _require_one_row(self, number: int, lines: list[str]) -> None:
        """A quoted cell may span lines if it ends properly, and the lines could not be rows."""
        self._require_closed(number, lines)
        if sum(map(self._looks_like_data, lines)) > 1:
            end = number + len(lines) - 1
            raise _stray_quote(number, f"runs on to row {end}, over lines that look like data")

    def _require_closed(self, number: int, lines: list[str]) -> None:
        separator = self.header.separator
        cell = rf' *+(?:"(?:[^"]|"")*+" *|[^"{separator}\n][^{separator}\n]*|)'
        if not re.fullmatch(rf"{cell}(?:[{separator}]{cell})*\n?", "".join(lines)):
            raise _stray_quote(number, "is not closed at the end of a cell")

    def _looks_like_data(self, line: str) -> bool:
        """Whether a column that is read has a value, if any unpaired quote is plain text."""
        separator = self.header.separator
        cell = rf' *"((?:[^"]|"")*+)" *(?=[{separator}]|$)|([^{separator}]*)'
        found = re.findall(rf"[{separator}](?:{cell})", separator + line.rstrip("\n"))
        cells = [(quoted or plain).strip(' "') for quoted, plain in found]
        values = [cells[i] for i in self.positions if i < len(cells)]
        full = len(cells) == len(self.header.names) > 1
        return any(is_numeric(value) or (full and is_missing(value)) for value in values)
