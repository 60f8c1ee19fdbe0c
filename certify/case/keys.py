"""What the table of a question is made of: formulas, and the states that it names."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from certify.case import formulas, states
from certify.case.expressions import Names
from certify.case.messages import located
from certify.case.schema import Table
from certify.case.scope import Scope
from certify.core import InputError
from certify.core.graph import Node, mask
from certify.core.model import Chain, Question


class Keys(Table):
    """The keys of one question. Its docstring and the order of its fields are those of the Python
    method that asks it. An error is located by its key, and the caller adds the table."""

    @property
    def needs_step(self) -> bool:
        return True

    @abstractmethod
    def build(self, scope: Scope, chain: Chain) -> Question: ...


def formula(
    key: str, entry: Any, scope: Scope, noise: tuple[Node, ...] = (), extra: Names | None = None
) -> Node:
    """`noise` holds the inputs that the formula must not depend on, and `extra` further names."""
    with located(key):
        node = formulas.scalar(entry, {**scope.names, **(extra or {})}, scope)
        if node.uses & mask(noise):
            raise InputError("this depends on the noise, but it must be a function of the state")
    return node


def places(region: Names | None, at: Sequence[Names], scope: Scope) -> dict[str, Any]:
    """The fields `region` and `at` of a question."""
    with located("region"):
        box = None if region is None else states.region(region, scope)
    points = []
    for i, entries in enumerate(at):
        with located(f"at entry {i + 1}"):
            points.append(states.point(entries, scope))
    return {"region": box, "at": tuple(points)}
