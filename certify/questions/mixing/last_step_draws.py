"""Finds moved draws: nodes a + b Z through which alone the last state depends on the first."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from certify.core import LimitReached, NotCertified
from certify.core.engines.shells.forms import parts
from certify.core.graph import Node, mask, walk
from certify.core.model import Support
from certify.core.model.information import Moved, information, speed
from certify.core.theorems.last_step import MOST_STEPS, Live, moved_draw

_LARGEST_SEARCH = (
    2e7  # nodes times draws, for one order of the draws: some tens of seconds at worst
)


class Cut(NamedTuple):
    """The mean of `speed` bounds how fast the law after so many `steps` moves with the state."""

    steps: int
    support: Support
    moved: list[Moved]
    speed: Node


def _gates(last: Sequence[Node], z: Node, held: set[Node]) -> list[Node]:
    """The nodes that are affine in z, and that every path from z to the last state goes through,
    unless it goes through a node that is `held`. The nearest to z come first."""

    def hidden(node: Node) -> bool:
        return node in held or not node.uses & z.uses

    nodes = [node for node in walk(last, hidden) if not hidden(node)]
    needed_until = {arg: float(k) for k, node in enumerate(nodes) for arg in node.args}
    needed_until |= dict.fromkeys(last, math.inf)
    affine, gates, reach = {z}, [], 0.0
    for k, node in enumerate(nodes):
        if (terms := parts(node, z.uses)) and all(
            arg in affine or not arg.uses & z.uses for arg, _ in terms
        ):
            affine.add(node)
        if node in affine and reach <= k:
            gates.append(node)
        reach = max(reach, needed_until[node])
    return gates


def _uses_state(last: Sequence[Node], held: set[Node], state: int) -> bool:
    seen = walk(last, lambda node: node in held or not node.uses & state)
    return any(node.op == "input" and node.uses & state for node in seen)


def _greedy(support: Support, last: Sequence[Node], order: Sequence[int]) -> list[Moved] | None:
    """Give each draw in turn the last gate that it can have, until the state is cut off. A draw
    that is taken later comes earlier in the result."""
    state, draws, moved, held, taken = mask(support.x), support.z, list[Moved](), set[Node](), 0
    for j in order:
        if not _uses_state(last, held, state):
            break
        known = information(support.noise[j].law)
        for node in reversed(_gates(last, draws[j], held)):
            if node.uses & state and not node.uses & taken:
                found = moved_draw(node, draws[j])
                if known and (known.shift is not None or not _uses_state([found.a], held, state)):
                    moved.insert(0, found)
                    held.add(node)
                    taken |= draws[j].uses
                    break
    return None if _uses_state(last, held, state) else moved


def _orders(support: Support, last: Sequence[Node]) -> Iterator[list[int]]:
    """The draws that can move: by the first node at which each meets the state, and as they are
    numbered, both ways. Late draws give the smoothest score, and early ones the simplest."""
    state, met = mask(support.x), dict[int, int]()
    usable = {z: j for j, z in enumerate(support.z) if information(support.noise[j].law)}
    nodes, seen = walk(last), ~mask(usable)
    if len(nodes) * len(usable) > _LARGEST_SEARCH:
        raise NotCertified("the last steps are too large to be searched for draws with a density")
    for k, node in enumerate(nodes):
        if node.uses & state and (new := node.uses & ~seen):
            met |= {j: k for z, j in usable.items() if z.uses & new}
            seen |= new
    yield sorted(met, key=lambda j: (met[j], j), reverse=True)
    yield sorted(met, reverse=True)
    yield sorted(met)


def cuts(live: Live) -> Iterator[list[Cut]]:
    """For ever more steps, the cuts that were found and that the core accepts, if there are any.

    Noise needs at most one step for each live coordinate to reach them all, and one for the rest.
    """
    for steps in range(1, min(len(live.kept) + live.lag - 1, MOST_STEPS) + 1):
        support, last = live.after(steps)
        found: dict[Node, Cut] = {}
        for order in dict.fromkeys(map(tuple, _orders(support, last))):
            if (moved := _greedy(support, last, order)) is not None:
                try:
                    integrand = speed(support, last, moved)
                except LimitReached:
                    raise
                except NotCertified:
                    continue
                found.setdefault(integrand, Cut(steps, support, moved, integrand))
        if found:
            yield list(found.values())
