"""A chain X' = f(X, Z) on a box, and the questions that can be asked about it.

Vectors are flattened: coordinate i of the state is the input ("state", i), and of the noise
("noise", i). Arrays of states have one row for each coordinate and one column for each state.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from certify.core import Bools, Floats
from certify.core.graph import ONE, ZERO, Node, unrolled, variables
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
    `step` is None only where a case gives nothing but a transition density."""

    axes: tuple[Axis, ...]
    noise: tuple[Noise, ...]
    step: tuple[Node, ...] | None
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

    def place(self, state: Iterable[float]) -> str:
        """A state in words."""
        return ", ".join(f"{a.name} = {x:.6g}" for a, x in zip(self.axes, state, strict=True))

    def escape(self, index: int, state: Iterable[float], value: float) -> str:
        """Says that one step from a state takes a coordinate out of its range."""
        axis = self.axes[index]
        return (
            f"[step] {axis.name}: the chain leaves its declared domain. From {self.place(state)} a "
            f"step can reach {axis.name} = {value:.10g}, outside [{axis.low:g}, {axis.high:g}]"
        )


@dataclass(frozen=True)
class Convergence:
    """`start` is None for every start. Its nodes are constants or functions of `start_noise`,
    whose inputs are numbered on from the chain's own noise."""

    start: tuple[Node, ...] | None = None
    start_noise: tuple[Noise, ...] = ()
    tolerance: float = 0.01
    orders: tuple[int, ...] = ()


@dataclass(frozen=True)
class Passage:
    """`until` is 0 or 1. Only `reward` may use the noise."""

    until: Node = ZERO
    reward: Node = ONE
    final: Node = ZERO
    discount: Node = ONE
    region: Region | None = None
    at: tuple[State, ...] = ()


@dataclass(frozen=True)
class Poisson:
    reward: Node
    region: Region | None = None
    at: tuple[State, ...] = ()


@dataclass(frozen=True)
class Density:
    """`kernel` is in the inputs "state" and "next"; None means that it comes from the step."""

    kernel: Node | None = None
    region: Region | None = None
    at: tuple[State, ...] = ()


Question = Convergence | Passage | Poisson | Density
