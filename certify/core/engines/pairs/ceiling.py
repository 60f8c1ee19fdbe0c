"""A bound on a sampler's weight next to its singular ends, which its step may then use."""

from __future__ import annotations

import numpy as np

from certify.core import NotCertified
from certify.core.engines.pairs.cover import MOST_COORDINATES
from certify.core.engines.pairs.formula import simplified
from certify.core.engines.pairs.parts import Part
from certify.core.engines.pairs.tails import Tails
from certify.core.graph import ZERO, mask
from certify.core.graph.forms import linear_form
from certify.core.model import HUGE
from certify.core.model.sampler import Ceiling, SamplerChain

_RADIUS = 2.0**40  # the bound holds within about its inverse of an end. Any value is sound.


def ceiling(chain: SamplerChain, goal: float) -> Ceiling | None:
    """None if no end is singular, or no bound is found. Its height is whole, and >= `goal`."""
    if len(chain.axes) > MOST_COORDINATES:
        return None
    weight = simplified([chain.sampler.weight(chain.axes, chain.noise)])[0]
    terms = {node: c for node, c in linear_form(weight, mask(chain.x)).items() if c is not ZERO}
    part = Part(chain, tuple(range(len(chain.axes))), terms)
    tails = Tails(part, _RADIUS * part.unit)
    if not (
        tails.singular and abs(height := np.ceil(max(tails.bound(goal, False).bound, goal))) < HUGE
    ):
        return None
    low, high = tails.box.columns(0)
    low = np.where(np.isfinite(chain.low) & (low > chain.low), low, -np.inf)
    high = np.where(np.isfinite(chain.high) & (high < chain.high), high, np.inf)
    return Ceiling(float(height), tuple(zip(low.tolist(), high.tolist(), strict=True)))


def require_ceiling(chain: SamplerChain) -> None:
    """The sampler's ceiling, if it has one, must be found again."""
    if (stated := chain.sampler.ceiling) and ceiling(chain, stated.height) != stated:
        raise NotCertified("the weight is not proved to lie under its ceiling next to the ends")
