"""A draw in doubles stands for all the real draws near it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from certify.arrays import Floats
from certify.chain.laws import Noise
from certify.interval.box import Box

_RESOLUTION = 2.0**-48  # of a sampler, relative to the size of a draw and of its law


def around(noise: Sequence[Noise], draws: Floats, within: Box) -> Box:
    """Each continuous draw as a small interval, and all of them moved into a box.

    Samplers reach only a grid of doubles, on which a model can behave unlike anywhere else: the
    fractional part of 2^53 times a uniform draw is always 0.
    """
    size = np.reshape([abs(n.law.centre) + n.law.scale for n in noise], (-1, 1))
    radius = _RESOLUTION * np.minimum(np.abs(draws) + size, np.finfo(np.float64).max)
    radius[[n.law.discrete for n in noise]] = 0
    return Box(*(np.clip(end, within.low, within.high) for end in (draws - radius, draws + radius)))
