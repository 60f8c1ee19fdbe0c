"""Networks with one hidden layer of sigmoidal units, for any dimension. All weights are trained."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from certify.core import Floats, TooLarge, runtime
from certify.simulation.frame import Frame

_POINTS_AT_ONCE = 4096
_MOST_WEIGHTS = 2048  # the trainer's memory grows with their square


class _Sites:
    """Parameters: the hidden layer (inputs and a bias, by unit), the output weights, a constant."""

    def __init__(self, inputs: Tensor, width: int) -> None:
        self._inputs, self._width = inputs, width

    def _layers(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        return theta[: -self._width - 1].view(-1, self._width), theta[-self._width - 1 : -1]

    def values(self, theta: Tensor) -> Tensor:
        hidden, output = self._layers(theta)
        parts = []
        for part in self._inputs.split(_POINTS_AT_ONCE):
            runtime.checkpoint()
            parts.append((part @ hidden).sigmoid_() @ output)
        return torch.cat(parts) + theta[-1]

    def gather(self, theta: Tensor, row: Tensor, weight: Tensor, rows: int) -> Tensor:
        hidden, output = self._layers(theta)
        sums = theta.new_zeros(len(hidden) + 1, rows, self._width)
        for start in range(0, len(row), _POINTS_AT_ONCE):
            runtime.checkpoint()
            part = slice(start, start + _POINTS_AT_ONCE)
            units = (self._inputs[part] @ hidden).sigmoid_()
            weighted = units * weight[part, None]
            sums[-1].index_add_(0, row[part], weighted)
            slopes = weighted.mul_(units.neg_().add_(1))
            for k, column in enumerate(self._inputs[part].T):
                sums[k].index_add_(0, row[part], slopes * column[:, None])
        sums[:-1] *= output
        constant = theta.new_zeros(rows).index_add_(0, row, weight)
        return torch.cat([*sums, constant[:, None]], dim=1)


class Network:
    def __init__(self, frame: Frame, width: int, rng: np.random.Generator) -> None:
        self.frame, self._width = frame, width
        d = frame.d
        if width > (widest := _MOST_WEIGHTS // (d + 2)):
            raise TooLarge(
                f"a network of width {width:,} has more weights than the trainer's limit of "
                f"{_MOST_WEIGHTS:,}",
                f"Lower `--width` to {widest} or less, or use `--method paper`.",
            )
        self.hidden = (d + 1) * width
        slopes = rng.normal(size=(d, width)) * rng.uniform(1, 6, width) / np.sqrt(d)
        biases = -(slopes * rng.uniform(-1, 1, (d, width))).sum(axis=0)
        self._start = torch.from_numpy(
            np.concatenate([slopes.ravel(), biases, np.zeros(width + 1)])
        )
        self.roughness = torch.eye(len(self._start), dtype=torch.float64)[-width - 1 : -1] * 1e-2

    def start(self) -> Tensor:
        return self._start

    def sites(self, x: Floats) -> _Sites:
        inputs = np.vstack([2 * np.nan_to_num(self.frame.parted(x)) - 1, np.ones(x.shape[1])])
        return _Sites(torch.from_numpy(inputs.T.copy()), self._width)
