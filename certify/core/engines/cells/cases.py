"""Conditions on the state alone, taken case by case.

On a cell that straddles such a condition, an expectation is one of two, never a mixture of them. So
each case is enclosed on the whole cell, with the condition's value put in, and the hull is taken.
A case that no active state has is left out.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from certify.core import Ints
from certify.core.graph import (
    ONE,
    OPERATORS,
    Node,
    always_defined,
    constant,
    jumps,
    mask,
    reduced,
    substitute,
    walk,
)
from certify.core.interval import Box
from certify.core.model import Support, holds, impossible
from certify.core.tape import Program

_MOST_CONDITIONS = 4  # a limit on work, as each can double the cases; any value is sound


def _is_function(condition: Node) -> bool:
    """False if it rests on an operator that has only an enclosure."""
    return not any(jumps(node) and not OPERATORS[node.op].public for node in walk([condition]))


class Cases:
    def __init__(self, outputs: Sequence[Node], support: Support, active: Node) -> None:
        x, self._support, self._active = support.x, support, active
        self._possible: dict[tuple[int, ...], bool] = {}
        tests = (n for n in walk(outputs) if n.is_comparison and n.uses)
        found = [n for n in tests if not n.uses & ~mask(x) and _is_function(n)]
        self._conditions = found[:_MOST_CONDITIONS]
        self._program = Program(self._conditions, x)

    def expand(self, cells: Box) -> tuple[Ints, Ints]:
        """For each case that can occur on a cell: the cell's column and the conditions' values."""
        low, high = (end.astype(np.int64) for end in self._program.bounds(cells))
        owner, values = np.arange(cells.size), low
        for k in range(len(low)):
            undecided = values[k] < high[k, owner]
            other = values[:, undecided]
            other[k] = 1
            owner, values = np.concatenate([owner, owner[undecided]]), np.hstack([values, other])
        if not len(values) or self._active is ONE:
            return owner, values
        kinds, kind = np.unique(values, axis=1, return_inverse=True)
        kept = np.array([self._occurs(tuple(k)) for k in kinds.T.tolist()], np.bool_)[kind.ravel()]
        return owner[kept], values[:, kept]

    def _occurs(self, values: tuple[int, ...]) -> bool:
        """False only if no active state gives the conditions these values. Where a condition is
        undefined its enclosure may give it either value, so only one that is defined everywhere
        can rule out a case."""
        if values not in self._possible:
            pairs = zip(self._conditions, values, strict=True)
            met = [c if v else 1 - c for c, v in pairs if always_defined([c])]
            facts = [holds(condition) for condition in (*met, self._active)]
            self._possible[values] = not impossible(facts, self._support)
        return self._possible[values]

    def given(self, values: Sequence[int], outputs: Sequence[Node]) -> list[Node]:
        """The outputs at the states where the conditions have these values."""
        known = {c: constant(value) for c, value in zip(self._conditions, values, strict=True)}
        return substitute(outputs, known, reduced)
