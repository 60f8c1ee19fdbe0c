"""A chain X' = f(X, Z) on a box, and the questions that can be asked about it.

Vectors are flattened: coordinate i of the state is the input ("state", i), and of the noise
("noise", i). Arrays of states have one row for each coordinate and one column for each state.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from certify.core import Bools, Floats
from certify.core.graph import Node, unrolled, variables
from certify.core.model.laws.noise import Noise

State = tuple[float, ...]
Region = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Axis:
    """One coordinate of the state, named like "x" or "b[0]", and its closed range."""

    name: str
    low: float
    high: float
    integer: bool = False


@dataclass(frozen=True)
class Chain:
    """`step` is the step as it was written, and `f` is the same with its matrix products unrolled.
    `step` is None only where a case gives nothing but a transition density.

    With a `speed`, a positive function of the state, time is continuous: the chain waits at x for
    an exponential time of rate speed(x), and then takes a step.
    """

    axes: tuple[Axis, ...]
    noise: tuple[Noise, ...]
    step: tuple[Node, ...] | None
    speed: Node | None = field(default=None, kw_only=True)
    _f: tuple[Node, ...] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        # Not left to the first use, where the model's own nodes would count as derived ones.
        object.__setattr__(self, "_f", tuple(unrolled(self.step or ())))

    @property
    def x(self) -> tuple[Node, ...]:
        return variables("state", len(self.axes))

    @property
    def z(self) -> tuple[Node, ...]:
        return variables("noise", len(self.noise))

    @property
    def next(self) -> tuple[Node, ...]:
        """The inputs that stand for the next state, in a transition density."""
        return variables("next", len(self.axes))

    @property
    def f(self) -> tuple[Node, ...]:
        if self.step is None:
            raise ValueError("this chain has no step")
        return self._f

    @property
    def low(self) -> Floats:
        return np.array([axis.low for axis in self.axes], dtype=np.float64)

    @property
    def high(self) -> Floats:
        return np.array([axis.high for axis in self.axes], dtype=np.float64)

    @property
    def integer(self) -> Bools:
        return np.array([axis.integer for axis in self.axes], dtype=np.bool_)

    @property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.low).all() and np.isfinite(self.high).all())

    def holds(self, state: Sequence[float]) -> bool:
        """Whether these numbers are a state."""
        pairs = zip(self.axes, state, strict=False)
        inside = all(a.low <= x <= a.high and not (a.integer and x % 1) for a, x in pairs)
        return inside and len(state) == len(self.axes) and bool(np.isfinite(state).all())

    def columns(self, states: Sequence[Sequence[float]]) -> Floats:
        """Some states as an array."""
        return np.array(states, dtype=np.float64).reshape(-1, len(self.axes)).T

    def place(self, state: Iterable[float]) -> str:
        """A state in words."""
        return ", ".join(f"{a.name} = {x:.6g}" for a, x in zip(self.axes, state, strict=True))

    def escape(self, index: int, state: Iterable[float], value: float) -> str:
        """Says that one step from a state takes a coordinate out of its range."""
        axis = self.axes[index]
        table, move = ("step", "a step") if self.speed is None else ("events", "an event")
        return (
            f"[{table}] {axis.name}: the chain leaves its declared domain. From "
            f"{self.place(state)} {move} can reach {axis.name} = {value:.10g}, outside "
            f"[{axis.low:g}, {axis.high:g}]"
        )


@dataclass(frozen=True, kw_only=True)
class Question:
    """The states that a question may name. Each theorem adds its own terms.

    `start` is None for every start. Its nodes are constants or functions of `start_noise`, whose
    inputs are numbered on from the chain's own noise. Values are wanted at the states of `at`.
    No claim depends on `region`, the box on which a function is to be learned, or on `precision`,
    the relative width wanted of a bracket.
    """

    start: tuple[Node, ...] | None = None
    start_noise: tuple[Noise, ...] = ()
    at: tuple[State, ...] = ()
    region: Region | None = None
    precision: float = 0.01
