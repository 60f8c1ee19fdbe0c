"""The data of a `Plot` as CSV."""

from __future__ import annotations

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from certify.report.text import spreadsheet_cell
from certify.results import Curve, Plot

MOST_POINTS = 250_000  # more would take longer to write than to simulate, and fill a spreadsheet


def points(plot: Plot) -> int:
    return sum(len(c.x) for c in plot.curves) + sum(s.values.size for s in plot.surfaces)


def sheet(plot: Plot) -> bytes:
    """One row a point, with its numbers in full. A point that has no value is left out."""
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerows(
        _surfaces(plot) if plot.surfaces else _curves(plot)
    )
    return stream.getvalue().encode()


def _cells(values: Iterable[float]) -> list[str]:
    return ["" if math.isnan(value) else repr(value) for value in values]


def _columns(curve: Curve) -> dict[str, Sequence[float]]:
    """An estimate and the ends of a bracket never share a column."""
    columns = {"value": curve.y, "standard error": curve.error}
    if curve.style == "band":
        columns = {"lower": curve.y, "upper": curve.upper}
    return {k: np.asarray(v, dtype=float).tolist() for k, v in columns.items() if v is not None}


def _curves(plot: Plot) -> Iterator[list[str]]:
    tables = list(map(_columns, plot.curves))
    keys = [k for k in ("value", "standard error", "lower", "upper") if any(k in t for t in tables)]
    header = ["series", plot.x_label, *(plot.y_label if k == "value" else k for k in keys)]
    yield list(map(spreadsheet_cell, header))
    for index, (curve, table) in enumerate(zip(plot.curves, tables, strict=True), 1):
        name, x = spreadsheet_cell(curve.label or str(index)), np.asarray(curve.x, dtype=float)
        columns = [_cells(table[key]) if key in table else [""] * len(x) for key in keys]
        for place, *cells in zip(_cells(x.tolist()), *columns, strict=True):
            if place and any(cells):
                yield [name, place, *cells]


def _surfaces(plot: Plot) -> Iterator[list[str]]:
    yield list(map(spreadsheet_cell, ["series", plot.x_label, plot.y_label, plot.colour_label]))
    for surface in plot.surfaces:
        name, ys = spreadsheet_cell(surface.label), _cells(surface.y.tolist())
        for x, row in zip(_cells(surface.x.tolist()), surface.values.tolist(), strict=True):
            yield from ([name, x, y, cell] for y, cell in zip(ys, _cells(row), strict=True) if cell)
