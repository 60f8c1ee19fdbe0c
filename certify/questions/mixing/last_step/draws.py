"""Finds the nodes through which alone the last state depends on the first: the statistics of the
state, and the moved draws a + b Z."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from certify.core import LimitReached, NotCertified
from certify.core.engines.shells import decompose
from certify.core.engines.shells.refusal import NoShells
from certify.core.graph import Node, conditions, mask, walk
from certify.core.graph.forms import parts
from certify.core.model import Chain, Support
from certify.core.model.information import Moved, information, speed
from certify.core.theorems.last_step import MOST_STEPS, moved_draw
from certify.core.theorems.reduced import Reduced

_LARGEST_SEARCH = 2e7  # nodes times draws, for one order: some tens of seconds at worst


class Cut(NamedTuple):
    """The mean of `speed` bounds how fast the law after so many `steps` moves with the state."""

    steps: int
    support: Support
    moved: list[Moved]
    speed: Node


def _gates(roots: Sequence[Node], inputs: int, held: Collection[Node] = ()) -> dict[Node, bool]:
    """The nodes that use the inputs, arguments first. Each has whether every path from an input to
    a root goes through it, unless the path goes through a node that is `held`."""

    def hidden(node: Node) -> bool:
        return node in held or not node.uses & inputs

    nodes = sorted((n for n in walk(roots, hidden) if not hidden(n)), key=lambda n: bool(n.args))
    needed_until = {arg: float(k) for k, node in enumerate(nodes) for arg in node.args}
    needed_until |= dict.fromkeys(roots, math.inf)
    gates, reach, used = {}, 0.0, mask(nodes) & inputs
    for k, node in enumerate(nodes):
        gates[node] = reach <= k and node.uses & inputs == used
        reach = max(reach, needed_until[node])
    return gates


def _forms(last: Sequence[Node], z: Node, held: set[Node]) -> Iterator[Moved]:
    """The gates of z that have the form of a moved draw, from the last to the first."""
    gates, affine, quotients = _gates(last, z.uses, held), {z}, set()
    for node in gates:
        terms = parts(node, z.uses)
        if terms and all(arg in affine or not arg.uses & z.uses for arg, _ in terms):
            affine.add(node)
        elif node.op == "div" and node.args[1] in affine:
            quotients.add(node)
    for node, gate in reversed(gates.items()):
        if gate and (node in affine or node in quotients):
            with suppress(NotCertified):
                yield moved_draw(node, z)


def statistics(chain: Chain) -> list[Node]:
    """The coordinates that the step uses; or one function of them, if that is all it uses and they
    are not left to shells."""
    state, used = mask(chain.x), mask(chain.f)
    coordinates = [x for x in chain.x if x.uses & used] or [chain.x[0]]
    gates = _gates(chain.f, state) if len(coordinates) > 1 else {}
    logical = conditions(walk(gates))
    single = [n for n, gate in gates.items() if gate and not n.uses & ~state and n not in logical]
    if single:
        live = Reduced.of(chain, coordinates).chain
        try:
            decompose(live.step or (), live.noise)
        except NoShells:
            return single[-1:]
    return coordinates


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
        shifts = support.noise[j].law.low < 0
        for found in _forms(last, draws[j], held):
            fits = not found.inverse if shifts else not _uses_state([found.a], held, state)
            if fits and found.node.uses & state and not found.node.uses & taken:
                moved.insert(0, found)
                held.add(found.node)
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


def cuts(live: Reduced) -> Iterator[list[Cut]]:
    """For ever more steps, the cuts that were found and that the core accepts, if there are any.

    Noise needs at most one step for each statistic to reach them all, and one for the rest.
    """
    for steps in range(1, min(len(live.g) + live.lag - 1, MOST_STEPS) + 1):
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
