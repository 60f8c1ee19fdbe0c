"""Draw a `Plot` as a PNG."""

from __future__ import annotations

import io
import threading

import numpy as np
from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from certify.core import Floats
from certify.report.text import line
from certify.results import Curve, Plot

_STYLE = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 6),
    "axes.formatter.useoffset": False,
    "grid.color": "0.92",
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
}
_FORMATS = {"line": "-", "points": "o"}
_DASHES = ((4, 2), (7, 2), (2, 3))
_lock = threading.Lock()  # matplotlib's style is global


def png(plot: Plot) -> bytes:
    with _lock, style.context(["default", _STYLE]):
        figure = Figure(dpi=100, layout="constrained")
        if plot.surfaces:
            _surfaces(figure, plot)
        else:
            _curves(figure, plot)
        stream = io.BytesIO()
        figure.savefig(stream, format="png", metadata={"Software": None})
    return stream.getvalue()


def _drawable(values: Floats, logarithmic: bool) -> Floats:
    """The values, with NaN for those that the scale cannot show."""
    array = np.asarray(values, dtype=np.float64)
    return np.where((np.abs(array) < 1e200) & ((array > 0) | (not logarithmic)), array, np.nan)


def _label(axes: Axes, plot: Plot) -> None:
    axes.set_xlabel(line(plot.x_label))
    axes.set_ylabel(line(plot.y_label))


def _curves(figure: Figure, plot: Plot) -> None:
    figure.set_size_inches(6.4, 3.8)
    axes = figure.add_subplot(axisbelow=True)
    logarithmic = plot.logarithmic and any((np.asarray(c.y) > 0).any() for c in plot.curves)
    drawn = [
        (_curve(axes, curve, index, logarithmic), line(curve.label))
        for index, curve in enumerate(plot.curves)
    ]
    if logarithmic:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(_MinorLabels())
    axes.grid()
    _label(axes, plot)
    if named := [(handle, label) for handle, label in drawn if label]:
        handles, labels = zip(*named, strict=True)
        columns = max(1, min(4, 85 // (max(map(len, labels)) + 8)))
        figure.legend(handles, labels, loc="outside upper center", ncols=columns)


def _curve(axes: Axes, curve: Curve, index: int, logarithmic: bool) -> Artist:
    x, y = _drawable(curve.x, False), _drawable(curve.y, logarithmic)
    colour = f"C{index}"
    if curve.style == "dashed":  # of unequal lengths, so that curves which coincide both show
        return axes.plot(x, y, color=colour, dashes=_DASHES[index % len(_DASHES)])[0]
    if curve.style != "band":
        return axes.plot(x, y, _FORMATS[curve.style], color=colour)[0]
    upper = y if curve.upper is None else _drawable(curve.upper, logarithmic)
    if len(x) <= 12:  # too few to read as a band, and nothing is claimed between them
        axes.plot(x, y, "_", x, upper, "_", color=colour, markersize=12)
        return axes.vlines(x, y, upper, color=colour, alpha=0.5, linewidth=6)
    return axes.fill_between(x, y, upper, color=colour, alpha=0.3)


def _surfaces(figure: Figure, plot: Plot) -> None:
    count = len(plot.surfaces)
    figure.set_size_inches(1.4 + 3.4 * count, 3.6)
    layers = [_drawable(surface.values, plot.logarithmic) for surface in plot.surfaces]
    seen = np.concatenate([layer[np.isfinite(layer)] for layer in layers])
    low, high = (seen.min(), seen.max()) if seen.size else (1.0, 1.0)
    logarithmic = plot.logarithmic and high > 10 * low
    norm = LogNorm(low, high) if logarithmic else Normalize(low, high)
    panels = list(figure.subplots(1, count, squeeze=False)[0])
    for axes, surface, layer in zip(panels, plot.surfaces, layers, strict=True):
        mesh = axes.pcolormesh(surface.x, surface.y, layer.T, norm=norm, shading="nearest")
        axes.set_title(line(surface.label))
        _label(axes, plot)
    bar = figure.colorbar(mesh, ax=panels, format="{x:g}" if logarithmic else None)
    bar.minorticks_off()


class _MinorLabels(LogFormatter):
    """Plain labels for the minor ticks of a logarithmic axis that spans little."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""
