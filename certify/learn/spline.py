"""Tensor-product cubic splines. A short integer axis gets one coefficient for each value."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from certify.core import Floats, memory, runtime
from certify.learn import tuning
from certify.simulation.frame import Frame

_CUBIC = torch.tensor([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]).double() / 6
_MOST_KEPT = 1 << 25  # values of basis functions that are kept between calls: 256 MB


class _Sites:
    """A point's basis functions are the products of its `cubics`, four on each axis. That makes 256
    in four dimensions, so for many points they are multiplied out anew, a piece at a time.

    The coefficients that a point uses are at `first` + `offsets`.
    """

    def __init__(self, first: Tensor, offsets: Tensor, cubics: list[Tensor], size: int) -> None:
        self._first, self._offsets, self._cubics, self._size = first, offsets, cubics, size
        self._kept = list(self._pieces()) if len(first) * len(offsets) <= _MOST_KEPT else None

    def _pieces(self) -> Iterator[tuple[slice, Tensor]]:
        for points in memory.pieces(len(self._first), len(self._offsets)):
            part, basis = slice(points.start, points.stop), torch.ones(len(points), 1).double()
            for cubic in self._cubics:
                basis = (basis[:, :, None] * cubic[part, None]).flatten(1)
            yield part, basis

    def values(self, theta: Tensor) -> Tensor:
        places = torch.arange(self._size)[:, None] + self._offsets
        windows = theta[places.clamp(max=self._size - 1)]
        values = theta.new_empty(len(self._first))
        for part, basis in self._kept or self._pieces():
            values[part] = windows.index_select(0, self._first[part]).mul_(basis).sum(dim=1)
        return values

    def jacobian(self, theta: Tensor, row: Tensor, weight: Tensor, rows: int) -> Tensor:
        sums = theta.new_zeros(rows * self._size)
        for part, basis in self._kept or self._pieces():
            runtime.checkpoint()
            places = (row[part] * self._size + self._first[part])[:, None] + self._offsets
            sums.scatter_add_(0, places.ravel(), (weight[part, None] * basis).ravel())
        return sums.view(rows, -1)


class Spline:
    """About `size` coefficients, on knots that are even in the frame's unit cube. The roughness
    is the coefficients' second differences along each axis."""

    hidden = 0

    def __init__(self, frame: Frame, size: int) -> None:
        self.frame = frame
        self.most_integers = int(tuning.MOST_TABULATED ** (1 / frame.d))
        counts = [frame.values_on(i) or math.inf for i in range(frame.d)]
        self._tabulated = [count <= self.most_integers for count in counts]
        more = 1 + len(frame.breaks) * tuning.KNOTS_FOR_A_BREAK
        each = max(tuning.FEWEST_KNOTS, round(frame.share(size, self.most_integers) * more))
        self._shape = [int(c) if t else each for c, t in zip(counts, self._tabulated, strict=True)]
        eyes = [torch.eye(n, dtype=torch.float64) for n in self._shape]
        bends = [
            functools.reduce(torch.kron, [*eyes[:i], eye.diff(n=2, dim=0), *eyes[i + 1 :]])
            for i, eye in enumerate(eyes)
            if not self._tabulated[i]
        ]
        self.roughness = torch.cat([*bends, self.start()[None]])

    def start(self) -> Tensor:
        return torch.zeros(math.prod(self._shape), dtype=torch.float64)

    def sites(self, x: Floats) -> _Sites:
        unit = torch.from_numpy(np.nan_to_num(self.frame.unit_with_gaps(x)))
        first, offsets, cubics = torch.zeros(x.shape[1]).long(), torch.zeros(1).long(), []
        for i, n in enumerate(self._shape):
            if self._tabulated[i]:
                above = torch.from_numpy(np.nan_to_num(x[i] - self.frame.low[i]))
                piece, offsets = above.round().clamp(0, n - 1), offsets * n
            else:
                piece = (unit[i] * (n - 3)).floor().clamp(max=n - 4)
                t = unit[i] * (n - 3) - piece
                cubics.append(torch.stack([torch.ones_like(t), t, t * t, t * t * t], 1) @ _CUBIC)
                offsets = (offsets[:, None] * n + torch.arange(4)).ravel()
            first = first * n + piece.long()
        return _Sites(first, offsets, cubics, math.prod(self._shape))
