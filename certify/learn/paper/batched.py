"""The usual loop: each step averages over several states, and every pair of several draws from
each. The network is scaled to its problem, and the step size follows a schedule."""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from certify.core import Floats, runtime
from certify.learn import tuning
from certify.learn.paper.network import Sigmoids
from certify.learn.paper.samples import Sample
from certify.simulation.frame import Frame


class Batched:
    """Every weight is trained. The inputs are scaled to [-1, 1] on the frame's box, and a layer
    reads (unit - 1/2) / sqrt(width) from the one before. Neither changes the family."""

    STATES, DRAWS = tuning.BATCH_STATES, tuning.BATCH_DRAWS

    def __init__(
        self,
        frame: Frame,
        widths: list[int],
        level: float,
        size: float,
        steps: int,
        generator: torch.Generator,
    ) -> None:
        self.steps, self.done, self.at_once = steps, 0, tuning.BATCHES_AT_ONCE
        self._scales = (frame.high + frame.low) / 2, (frame.high - frame.low) / 2, level, size
        slopes = torch.randn(frame.d, widths[0], generator=generator)
        logs = map(math.log, tuning.PAPER_SLOPES)
        steepness = torch.empty(widths[0]).uniform_(*logs, generator=generator)
        slopes *= steepness.exp() / slopes.norm(dim=0)
        through = torch.empty_like(slopes).uniform_(-1, 1, generator=generator)
        inner = [tuning.INNER_GAIN * torch.randn(*s, generator=generator) for s in pairwise(widths)]
        weights = [slopes, *inner, torch.zeros(widths[-1], 1)]
        biases = [-(slopes * through).sum(dim=0), *map(torch.zeros, [*widths[1:], 1])]
        self._layers = list(zip(weights, biases, strict=True))
        parameters = [p.requires_grad_() for p in (*weights, *biases)]
        self._optimiser = torch.optim.Adam(parameters, eps=tuning.ADAM_EPSILON, fused=True)

    def describe(self) -> str:
        return f"on batches of {self.STATES} states with {self.DRAWS} draws each"

    def network(self) -> Sigmoids:
        layers = self._layers[:1]
        for weights, biases in self._layers[1:]:
            scaled = weights / math.sqrt(len(weights))
            layers.append((scaled, biases - scaled.sum(dim=0) / 2))
        return Sigmoids(layers, *self._scales)

    def _loss(self, x: Floats, sample: Sample) -> Tensor:
        """The sum of R R' over the states, and over the ordered pairs of draws from each."""
        network, n = self.network(), self.STATES
        values = network.forward(np.hstack([x, *sample.y]))
        ahead = (torch.from_numpy(sample.h) * values[n:].view(sample.h.shape)).sum(dim=0)
        R = (values[:n, None] - (torch.from_numpy(sample.g) + ahead).view(n, -1)) / network.size
        return R.sum(dim=1).square().sum() - R.square().sum()

    def advance(self, x: Floats, drawn: Sample) -> None:
        """A step for each batch, until the time is up."""
        pieces = [np.split(array, x.shape[1] // self.STATES, axis=-1) for array in (x, *drawn)]
        for part, *rest in zip(*pieces, strict=True):
            self._optimiser.zero_grad()
            self._loss(part, Sample(*rest)).backward()
            warmed = min(1, tuning.WARM_UP * (self.done + 1) / self.steps)
            schedule = warmed * (1 + math.cos(math.pi * self.done / self.steps)) / 2
            self._optimiser.param_groups[0]["lr"] = tuning.ADAM_RATE * schedule
            self._optimiser.step()
            self.done += 1
            if runtime.current().expired:
                break
