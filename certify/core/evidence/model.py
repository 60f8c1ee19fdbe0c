"""The model as plain data: its domain, its laws, and its graph as a list of operations."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from typing import Annotated

from pydantic import Field

from certify.core import InputError
from certify.core.evidence.records import Ends, Index, Record
from certify.core.graph import (
    OPERATORS,
    Node,
    Table,
    apply,
    conditions,
    constant,
    mask,
    variable,
    walk,
)
from certify.core.limits import NOISE_SIZE, STATE_SIZE
from certify.core.model import Axis, Chain, Noise, State, make_law

_NAME = re.compile(r"[^\W\d]\w*( \w+)*(\[\d+(, \d+)*\])?")
_LONGEST_NAME = 60
_LARGEST_LAW = 1e150  # so that the cut of a far tail is still a double
_MOST_INPUTS = 2 * NOISE_SIZE  # the step's noise and the start's


class StoredAxis(Record):
    name: str
    range: Ends
    integer: bool


class StoredNoise(Record):
    name: str
    law: str
    parameters: list[float | list[float]]
    subset: Index | None

    @staticmethod
    def of(noise: Noise) -> StoredNoise:
        plain = [
            list(map(float, p)) if isinstance(p, tuple) else float(p) for p in noise.law.parameters
        ]
        return StoredNoise(
            name=noise.name, law=noise.law.name, parameters=plain, subset=noise.subset
        )


class StoredModel(Record):
    """A node is [operator, operands...]; operands are earlier nodes, by position."""

    axes: Annotated[list[StoredAxis], Field(min_length=1, max_length=STATE_SIZE)]
    noise: list[StoredNoise]
    tables: list[Annotated[list[float], Field(min_length=1)]]
    nodes: list[Annotated[list[str | Index | float], Field(min_length=2)]]
    step: list[Index] | None


def safe_names(names: Iterable[str], kind: str, taken: Iterable[str] = ()) -> list[str]:
    """Names fit to print. One that could pass for another, or for a formula, becomes a number."""
    seen, safe = set(taken), []
    for k, name in enumerate(names):
        plain = len(name) <= _LONGEST_NAME and _NAME.fullmatch(name) and name not in seen
        safe.append(name if plain else f"{kind}#{k}")
        seen.add(name)
    return safe


def stored_ends(axis: Axis) -> list[float | None]:
    return [float(end) if math.isfinite(end) else None for end in (axis.low, axis.high)]


def loaded_axis(name: str, ends: Sequence[float | None], integer: bool) -> Axis:
    low = -math.inf if ends[0] is None else ends[0]
    high = math.inf if ends[1] is None else ends[1]
    fractional = any(end is not None and (end % 1 or abs(end) > 2**52) for end in ends)
    if low > high or (integer and fractional):
        raise InputError(f"the range of {name!r} is not valid")
    return Axis(name, low, high, integer)


def loaded_noise(stored: Sequence[StoredNoise]) -> tuple[Noise, ...]:
    noise = tuple(Noise(n.name, make_law(n.law, n.parameters), n.subset) for n in stored)
    for n in noise:
        if max(abs(n.law.centre), n.law.scale) > _LARGEST_LAW:
            raise InputError(f"the values of {n.law!r:.80} are too large to be checked")
    for subset in {n.subset for n in noise} - {None}:
        laws = [n.law for n in noise if n.subset == subset]
        if len(set(laws)) > 1 or laws[0].name != "integers" or len(laws) > laws[0].high + 1:
            raise InputError("the members of a subset must share one law integers(n), n at most")
    return noise


class Writer:
    """Numbers the nodes of a model, as sections ask for them."""

    def __init__(self) -> None:
        self._places: dict[Node, int] = {}
        self._tables: dict[Table, int] = {}
        self._nodes: list[list[str | int | float]] = []

    def __call__(self, root: Node) -> int:
        for node in walk([root], self._places.__contains__):
            if node not in self._places:
                row: list[str | int | float] = [node.op, *(self._places[a] for a in node.args)]
                if node.op == "lookup":
                    row.append(self._tables.setdefault(node.data, len(self._tables)))
                elif not node.args:
                    row = list(node.data) if node.op == "input" else ["const", node.data]
                self._places[node] = len(self._nodes)
                self._nodes.append(row)
        return self._places[root]

    def model(self, chain: Chain) -> StoredModel:
        step = None if chain.step is None else list(map(self, chain.step))
        return StoredModel(
            axes=[
                StoredAxis(name=a.name, range=stored_ends(a), integer=a.integer) for a in chain.axes
            ],
            noise=list(map(StoredNoise.of, chain.noise)),
            tables=[table.values.tolist() for table in self._tables],
            nodes=self._nodes,
            step=step,
        )


class Reader:
    """Rebuilds a model, refusing anything that the verifier's rules do not cover."""

    def __init__(self, stored: StoredModel) -> None:
        self.stored = stored
        self._tables = list(map(Table, stored.tables))
        self.nodes: list[Node] = []
        for row in stored.nodes:
            self.nodes.append(self._node(row))
        everything = walk(self.nodes)
        self._conditions = conditions(everything)
        if any(n.op == "where" and n.args[0] not in self._conditions for n in everything):
            raise InputError("the first operand of `where` must be a condition")
        named = zip(safe_names((a.name for a in stored.axes), "state"), stored.axes, strict=True)
        axes = tuple(loaded_axis(name, a.range, a.integer) for name, a in named)
        blank = Chain(axes, loaded_noise(stored.noise), None)
        step = stored.step and tuple(self(k, blank.x + blank.z) for k in stored.step)
        if step is not None and len(step) != len(axes):
            raise InputError("the step needs one node for each coordinate")
        self.chain = Chain(axes, blank.noise, step or None)

    def _node(self, row: list[str | int | float]) -> Node:
        op, *rest = row
        places = [k for k in rest if isinstance(k, int)]
        if op == "const" and len(rest) == 1 and not isinstance(rest[0], str):
            return constant(rest[0])
        if isinstance(op, str) and len(places) == len(rest):
            if op in ("state", "noise", "next") and len(places) == 1 and places[0] < _MOST_INPUTS:
                return variable(op, places[0])
            rule, table = OPERATORS.get(op), places.pop() if op == "lookup" else None
            known = max(places, default=0) < len(self.nodes) and (table or 0) < len(
                self._tables
            ) + (table is None)
            if rule and rule.public and rule.arity == len(places) and known:
                args = [self.nodes[k] for k in places]
                if op != "pow" or (args[1].op == "const" and args[1].data):
                    return apply(op, *args, data=None if table is None else self._tables[table])
        raise InputError(f"node {len(self.nodes)} is not a valid operation: {str(row)[:80]}")

    def __call__(self, place: int, inputs: Sequence[Node]) -> Node:
        """A node that may depend on these inputs only."""
        if place >= len(self.nodes) or self.nodes[place].uses & ~mask(inputs):
            raise InputError(f"node {place} is missing, or uses an input that it may not")
        return self.nodes[place]

    def condition(self, place: int, inputs: Sequence[Node]) -> Node:
        if (node := self(place, inputs)) not in self._conditions:
            raise InputError(f"node {place} must be a condition")
        return node

    def exactly(self, state: State) -> str:
        """A state in words, unrounded: a claim can fail at a state that only looks the same."""
        return ", ".join(f"{a.name} = {x!r}" for a, x in zip(self.chain.axes, state, strict=True))

    def states(self, rows: Sequence[Sequence[float]]) -> tuple[State, ...]:
        for row in rows:
            pairs = zip(self.chain.axes, row, strict=False)
            inside = all(a.low <= x <= a.high and not (a.integer and x % 1) for a, x in pairs)
            if len(row) != len(self.chain.axes) or not inside:
                raise InputError(f"{str(row)[:80]} is not a state of the model")
        return tuple(map(tuple, rows))
