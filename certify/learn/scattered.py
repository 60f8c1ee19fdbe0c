"""Equally likely values of the noise, for when it has too many coordinates for a product rule.

Independent coordinates get Sobol points, shifted anew for each state so that their errors average
out. A `subset` gets mini-batches that are dealt like cards, so that every row of the data counts
equally and the mean of a sum over the batch is exact.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import numpy as np

from certify.core import Floats, Ints, runtime
from certify.core.model import Law, Noise
from certify.learn.tuning import ENOUGH_BATCHES, LEVELS, MOST_BATCHES

K = TypeVar("K", bound=Hashable)


def _batches(n: int, size: int, count: int, rng: np.random.Generator) -> Ints:
    """A column for each of `count` subsets of range(n), dealt in turn from shuffled decks.

    A batch that one deck leaves short takes the first cards of the next that it does not yet hold.
    """
    decks = [rng.permutation(n)]
    while (dealt := n * len(decks)) <= count * size:
        deck, short = rng.permutation(n), dealt % size
        first = np.flatnonzero(~np.isin(deck, decks[-1][n - short :]))[: size - short]
        decks.append(np.concatenate([deck[first], np.delete(deck, first)]))
    return np.concatenate(decks)[: count * size].reshape(count, size).T


def _sobol(laws: Sequence[Law], points: Ints, states: int, rng: np.random.Generator) -> Floats:
    """Noise by coordinate, state and point. Each state flips its own digits of the points."""
    levels = points[:, None] ^ rng.integers(LEVELS, size=(len(laws), states, 1))
    z = np.empty(levels.shape)
    for law, rows in _positions(laws).items():
        runtime.checkpoint()
        wanted = levels[rows]
        if wanted.size < LEVELS:
            z[rows] = law.quantile((wanted + 0.5) / LEVELS)
        else:
            z[rows] = law.quantile((np.arange(LEVELS) + 0.5) / LEVELS)[wanted]
    return z


def _positions(keys: Sequence[K]) -> dict[K, list[int]]:
    found: dict[K, list[int]] = {}
    for position, key in enumerate(keys):
        found.setdefault(key, []).append(position)
    return found


def scattered(
    noise: Sequence[Noise], count: int, rng: np.random.Generator
) -> tuple[int, Callable[[int], Floats]]:
    """The points for each state, about `count`, and a function that draws them for so many states.

    All states share the batches. These use up whole decks, unless that would take too many.
    """
    subsets = _positions([n.subset for n in noise])
    free = subsets.pop(None, [])
    sizes = [(int(noise[rows[0]].law.high) + 1, len(rows)) for rows in subsets.values()]
    for n, size in sizes:
        period = n // math.gcd(n, size)  # this many batches end exactly with a deck
        epoch = period if period <= count else math.ceil(n / size)
        wanted = count if size < len(noise) else min(count, ENOUGH_BATCHES)
        count = min(epoch * math.ceil(wanted / epoch), MOST_BATCHES)
    batches = [_batches(n, size, count, rng) for n, size in sizes]
    if free:
        import torch  # late, since product rules need none of it

        engine = torch.quasirandom.SobolEngine(len(free), scramble=False)
        points = (engine.draw(count, dtype=torch.float64).numpy().T * LEVELS).astype(np.int64)

    def noise_for(states: int) -> Floats:
        z = np.empty((len(noise), states, count))
        for rows, batch in zip(subsets.values(), batches, strict=True):
            z[rows] = batch[:, None]
        if free:
            z[free] = _sobol([noise[j].law for j in free], points, states, rng)
        return z.reshape(len(noise), -1)

    return count, noise_for
