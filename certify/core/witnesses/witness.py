"""What a theorem needs to know of the function whose drift it verifies."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from certify.core.graph import Node
from certify.core.model import Axis


class Witness(Protocol):
    """A continuous function s of the state or, if `exponential`, exp(s)."""

    @property
    def exponential(self) -> bool: ...

    @property
    def least(self) -> float:
        """A lower bound on s, which is -inf unless s is bounded below."""

    @property
    def bounded_above(self) -> bool: ...

    def at(self, axes: Sequence[Axis], y: Sequence[Node]) -> Node:
        """The function at the state y of a domain with these axes."""

    def increment(
        self, axes: Sequence[Axis], x: Sequence[Node], y: Sequence[Node], short: bool
    ) -> Node:
        """s(y) - s(x). `short` is a hint that y is near x, and changes only the form."""
