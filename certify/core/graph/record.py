"""The record that holds every rule of one operator. The records are in `operators/`."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from certify.core.interval import Pair, scalar

if TYPE_CHECKING:
    from certify.core.graph.nodes import Node

Domain = Literal["nonzero", "positive", "nonnegative", "index"]
OPERATORS: dict[str, Operator] = {}


@dataclass
class Operator:
    """Making a record enters it in `OPERATORS`. Written as a decorator, it takes the function
    below it as its enclosure. In the rules, y stands for the node of the result.

    An operator has `slopes`, or is a `kink`, or else it can jump.
    """

    name: str
    # The number of arguments, or the range of it; None for a table, which has one for each axis.
    arity: int | range | None
    # The value in floating point. Written with NumPy's ufuncs, it serves the compiled interpreter,
    # arrays, and the tests in Arb. If it is itself a ufunc, the tracer knows it by that name.
    value: Callable[..., Any] | None = None
    # slopes(y, *args) are the derivatives of y in each argument.
    slopes: Callable[..., Sequence[Node]] | None = None
    _: KW_ONLY
    # kink(*args) is (a, b, p, q), where y is p if a < b and q if not, and p = q at a = b.
    kink: Callable[..., tuple[Node, Node, Node, Node]] | None = None
    # expansion(*args) is y in other operators. Then y has no enclosure: see `unrolled`.
    expansion: Callable[..., Node] | None = None
    # From the two ends of each argument, an interval that holds every value of y that is defined.
    # For a public operator it is never empty, even where no value is.
    enclosure: Callable[..., Pair] | None = None
    # A faster enclosure, a few units in the last place wider.
    rough: Callable[..., Pair] | None = None
    # domain(y, *args) is the argument that is restricted, and how.
    domain: Callable[..., tuple[Node, Domain]] | None = None
    # Of one argument a: if |a| <= size * g with g >= 1, then |y| <= growth(y, size) * g.
    growth: Callable[[Node, Node], Node] | None = None
    # majorant(y, *args) is at least |y|, and is made of operators whose growth is known.
    majorant: Callable[..., Node] | None = None
    # The value on Arb's balls, for the tests, if `value` cannot take them.
    ball: Callable[..., Any] | None = None
    # Whether y is an integer always, or whenever the arguments are.
    integer: Literal["always", "closed", "never"] = "never"
    rational: bool = False  # `value` is exact on fractions, and is used to fold constants
    comparison: bool = False  # y is 1 if a relation holds between two arguments, and else 0
    logical: bool = False  # y is 0 or 1 whenever the arguments are
    product: bool = False  # y is 0 only where an argument is
    wave: bool = False  # y oscillates, with a slope of at most 1
    guard: bool = False  # y is the first argument; the second only restricts the domain
    loops: bool = False  # `value` takes single numbers only
    cost: int = 1  # roughly, in plain operations; budgets count it
    infix: str = ""  # the symbol that is printed between the arguments
    scipy: str = ""  # its name in scipy.special
    case_files: bool = False  # a case file may call it by its name, on one argument
    public: bool = True  # it may appear in a model, and not only in the graphs derived from one

    def __post_init__(self) -> None:
        OPERATORS[self.name] = self

    def __call__(self, enclosure: Callable[..., Pair]) -> Callable[..., Pair]:
        self.enclosure = scalar(enclosure)
        return enclosure

    @property
    def jumps(self) -> bool:
        return self.slopes is None and self.kink is None

    @property
    def ufunc(self) -> str:
        """The name of the same function in NumPy or SciPy, if there is one."""
        return self.value.__name__ if isinstance(self.value, np.ufunc) else self.scipy

    def on_arrays(self, *args: Any) -> Any:
        """The value, without compiling anything. SciPy is slow to import, so that waits."""
        special = self.scipy and getattr(importlib.import_module("scipy.special"), self.scipy)
        function: Any = special or self.value
        return (np.vectorize(function, otypes=[float]) if self.loops else function)(*args)
