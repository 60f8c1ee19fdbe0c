"""The loop as published: one state and two draws a step, a constant step size, and no scaling.

The initial weights and Adam's constants are torch's defaults. A step is so small that torch would
spend nearly all its time on overhead, so the steps are compiled, in single_steps.py.

A constant step never settles, so the network returned is an average of the late iterates.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np
import torch

from certify.core import Floats
from certify.learn import tuning
from certify.learn.paper.network import Sigmoids
from certify.learn.paper.samples import Sample
from certify.learn.paper.single_steps import take_steps


class Single:
    """`sizes` has the state's dimension, and then the width of each hidden layer."""

    STATES, DRAWS = 1, 2

    def __init__(self, sizes: list[int], steps: int, rate: float, rng: np.random.Generator) -> None:
        self.steps, self.done, self._rate, self._sizes = steps, 0, rate, [*sizes, 1]
        theta = np.concatenate(
            [rng.uniform(-1, 1, (m + 1) * n) / np.sqrt(m) for m, n in pairwise(self._sizes)]
        )
        self._adam = np.vstack([theta, np.zeros((2, len(theta))), theta])
        self.at_once = int(np.clip(tuning.UPDATES_AT_ONCE // len(theta), 1, tuning.SINGLES_AT_ONCE))

    def describe(self) -> str:
        return (
            f"of size {self._rate:g}, each on one state with two draws; the late steps are averaged"
        )

    def network(self) -> Sigmoids:
        shapes = [(m + 1, n) for m, n in pairwise(self._sizes)]
        parts = torch.from_numpy(self._adam[-1]).float().split([m * n for m, n in shapes])
        blocks = [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]
        return Sigmoids([(block[:-1], block[-1]) for block in blocks])

    def advance(self, x: Floats, drawn: Sample) -> None:
        """A step for each state. Its points are the state, and those of each draw in turn."""
        (d, n), k = x.shape, len(drawn.h)
        points, factors = np.empty((n, 1 + 2 * k, d)), np.zeros((n, 2, 1 + 2 * k))
        points[:, 0], points[:, 1:] = x.T, drawn.y.transpose(2, 0, 1).reshape(n, -1, d)
        factors[:, :, 0] = 1
        factors[:, 0, 1 : 1 + k], factors[:, 1, 1 + k :] = -drawn.h.T[::2], -drawn.h.T[1::2]
        g = np.array(drawn.g[::2], dtype=np.float64)
        sizes, recency = np.array(self._sizes[:-1]), tuning.RECENCY
        take_steps(self._adam, sizes, points, g, factors, self._rate, recency, self.done)
        self.done += n


def warm_up() -> None:
    """Compile or load the steps, so that no time limit pays for it."""
    idle = Sample(np.zeros(2), np.zeros((1, 2)), np.zeros((1, 1, 2)))
    Single([1, 1], 1, 0.0, np.random.default_rng(0)).advance(np.zeros((1, 1)), idle)
