"""The papers' function family: fully connected layers of sigmoid units."""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from certify.core import Floats, TooLarge, runtime
from certify.learn import tuning
from certify.simulation.frame import Frame


class Sigmoids:
    """level + size * network(x), with the inputs scaled to [-1, 1] on the frame's box.

    Every weight is trained. A layer reads (unit - 1/2) / sqrt(width) from the one before, which
    changes the scale of its weights but not the family.
    """

    def __init__(
        self, frame: Frame, widths: list[int], level: float, size: float, generator: torch.Generator
    ) -> None:
        count, most = sum(a * b for a, b in pairwise([frame.d, *widths])), tuning.PAPER_MOST_WEIGHTS
        if count > most:
            raise TooLarge(
                f"the network has {count:,} weights, and the tool's limit is {most:,}",
                "Lower `--width` or `--depth`.",
            )
        self.widths, self._level, self._size = widths, level, size
        self._middle, self._radius = (frame.high + frame.low) / 2, (frame.high - frame.low) / 2
        slopes = torch.randn(frame.d, widths[0], generator=generator)
        logs = map(math.log, tuning.PAPER_SLOPES)
        steepness = torch.empty(widths[0]).uniform_(*logs, generator=generator)
        slopes *= steepness.exp() / slopes.norm(dim=0)
        through = torch.empty_like(slopes).uniform_(-1, 1, generator=generator)
        inner = [tuning.INNER_GAIN * torch.randn(*s, generator=generator) for s in pairwise(widths)]
        self._weights = [slopes, *inner, torch.zeros(widths[-1], 1)]
        self._biases = [-(slopes * through).sum(dim=0), *map(torch.zeros, [*widths[1:], 1])]
        self.parameters = [p.requires_grad_() for p in (*self._weights, *self._biases)]

    def forward(self, x: Floats) -> Tensor:
        inputs = torch.from_numpy((x.T - self._middle) / self._radius).float()
        layer = torch.addmm(self._biases[0], inputs, self._weights[0])
        for weights, biases in zip(self._weights[1:], self._biases[1:], strict=True):
            runtime.checkpoint()
            scaled = weights / math.sqrt(len(weights))
            layer = torch.addmm(biases - scaled.sum(dim=0) / 2, layer.sigmoid_(), scaled)
        return self._level + self._size * layer[:, 0].double()

    def __call__(self, x: Floats) -> Floats:
        values = np.empty(x.shape[1])
        parts = np.array_split(x, len(values) * max(self.widths) // tuning.UNITS_AT_ONCE + 1, 1)
        with torch.no_grad():
            for part, out in zip(parts, np.array_split(values, len(parts)), strict=True):
                out[:] = self.forward(part).numpy()
        return values
