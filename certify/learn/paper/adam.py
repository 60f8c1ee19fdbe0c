"""The one loop behind all five algorithms: Adam on the product of two independent residuals.

If R and R' are independent given the state, E[R R'] is the mean squared residual of the equation, so
the gradient of R R' is unbiased. It is the papers' estimator 2 R grad R', taken in both orders.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from certify import runtime
from certify.arrays import Floats
from certify.chain.model import Settings
from certify.errors import NotCertified
from certify.learn.frame import Frame
from certify.learn.paper.network import Sigmoids

WIDTH = 1000
_STEPS, _BATCH, _RATE = 8_000, 128, 0.02
_BATCHES_AT_ONCE = 100


class Pairs(NamedTuple):
    """For sample j, residual i is offsets[i, j] + sum over k of weights[i, k, j] u(points[k][:, j])."""

    points: Floats
    weights: Floats
    offsets: Floats


Sampler = Callable[[int], Pairs]


def train(
    sample: Sampler,
    frame: Frame,
    level: float,
    size: float,
    settings: Settings,
    rng: np.random.Generator,
) -> tuple[Sigmoids, str]:
    """The network, and how it was trained. It starts at `level`, and should vary by about `size`."""
    widths = [settings.width or WIDTH] * (settings.depth or 1)
    generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
    network = Sigmoids(frame, widths, level, size, generator)
    optimiser = torch.optim.Adam(network.parameters, eps=1e-30, fused=True)
    steps, done = math.ceil(_STEPS * settings.effort), 0
    while done < steps and not (done and runtime.current().expired):
        if (k := done % _BATCHES_AT_ONCE) == 0:
            runtime.current().progress(f"training: Adam step {done:,} of {steps:,}")
            drawn = sample(_BATCH * min(_BATCHES_AT_ONCE, steps - done))
            if not all(np.isfinite(array).all() for array in drawn):
                raise NotCertified("the model is undefined or overflows at a sampled state")
        points, weights, offsets = (array[..., k * _BATCH : (k + 1) * _BATCH] for array in drawn)
        values = network.forward(np.hstack(list(points))).view(len(points), -1)
        residuals = torch.from_numpy(offsets) + (torch.from_numpy(weights) * values).sum(dim=1)
        optimiser.zero_grad()
        (residuals[0] @ residuals[1] / size**2).backward()
        schedule = min(1, 50 * (done + 1) / steps) * (1 + math.cos(math.pi * done / steps)) / 2
        optimiser.param_groups[0]["lr"] = _RATE * schedule
        optimiser.step()
        done += 1
    stopped = ", stopped by the time limit" * (done < steps)
    return network, (
        f"a sigmoid network of width {widths[0]:,} and depth {len(widths)}; {done:,} Adam steps "
        f"on batches of {_BATCH} double samples{stopped}"
    )
