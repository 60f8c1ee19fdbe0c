"""A chain's definition, and the names that it brings into scope once it is traced."""

from __future__ import annotations

import keyword
import math
import unicodedata
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from certify.case import limits, noise
from certify.case.expressions import Names, Unavailable, evaluate
from certify.case.messages import located, unknown
from certify.case.noise import Shape
from certify.case.operations import broadcast, integer, number
from certify.case.order import in_order
from certify.case.schema import StateEntry, validate
from certify.case.tracing import Traced
from certify.case.validity import Requirement
from certify.core import Floats, InputError
from certify.core.graph import variable
from certify.core.limits import STATE_SIZE
from certify.core.model import Axis, Noise


@dataclass(frozen=True, eq=False)
class Definition:
    """A chain as the user gave it. `step` is a function, or an expression for each state name."""

    step: Callable[..., Any] | Mapping[str, Any] | None = None
    state: Mapping[str, Any] = field(default_factory=dict)
    noise: Mapping[str, Any] = field(default_factory=dict)
    params: Mapping[str, Any] = field(default_factory=dict)
    data: Mapping[str, Any] = field(default_factory=dict)
    let: Mapping[str, Any] = field(default_factory=dict)
    title: str | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader must know beside every answer."""
        return ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Stepless(Definition):
    """A definition whose step and noise are built from its other fields, and cannot be given."""

    step: None = field(default=None, init=False)
    noise: Mapping[str, Any] = field(default_factory=dict, init=False)
    state: Mapping[str, Any] = field(default_factory=dict)
    params: Mapping[str, Any] = field(default_factory=dict)
    data: Mapping[str, Any] = field(default_factory=dict)
    let: Mapping[str, Any] = field(default_factory=dict)
    title: str | None = None


def fitted(value: Any, shape: Shape) -> Floats:
    """A constant of the given shape. One number stands for every entry."""
    if np.shape(value) not in ((), shape):
        wanted = f"one number or {shape[0]}" if shape else "one number"
        raise InputError(f"expected {wanted}, not an array of shape {np.shape(value)}")
    return np.broadcast_to(number(value), shape)


def interval(entry: Any, names: Names) -> tuple[Any, Any]:
    if not isinstance(entry, list | tuple | np.ndarray) or len(entry) != 2:
        raise InputError(f"expected a range [low, high], not {entry!r:.60}")
    low, high = broadcast(np.broadcast_arrays, *(evaluate(end, names) for end in entry))
    for a, b in zip(low.flat, high.flat, strict=True):
        if not a < b:
            raise InputError(f"the low end {a:g} must be below the high end {b:g}")
    return low, high


def require(entries: Names, variables: Collection[str]) -> None:
    """There must be one entry for each state variable, and no other."""
    for name in entries:
        if name not in variables:
            raise unknown("state variable", str(name), variables)
    for name in variables:
        if name not in entries:
            raise InputError(f"the state variable {name!r} is missing")


def _check_name(name: Any) -> None:
    if not isinstance(name, str) or not name.isidentifier():
        raise InputError("a name has letters, digits and _ only, and does not start with a digit")
    if keyword.iskeyword(name) or name == "inf":
        raise InputError(f"{name!r} is a reserved word; choose another name")
    if name != (plain := unicodedata.normalize("NFKC", name)):
        raise InputError(f"expressions read this name as {plain!r}; write it that way")


class Scope:
    """Evaluates the data, params and state of a definition, and then its noise and its let.

    `names` holds every name declared, as `Unavailable` until its value is known.
    """

    def __init__(self, definition: Definition) -> None:
        self.names: dict[str, Any] = {}
        self.tables: dict[str, str] = {}
        self.axes: list[Axis] = []
        self.noise: list[Noise] = []
        self.requirements: list[Requirement] = []
        self.shapes: dict[str, Shape] = {}
        self._stored = 0
        for table in ("data", "params", "state", "noise", "let"):
            self.reserve(table, getattr(definition, table))
        if not definition.state:
            raise InputError("[state] must declare at least one variable, as in x = [0, 1]")
        self.define("data", definition.data, self._constant)
        self.define("params", definition.params, self._constant)
        self.constants = self.only("data", "params")
        self.define("state", definition.state, self._state)
        entries = {**definition.noise, **definition.let}
        for name in in_order(entries, self.tables):
            table = self.tables[name]
            self.define(
                table, {name: entries[name]}, self._noise if table == "noise" else self._let
            )

    def reserve(self, table: str, entries: Any) -> None:
        if not isinstance(entries, Mapping):
            raise InputError(f"{table} must map names to values, not be {entries!r:.60}")
        for name in entries:
            with located(f"[{table}] {name}"):
                _check_name(name)
                if name in self.tables:
                    raise InputError(f"this name is already used in [{self.tables[name]}]")
            self.tables[name] = table
            self.names[name] = Unavailable(f"it is defined later, in [{table}]")

    def define(self, table: str, entries: Names, value: Callable[[str, Any], Any]) -> None:
        for name, entry in entries.items():
            with located(f"[{table}] {name}"):
                self.names[name] = value(name, entry)

    def only(self, *tables: str) -> dict[str, Any]:
        """The names, with those of all other tables unavailable."""
        allowed = ", ".join(f"[{table}]" for table in tables)
        return {
            name: self.names[name]
            if table in tables
            else Unavailable(f"it is from [{table}], and only {allowed} may be used")
            for name, table in self.tables.items()
        }

    def per_variable(self, entries: Names) -> list[tuple[str, Any, Shape]]:
        """The name, entry and shape of each state variable, in order."""
        require(entries, self.shapes)
        return [(name, entries[name], shape) for name, shape in self.shapes.items()]

    def inputs(self, kind: str, name: str) -> Traced:
        """A state variable as inputs of this kind, "state" or "next"."""
        own = [i for i, axis in enumerate(self.axes) if axis.name.partition("[")[0] == name]
        return Traced([variable(kind, i) for i in own]).reshape(self.shapes[name])

    def _constant(self, name: str, entry: Any) -> Any:
        """Whole numbers become ints, so that Python code can count and index with them."""
        value = np.asarray(evaluate(entry, self.names))
        self._stored += value.size
        limits.at_most(limits.ARRAY_SIZE, self._stored, "the size of all data and params")
        if value.ndim:
            return entry if isinstance(entry, np.ndarray) else value
        scalar = float(value)
        exact = scalar.is_integer() and abs(scalar) < 2**53 and not isinstance(entry, float)
        return int(scalar) if exact else scalar

    def _state(self, name: str, entry: Any) -> Traced:
        table = validate(
            StateEntry, dict(entry) if isinstance(entry, Mapping) else {"range": entry}
        )
        low, high = interval(table.range, self.constants)
        shape = low.shape
        if table.size is not None:
            shape = (integer(evaluate(table.size, self.constants), "size"),)
        if len(shape) > 1 or math.prod(shape) < 1:
            raise InputError(f"a state variable is a number or a vector, not of shape {shape}")
        limits.at_most(STATE_SIZE, len(self.axes) + math.prod(shape), "the state's dimension")
        ends = fitted(low, shape).ravel().tolist(), fitted(high, shape).ravel().tolist()
        for label, a, b in zip(noise.labels(name, shape), *ends, strict=True):
            if table.integer and not all(math.isinf(end) or end.is_integer() for end in (a, b)):
                raise InputError(f"an integer variable needs whole ends, not [{a:g}, {b:g}]")
            self.axes.append(Axis(label, a, b, table.integer))
        self.shapes[name] = shape
        return self.inputs("state", name)

    def _noise(self, name: str, entry: Any) -> Traced:
        return noise.declare(name, entry, self.names, self.noise, (), self.axes, self.requirements)

    def _let(self, name: str, entry: Any) -> Any:
        return evaluate(entry, self.names)
