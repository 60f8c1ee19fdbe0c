"""Cells to numbers, with a decimal point or a decimal comma.

The functions take many cells as one text with a cell on each line, so that millions of them cost
little time and memory.
"""

from __future__ import annotations

import re

import numpy as np

from certify.core import Floats

_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"})
_OTHER = {".": ",", ",": "."}
_SHOWN = 60  # characters of a cell in a message

# A number with a comma, perhaps between a currency sign and a short unit.
_WITH_COMMA = re.compile(r"^[^\w,\n]*+[\d. ]*+,\d++(?:[eE][+-]?\d+)? *+[^\d\s,]{0,3}\s*?$", re.M)
_NUMERIC = re.compile(r"[^\w.,]*+[.,]?\d[\d.,' ]*+(?:[eE][+-]?\d+)?\W*")


class BadCell(Exception):
    """`index` counts the cells above the one that cannot be read."""

    def __init__(self, index: int, reason: str) -> None:
        super().__init__(reason)
        self.index = index


def is_numeric(cell: str) -> bool:
    """Whether the cell looks like a number, under any convention."""
    return _NUMERIC.fullmatch(cell.strip()) is not None


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in _MISSING


def has_decimal_comma(cells: str) -> bool:
    return "," in cells and _WITH_COMMA.search(cells) is not None


def _grouped(separator: str) -> str:
    """The pattern of digits in groups of three, as in 1,234,567."""
    return rf"[1-9][0-9]{{0,2}}(?:[{separator}][0-9]{{3}})+"


def _number(mark: str, thousands: bool) -> str:
    """The pattern of a number with this decimal mark."""
    whole = f"(?:[0-9]++|{_grouped(_OTHER[mark])})" if thousands else "[0-9]++"
    return rf"[+-]?(?:{whole}(?:[{mark}][0-9]*+)?|[{mark}][0-9]++)(?:[eE][+-]?[0-9]++)?"


def _index(found: re.Match[str]) -> int:
    return found.string.count("\n", 0, found.start())


def _decimal_mark(cells: str, expect_commas: bool) -> str:
    """The mark of the first number that can be read in only one way."""
    if "," not in cells and not (expect_commas and "." in cells):
        return "."
    either_way = f"[+-]?(?:{_grouped('.')}|{_grouped(',')})$"
    if clear := re.search(f"^(?!{either_way}).*([.,])", cells, re.M):
        return clear[1]
    doubtful = re.search("^.*[.,].*", cells, re.M)
    assert doubtful is not None
    raise BadCell(
        _index(doubtful),
        f"{doubtful[0]!r:.{_SHOWN}} may have a decimal mark or a thousands separator; "
        'give the decimal mark with decimal = "." or decimal = ","',
    )


def _fault(cell: str, mark: str) -> str:
    """Why the cell is not a number."""
    shown = f"{cell!r:.{_SHOWN}}"
    if is_missing(cell):
        return "the value is missing" + (f" ({shown})" if cell else "")
    if re.fullmatch(_number(mark, thousands=True), cell):
        return f'if {shown} has a thousands separator, add decimal = "{mark}"'
    if _OTHER[mark] in cell:
        return f"{shown} is not a number with the decimal mark {mark!r}"
    return f"{shown} is not a finite number"


def read_numbers(cells: str, decimal: str | None, expect_commas: bool) -> Floats:
    """Thousands separators are accepted only where `decimal` states the decimal mark.

    `expect_commas` says that the rest of the file suggests decimal commas. Then 1.234 is in doubt.
    """
    cells = cells.replace("\N{MINUS SIGN}", "-")
    mark = decimal or _decimal_mark(cells, expect_commas)
    if bad := re.search(f"^(?!{_number(mark, decimal is not None)}$).*", cells, re.M):
        raise BadCell(_index(bad), _fault(bad[0], mark))
    values = np.fromstring(cells.replace(_OTHER[mark], "").replace(mark, "."), sep="\n")
    if np.isinf(values).any():
        raise BadCell(int(np.isinf(values).argmax()), "this is too large, so not a finite number")
    return values
