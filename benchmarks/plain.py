"""Shipped chains written again in vectorised NumPy, with one column for each path."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from certify.core import Bools, Floats

ALLOWANCE, THRESHOLD = 0.5, 3.0  # of the CUSUM chart


def regulated_walk(x: Floats, rng: Generator) -> Floats:
    return np.clip(x + rng.uniform(-1 / 3, 1 / 3, x.shape), -0.5, 0.5)


def langevin_mixture(x: Floats, rng: Generator) -> Floats:
    return x - 0.2 * (x - 1.5 * np.tanh(1.5 * x)) + rng.normal(0, np.sqrt(0.4), x.shape)


def tandem_fluid(x: Floats, rng: Generator) -> Floats:
    T, Z = rng.uniform(0, 0.2, x.shape[1]), rng.uniform(0, 0.1, x.shape[1])
    busy = np.minimum(T, x[0] / 1.1)
    second = np.maximum(np.minimum(x[1] + 0.1 * busy, 1) - (T - busy), 0)
    return np.array([np.minimum(np.maximum(x[0] - 1.1 * T, 0) + Z, 1), second])


def cusum_chart(x: Floats, rng: Generator) -> Floats:
    return np.maximum(x + rng.standard_normal(x.shape) - ALLOWANCE, 0)


def fluid_hitting(x: Floats, rng: Generator) -> Floats:
    T, Z1, Z2 = (rng.uniform(0, high, x.shape[1]) for high in (2, 1, 1.2))
    second = np.maximum(x[1] + 0.4 * np.minimum(T, x[0]) - T, 0) + Z2
    return np.minimum([np.maximum(x[0] - T, 0) + Z1, second], 5)


def gg2_queue(x: Floats, rng: Generator) -> Floats:
    """The workloads must come in order, as they do after a step."""
    left = np.maximum(x - rng.uniform(0, 2 / 0.6, x.shape[1]), 0)
    joined = left[0] + rng.uniform(0, 4, x.shape[1])
    return np.array([np.minimum(joined, left[1]), np.maximum(joined, left[1])])


STEPS: dict[str, Callable[[Floats, Generator], Floats]] = {
    step.__name__: step
    for step in (
        regulated_walk,
        langevin_mixture,
        tandem_fluid,
        cusum_chart,
        fluid_hitting,
        gg2_queue,
    )
}
UNTIL: dict[str, Callable[[Floats], Bools]] = {
    "cusum_chart": lambda x: x[0] > THRESHOLD,
    "fluid_hitting": lambda x: (x[0] <= 1) & (x[1] <= 1),
    "gg2_queue": lambda x: x[1] <= 3,
}
