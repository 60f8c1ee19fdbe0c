"""Networks of sigmoid units, of any depth and in any dimension. All weights are trained."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from certify.core import Floats, TooLarge, runtime
from certify.learn import tuning
from certify.simulation.frame import Frame


class _Sites:
    """The parameters are each layer's weights, by input and unit, and then its biases."""

    def __init__(self, inputs: Tensor, widths: list[int]) -> None:
        self._sizes = [size for m, n in pairwise(widths) for size in (m * n, n)]
        self._at_once = tuning.NETWORK_AT_ONCE // sum(self._sizes)
        self._pieces = inputs.split(self._at_once)

    def _forward(self, theta: Tensor, points: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Each layer's inputs and pre-activations. The last pre-activation is the value."""
        runtime.checkpoint()
        parts, inputs, sums = theta.split(self._sizes), [], list[Tensor]()
        for weights, biases in zip(parts[::2], parts[1::2], strict=True):
            inputs.append(sums[-1].sigmoid() if sums else points)
            sums.append(torch.addmm(biases, inputs[-1], weights.view(-1, len(biases))))
        return inputs, sums

    def values(self, theta: Tensor) -> Tensor:
        return torch.cat([self._forward(theta, points)[1][-1][:, 0] for points in self._pieces])

    def jacobian(self, theta: Tensor, row: Tensor, weight: Tensor, rows: int) -> Tensor:
        """Points do not interact, so one backward pass gives each point's slope in every
        pre-activation. That is its slope in the bias; times an input, it is that in a weight."""
        blocks = [theta.new_zeros(rows, size) for size in self._sizes]
        pieces = zip(self._pieces, *(a.split(self._at_once) for a in (row, weight)), strict=True)
        for points, into, scale in pieces:
            inputs, sums = self._forward(theta.detach().requires_grad_(), points)
            for k, slopes in enumerate(torch.autograd.grad(sums[-1], sums, scale[:, None])):
                outer = inputs[k].detach()[:, :, None] * slopes[:, None]
                blocks[2 * k].index_add_(0, into, outer.flatten(1))
                blocks[2 * k + 1].index_add_(0, into, slopes)
        return torch.cat(blocks, dim=1)


def _widest(d: int, depth: int, weights: int) -> int:
    """The greatest width at which a network has at most so many weights."""
    return sum(w * (d + 2 + (depth - 1) * (w + 1)) <= weights for w in range(1, weights))


class Network:
    """`depth` hidden layers of `width` units, which read the frame's box as [-1, 1]^d."""

    most_integers = 0

    def __init__(self, frame: Frame, width: int | None, depth: int, rng: Generator) -> None:
        d, usual = frame.d, tuning.WIDTH_ON_A_LINE if frame.d == 1 else tuning.WIDTH
        width = width or _widest(d, depth, min(usual * (d + 2), tuning.USUAL_WEIGHTS)) or 1
        if width > (widest := _widest(d, depth, tuning.MOST_WEIGHTS)):
            raise TooLarge(
                f"a network of width {width:,} and depth {depth} has more weights than the "
                f"trainer's limit of {tuning.MOST_WEIGHTS:,}",
                f"Lower `--width` to {widest} or less, or use `--method paper`.",
            )
        # A unit of the first layer turns at a random point of the box, and a later unit where all
        # its inputs are 1/2. The output layer starts at 0.
        slopes = rng.normal(size=(d, width)) * rng.uniform(*tuning.SLOPES, width) / np.sqrt(d)
        layers = [slopes, -(slopes * rng.uniform(-1, 1, (d, width))).sum(axis=0)]
        for inner in rng.normal(0, tuning.INNER_GAIN / np.sqrt(width), (depth - 1, width, width)):
            layers += [inner, -inner.sum(axis=0) / 2]
        self._start = torch.from_numpy(np.concatenate([*layers, np.zeros(width + 1)], axis=None))
        self.frame, self._widths = frame, [d, *[width] * depth, 1]
        self.hidden = len(self._start) - width - 1
        self.roughness = torch.eye(len(self._start)).double()[self.hidden : -1] * tuning.OUTPUT_COST

    def start(self) -> Tensor:
        return self._start

    def sites(self, x: Floats) -> _Sites:
        inputs = 2 * np.nan_to_num(self.frame.unit_with_gaps(x)) - 1
        return _Sites(torch.from_numpy(inputs.T.copy()), self._widths)
