"""Named columns of numbers from CSV text. The names identify the header row and the separator."""

from __future__ import annotations

import csv
import io
import itertools
import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from certify.arrays import Floats
from certify.case.messages import unknown
from certify.errors import InputError

HEADER_ROWS = 100

# The first of these wins a tie, so that a file of one column keeps its decimal commas.
_SEPARATORS = "\t;,|"
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+") for mark in ".,"}
_OTHER = {".": ",", ",": "."}
_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"})
_SUMMARIES = frozenset({"total", "totals", "grand total", "subtotal", "sum"})

Row = tuple[int, list[str]]


def _rows(text: str, separator: str) -> Iterator[Row]:
    """The rows that are not blank, with their line numbers."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"row {reader.line_num} is not valid CSV: {error}") from None


def _key(name: str) -> str:
    return " ".join(name.casefold().split())


def _header(text: str, columns: Sequence[str]) -> tuple[str, Row]:
    """The separator and row that hold the most of the names: the widest such, then the first."""
    wanted = set(map(_key, columns))
    found = []
    for separator in _SEPARATORS:
        try:
            for row in itertools.islice(_rows(text, separator), HEADER_ROWS):
                found.append((separator, row))
        except InputError:
            continue  # the wrong separator can make a line look like one endless field
    if not found:
        raise InputError("the file has no rows that can be read as CSV")

    def merit(candidate: tuple[str, Row]) -> tuple[int, int]:
        cells = candidate[1][1]
        return len(wanted.intersection(map(_key, cells))), len(cells)

    return max(found, key=merit)


def _position(header: list[str], name: str) -> int:
    matches = [i for i, cell in enumerate(header) if cell == name]
    matches = matches or [i for i, cell in enumerate(header) if _key(cell) == _key(name)]
    if not matches:
        raise unknown("column", name, header)
    if len(matches) > 1:
        raise InputError(f"the header has {len(matches)} columns named {name!r}")
    return matches[0]


def _decimal_mark(rows: list[Row], separator: str) -> str:
    """The mark of the first number that can be read in only one way."""
    doubtful = None
    for line, cells in rows:
        for cell in cells:
            mark = "," if cell.rfind(",") > cell.rfind(".") else "."
            if mark in cell and not _GROUPED[mark].fullmatch(cell):
                return mark
            if mark in cell and (mark == "," or separator == ";"):
                doubtful = doubtful or (line, cell)
    if doubtful:
        raise InputError(
            f"row {doubtful[0]}: {doubtful[1]!r} may have a decimal mark or a thousands separator; "
            'give the decimal mark with decimal = "." or decimal = ","'
        )
    return "."


def _number(cell: str, mark: str, stated: bool) -> float:
    """Thousands separators are accepted only where the case states the decimal mark."""
    whole, point, fraction = cell.replace("\N{MINUS SIGN}", "-").partition(mark)
    other = _OTHER[mark]
    if other in whole:
        if not _GROUPED[other].fullmatch(whole):
            raise InputError(f"{cell!r:.60} is not a number with the decimal mark {mark!r}")
        if not stated:
            raise InputError(f'if {cell!r} has a thousands separator, add decimal = "{mark}"')
        whole = whole.replace(other, "")
    text = f"{whole}.{fraction}" if point else whole
    if _NUMBER.fullmatch(text) and math.isfinite(value := float(text)):
        return value
    if cell.casefold() in _MISSING:
        raise InputError("the value is missing" + (f" ({cell!r})" if cell else ""))
    raise InputError(f"{cell!r:.60} is not a finite number")


def read_columns(text: str, columns: Sequence[str], decimal: str | None = None) -> Floats:
    """A matrix with one column for each name."""
    separator, (start, header) = _header(text, columns)
    positions = [_position(header, name) for name in columns]
    rows = []
    for line, cells in _rows(text, separator):
        if line > start:
            if any(cells[len(header) :]):
                raise InputError(f"row {line} has {len(cells)} cells, the header {len(header)}")
            if _key(next(filter(None, cells))).rstrip(":") in _SUMMARIES:
                raise InputError(f"row {line} is labelled as a total, which is not data; remove it")
            rows.append((line, [cells[i] if i < len(cells) else "" for i in positions]))
    if not rows:
        raise InputError(f"there are no rows below the header in row {start}")
    mark = decimal or _decimal_mark(rows, separator)
    values = []
    for line, cells in rows:
        for name, cell in zip(columns, cells, strict=True):
            try:
                values.append(_number(cell, mark, decimal is not None))
            except InputError as error:
                raise InputError(f"row {line}, column {name!r}: {error}") from None
    return np.array(values).reshape(len(rows), len(columns))
