"""Keeps starts and training states off an end that is never reached, if the model fails there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from certify.case.opaque import Opaque
from certify.core import Floats, LimitReached, NotCertified
from certify.core.graph import Node
from certify.core.interval import Box
from certify.core.model import Chain, End, finite_ends, premises, unreached
from certify.core.tape import Program
from certify.simulation.frame import LARGEST_WITNESS, Frame
from certify.simulation.tuning import BESIDE_END

_STATES_TRIED = 32  # on each end
_FINEST = 1e-3  # share of a frame, within which its resolution stops rising toward an open end


def _open_ends(chain: Chain, terms: Sequence[Node], x: Floats) -> list[End]:
    """The ends that are never reached, on which the model is undefined at one of the states."""
    ends = finite_ends(chain)
    touched = {end: on for end in ends if (on := x[end.axis] == end.value).any()}
    if not touched or isinstance(chain, Opaque) or chain.step is None:
        return []
    support = premises.support_of(chain)
    try:
        duties = premises.duties([*chain.f, *terms], support)
    except LimitReached:
        raise
    except NotCertified:
        return []
    if not duties:
        return []
    program = Program([excess for excess, _, _ in duties], support.x, support.z)
    most = np.array([[most] for _, most, _ in duties])
    typical = Box.point(np.reshape([noise.law.centre for noise in chain.noise], (-1, 1)))
    failing = [
        end
        for end, on in touched.items()
        if (program.bounds(Box.point(x[:, on][:, :_STATES_TRIED]), typical).low > most).any()
    ]
    return [end for end in unreached(chain, ends) if end in failing] if failing else []


def moved_inside(chain: Chain, terms: Sequence[Node], x: Floats) -> Floats:
    """Each state on an open end moves halfway to the nearest of the others, or else by 1."""
    for end in _open_ends(chain, terms, x):
        x, on, axis = x.copy(), x[end.axis] == end.value, chain.axes[end.axis]
        others = np.abs(x[end.axis, ~on] - end.value)
        gap = others.min() if len(others) else min(axis.high - axis.low, 2.0)
        x[end.axis, on] -= end.sign * gap / 2
    return x


def beside(frame: Frame, x: Floats, ends: Sequence[End]) -> Floats:
    """The states, with those on the ends moved just off them."""
    x = x.copy()
    for i, sign, value in ends:
        x[i, x[i] == value] -= sign * BESIDE_END * max(frame.high[i] - frame.low[i], abs(value))
    return x


def graded(frame: Frame, chain: Chain, terms: Sequence[Node]) -> Frame:
    """The frame, or one whose resolution is even in the logarithm of the distance from an open end.
    A solution is seldom smooth at such an end."""
    if frame.d > LARGEST_WITNESS:
        return frame
    steps = np.hstack([np.eye(frame.d), -np.eye(frame.d)])
    ends = _open_ends(chain, terms, frame.states(0.5 + steps))
    centre, scale = frame.centre.copy(), frame.scale.copy()
    for i, sign, value in ends:
        if not any(end.axis == i and end.sign != sign for end in ends):
            centre[i], scale[i] = value, min(scale[i], _FINEST * (frame.high[i] - frame.low[i]))
    return replace(frame, centre=centre, scale=scale, graded=True) if ends else frame
