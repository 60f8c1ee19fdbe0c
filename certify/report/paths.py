"""Simulated paths as a page of figures."""

from __future__ import annotations

import numpy as np

from certify.case.case import Case
from certify.core import Floats
from certify.report.figures import png
from certify.report.outputs import Document
from certify.report.text import escape, image
from certify.results import Curve, Plot

PAGE = "paths.md"
_COORDINATES = 8


def render(case: Case, paths: Floats) -> Document:
    """A figure for each of the first coordinates of paths[step, coordinate, path]."""
    length, dimension, count = paths.shape
    n = np.arange(length, dtype=np.float64)
    shown = f" The first {_COORDINATES} coordinates are shown." if dimension > _COORDINATES else ""
    blocks = [
        f"# {escape(case.title)}",
        f"{count} simulated paths of {length - 1:,} steps, with seed {case.settings.seed}.{shown}",
    ]
    files = {}
    for i, axis in enumerate(case.chain.axes[:_COORDINATES]):
        curves = tuple(Curve("", n, path) for path in paths[:, i].T)
        plot = Plot(f"paths-{i + 1}.png", f"paths of {axis.name}.", "step", axis.name, curves)
        files[plot.name] = png(plot)
        blocks.append(image(plot.caption, plot.name))
    return Document(PAGE, "\n\n".join(blocks) + "\n", files)
