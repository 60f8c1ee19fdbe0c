"""Keeps starts and training states off an end that is never reached, if the model fails there."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from certify.case.opaque import Opaque
from certify.core import Floats, LimitReached, NotCertified
from certify.core.graph import Node
from certify.core.interval import Box
from certify.core.model import Chain, premises
from certify.core.model.ends import finite_ends, unreached
from certify.core.tape import Program

_STATES_TRIED = 32  # on each end


def moved_inside(chain: Chain, terms: Sequence[Node], x: Floats) -> Floats:
    """Each state on such an end moves halfway to the nearest of the others, or else by 1."""
    ends = finite_ends(chain)
    touched = {end: on for end in ends if (on := x[end.axis] == end.value).any()}
    if not touched or isinstance(chain, Opaque) or chain.step is None:
        return x
    support = premises.support_of(chain)
    try:
        duties = premises.duties([*chain.f, *terms], support)
    except LimitReached:
        raise
    except NotCertified:
        return x
    if not duties:
        return x
    program = Program([excess for excess, _, _ in duties], support.x, support.z)
    most = np.array([[most] for _, most, _ in duties])
    typical = Box.point(np.reshape([noise.law.centre for noise in chain.noise], (-1, 1)))
    failing = [
        end
        for end, on in touched.items()
        if (program.bounds(Box.point(x[:, on][:, :_STATES_TRIED]), typical).low > most).any()
    ]
    x = x.copy()
    for end in set(failing).intersection(unreached(chain, ends) if failing else ()):
        on, axis = touched[end], chain.axes[end.axis]
        others = np.abs(x[end.axis, ~on] - end.value)
        gap = others.min() if len(others) else min(axis.high - axis.low, 2.0)
        x[end.axis, on] -= end.sign * gap / 2
    return x
