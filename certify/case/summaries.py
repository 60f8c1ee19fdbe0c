"""Finding a row that is not data, but a sum or an average of the other rows.

There are three signs: a label such as "Total", a layout unlike that of the rows above, and numbers
that equal the sum or the mean. Data can show any one of them, as in a film called "Total Recall" or
the column 1, 2, 3. So a row is refused for two signs, or for one that leaves no real doubt.
"""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal

import numpy as np

from certify.case.numerals import is_numeric
from certify.core import Floats

_TOTALS = (
    "total totals subtotal subtotals sum sums summe gesamt gesamtsumme gesamtergebnis insgesamt "
    "zwischensumme totale totales totaux somme somma suma soma summa totaal totalt razem итого "
    "всего 合计 合計 总计"
)
_STATISTICS = (
    "average averages avg mean means overall all mittelwert mittel durchschnitt moyenne media "
    "média promedio gemiddelde medel średnia среднее 平均 平均值 "
    "median min minimum max maximum sd std stdev variance count"
)
_WORDS = frozenset(f"{_TOTALS} {_STATISTICS}".split())
_WORD = re.compile(r"[^\W\d_]+")
_REMARK = re.compile(r"\(.*\)|\bgrand\b")

_FOOTER_ROWS = 8  # the last rows, which are examined with or without a label
_LAYOUT_ROWS = 50  # the last rows, which show the layout of the data
_ROWS_FOR_A_WORD = 100  # the first rows with each word that are examined
_LEAST_ROWS = 3  # that a row with no other sign must summarise
_COINCIDENCE = 0.002  # a match that data would give less often than this is no accident
_FINE = 0.25  # rounding below this share of the standard deviation is not coarse
_ROUNDING = 1e-9  # the relative error allowed in a spreadsheet's arithmetic


def _words(text: str) -> frozenset[str]:
    return _WORDS.intersection(_WORD.findall(text.casefold()))


def _bare(cell: str) -> str:
    """The label without remarks: "total" for "Grand total (n=4):"."""
    return _REMARK.sub("", cell.casefold()).strip(" \t:.=*")


def _last_place(value: float) -> float:
    """The place of the last digit that is not zero: 0.01 for 7.25, and 100 for 300."""
    return 10.0 ** int(Decimal(str(value)).normalize().as_tuple().exponent)


def _rounds_to(statistic: float, value: float) -> bool:
    return abs(statistic - value) <= min(_last_place(value), 1) / 2 + _ROUNDING * abs(value)


def _is_sum(value: float, others: Floats) -> bool:
    return int(np.count_nonzero(others)) > 1 and _rounds_to(others.sum(), value)


def _is_mean(value: float, others: Floats) -> bool:
    return len(others) > 1 and bool(np.ptp(others)) and _rounds_to(others.mean(), value)


def _is_close_mean(value: float, others: Floats) -> bool:
    """The mean, exactly or to enough digits that an ordinary value would differ from it."""
    return _is_mean(value, others) and (
        math.isclose(others.mean(), value, rel_tol=_ROUNDING)
        or min(_last_place(value), 1) < _FINE * others.std()
    )


def _matches(row: Floats, others: Floats, label: str = "") -> bool:
    """Whether some number of the row is the sum or the mean of its column.

    Under a label that says nothing else, the whole row may be means that are coarsely rounded.
    """
    columns = list(zip(row, others.T, strict=True))
    if any(_is_sum(*column) or _is_close_mean(*column) for column in columns):
        return True
    return _bare(label) in _WORDS and all(_is_mean(*column) for column in columns)


def _chance(value: float, others: Floats) -> float | None:
    """Roughly how often data would match so well by accident, or None if there is no match."""
    if _is_sum(value, others):
        exact = math.isclose(others.sum(), value, rel_tol=_ROUNDING)
        enough = np.count_nonzero(others) >= _LEAST_ROWS
        if exact and enough and abs(value) > np.abs(others).max():
            return 0.0
    elif not _is_mean(value, others):
        return None if np.ptp(others) else 1.0
    if value in others or not np.ptp(others):
        return 1.0
    if value % 1 and not (others % 1).any():  # a fraction among whole numbers
        return 0.0
    return min(float(_last_place(value) / (others.std() * math.sqrt(math.tau))), 1.0)


def _evident(row: Floats, others: Floats) -> bool:
    """Whether the numbers alone show that the row is a summary."""
    if len(others) < _LEAST_ROWS:
        return False
    chance = 1.0
    for value, column in zip(row, others.T, strict=True):
        if (factor := _chance(value, column)) is None:
            return False
        chance *= factor
    return chance < _COINCIDENCE


def _stands_out(cells: list[str], above: list[list[str]]) -> bool:
    """Whether a cell is empty where all those above are filled, or text where they are numbers."""
    for cell, *column in zip(cells, *above, strict=True):
        usual = is_numeric if cell.strip() else str.strip
        if column and not usual(cell) and all(map(usual, column)):
            return True
    return False


class Summaries:
    """Keeps the few rows of a table that could be summaries, by their index among the rows."""

    def __init__(self) -> None:
        self._count = 0
        self._last: list[list[str]] = []
        self._labelled: dict[int, list[str]] = {}
        self._seen: Counter[str] = Counter()

    def add(self, rows: Sequence[list[str]], text: str) -> None:
        """Take the next rows. `text` holds all their cells."""
        if wanted := {word for word in _words(text) if self._seen[word] < _ROWS_FOR_A_WORD}:
            for index, cells in enumerate(rows, self._count):
                for word in wanted & _words(" ".join(cells)):
                    self._seen[word] += 1
                    if self._seen[word] <= _ROWS_FOR_A_WORD:
                        self._labelled[index] = cells
        self._count += len(rows)
        self._last = [*self._last, *rows[-_LAYOUT_ROWS:]][-_LAYOUT_ROWS:]

    def first(self, values: Floats) -> int | None:
        """The index of a row that is a summary, given the numbers of all the rows."""
        with np.errstate(all="ignore"):
            return min([*self._by_label(values), *self._at_the_foot(values)], default=None)

    def _by_label(self, values: Floats) -> Iterator[int]:
        footer = dict(enumerate(self._last, self._count - len(self._last)))
        places = defaultdict(list)
        for index, cells in sorted((self._labelled | footer).items()):
            if _bare(next(filter(str.strip, cells), "")) in _TOTALS.split():
                yield index
            for label in set(filter(_words, cells)):
                places[label].append(index)
        # A label that recurs may be a category, such as the rating "Average". It marks summaries
        # only if each of its rows sums up those since the last.
        for label, indices in places.items():
            blocks = zip([-1, *indices], indices, strict=False)
            if all(_matches(values[end], values[start + 1 : end], label) for start, end in blocks):
                yield indices[0]
            elif indices == [0] and _matches(values[0], values[1:], label):
                yield 0
            elif indices == [self._count - 1] and _bare(label) in _TOTALS.split():
                yield indices[0]

    def _at_the_foot(self, values: Floats) -> Iterator[int]:
        for back in range(1, min(_FOOTER_ROWS, self._count) + 1):
            cells, above = self._last[-back], values[:-back]
            if _stands_out(cells, self._last[:-back]):
                labelled = any(_bare(cell) in _WORDS for cell in cells)
                if labelled or _matches(values[-back], above):
                    yield len(above)
        if _evident(values[-1], values[:-1]):
            yield self._count - 1
        # A sum and a mean may follow one another, and neither includes the other.
        pair, above = values[-2:], values[:-2]
        if all(_matches(row, above) for row in pair) and any(_evident(row, above) for row in pair):
            yield len(above)
