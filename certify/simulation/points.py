"""A tape run on points, in plain doubles."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from certify.core import Floats, Ints, memory
from certify.core.tape import OPERATIONS_AT_ONCE, Program, Selection, joined
from certify.simulation.evaluate import evaluate


class PointProgram(Program):
    """A program that also has values. Nothing that enters a certificate comes from them."""

    def values(self, *arrays: Floats, select: Selection | None = None) -> Floats:
        """The outputs in floating point."""
        rows, index = self._layout(arrays, select)
        code, inputs = self._code(1, index.shape[1]), joined(arrays)
        out = np.empty((self._outputs, index.shape[1]))
        self._in_pieces(lambda *piece: evaluate(*code, inputs, rows, *piece, 0), index, out)
        return out

    def iterate(
        self, start: Floats, fill: Callable[[Floats], object], distinct: int, steps: int
    ) -> tuple[Floats, Floats]:
        """Step from each column of `start`. The first outputs are the next step's first group.

        `fill` writes the second group in place, `distinct` columns for one step after another. If
        there are more paths, these are used again in turn. Returns the outputs, indexed by output,
        step and path, and what was filled in.
        """
        paths, height, drawn = start.shape[1], self._heights[1], distinct * steps
        memory.require(height * drawn, "the draws of the noise")
        if len(self) * steps * paths > OPERATIONS_AT_ONCE:
            fill(noise := np.empty((height, drawn)))
            return self._step_by_step(start, noise, steps), noise
        length = (steps + 1) * paths
        code, size = self._code(1, length), self._outputs * length
        inputs = np.empty(size + height * drawn)
        out = inputs[:size].reshape(self._outputs, length)
        out[: len(start), :paths] = start
        fill(noise := inputs[size:].reshape(height, drawn))
        rows = np.append(np.arange(len(start)) * length, size + np.arange(height) * drawn)
        evaluate(*code, inputs, rows, _lagged(paths, distinct, steps), out, paths)
        return out.reshape(self._outputs, steps + 1, paths)[:, 1:], noise

    def _step_by_step(self, start: Floats, noise: Floats, steps: int) -> Floats:
        """The same as `iterate`, with checkpoints."""
        found, columns = [start], np.arange(start.shape[1]) % (noise.shape[1] // steps)
        for z in np.split(noise, steps, axis=1):
            found.append(self.values(found[-1][: len(start)], z, select=[None, columns]))
        return np.stack(found[1:], axis=1)


@functools.lru_cache(maxsize=8)
def _lagged(paths: int, distinct: int, steps: int) -> Ints:
    """For each column of an iteration, the columns of its last state and of its noise."""
    before = np.arange(-paths, steps * paths)
    return np.stack([before, before // paths * distinct + before % distinct])
