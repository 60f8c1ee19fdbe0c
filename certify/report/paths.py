"""Simulated paths as a page of figures."""

from __future__ import annotations

import numpy as np

from certify.case.case import Case
from certify.core import Floats
from certify.report import exhibits
from certify.report.outputs import Document
from certify.report.text import escape
from certify.results import Curve, Plot, labels

PAGE = "paths.md"
_COORDINATES = 8


def _staircase(times: Floats, path: Floats) -> Curve:
    """A path that holds each value until the next jump."""
    return Curve("", times.repeat(2)[1:], path.repeat(2)[:-1])


def render(case: Case, paths: Floats, times: Floats | None = None) -> Document:
    """A figure for each of the first coordinates of paths[step, coordinate, path]. In
    continuous time, times[step, path] is when each state is reached."""
    length, dimension, count = paths.shape
    n = np.arange(length, dtype=np.float64)
    shown = f" The first {_COORDINATES} coordinates are shown." if dimension > _COORDINATES else ""
    blocks = [
        f"# {escape(case.title)}",
        f"{count} simulated paths of {length - 1:,} steps, with seed {case.settings.seed}.{shown}",
    ]
    files: dict[str, bytes] = {}
    for i, axis in enumerate(case.chain.axes[:_COORDINATES]):
        if times is None:
            curves = tuple(Curve("", n, path) for path in paths[:, i].T)
        else:
            curves = tuple(map(_staircase, times.T, paths[:, i].T))
        unit = labels.time(times is not None)
        plot = Plot(f"paths-{i + 1}", f"Simulated paths of {axis.name}.", unit, axis.name, curves)
        files |= exhibits.files(plot, plot.name)
        blocks.append(exhibits.markdown(plot, plot.name))
    return Document(PAGE, "\n\n".join(blocks) + "\n", files)
