"""Other ways to write a chain, for when intervals cannot follow it as it is written."""

from __future__ import annotations

import math

from certify.core.model import Chain


def in_logarithms(chain: Chain) -> list[str]:
    """A sentence for each real coordinate on a positive half-line whose step is a product."""
    return [
        f"If {axis.name} stays positive, write the chain in log({axis.name})."
        for axis, x, f in zip(chain.axes, chain.x, chain.f, strict=True)
        if axis.low >= 0 and axis.high == math.inf and not axis.integer
        if chain.speed is None and f.op in ("mul", "div") and f.uses & x.uses
    ]
