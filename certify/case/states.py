"""The states that a question names: `start`, `at` and `region`, checked against the domain."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from certify.case import noise
from certify.case.expressions import Names, evaluate
from certify.case.messages import located
from certify.case.noise import Shape
from certify.case.scope import Scope, fitted, interval
from certify.core import InputError
from certify.core.graph import Node
from certify.core.graph import nodes as graph
from certify.core.model import Axis, Noise, Region, State


def _inside(axis: Axis, low: float, high: float, what: str) -> None:
    if low < axis.low or high > axis.high:
        raise InputError(f"{what} is not within the range [{axis.low:g}, {axis.high:g}]")


def check_value(axis: Axis, value: float) -> None:
    if not math.isfinite(value):
        raise InputError(f"{axis.name} must be finite, not {value}")
    _inside(axis, value, value, f"{axis.name} = {value:.15g}")
    if axis.integer and not value.is_integer():
        raise InputError(f"{axis.name} is an integer variable, so it cannot be {value:.15g}")


def point(entries: Names, scope: Scope) -> State:
    values: list[float] = []
    for name, entry, shape in scope.per_variable(entries):
        with located(name):
            values += fitted(evaluate(entry, scope.constants), shape).ravel().tolist()
    for axis, value in zip(scope.axes, values, strict=True):
        check_value(axis, value)
    return tuple(values)


def region(entries: Names, scope: Scope) -> Region:
    """A variable that is left out keeps its whole range."""
    ends: list[tuple[float, float] | None] = []
    for name, entry, shape in scope.per_variable(dict.fromkeys(scope.shapes) | dict(entries)):
        if entry is None:
            ends += [None] * math.prod(shape)
            continue
        with located(name):
            low, high = (fitted(end, shape).ravel() for end in interval(entry, scope.constants))
        ends += zip(low.tolist(), high.tolist(), strict=True)
    box = tuple(pair or (axis.low, axis.high) for axis, pair in zip(scope.axes, ends, strict=True))
    for axis, (a, b) in zip(scope.axes, box, strict=True):
        if math.isinf(a) or math.isinf(b):
            raise InputError(f"{axis.name} needs a finite range, not [{a:g}, {b:g}]")
        _inside(axis, a, b, f"{axis.name} = [{a:g}, {b:g}]")
    return box


def _coordinates(
    name: str, entry: Any, shape: Shape, scope: Scope, laws: list[Noise]
) -> list[Node]:
    if isinstance(entry, list | tuple) and shape == (len(entry),):
        parts = zip(noise.labels(name, shape), entry, strict=True)
        return [_coordinates(label, part, (), scope, laws)[0] for label, part in parts]
    if not noise.is_law(entry):
        return [graph.constant(v) for v in fitted(evaluate(entry, scope.constants), shape).flat]
    drawn = noise.declare(f"{name} at the start", entry, scope.constants, laws, shape)
    if drawn.shape != shape:
        raise InputError(f"the law has shape {drawn.shape}, but the variable has shape {shape}")
    return list(drawn.nodes.flat)


def _check_law(axis: Axis, node: Node, laws: list[Noise]) -> None:
    """The node is a constant plus multiples of independent draws, which share one law."""
    parts = graph.walk(graph.unrolled([node]))
    law = next(laws[part.data[1]].law for part in parts if part.op == "input")
    ends: dict[Node, Any] = {}
    for part in parts:
        if part.args:
            a, b = (ends[arg] for arg in part.args)
            ends[part] = np.sort(np.atleast_1d(a + b if part.op == "add" else a * b))
        else:
            ends[part] = part.data if part.op == "const" else np.array([law.low, law.high])
    low, high = ends[node]
    _inside(axis, low, high, f"the law of {axis.name}, on [{low:g}, {high:g}],")
    whole = all(part.data.is_integer() for part in parts if part.op == "const")
    if axis.integer and not (law.integer and whole):
        raise InputError(f"{axis.name} is an integer variable, but its law takes other values")


def start(entries: Names, scope: Scope) -> tuple[tuple[Node, ...], tuple[Noise, ...]]:
    """The starting state, and the noise that it draws beyond the chain's own."""
    laws = list(scope.noise)
    state: list[Node] = []
    for name, entry, shape in scope.per_variable(entries):
        with located(name):
            state += _coordinates(name, entry, shape, scope, laws)
    for axis, node in zip(scope.axes, state, strict=True):
        if node.op == "const":
            check_value(axis, node.data)
        else:
            _check_law(axis, node, laws)
    return tuple(state), tuple(laws[len(scope.noise) :])
