"""The one loop behind all five algorithms: Adam on the product of two independent residuals.

If R and R' are independent given the state, E[R R'] is the mean squared residual of the equation,
so the gradient of R R' is unbiased. It is the papers' estimator 2 R grad R', averaged over a batch:
several states, and every pair of several draws from each.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from certify.case.case import Settings
from certify.core import Floats, NotCertified, runtime
from certify.learn import tuning
from certify.learn.paper.network import Sigmoids
from certify.simulation.frame import Frame

_STATES, _DRAWS = tuning.BATCH_STATES, tuning.BATCH_DRAWS


class Sample(NamedTuple):
    """Draws of the residual u(x) - g - sum over k of h[k] u(y[k]), along each array's last axis."""

    g: Floats
    h: Floats
    y: Floats


def _loss(network: Sigmoids, x: Floats, sample: Sample) -> Tensor:
    """The sum of R R' over the states, and over the ordered pairs of draws from each."""
    values = network.forward(np.hstack([x, *sample.y]))
    ahead = (torch.from_numpy(sample.h) * values[_STATES:].view(sample.h.shape)).sum(dim=0)
    R = values[:_STATES, None] - (torch.from_numpy(sample.g) + ahead).view(_STATES, _DRAWS)
    return R.sum(dim=1).square().sum() - R.square().sum()


def _batches(
    states: Callable[[int], Floats], sample: Callable[[Floats], Sample], count: int
) -> Iterator[tuple[Floats, Sample]]:
    """Simulation is cheaper in bulk, so many batches are drawn at once."""
    for done in range(0, count, tuning.BATCHES_AT_ONCE):
        runtime.current().progress(f"training: Adam step {done:,} of {count:,}")
        n = min(tuning.BATCHES_AT_ONCE, count - done)
        x = states(n * _STATES)
        drawn = sample(x.repeat(_DRAWS, axis=1))
        if not all(np.isfinite(array).all() for array in drawn):
            raise NotCertified("the model is undefined or overflows at a sampled state")
        pieces = [np.split(array, n, axis=-1) for array in (x, *drawn)]
        for part, *rest in zip(*pieces, strict=True):
            yield part, Sample(*rest)


def train(
    states: Callable[[int], Floats],
    sample: Callable[[Floats], Sample],
    frame: Frame,
    level: float,
    size: float,
    settings: Settings,
    rng: np.random.Generator,
) -> tuple[Sigmoids, str]:
    """The network, and how it was trained. It starts at `level`; `size` scales its output."""
    widths = [settings.width or tuning.PAPER_WIDTH] * (settings.depth or 1)
    generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
    network = Sigmoids(frame, widths, level, size, generator)
    optimiser = torch.optim.Adam(network.parameters, eps=tuning.ADAM_EPSILON, fused=True)
    steps, done = math.ceil(tuning.ADAM_STEPS * settings.effort), 0
    for x, batch in _batches(states, sample, steps):
        optimiser.zero_grad()
        (_loss(network, x, batch) / size**2).backward()
        warmed = min(1, tuning.WARM_UP * (done + 1) / steps)
        schedule = warmed * (1 + math.cos(math.pi * done / steps)) / 2
        optimiser.param_groups[0]["lr"] = tuning.ADAM_RATE * schedule
        optimiser.step()
        done += 1
        if runtime.current().expired:
            break
    stopped = ", stopped by the time limit" * (done < steps)
    return network, (
        f"a sigmoid network of width {widths[0]:,} and depth {len(widths)}; {done:,} Adam steps "
        f"on batches of {_STATES} states with {_DRAWS} draws each{stopped}"
    )
