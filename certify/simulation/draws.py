"""Draws of the noise for simulation, written in place. The commonest laws get faster generators,
seeded from the caller's. Nothing that a certificate replays is drawn here."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from certify.core import Floats
from certify.core.model import Noise, draw
from certify.core.tape import compiled

_STRIDE, _MIXERS = 0x9E3779B97F4A7C15, (0xBF58476D1CE4E5B9, 0x94D049BB133111EB)  # SplitMix64's
_word = cast(Any, np.uint64)


@compiled("void(i8, f8, f8, f8[::1])")
def uniform(seed: int, low: float, width: float, out: Floats) -> None:
    """By SplitMix64. Each draw is a function of its position, so the loop vectorises."""
    for i in range(len(out)):
        z = _word(seed) + _word(i) * _word(_STRIDE)
        z = (z ^ z >> _word(30)) * _word(_MIXERS[0])
        z = (z ^ z >> _word(27)) * _word(_MIXERS[1])
        bits = (z ^ z >> _word(31)) >> _word(12) | _word(1023 << 52)  # of a double from 1 to 2
        out[i] = low + width * (_word(bits).view(np.float64) - 1)


def fill(noise: Sequence[Noise], rng: np.random.Generator, out: Floats) -> None:
    """Independent draws, with a row of `out` for each coordinate."""
    if not all(entry.law.name in ("uniform", "normal") for entry in noise):
        out[:] = draw(noise, rng, out.shape[1])
        return
    normals = None
    for row, entry, seed in zip(out, noise, rng.integers(2**63, size=len(out)), strict=True):
        law = entry.law
        if law.name == "uniform":
            uniform(seed, law.low, law.high - law.low, row)
            continue
        normals = normals or np.random.Generator(np.random.SFC64(seed))  # NumPy's fastest
        normals.standard_normal(out=row)
        if (law.centre, law.scale) != (0, 1):
            row *= law.scale
            row += law.centre
