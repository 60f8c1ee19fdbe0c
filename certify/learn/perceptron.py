"""A network with one hidden layer of ReLUs, trained in NumPy, since loading torch takes longer than
such a fit. Its inputs and outputs should be of order 1."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from certify.core import Floats, Ints, runtime

# Adam's usual decay rates, and a step size that starts high and falls to 0, for short trainings.
_DECAYS, _FIRST_STEP = (0.9, 0.99), 0.03
_BATCH = 256  # the overhead of NumPy's calls makes smaller batches no faster
_FAINT = 1e-8  # a direction with less than this share of the largest variance is rounding error


def with_ones(x: Floats) -> Floats:
    return np.vstack([x, np.ones((1, x.shape[1]))], dtype=np.float32)


def whitening(values: Floats) -> Floats:
    """A matrix W such that the rows of W @ values are orthonormal in the mean over the columns."""
    sizes, axes = np.linalg.eigh(values @ values.T / values.shape[1])
    kept = sizes > _FAINT * sizes.max()
    return np.asarray((axes[:, kept] / np.sqrt(sizes[kept])).T)


@dataclass
class Perceptron:
    """The last column of each matrix is a bias."""

    hidden: Floats
    output: Floats

    @staticmethod
    def through(x: Floats, width: int, outputs: int, rng: np.random.Generator) -> Perceptron:
        """Each unit bends at one of these inputs. The outputs start at 0."""
        slopes = rng.standard_normal((width, len(x))) / np.sqrt(len(x))
        biases = -(slopes * x[:, rng.integers(x.shape[1], size=width)].T).sum(axis=1)
        hidden: Any = np.column_stack([slopes, biases]).astype(np.float32)
        return Perceptron(hidden, np.zeros((outputs, width + 1), np.float32))

    def units(self, x: Floats) -> Floats:
        """The hidden layer and a row of ones, for inputs that have their row of ones."""
        found = np.empty((len(self.hidden) + 1, x.shape[1]), np.float32)
        np.matmul(self.hidden, x, out=found[:-1])
        found[-1] = 1
        return np.asarray(np.maximum(found, 0, out=found))

    def __call__(self, x: Floats) -> Floats:
        return np.asarray(self.output @ self.units(with_ones(x)))

    def train(
        self,
        x: Floats,
        slope: Callable[[Floats, Ints], Floats],
        steps: int,
        rng: np.random.Generator,
    ) -> None:
        """Adam. `slope(outputs, columns)` is the loss's gradient in the outputs at some columns."""
        x, layers = with_ones(x), (self.hidden, self.output)
        moments = [np.zeros((2, *layer.shape), np.float32) for layer in layers]
        for step in range(1, steps + 1):
            runtime.checkpoint()
            batch = x.take(columns := rng.integers(x.shape[1], size=_BATCH), axis=1)
            units = self.units(batch)
            outer = slope(self.output @ units, columns).astype(np.float32) / _BATCH
            inner = np.dot(self.output[:, :-1].T, outer) * (units[:-1] > 0)
            gradients = inner @ batch.T, outer @ units.T
            size = _FIRST_STEP * (1 - step / (steps + 1))
            size *= (1 - _DECAYS[1] ** step) ** 0.5 / (1 - _DECAYS[0] ** step)
            for layer, (mean, square), gradient in zip(layers, moments, gradients, strict=True):
                mean += (1 - _DECAYS[0]) * (gradient - mean)
                square += (1 - _DECAYS[1]) * (gradient * gradient - square)
                layer -= size * mean / (np.sqrt(square) + _FAINT)
