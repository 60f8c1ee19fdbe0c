"""The noise of a chain, and draws of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from certify.core import Floats, InputError, memory, runtime
from certify.core.model.laws.base import Law

_DECK_ENTRIES = 2**23


@dataclass(frozen=True)
class Noise:
    """One noise coordinate. Those with the same `subset` number are drawn without replacement
    from their common law integers(n); all others are independent."""

    name: str
    law: Law
    subset: int | None = None


def draw(noise: Sequence[Noise], rng: np.random.Generator, count: int) -> Floats:
    """Independent draws, shape (len(noise), count)."""
    memory.require(len(noise) * count, "the draws of the noise")
    out = np.empty((len(noise), count))
    subsets: dict[int, list[int]] = {}
    for row, entry in enumerate(noise):
        if entry.subset is None:
            runtime.checkpoint()
            out[row] = entry.law.sample(rng, count)
        else:
            subsets.setdefault(entry.subset, []).append(row)
    for rows in subsets.values():
        first = noise[rows[0]]
        if first.law.name != "integers" or any(noise[row].law != first.law for row in rows):
            raise InputError(f"the subset of {first.name} needs one common law integers(n)")
        n = int(first.law.high) + 1
        if len(rows) > n:
            raise InputError(f"the subset of {first.name} asks for {len(rows)} of {n} indices")
        _deal(out, rows, n, rng)
    return out


def _deal(out: Floats, rows: list[int], n: int, rng: np.random.Generator) -> None:
    """Fill the rows by the first steps of Fisher-Yates shuffles, many decks at a time.

    A shuffle is uniform whatever order it starts from, so the decks are never reset.
    """
    count = out.shape[1]
    width = max(1, min(count, _DECK_ENTRIES // n, 2**13))
    decks = np.repeat(np.arange(n, dtype=np.min_scalar_type(n)), width)
    columns = np.arange(width)
    for start in range(0, count, width):
        runtime.checkpoint()
        size = min(width, count - start)
        for step, row in enumerate(rows):
            picks = rng.integers(step, n, size) * width + columns[:size]
            top = decks[step * width : step * width + size]
            cards = decks[picks]
            decks[picks] = top
            top[:] = cards
            out[row, start : start + size] = cards
