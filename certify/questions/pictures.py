"""Functions of the state as plots: a curve in one dimension, and a slice in more."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from certify.core import Floats, InputError, runtime
from certify.results import Curve, Plot, Surface, left_out
from certify.results.labels import Formula
from certify.simulation.frame import Frame, grid

Function = Callable[[Floats], Floats]
ON_A_LINE, _IN_A_PLANE = 201, 41  # states along an axis: enough for a picture to look smooth
_SHARE = 0.3  # of the time until the stop, for one call of `guarded`


def guarded(name: str, compute: Callable[[], Plot | tuple[Plot, ...]]) -> tuple[Plot, ...]:
    """The plots that `compute` returns or, if it fails or takes too long, a note in their place.

    Bad input that it comes upon, such as a step out of the domain, is still refused.
    """
    try:
        with runtime.share_of_stop(_SHARE):
            found = compute()
    except InputError:
        raise
    except Exception as error:
        return (left_out(name, error),)
    return found if isinstance(found, tuple) else (found,)


def slice_states(frame: Frame, count: int | None = None) -> tuple[list[Floats], Floats]:
    """Lines along the first two axes, and the states of their grid through the frame's centre."""
    lines = frame.lines(count or (ON_A_LINE if frame.d == 1 else _IN_A_PLANE))[:2]
    rest = frame.snap(frame.centre[:, None])[2:]
    return lines, grid([*lines, *rest])


def picture(
    name: str,
    caption: str,
    label: str,
    frame: Frame,
    functions: Mapping[str, Function],
    extra: tuple[Curve, ...] = (),
    count: int | None = None,
) -> Plot:
    """`label` is a formula of our own. `extra` curves are drawn in one dimension only."""
    label = Formula(label) if label and not isinstance(label, Formula) else label
    lines, x = slice_states(frame, count)
    names = [axis.name for axis in frame.axes]
    if frame.d == 1:
        curves = tuple(Curve(key, lines[0], f(x)) for key, f in functions.items())
        return Plot(name, caption, names[0], label, (*extra, *curves))
    if frame.d > 2:
        caption += " The other coordinates are held at typical values."
    shape = [len(line) for line in lines]
    surfaces = tuple(
        Surface(key, lines[0], lines[1], np.reshape(f(x), shape)) for key, f in functions.items()
    )
    return Plot(name, caption, names[0], names[1], surfaces=surfaces, colour_label=label)
