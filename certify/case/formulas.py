"""The step and the formulas of the questions, as expressions or functions, to graph nodes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from certify.case.calls import call
from certify.case.expressions import Names, evaluate
from certify.case.messages import located
from certify.case.noise import Shape
from certify.case.scope import Scope
from certify.chain.graph import Node
from certify.chain.tracing import counting, finite, nodes
from certify.errors import InputError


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


def _repeatable(trace: Callable[[], list[Node]]) -> list[Node]:
    """Trace twice, since a draw made inside a function would be frozen into the model."""
    first = trace()
    with counting():
        if trace() != first:
            raise InputError(
                "two calls of the function gave different formulas. It must keep no state and "
                "draw no random numbers: declare those as noise"
            )
    return first


def scalar(entry: Any, names: Names) -> Node:
    if callable(entry):
        return _repeatable(lambda: _flat(call(entry, names), ()))[0]
    return _flat(evaluate(entry, names), ())[0]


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
    def collect(entries: Names, value: Callable[[Any], Any], prefix: str) -> list[Node]:
        with located(prefix):
            variables = scope.per_variable(entries)
        result = []
        for name, item, shape in variables:
            with located(f"{prefix} {name}".strip()):
                result += _flat(value(item), shape)
        return result

    if isinstance(entry, Mapping):
        return tuple(collect(entry, lambda item: evaluate(item, scope.names), "[step]"))
    with located("step"):
        if not callable(entry):
            raise InputError(f"expected a function, not {entry!r:.60}")
        return tuple(
            _repeatable(lambda: collect(_by_name(call(entry, scope.names), scope), lambda v: v, ""))
        )
