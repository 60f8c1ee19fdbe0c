"""Draw a `Plot` as a PNG.

The margins are fixed, since a layout engine would draw every figure twice.
"""

from __future__ import annotations

import io
import math
import threading
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator

from certify.core import Floats
from certify.report.text import line
from certify.results import Curve, Plot
from certify.results.labels import Formula
from certify.results.plots import ERRORS_SHOWN

_STYLE = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 6),
    "axes.formatter.useoffset": False,
    "axes.titlesize": 9,
    "axes.titley": 1.0,
    "grid.color": "0.92",
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
}
_FORMATS: dict[str, dict[str, Any]] = {
    "line": {},
    "stairs": {"drawstyle": "steps-post"},
    "points": {"marker": "o", "linestyle": "none"},
    "level": {"color": "0.35", "linestyle": ":", "linewidth": 1.2},
    "mark": {"color": "black", "marker": "D", "linestyle": "none", "markersize": 5},
}
_DASHES = ((4, 2), (7, 2), (2, 3))
# In inches: the margins, a row of the legend, and the axes of curves and of a surface.
_LEFT, _BOTTOM, _RIGHT, _TOP, _ROW = 0.95, 0.55, 0.3, 0.3, 0.19
_CURVES, _PANEL, _BAR = (5.4, 3.0), (2.7, 2.7), 0.15
_LEGEND_LETTERS, _HANDLE_LETTERS, _LONGEST_LABEL = 96, 8, 80
_FEW = 12  # points that are too few to read as a band
_FEW_DECADES = 2  # a logarithmic axis that spans no more needs its minor ticks
_lock = threading.Lock()  # matplotlib's style is global


def png(plot: Plot) -> bytes:
    with _lock, style.context(["default", _STYLE]):
        figure = Figure(dpi=100)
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


def _plain(label: str) -> str:
    text = line(label)
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 3]}..."


def _text(label: str) -> dict[str, Any]:
    """The properties of a text. Only a `Formula` is parsed."""
    if isinstance(label, Formula):
        return {"text": label.mathtext, "parse_math": True}
    return {"text": _plain(label), "parse_math": False}


def _axes(figure: Figure, left: float, size: tuple[float, float]) -> Axes:
    width, height = figure.get_size_inches()
    return figure.add_axes((left / width, _BOTTOM / height, size[0] / width, size[1] / height))


def _label(axes: Axes, plot: Plot, size: tuple[float, float]) -> None:
    axes.xaxis.label.set(**_text(plot.x_label))
    axes.yaxis.label.set(**_text(plot.y_label))
    axes.xaxis.set_label_coords(0.5, -0.3 / size[1])
    axes.yaxis.set_label_coords(-0.7 / size[0], 0.5)


def _whole(*lines: Floats) -> bool:
    return all(bool((values == np.round(values)).all()) for values in lines)


