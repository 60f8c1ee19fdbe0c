"""The states and draws at which a function is compared with its graph.

Some points are typical. The others mix in the values at which programs change their behaviour: the
ends of a range, whole numbers, very small and very large numbers, and the graph's own thresholds.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from certify.case.scope import Scope
from certify.core import Floats
from certify.core.graph import Node
from certify.core.model import Axis, Law, draw

_SEED = 0
_UNUSUAL_SHARES = (0.0, 0.3, 0.0, 1.0)  # of the coordinates of a point, taken in turn
_DECADES = (-3, 4)  # the sizes of unusual numbers, as powers of 10
_SPREAD = 3.0  # of typical states, along an unbounded axis
_NEAR = 1e-6  # the relative distance from a threshold to its neighbours
_FARTHEST = 1e12  # stands for the end of an unbounded range
_FREE = Axis("", -np.inf, np.inf)


def _thresholds(nodes: Sequence[Node]) -> Floats:
    """The constants that the graph compares with, and a neighbour on each side of them."""
    tests = (node for node in nodes if node.is_comparison)
    values = {arg.data for node in tests for arg in node.args if arg.op == "const"}
    return np.outer(sorted(values | {0.0}), [1 - _NEAR, 1, 1 + _NEAR]).ravel()


def _unusual(
    support: Axis | Law, thresholds: Floats, rng: np.random.Generator, shape: tuple[int, ...]
) -> Floats:
    sizes = rng.choice([-1, 1], shape) * 10 ** rng.uniform(*_DECADES, shape)
    ends = np.nan_to_num([support.low, support.high], posinf=_FARTHEST, neginf=-_FARTHEST)
    nearby = np.clip(0, support.low, support.high) + sizes
    kinds = [rng.choice(ends, shape), nearby, np.round(nearby), rng.choice(thresholds, shape)]
    values = np.choose(rng.integers(len(kinds), size=shape), kinds)
    return np.asarray(
        np.clip(np.round(values) if support.integer else values, support.low, support.high)
    )


def _typical(axis: Axis, rng: np.random.Generator, count: int) -> Floats:
    if np.isfinite(axis.high - axis.low):
        values = rng.uniform(axis.low, axis.high, count)
    else:
        values = np.clip(0, axis.low, axis.high) + rng.normal(0, _SPREAD, count)
        values = np.where(values < axis.low, 2 * axis.low - values, values)
        values = np.where(values > axis.high, 2 * axis.high - values, values)
    return np.clip(np.round(values) if axis.integer else values, axis.low, axis.high)


def support(node: Node, scope: Scope) -> Axis | Law:
    """Where an input lies. What a simulator returns beside its state may be any number."""
    kind, index = node.data[0], int(node.data[1])
    if kind == "noise":
        return scope.noise[index].law
    return scope.axes[index] if index < len(scope.axes) else _FREE


def points(nodes: Sequence[Node], scope: Scope, count: int) -> dict[Node, Floats]:
    """The value of each input among the nodes at each point. They are the same on every load."""
    rng = np.random.default_rng(_SEED)
    thresholds, shares = _thresholds(nodes), np.resize(_UNUSUAL_SHARES, count)
    groups: dict[Axis | Law, list[Node]] = {}
    for node in nodes:
        if node.op == "input":
            groups.setdefault(support(node, scope), []).append(node)
    noise = draw(scope.noise, rng, count)
    found: dict[Node, Floats] = {}
    for where, inputs in groups.items():
        shape = len(inputs), count
        atoms = where.atoms if isinstance(where, Law) else None
        unusual = (
            _unusual(where, thresholds, rng, shape) if atoms is None else rng.choice(atoms, shape)
        )
        for node, row in zip(inputs, unusual, strict=True):
            index = node.data[1]
            typical = _typical(where, rng, count) if isinstance(where, Axis) else noise[index]
            distinct = isinstance(where, Law) and scope.noise[index].subset is not None
            found[node] = (
                typical if distinct else np.where(rng.random(count) < shares, row, typical)
            )
    return found
