"""The density beside a histogram of simulated states, and its bracket."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from certify.core import Floats
from certify.core.interval import Box
from certify.questions.pictures import ON_A_LINE, Function, picture, slice_states
from certify.results import Curve, Plot
from certify.results.labels import DENSITY
from certify.simulation.frame import Frame

_ESTIMATE = "learned density (estimate)"
_SIMULATED = "histogram (estimate)"
_BINS, _BINS_IN_A_PLANE = 50, 21  # along an axis; with more, too few states would fall in each
# The sample holds the paths side by side, and this divides their number. So every so many states
# make a group of whole paths, and the groups' spread gives an error that allows for correlation.
_GROUPS = 16


def _histogram(frame: Frame, sample: Floats, bins: int) -> tuple[list[Floats], Floats]:
    """The edges along each axis, and the density of the whole sample in each bin."""
    edges = frame.lines(bins + 1)
    volumes = functools.reduce(np.multiply.outer, map(np.diff, edges))
    return edges, np.histogramdd(sample.T, edges)[0] / volumes / sample.shape[1]


def plots(
    frame: Frame,
    function: Function,
    sample: Floats,
    source: str,
    enclose: Callable[[Floats], Box] | None = None,
) -> tuple[Plot, ...]:
    """`source` says what was simulated, and `enclose` gives the certified bracket."""
    functions, count = {_ESTIMATE: function}, ON_A_LINE if frame.d == 1 else _BINS_IN_A_PLANE
    extra: tuple[Curve, ...] = ()
    caption = "The stationary density"
    if frame.d <= 2:
        caption += f", beside a histogram of {sample.shape[1]:,} states from {source}"
        edges, heights = _histogram(frame, sample, _BINS if frame.d == 1 else count)
    if frame.d == 1:
        groups = [_histogram(frame, sample[:, k::_GROUPS], _BINS)[1] for k in range(_GROUPS)]
        error = np.std(groups, axis=0) / np.sqrt(_GROUPS - 1)
        middles = (edges[0][1:] + edges[0][:-1]) / 2
        extra = (Curve(_SIMULATED, middles, heights, "points", error=error),)
    elif frame.d == 2:
        functions[_SIMULATED] = lambda x: heights[
            tuple(np.searchsorted(line[1:-1], row) for line, row in zip(edges, x, strict=True))
        ]
    further: tuple[Plot, ...] = ()
    if enclose:
        lines, x = slice_states(frame, count)
        bracket = enclose(x)
        if frame.d == 1:
            extra = (
                Curve("certified bracket", lines[0], bracket.low, "band", bracket.high),
                *extra,
            )
        else:
            ends = {
                "certified lower end": lambda _: bracket.low,
                "certified upper end": lambda _: bracket.high,
            }
            title = "The certified bracket on the density, at the points of a grid."
            further = (picture("bracket", title, DENSITY, frame, ends, count=count),)
    return (picture("density", caption + ".", DENSITY, frame, functions, extra, count), *further)
