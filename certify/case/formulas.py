"""The step and the formulas of the questions, as expressions or functions, to graph nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from certify.case.calls import arguments, call, source_file
from certify.case.comparison import Comparison
from certify.case.expressions import Names, evaluate
from certify.case.hidden_state import refuse_changes, snapshot
from certify.case.messages import located
from certify.case.noise import Shape
from certify.case.randomness import ADVICE, refuse_draws
from certify.case.scope import Scope
from certify.case.tracing import counting, finite, nodes
from certify.core import InputError
from certify.core.graph import Node, unrolled

Part = tuple[str, Any, Shape]  # a piece of a function's result: its name, value and expected shape


def _flat(value: Any, shape: Shape) -> list[Node]:
    if value is None:
        raise InputError("the function returned None")
    try:
        entries = nodes(value)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"the result is not an array: {error}") from None
    if entries.shape != shape and not (entries.size == 1 and shape in ((), (1,))):
        got, wanted = (f"shape {s}" if s else "one number" for s in (entries.shape, shape))
        raise InputError(f"this gives {got}, where {wanted} is needed")
    return [finite(node) for node in entries.flat]


def _nodes(parts: Iterable[Part]) -> list[Node]:
    result = []
    for place, value, shape in parts:
        with located(place):
            result += _flat(value, shape)
    return result


def _traced(
    function: Callable[..., Any], names: Names, scope: Scope, split: Callable[[Any], list[Part]]
) -> list[Node]:
    """The nodes of a function, once it is seen to be the fixed formula that they record.

    The first call may fill caches and import modules. The second must change nothing.
    """
    given = arguments(function, names)
    first = _nodes(split(call(function, given)))
    before = snapshot(function)
    with counting():
        second = _nodes(split(call(function, given)))
    after = snapshot(function)
    comparison = Comparison(function, given, first, scope)
    refuse_draws(comparison.call_once, source_file(function))
    refuse_changes(before, after)
    if first != second:
        raise InputError(f"two calls of the function gave different formulas. {ADVICE}")
    comparison.refuse_differences(lambda result: [value for _, value, _ in split(result)])
    return first


def scalar(entry: Any, names: Names, scope: Scope) -> Node:
    if callable(entry):
        return unrolled(_traced(entry, names, scope, lambda result: [("", result, ())]))[0]
    return unrolled(_flat(evaluate(entry, names), ()))[0]


def array(entry: Any, shape: Shape, scope: Scope) -> list[Node]:
    """The coordinates of an expression or a function, which must have this shape."""
    if callable(entry):
        return _traced(entry, scope.names, scope, lambda result: [("", result, shape)])
    return _flat(evaluate(entry, scope.names), shape)


def _by_name(result: Any, scope: Scope) -> Names:
    """A step function returns a dict, the one state variable, or all of them in order."""
    if isinstance(result, Mapping):
        return result
    if len(scope.shapes) == 1:
        return dict.fromkeys(scope.shapes, result)
    sized = isinstance(result, list | tuple) or np.ndim(result)
    if not sized or len(result) != len(scope.shapes):
        raise InputError(
            f"the function must return {', '.join(scope.shapes)}, in order or as a dict"
        )
    return dict(zip(scope.shapes, result, strict=True))


def step(entry: Callable[..., Any] | Names, scope: Scope) -> tuple[Node, ...]:
    if isinstance(entry, Mapping):
        with located("[step]"):
            variables = scope.per_variable(entry)
        result = []
        for name, item, shape in variables:
            with located(f"[step] {name}"):
                result += _flat(evaluate(item, scope.names), shape)
        return tuple(result)
    with located("step"):
        if not callable(entry):
            raise InputError(f"expected a function, not {entry!r:.60}")
        return tuple(
            _traced(entry, scope.names, scope, lambda out: scope.per_variable(_by_name(out, scope)))
        )
