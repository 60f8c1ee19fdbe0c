"""The convergence paper's training, in plain torch: the yardstick for a whole run."""

from __future__ import annotations

from functools import cache

import numpy as np
import torch

from benchmarks import logistic
from benchmarks.harness import timed
from certify.learn.trainer import reproducible

_STEPS, _WIDTH, _U, _WARM_UP = 10**6, 1000, 0.1, 100


@cache
def seconds(quick: bool) -> float:
    """The time of 10^6 single-sample Adam steps on logistic SGD, scaled from a few thousand.
    The transitions are drawn beforehand, and the faster of one thread and all threads counts."""
    count, rng = _WARM_UP + (200 if quick else 3000), np.random.default_rng(0)
    X, y = logistic.recipe(100, 2, rng)
    b = rng.uniform(-3, 3, (count, 2))
    first, second = (logistic.step(b, X, y, logistic.batches(len(y), count, rng)) for _ in range(2))
    states = torch.tensor(np.stack([b, first[0], second[0]], axis=1)).float()
    samples = list(zip(states, torch.tensor(np.c_[first[1], second[1]]).float(), strict=True))
    V = torch.nn.Sequential(
        torch.nn.Linear(2, _WIDTH), torch.nn.Sigmoid(), torch.nn.Linear(_WIDTH, 1)
    )
    optimiser = torch.optim.Adam(V.parameters())

    def train(part: slice) -> None:
        for x, Df in samples[part]:
            optimiser.zero_grad()
            values = V(x).view(-1)
            R, other = values[0] - _U - Df * values[1:]
            (R * other).backward()
            optimiser.step()

    train(slice(_WARM_UP))
    threaded = timed(lambda: train(slice(_WARM_UP, None)))[0]
    with reproducible():
        serial = timed(lambda: train(slice(_WARM_UP, None)))[0]
    return min(threaded, serial) * _STEPS / (count - _WARM_UP)
