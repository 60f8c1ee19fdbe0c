"""Encloses the solution of a passage problem's equations, however rare the stop is."""

from __future__ import annotations

import numpy as np

from certify.core import LimitReached, NotCertified
from certify.core.engines.matrix.equations import Equations
from certify.core.engines.matrix.listing import Function
from certify.core.interval import Box
from certify.core.tape import calculate

_WIDE = 1e-7  # a relative width at which the second method is tried too; any value is sound


def _through_a_state(direct: Equations, g: Box, final: Box) -> Box:
    """For a stop so rare that the equations are nearly singular. Fix a free state a as well. Then
    u = A + h u(a), where A is earned before a or the stop, and h is the discount on reaching a."""
    listing, zero, solver = direct.listing, direct.zero, direct.solver
    (a,) = solver.often_visited(listing, np.where(direct.free, 0, -1))
    anchor = np.arange(listing.size) == a
    if not (anchor & direct.free).any():
        raise NotCertified("the solver did not choose a free state")
    inner = Equations(listing, direct.free & ~anchor, solver, direct.terms)
    kill = direct.terms[1] if direct.terms else zero
    earned = inner.solve(g, Box(*(np.where(anchor, 0, end) for end in final)))
    lost = inner.solve(kill, Box.point(~anchor))  # 1 - h, without the cancellation
    gain, loss = (
        inner.residual(b, Function.of(v)).columns(anchor) for b, v in ((g, earned), (kill, lost))
    )
    if not loss.low[0] > 0:
        raise NotCertified("the chance of stopping is not proved to be positive")
    h = inner.solve(zero, Box.point(anchor))
    return calculate(lambda A, h, gain, loss: A + h * gain / loss, earned, h, gain, loss)


def enclosed(equations: Equations, g: Box, final: Box) -> Box:
    """What `Equations.solve` gives, or a narrower enclosure through a state."""
    try:
        u = equations.solve(g, final)
    except LimitReached:
        raise
    except NotCertified:
        return _through_a_state(equations, g, final)
    if (u.high - u.low <= _WIDE * np.abs(u).max()).all():
        return u
    try:
        other = _through_a_state(equations, g, final)
    except NotCertified:
        return u
    return Box(np.maximum(u.low, other.low), np.minimum(u.high, other.high))
