"""The model as plain data: its domain, its laws, and its graph as a list of operations."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from certify.core import InputError, NotCertified
from certify.core.evidence.records import Ends, Index, Record
from certify.core.evidence.rows import Writer, read_nodes
from certify.core.graph import Node, Table, conditions, mask, unrolled, variable, walk
from certify.core.limits import LARGEST_WHOLE, STATE_SIZE
from certify.core.model import Axis, Chain, Noise, State, make_law

_NAME = re.compile(r"[^\W\d]\w*( \w+)*(\[\d+(, \d+)*\])?")
_LONGEST_NAME = 60
_LARGEST_LAW = 1e150  # so that the cut of a far tail is still a double


class StoredAxis(Record):
    name: str
    range: Ends
    integer: bool


class StoredNoise(Record):
    name: str
    law: str
    parameters: list[float | list[float] | None]  # None is an infinite end
    subset: Index | None

    @staticmethod
    def of(noise: Noise) -> StoredNoise:
        plain = [
            list(map(float, p)) if isinstance(p, tuple) else float(p) if math.isfinite(p) else None
            for p in noise.law.parameters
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
    speed: Index | None = None

    @staticmethod
    def of(chain: Chain, write: Writer) -> StoredModel:
        """The chain, with every other node that was given to `write`."""
        step = None if chain.step is None else list(map(write, chain.step))
        speed = None if chain.speed is None else write(chain.speed)
        return StoredModel(
            axes=[
                StoredAxis(name=a.name, range=stored_ends(a), integer=a.integer) for a in chain.axes
            ],
            noise=list(map(StoredNoise.of, chain.noise)),
            tables=[table.values.tolist() for table in write.tables],
            nodes=write.rows,
            step=step,
            speed=speed,
        )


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


def stored_domain(chain: Chain) -> list[list[float | None]]:
    return list(map(stored_ends, chain.axes))


def loaded_axis(name: str, ends: Sequence[float | None], integer: bool) -> Axis:
    low = -math.inf if ends[0] is None else ends[0]
    high = math.inf if ends[1] is None else ends[1]
    fractional = any(end is not None and (end % 1 or abs(end) > LARGEST_WHOLE) for end in ends)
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


class Reader:
    """Rebuilds a model, refusing anything that the verifier's rules do not cover."""

    def __init__(self, stored: StoredModel) -> None:
        self.stored = stored
        tables = list(map(Table, stored.tables))
        self.nodes = read_nodes(stored.nodes, tables, ("state", "noise", "next"))
        everything = walk(self.nodes)
        self._conditions = conditions(everything)
        if any(n.op == "where" and n.args[0] not in self._conditions for n in everything):
            raise InputError("the first operand of `where` must be a condition")
        named = zip(safe_names((a.name for a in stored.axes), "state"), stored.axes, strict=True)
        axes = tuple(loaded_axis(name, a.range, a.integer) for name, a in named)
        blank = Chain(axes, loaded_noise(stored.noise), None)
        step = stored.step and tuple(self._written(k, blank.x + blank.z) for k in stored.step)
        if step is not None and len(step) != len(axes):
            raise InputError("the step needs one node for each coordinate")
        speed = None if stored.speed is None else self(stored.speed, blank.x)
        self.chain = Chain(axes, blank.noise, step or None, speed=speed)

    def __call__(self, place: int, inputs: Sequence[Node]) -> Node:
        """A node that may depend on these inputs only, with its matrix products unrolled."""
        return unrolled([self._written(place, inputs)])[0]

    def _written(self, place: int, inputs: Sequence[Node]) -> Node:
        if place >= len(self.nodes) or self.nodes[place].uses & ~mask(inputs):
            raise InputError(f"node {place} is missing, or uses an input that it may not")
        return self.nodes[place]

    def condition(self, place: int, inputs: Sequence[Node]) -> Node:
        if self._written(place, inputs) not in self._conditions:
            raise InputError(f"node {place} must be a condition")
        return self(place, inputs)

    def on(self, domain: Sequence[Sequence[float | None]]) -> Chain:
        """The chain on a section's domain, which must hold the model's own."""
        chain = self.chain
        if chain.step is None:
            raise InputError("this section needs a model with a step")
        if len(domain) != len(chain.axes):
            raise NotCertified("the section's domain does not match the model")
        pairs = zip(chain.axes, domain, strict=True)
        larger = replace(chain, axes=tuple(loaded_axis(a.name, e, a.integer) for a, e in pairs))
        if (larger.low > chain.low).any() or (larger.high < chain.high).any():
            raise NotCertified("the section's domain does not hold the model's")
        return larger

    def start(
        self, places: Sequence[int] | None, stored: Sequence[StoredNoise]
    ) -> tuple[tuple[Node, ...] | None, tuple[Noise, ...]]:
        """A start's nodes, and its own noise, which is numbered on from the chain's."""
        own = len(self.chain.noise)
        noise = loaded_noise([*self.stored.noise, *stored])[own:]
        if {n.subset for n in noise} & {n.subset for n in self.chain.noise} - {None}:
            raise InputError("a start cannot share a subset with the step")
        if places is not None and len(places) != len(self.chain.axes):
            raise InputError("a start needs one node for each coordinate")
        inputs = [variable("noise", own + k) for k in range(len(noise))]
        return None if places is None else tuple(self(k, inputs) for k in places), noise

    def exactly(self, state: Sequence[float]) -> str:
        """A state in words, unrounded: a claim can fail at a state that only looks the same."""
        return ", ".join(f"{a.name} = {x!r}" for a, x in zip(self.chain.axes, state, strict=True))

    def states(self, rows: Sequence[Sequence[float]]) -> tuple[State, ...]:
        for row in rows:
            if not self.chain.holds(row):
                raise InputError(f"{str(row)[:80]} is not a state of the model")
        return tuple(map(tuple, rows))
