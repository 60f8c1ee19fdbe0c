"""Encloses a wide graph with products of matrices, as midpoints and radii.

The nonlinear nodes of one depth and operator form a layer, and their arguments are linear in the
earlier layers. A layer holds its midpoints m and a slack of at least radius + g |m| + `_FLOOR`,
where g covers the rounding of any sum that reads it, in any order. So if coefficients lie within R
of A, then A m is within (|A| + R / g) slack of the exact result. Overflow gives inf or NaN.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from certify.core import Floats, memory, runtime
from certify.core.engines.pairs.linear import Form, LinearForms
from certify.core.graph import ONE, Node, apply, variables
from certify.core.interval import EPSILON, LIBM_ERROR, Box
from certify.core.interval.balls import Ball
from certify.core.tape import Program

_FLOOR = 1e-100  # far above any underflow
_OVERFLOW = 1e290  # a sum whose radius is smaller did not overflow on the way, as g > 1e-13

# Any values of these are sound.
_CACHED = 1 << 15  # entries of the widest layer that are computed at once
_SPARSE = 32  # a matrix with this many entries for each that is not 0, and one row more, is sparse
_QUICK_COST, _TAPE_COST, _ENTRIES_A_COST = 5, 30, 20  # in instructions of a tape

Layer = tuple[Floats, Floats]


def _exp(t: Floats, r: Floats) -> Layer:
    y = np.exp(t)
    return y, (y + _FLOOR) * np.expm1(r)


def _sigmoid(t: Floats, r: Floats) -> Layer:
    y = 1 / (1 + np.exp(-t))
    return y, (y * (1 + 2 * LIBM_ERROR - y) + _FLOOR) * np.expm1(r)


def _bell(t: Floats, r: Floats) -> Layer:
    e = np.exp(-np.abs(t))
    y = e / np.square(1 + e)
    return y, (y + _FLOOR) * np.expm1(r)


# The value at the midpoint, and how far the radius can move it. The slope of exp, sigmoid or bell
# is at most a function whose logarithm has a slope of at most 1.
_QUICK: dict[str, Callable[..., Layer]] = {
    "exp": _exp,
    "sigmoid": _sigmoid,
    "bell": _bell,
    "softplus": lambda t, r: (np.log1p(np.exp(t)), r),
    "log": lambda t, r: (np.log(t), r / np.maximum(t - r, 0)),
    "abs": lambda t, r: (np.abs(t), r),
    "square": lambda t, r: (t * t, r * (2 * np.abs(t) + r)),
    "mul": lambda a, p, b, q: (a * b, np.abs(a) * q + p * (np.abs(b) + q)),
}


class _Linear:
    """Linear forms of the layers. `places` has the layer and the row of each node."""

    def __init__(
        self, forms: Sequence[Form], places: dict[Node, tuple[int, int]], sizes: list[int], g: float
    ) -> None:
        entries = [(i, *places[node]) for i, form in enumerate(forms) for node in form]
        row, layer, column = np.array(entries, dtype=np.int64).T
        values = Ball(*np.array([c for form in forms for c in form.values()]).T)
        # 4 g covers the roundings in a slack, and in the product that reads it.
        both = values.mid, (np.abs(values.mid) + values.radius / g) * (1 + 4 * g) + _FLOOR
        self.blocks: list[tuple[int, Any, Any]] = []
        self.entries = 0
        for k in np.unique(layer).tolist():
            own, shape = layer == k, (len(forms), sizes[k])
            mid, size = (_matrix(v[own], row[own], column[own], shape) for v in both)
            self.blocks.append((k, mid, size))
            self.entries += mid.size

    def __call__(self, layers: Sequence[Layer]) -> Layer:
        mid = functools.reduce(np.add, (A @ layers[k][0] for k, A, _ in self.blocks))
        radius = functools.reduce(np.add, (A @ layers[k][1] for k, _, A in self.blocks))
        if not radius.max(initial=0) < _OVERFLOW:
            radius[radius >= _OVERFLOW] = np.inf
        return mid, radius


def _matrix(values: Floats, rows: Any, columns: Any, shape: tuple[int, int]) -> Any:
    if (shape[0] - 1) * shape[1] > _SPARSE * len(values):
        from scipy.sparse import csr_array

        return csr_array((values, (rows, columns)), shape=shape)
    memory.require(shape[0] * shape[1], "a matrix of the target")
    dense = np.zeros(shape)
    dense[rows, columns] = values
    return dense


def _kind(node: Node) -> tuple[str, Any, Node | None]:
    """Nodes of one kind can share a layer. These operators need a constant argument."""
    fixed = node.op in ("pow", "zeta") and next((a for a in node.args if not a.uses), None)
    return node.op, node.data, fixed or None


def _on_tape(node: Node) -> Program:
    terms = variables("term", len(node.args))
    args = [arg if arg is _kind(node)[2] else t for arg, t in zip(node.args, terms, strict=True)]
    return Program([apply(node.op, *args, data=node.data)], *([t] for t in terms))


def _by_tape(op: str, program: Program, args: Sequence[Layer]) -> Layer:
    boxes = [Ball(*arg).reshape(1, -1).box for arg in args]
    if op == "where":  # its condition is an integer
        boxes[0] = Box(np.ceil(boxes[0].low), np.floor(boxes[0].high))
    found = Ball.of(program.bounds(*boxes)).reshape(*args[0][0].shape)
    return found.mid, found.radius


class Layers:
    """It is picklable. `count` is the number of layers, and `cost` the work for one column."""

    def __init__(self, outputs: Sequence[Node], inputs: Sequence[Node]) -> None:
        form = LinearForms(outputs)
        depths = dict.fromkeys([*inputs, ONE], 0)
        kinds: dict[tuple[int, object], list[Node]] = defaultdict(list, {(0, None): list(depths)})
        for node in form.nonlinear:
            depths[node] = 1 + max(depths[atom] for arg in node.args for atom in form(arg))
            kinds[depths[node], _kind(node)].append(node)
        layers = [kinds[key] for key in sorted(kinds, key=lambda key: key[0])]
        places = {node: (k, i) for k, layer in enumerate(layers) for i, node in enumerate(layer)}
        sizes, self.count = list(map(len, layers)), len(layers)
        self._g = (len(places) + 8) * EPSILON + 4 * LIBM_ERROR

        def linear(nodes: Sequence[Node]) -> _Linear:
            return _Linear(list(map(form, nodes)), places, sizes, self._g)

        self._steps = [
            (
                layer[0].op,
                None if layer[0].op in _QUICK else _on_tape(layer[0]),
                list(map(linear, zip(*(node.args for node in layer), strict=True))),
            )
            for layer in layers[1:]
        ]
        self._last, self._widest = linear(outputs), max(*sizes, len(outputs))
        self.cost = _TAPE_COST * (len(inputs) + len(outputs))
        self.cost += self._last.entries // _ENTRIES_A_COST + sum(
            size * (_TAPE_COST if tape else _QUICK_COST)
            + sum(arg.entries for arg in args) // _ENTRIES_A_COST
            for size, (_, tape, args) in zip(sizes[1:], self._steps, strict=True)
        )

    def _with_slack(self, mid: Floats, radius: Floats) -> Layer:
        slack = np.abs(mid)
        slack *= self._g
        slack += radius
        slack += _FLOOR
        return mid, slack

    def _piece(self, given: Ball) -> Layer:
        runtime.checkpoint()
        layers = [self._with_slack(given.mid, given.radius)]
        for op, tape, linear in self._steps:
            args = [arg(layers) for arg in linear]
            found = _by_tape(op, tape, args) if tape else _QUICK[op](*sum(args, ()))
            layers.append(self._with_slack(*found))
        return self._last(layers)

    def bounds(self, box: Box) -> Box:
        """A column with an end that is not finite says nothing."""
        given = Ball.of(Box.join([box, Box.point(np.ones((1, box.size)))], axis=0))
        step = max(_CACHED // self._widest, 8)
        found = [self._piece(given[:, k : k + step]) for k in range(0, max(box.size, 1), step)]
        return Ball(*map(np.hstack, zip(*found, strict=True))).box
