"""The training behind all five algorithms: Adam on the product of two independent residuals.

If R and R' are independent given the state, E[R R'] is the mean squared residual of the equation,
so 2 R grad R' is unbiased for its gradient. `single` takes one such product a step, as published.
`batched` averages many.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import torch

from certify.case.case import Settings
from certify.core import Floats, NotCertified, TooLarge, runtime
from certify.learn import tuning
from certify.learn.paper.batched import Batched
from certify.learn.paper.network import Sigmoids
from certify.learn.paper.samples import Sample
from certify.learn.paper.single import Single
from certify.simulation.frame import Frame


def _widths(d: int, settings: Settings) -> list[int]:
    width = settings.width or settings.paper_width or tuning.PAPER_WIDTH
    widths = [width] * (settings.depth or settings.paper_depth or 1)
    count, most = sum(a * b for a, b in pairwise([d, *widths])), tuning.PAPER_MOST_WEIGHTS
    if count > most:
        raise TooLarge(
            f"the network has {count:,} weights, and the tool's limit is {most:,}",
            "Lower `--width` or `--depth`.",
        )
    return widths


def _data(
    states: Callable[[int], Floats], sample: Callable[[Floats], Sample], loop: Single | Batched
) -> Iterator[tuple[Floats, Sample]]:
    """Simulation is cheaper in bulk, so the states of many steps are drawn at once."""
    while loop.done < loop.steps and not (loop.done and runtime.current().expired):
        runtime.current().progress(f"training: Adam step {loop.done:,} of {loop.steps:,}")
        x = states(min(loop.at_once, loop.steps - loop.done) * loop.STATES)
        drawn = sample(x.repeat(loop.DRAWS, axis=1))
        if not all(np.isfinite(array).all() for array in drawn):
            raise NotCertified("the model is undefined or overflows at a sampled state")
        yield x, drawn


def train(
    states: Callable[[int], Floats],
    sample: Callable[[Floats], Sample],
    frame: Frame,
    level: float,
    size: float,
    settings: Settings,
    rng: np.random.Generator,
) -> tuple[Sigmoids, str]:
    """The network, and how it was trained. In the batched loop it starts at `level`, and `size`
    scales its output."""
    widths = _widths(frame.d, settings)
    loop: Single | Batched
    if settings.paper_loop == "single":
        steps = math.ceil(tuning.SINGLE_STEPS * settings.effort)
        loop = Single(
            [frame.d, *widths], steps, settings.paper_step_size or tuning.SINGLE_RATE, rng
        )
    else:
        generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
        steps = math.ceil(tuning.ADAM_STEPS * settings.effort)
        loop = Batched(frame, widths, level, size, steps, generator)
    for x, drawn in _data(states, sample, loop):
        loop.advance(x, drawn)
    with torch.no_grad():
        network = loop.network()
    if not all(part.isfinite().all() for layer in network.layers for part in layer):
        raise NotCertified("training overflowed", "Leave out `--method paper`.")
    stopped = ", stopped by the time limit" * (loop.done < steps)
    return network, (
        f"a sigmoid network of width {widths[0]:,} and depth {len(widths)}; "
        f"{loop.done:,} Adam steps {loop.describe()}{stopped}"
    )
