"""Named columns of numbers from CSV text. The names identify the header row and the separator."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from itertools import chain, islice

from certify.case.limits import ARRAY_SIZE
from certify.case.numerals import BadCell, has_decimal_comma, read_numbers
from certify.case.rows import Sheet
from certify.case.summaries import Summaries
from certify.core import Floats, InputError

_CELLS_AT_ONCE = 500  # as separate strings; the others are kept as one text, which is far smaller


def read_columns(
    text: str,
    columns: Sequence[str],
    decimal: str | None = None,
    *,
    others: bool = False,
    expect_commas: bool = False,
    check_summaries: bool = True,
    room: int = ARRAY_SIZE,
) -> Floats:
    """A matrix with one column for each name, and at most `room` numbers.

    With `others`, it has every column but those, in the order of the file.
    `expect_commas` says that the file is known to have decimal commas in other columns.
    """
    sheet = Sheet(text, columns, others)
    columns = [sheet.header.names[i] for i in sheet.positions] if others else columns
    most_rows = room // len(columns)
    if text.count("\n") + text.count("\r") > most_rows and sheet.has_more_rows_than(most_rows):
        raise InputError(
            f"there are more than {most_rows:,} rows, which takes the data past the limit of "
            f"{ARRAY_SIZE:,} numbers"
        )
    expect_commas = expect_commas or sheet.header.separator == ";"
    names = dict(zip(sheet.positions, columns, strict=True))  # a repeated column is read once
    row_numbers, wanted, summaries = array("L"), [], Summaries()
    remaining = sheet.rows()
    while batch := list(islice(remaining, _CELLS_AT_ONCE // len(sheet.header.names) + 1)):
        numbers, rows = zip(*batch, strict=True)
        row_numbers.extend(numbers)
        wanted.append("\n".join([cells[i].strip() for cells in rows for i in names]))
        every_cell = "\n".join(chain.from_iterable(rows))
        expect_commas = expect_commas or has_decimal_comma(every_cell)
        summaries.add(rows, every_cell)
    if not wanted:
        raise InputError(f"there are no rows below the header in row {sheet.header.first}")
    try:
        values = read_numbers("\n".join(wanted), decimal, expect_commas).reshape(-1, len(names))
    except BadCell as error:
        row, column = divmod(error.index, len(names))
        name = list(names.values())[column]
        raise InputError(f"row {row_numbers[row]}, column {name!r}: {error}") from None
    if check_summaries and (index := summaries.first(values)) is not None:
        raise InputError(
            f"row {row_numbers[index]} looks like a total, an average or another summary of the "
            "data. Remove it, or add check_summaries = false if every row is data"
        )
    place = {position: i for i, position in enumerate(names)}
    return values.take([place[position] for position in sheet.positions], axis=1)
