"""A figure in a Markdown page: its image, its data, and the text that shows them."""

from __future__ import annotations

from certify.report import sheets
from certify.report.text import image
from certify.results import Plot
from certify.results.plots import ERRORS_SHOWN


def _has_sheet(plot: Plot) -> bool:
    return sheets.points(plot) <= sheets.MOST_POINTS


def files(plot: Plot, stem: str) -> dict[str, bytes]:
    from certify.report import figures  # it loads matplotlib

    data = {f"{stem}.csv": sheets.sheet(plot)} if _has_sheet(plot) else {}
    return {f"{stem}.png": figures.png(plot), **data}


def markdown(plot: Plot, stem: str) -> str:
    caption = plot.caption
    if any(curve.error is not None for curve in plot.curves):
        caption += f" Estimates are shown with {ERRORS_SHOWN} standard errors on each side."
    data = f"Data: [{stem}.csv]({stem}.csv)."
    if not _has_sheet(plot):
        data = f"It has over {sheets.MOST_POINTS:,} points, so its data are not written."
    return f"{image(caption, f'{stem}.png')} {data}"
