"""A domain on which the premises hold, where rounding takes a step just out of the declared one."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import replace

from certify.case.opaque import TRACE_IT, UNTRACED, Opaque
from certify.core import Escapes, LimitReached, NotCertified
from certify.core.model import Chain, NotInvariant, sizes

_ENLARGEMENTS = (2.0**-40, 2.0**-33, 2.0**-26)  # as shares of each range's size
_SIDES = ((0, 1), (1, 0), (1, 1))  # which ends move; a face such as x >= 0 may have to stay


def closed_domain(chain: Chain, prove: Callable[[Chain], object]) -> Chain:
    """The chain on its own domain, or on one larger by a rounding error, where `prove` passes."""
    if isinstance(chain, Opaque):
        raise NotCertified(UNTRACED, TRACE_IT)
    try:
        prove(chain)
    except NotInvariant:
        for share, (down, up) in itertools.product(_ENLARGEMENTS, _SIDES):
            pads = zip(chain.axes, (share * sizes(chain) * ~chain.integer).tolist(), strict=True)
            axes = tuple(replace(a, low=a.low - down * p, high=a.high + up * p) for a, p in pads)
            try:
                prove(larger := replace(chain, axes=axes))
            except LimitReached:
                raise
            except (NotCertified, Escapes):
                continue
            return larger
        raise
    return chain
