"""Refusing a function whose graph differs from what NumPy computes for it."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Literal, NoReturn

import numpy as np

from certify.case.calls import call
from certify.case.departure import line_at_fault
from certify.case.expressions import Names
from certify.case.points import points, support
from certify.case.scope import Scope
from certify.case.tracing import Traced
from certify.case.tracing.floating import EXACT_INTEGERS, Evaluator
from certify.case.tracing.plain import plain
from certify.core import InputError
from certify.core.graph import Node
from certify.core.graph import nodes as graph

_MOST_POINTS = 128
_FEWEST_POINTS = 8
_MOST_VALUES = 20_000_000  # nodes times points: a large graph gets fewer points
_SECONDS = 1.0  # after this, a slow function is called at no more than the fewest points
# An underflow may explain a difference at this share of the points, and of this relative size. The
# logarithm of a subnormal number errs by about a thousandth at most.
_MOST_EXCUSED, _UNDERFLOW_ERROR = 0.1, 5e-3
_SHOWN = 6  # the entries of an array in a message

_ADVICE = (
    "Keep numbers in arrays of floats, as np.zeros_like(x, dtype=float) and .astype(float) give, "
    "round with np.floor, use ~ on comparisons only, join values with np.stack, and copy an array "
    "before changing it"
)


class Comparison:
    """A function, its traced arguments and outputs, and the points at which they are compared."""

    def __init__(
        self, function: Callable[..., Any], given: Names, outputs: Sequence[Node], scope: Scope
    ) -> None:
        self._function, self._given = function, given
        self._graph = Evaluator(outputs)
        varying = {name: value for name, value in given.items() if isinstance(value, Traced)}
        evaluators = {name: Evaluator(list(value.nodes.flat)) for name, value in varying.items()}
        every = list(dict.fromkeys(n for e in (*evaluators.values(), self._graph) for n in e.nodes))
        self._count = min(max(_MOST_VALUES // len(every), _FEWEST_POINTS), _MOST_POINTS)
        self._inputs = points(every, scope, self._count)
        self._traced = self._graph.values(self._inputs, self._count)
        reals = graph.mask(node for node in self._inputs if not support(node, scope).integer)
        self._arrays: dict[str, Any] = {}  # the last axis of each runs over the points
        for name, evaluator in evaluators.items():
            values = evaluator.values(self._inputs, self._count).reshape(*varying[name].shape, -1)
            whole = (values == np.floor(values)).all() and np.abs(values).max() < EXACT_INTEGERS
            integer = whole and not graph.mask(evaluator.outputs) & reals
            self._arrays[name] = values.astype(np.int64) if integer else values

    def _call(self, point: int, under: Literal["ignore", "raise"] = "ignore") -> Any:
        numbers = {name: plain(array[..., point][()]) for name, array in self._arrays.items()}
        return call(self._function, {**self._given, **numbers}, under)

    def _underflows(self, point: int) -> bool:
        """NumPy then loses digits that the graph may keep: SciPy's Laplace logpdf is log(pdf)."""
        try:
            self._call(point, "raise")
        except InputError:
            return True
        return False

    def call_once(self) -> None:
        """Call the function on plain numbers, up to the first point where it raises no error."""
        for point in range(self._count):
            with suppress(InputError):
                self._call(point)
                return

    def refuse_differences(self, split: Callable[[Any], list[Any]]) -> None:
        """`split` takes the function's result apart, in the order of the outputs."""
        actual = np.full(self._traced.shape, np.nan)
        failures: list[Exception] = []
        deadline = time.monotonic() + _SECONDS
        ran = 0
        for point in np.flatnonzero(np.isfinite(self._traced).any(axis=0)).tolist():
            try:
                parts = [np.asarray(part, float).ravel() for part in split(self._call(point))]
            except (ValueError, TypeError) as error:
                failures.append(error)
                continue
            numbers = np.concatenate(parts)
            if numbers.size != len(actual):
                self._refuse(point, f"{numbers.size} numbers", str(len(actual)))
            actual[:, point] = numbers
            ran += 1
            if ran >= _FEWEST_POINTS and time.monotonic() > deadline:
                break
        if failures and not ran:
            raise InputError(
                f"{failures[0]}. This happens when the function is run on plain NumPy arrays, "
                "so its trace cannot be checked"
            )
        wrong = self._graph.differs(self._inputs, self._traced, actual)
        if len(suspects := np.flatnonzero(wrong.any(axis=0))) <= _MOST_EXCUSED * ran:
            lost = [point for point in suspects.tolist() if self._underflows(point)]
            near = np.isclose(actual[:, lost], self._traced[:, lost], _UNDERFLOW_ERROR, 0)
            wrong[:, lost] &= ~near
        if wrong.any():
            point, row = np.argwhere(wrong.T)[0].tolist()
            self._refuse(point, f"{actual[row, point]:.12g}", f"{self._traced[row, point]:.12g}")

    def _refuse(self, point: int, actual: str, traced: str) -> NoReturn:
        with np.printoptions(threshold=_SHOWN, precision=6):
            at = ", ".join(f"{name} = {array[..., point]}" for name, array in self._arrays.items())
        raise InputError(
            f"{self._culprit(point)} does not do in NumPy what it does when traced. At {at}, "
            f"the function gives {actual} with NumPy, but {traced} when traced. {_ADVICE}"
        )

    def _culprit(self, point: int) -> str:
        inputs = {node: values[point : point + 1] for node, values in self._inputs.items()}
        return line_at_fault(
            lambda: call(self._function, self._given), lambda: self._call(point), inputs
        )