def _curves(figure: Figure, plot: Plot) -> None:
    names = [_plain(curve.label) for curve in plot.curves if curve.label]
    longest = max(map(len, names), default=0)
    columns = max(1, min(4, _LEGEND_LETTERS // (longest + _HANDLE_LETTERS)))
    top = _TOP + _ROW * math.ceil(len(names) / columns)
    figure.set_size_inches(_LEFT + _CURVES[0] + _RIGHT, _BOTTOM + _CURVES[1] + top)
    axes = _axes(figure, _LEFT, _CURVES)
    logarithmic = plot.logarithmic and any((np.asarray(c.y) > 0).any() for c in plot.curves)
    drawn = [_curve(axes, curve, index, logarithmic) for index, curve in enumerate(plot.curves)]
    if logarithmic:
        _logarithmic(axes, plot)
    if plot.stretched:
        first = min(curve.x[curve.x > 0].min(initial=math.inf) for curve in plot.curves)
        axes.set_xscale("symlog", linthresh=10.0 ** math.ceil(math.log10(first)), linscale=0.5)
        axes.set_xlim(left=0)
        axes.xaxis.set_major_formatter("{x:g}")
    elif _whole(*(curve.x for curve in plot.curves)):
        axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    axes.set_axisbelow(True)
    axes.grid()
    _label(axes, plot, _CURVES)
    if names:
        handles = [handle for handle, curve in zip(drawn, plot.curves, strict=True) if curve.label]
        figure.legend(handles, names, loc="upper center", ncols=columns)


def _logarithmic(axes: Axes, plot: Plot) -> None:
    """The axis spans the curves, down to the floor. Bands of error may run off it."""
    ends = [y for curve in plot.curves for y in (curve.y, curve.upper) if y is not None]
    values = _drawable(np.concatenate(ends), True)
    axes.set_yscale("log")
    if np.isfinite(values).any():
        low, high = max(np.nanmin(values), plot.floor, 1e-200), np.nanmax(values)
        room = max((math.log(high) - math.log(low)) / 20, 0.1)
        axes.set_ylim(low / math.exp(room), high * math.exp(room))
    axes.yaxis.set_major_formatter("{x:g}")
    if np.ptp(np.log10(axes.get_ylim())) > _FEW_DECADES:
        axes.minorticks_off()  # each tick is costly to draw
    else:
        axes.yaxis.set_minor_formatter(_MinorLabels())


def _curve(axes: Axes, curve: Curve, index: int, logarithmic: bool) -> Artist:
    x, y = _drawable(curve.x, False), _drawable(curve.y, logarithmic)
    colour = f"C{index}"
    if curve.style == "band":
        upper = y if curve.upper is None else _drawable(curve.upper, logarithmic)
        if len(x) <= _FEW:  # nothing is claimed between them
            axes.plot(x, y, "_", x, upper, "_", color=colour, markersize=12)
            return axes.vlines(x, y, upper, color=colour, alpha=0.5, linewidth=6)
        return axes.fill_between(x, y, upper, color=colour, alpha=0.3, linewidth=3)
    if curve.error is not None:
        reach = ERRORS_SHOWN * _drawable(curve.error, False)
        low = np.maximum(y - reach, y * 1e-30) if logarithmic else y - reach
        if curve.style == "points":
            axes.vlines(x, low, y + reach, color=colour, linewidth=1)
        else:
            axes.fill_between(x, low, y + reach, color=colour, alpha=0.2, linewidth=0)
    if curve.style == "dashed":  # of unequal lengths, so that curves which coincide both show
        return axes.plot(x, y, color=colour, dashes=_DASHES[index % len(_DASHES)])[0]
    properties: dict[str, Any] = {"color": colour, **_FORMATS[curve.style]}
    return axes.plot(x, y, **properties)[0]


def _surfaces(figure: Figure, plot: Plot) -> None:
    pitch = _LEFT + _PANEL[0]
    right = pitch * len(plot.surfaces)
    figure.set_size_inches(right + _RIGHT + _BAR + _LEFT, _BOTTOM + _PANEL[1] + _TOP + _ROW)
    layers = [_drawable(surface.values, plot.logarithmic) for surface in plot.surfaces]
    seen = np.concatenate([layer[np.isfinite(layer)] for layer in layers])
    low, high = (seen.min(), seen.max()) if seen.size else (1.0, 1.0)
    logarithmic = plot.logarithmic and high > 10 * low
    norm = LogNorm(low, high) if logarithmic else Normalize(low, high)
    for k, (surface, layer) in enumerate(zip(plot.surfaces, layers, strict=True)):
        axes = _axes(figure, _LEFT + k * pitch, _PANEL)
        mesh = axes.pcolormesh(surface.x, surface.y, layer.T, norm=norm, shading="nearest")
        for axis, values in ((axes.xaxis, surface.x), (axes.yaxis, surface.y)):
            ticks = MaxNLocator(5, steps=[1, 2, 5, 10], integer=_whole(values), min_n_ticks=1)
            axis.set_major_locator(ticks)
        axes.set_title(_plain(surface.label))
        _label(axes, plot, _PANEL)
        axes.yaxis.set_label_coords(-0.55 / _PANEL[0], 0.5)
    scale = _axes(figure, right + _RIGHT, (_BAR, _PANEL[1]))
    figure.colorbar(mesh, cax=scale, format="{x:g}" if logarithmic else None).minorticks_off()
    scale.yaxis.label.set(**_text(plot.colour_label))


class _MinorLabels(LogFormatter):
    """Plain labels for the minor ticks of a logarithmic axis that spans little."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""
