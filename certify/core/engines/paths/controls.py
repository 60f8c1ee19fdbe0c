"""Control variates: a bounded term for each step, whose mean is 0 given all that came before.

Both kinds come from a network. Nothing is proved about it: it is only some function of the past.
docs/paths.md has the argument.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from flint import arb

from certify.core import Floats, NotCertified, memory
from certify.core.engines.paths.features import Feature, masses
from certify.core.engines.paths.lanes import forward, locate
from certify.core.graph import ZERO, Node, apply, total, variable, variables
from certify.core.interval import EPSILON, TINY, Box, above
from certify.core.model import Chain, ahead
from certify.core.tape import Program

MOST_ENTRIES = 1 << 22  # of a table
_ENTRIES_AT_ONCE = 1 << 14  # so that they stay in the cache


class Network:
    """One hidden layer of ReLUs. The last column of each matrix is a bias, and each output is
    clipped to plus or minus its limit."""

    def __init__(self, hidden: Floats, output: Floats, limits: Floats) -> None:
        self.hidden = np.ascontiguousarray(hidden, dtype=np.float32)
        self.output = np.ascontiguousarray(output, dtype=np.float32)
        self.limits = np.array(limits, dtype=np.float64)
        if self.output.shape != (len(self.limits), len(self.hidden) + 1):
            raise NotCertified("the layers of the network do not fit together")

    def __call__(self, inputs: Floats) -> Floats:
        if self.hidden.shape[1] != len(inputs) + 1:
            raise NotCertified("the network does not fit its inputs")
        out = np.empty((len(self.limits), inputs.shape[1]))
        forward(np.ascontiguousarray(inputs), self.hidden, self.output, self.limits, out)
        return out


class Control(NamedTuple):
    """`term` is a node in the state, the noise and the variables `numbers`, and |term| <= `size`.

    `supply` encloses those numbers, from the paths' values of the nodes `inputs` and from their
    draws. It is picklable.
    """

    term: Node
    size: float
    inputs: Sequence[Node]
    numbers: Sequence[Node]
    supply: Callable[[Floats, Box], Box]


def _nothing(inputs: Floats, draws: Box) -> Box:
    return Box.point(inputs)


NO_CONTROL = Control(ZERO, 0.0, (), (), _nothing)


def _coefficients(network: Network, inputs: Floats, draws: Box) -> Box:
    return Box.point(network(inputs))


def weighted(network: Network, inputs: Sequence[Node], features: Sequence[Feature]) -> Control:
    """The sum of the features, each times one output of the network."""
    if len(features) != len(network.limits):
        raise NotCertified("the network needs one output for each feature")
    numbers = variables("control", len(features))
    term = total(c * feature.node for c, feature in zip(numbers, features, strict=True))
    sizes = (arb(c) * f.size for c, f in zip(network.limits.tolist(), features, strict=True))
    supply = functools.partial(_coefficients, network)
    return Control(term, above(sum(sizes, arb(0))), inputs, numbers, supply)


class _Table:
    """An entry for each bin of the state and of the noise."""

    def __init__(self, edges: Sequence[Floats], entries: Floats) -> None:
        self._entries, self.size = entries.ravel(), float(np.abs(entries).max())
        self._bins = [len(line) + 1 for line in edges]
        self._edges = [
            np.append(line, np.full((1 << len(line).bit_length()) - len(line), np.nan))
            for line in edges
        ]

    def __call__(self, states: Floats, draws: Box) -> Box:
        """Where a draw may lie in either of two bins, any entry is possible."""
        index = np.zeros(states.shape[1], np.int64)
        split = np.zeros(states.shape[1], np.bool_)
        rows = zip([*states, *draws.low], [*states, *draws.high], strict=True)
        for (low, high), edges, bins in zip(rows, self._edges, self._bins, strict=True):
            locate(low, high, edges, bins, index, split)
        found = self._entries[index].astype(np.float64)[None]
        if not split.any():
            return Box.point(found)
        return Box(np.where(split, -self.size, found), np.where(split, self.size, found))


def _chances(chain: Chain, edges: Sequence[Floats]) -> tuple[Floats, float]:
    """About the chance of each bin of the noise, and a bound on the sum of the errors."""
    chances, error = np.ones(1), arb(1)
    for noise, line in zip(chain.noise, edges, strict=True):
        balls = masses(noise.law, tuple(line.tolist()))
        near = [float(ball.mid()) for ball in balls]
        error *= 1 + sum((abs(ball - p) for ball, p in zip(balls, near, strict=True)), arb(0))
        chances = np.outer(chances, near).ravel()
    # This allows for the roundings of the products here, and of any sum weighted by them.
    return chances, above(error * (1 + arb(len(chances) + len(edges) + 8) * EPSILON) - 1)


def tabulated(
    chain: Chain,
    network: Network,
    inputs: Sequence[Node],
    gain: tuple[Node, Node],
    points: Sequence[Floats],
) -> Control:
    """With (g, h) = `gain` and v the network, a table of g + h v(X') less its mean over the noise.

    It has an entry for each choice of one point for every coordinate of the state and the noise.
    A step takes the entry of the nearest points.
    """
    d, shape = len(chain.axes), [len(line) for line in points]
    if len(points) != d + len(chain.noise) or math.prod(shape) > MOST_ENTRIES:
        raise NotCertified("the control's table is too large, or does not match the model")
    if any(noise.subset is not None for noise in chain.noise) or len(network.limits) != 1:
        raise NotCertified("the control's table needs independent draws, and one learned function")
    edges = [np.sort(line[:-1] / 2 + line[1:] / 2) for line in points]
    chances, error = _chances(chain, edges[d:])
    step, limit = Program([*gain, *ahead(chain, inputs)], chain.x + chain.z), network.limits[0]
    values = np.empty(math.prod(shape))
    at_once = min(_ENTRIES_AT_ONCE, memory.columns_at_once(len(inputs) + len(points)))
    for first in range(0, len(values), at_once):
        digits = np.unravel_index(np.arange(first, min(first + at_once, len(values))), shape)
        at = np.stack([line[k] for line, k in zip(points, digits, strict=True)])
        found = step.bounds(Box.point(at)).low
        values[first : first + at_once] = found[0] + found[1] * network(found[2:])[0]
    rows = np.nan_to_num(values).clip(-limit, limit).reshape(-1, len(chances))
    entries = (rows - (rows * chances).sum(axis=1, keepdims=True)).astype(np.float32)
    table, seen = _Table(edges, entries), float(np.abs((entries * chances).sum(axis=1)).max())
    mean = above(seen + arb(table.size) * error + TINY)  # at least the size of any row's mean
    entry = variable("control", 0)
    term = entry - apply("hull", -mean, mean)
    return Control(term, above(arb(table.size) + mean), chain.x, (entry,), table)
