"""The papers' function family: fully connected layers of sigmoid units."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from certify.core import Floats, runtime
from certify.learn import tuning


@dataclass(frozen=True)
class Sigmoids:
    """level + size * network((x - middle) / radius). A layer is its weights, by input and unit,
    and its biases, in single precision."""

    layers: list[tuple[Tensor, Tensor]]
    middle: Floats | float = 0.0
    radius: Floats | float = 1.0
    level: float = 0.0
    size: float = 1.0

    def forward(self, x: Floats) -> Tensor:
        values = torch.from_numpy((x.T - self.middle) / self.radius).float()
        for k, (weights, biases) in enumerate(self.layers):
            runtime.checkpoint()
            values = torch.addmm(biases, values.sigmoid_() if k else values, weights)
        return self.level + self.size * values[:, 0].double()

    def __call__(self, x: Floats) -> Floats:
        values, width = np.empty(x.shape[1]), len(self.layers[0][1])
        parts = np.array_split(x, len(values) * width // tuning.UNITS_AT_ONCE + 1, 1)
        with torch.no_grad():
            for part, out in zip(parts, np.array_split(values, len(parts)), strict=True):
                out[:] = self.forward(part).numpy()
        return values
