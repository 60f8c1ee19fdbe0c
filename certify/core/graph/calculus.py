"""Derivatives of a graph, as graphs.

At a kink the derivative is that of one branch. Along any Lipschitz path the two branches have the
same derivative at almost every time at which they tie, so the chain rule holds almost everywhere
whichever branch is taken. Nodes that jump are held fixed: callers must account for them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction

from certify.core import memory
from certify.core.graph.affine import direction
from certify.core.graph.branches import choose, jumps
from certify.core.graph.nodes import ONE, ZERO, Node, apply, reduced, substitute, total, walk
from certify.core.graph.record import OPERATORS

_NUMBERS_A_SLOPE = 5  # an entry of a dict takes the memory of this many doubles
_CASE_NODES = 30_000  # each condition that is split can double a graph, so splitting stops here


class Switches:
    """Gives kinks on one surface the same comparison, so that they change branch together."""

    def __init__(self) -> None:
        self._surfaces: dict[frozenset[tuple[Node, Fraction]], tuple[Node, bool]] = {}
        self._kinks: dict[Node, tuple[Node, Node, Node]] = {}

    def branches(self, node: Node) -> tuple[Node, Node, Node] | None:
        """For a kink, (s, p, q) such that the node equals where(s, p, q)."""
        kink = OPERATORS[node.op].kink
        if kink is not None and node not in self._kinks:
            a, b, p, q = kink(*node.args)
            key = direction(a - b)
            if key not in self._surfaces:
                switch = apply("lt", a, b)
                self._surfaces[frozenset((atom, -w) for atom, w in key)] = switch, True
                self._surfaces[key] = switch, False
            switch, flipped = self._surfaces[key]
            self._kinks[node] = (switch, q, p) if flipped else (switch, p, q)
        return self._kinks.get(node)


def jacobian(outputs: Sequence[Node], inputs: Sequence[Node]) -> list[list[Node]]:
    """Entry [i][j] is the derivative of output i in input j."""
    memory.require(len(outputs) * len(inputs), "a table of derivatives")
    switches = Switches()
    wanted = {node: j for j, node in enumerate(inputs)}
    slopes: dict[Node, dict[int, Node]] = {}
    order, kept, held = walk(outputs, jumps), set(outputs), 0
    last = {arg: node for node in order if not jumps(node) for arg in node.args}
    for node in order:
        if node in wanted:
            slopes[node] = {wanted[node]: ONE}
        elif jumps(node) or not any(slopes[arg] for arg in node.args):
            slopes[node] = {}
        else:
            slopes[node] = _chain_rule(node, slopes, switches)
        held += len(slopes[node])
        for arg in node.args:
            if last.get(arg) is node and arg not in kept:
                held -= len(slopes.pop(arg, ()))
        memory.require(_NUMBERS_A_SLOPE * held, "the derivatives")
    return [[slopes[node].get(j, ZERO) for j in range(len(inputs))] for node in outputs]


def _chain_rule(
    node: Node, slopes: dict[Node, dict[int, Node]], switches: Switches
) -> dict[int, Node]:
    inner = [slopes[arg] for arg in node.args]
    if node.op == "add":
        return _sum_rule(*inner)
    columns = sorted({j for row in inner for j in row})
    branches = node.args if node.op == "where" else switches.branches(node)
    if branches is not None:
        switch, *sides = branches
        p, q = (slopes[s] if s in slopes else {j: -d for j, d in inner[0].items()} for s in sides)
        result = {j: choose(switch, p.get(j, ZERO), q.get(j, ZERO)) for j in columns}
    else:
        rule = OPERATORS[node.op].slopes
        assert rule is not None
        pairs = list(zip(rule(node, *node.args), inner, strict=True))
        result = {j: total(_times(p, d[j]) for p, d in pairs if j in d) for j in columns}
    return {j: slope for j, slope in result.items() if slope is not ZERO}


def _times(outer: Node, inner: Node) -> Node:
    """A product that is no square, if its two factors may differ though they are one node: a
    comparison can be a jump that is held fixed in one, and a kink's branch in the other. So
    slopes across an undecided jump must not be simplified again."""
    if outer is inner and any(map(jumps, walk([outer]))):
        return -(outer * -inner)
    return reduced("mul", outer, inner)


def _sum_rule(p: dict[int, Node], q: dict[int, Node]) -> dict[int, Node]:
    """Adds slopes only for the inputs that both terms use, which keeps a long sum quick."""
    result = p | q
    for j in p.keys() & q.keys():
        result[j] = p[j] + q[j]
        if result[j] is ZERO:
            del result[j]
    return result


def by_cases(
    roots: Sequence[Node],
    wanted: Callable[[Node], bool] = lambda node: True,
    budget: int = _CASE_NODES,
) -> list[Node]:
    """The same functions, with each condition tested once, outermost.

    The enclosure is then a hull over the combinations of undecided conditions, which is tighter
    than letting each use of a condition vary alone. `budget` caps the number of nodes built.
    """
    nodes = walk(roots, jumps)
    conditions = [node.args[0] for node in nodes if node.op == "where" and wanted(node.args[0])]
    if not conditions or budget < 2 * len(nodes):
        return list(roots)
    condition = conditions[-1]
    shielded = {node: node for node in nodes if jumps(node)}
    yes, no = (
        by_cases(substitute(roots, shielded | {condition: value}, reduced), wanted, budget // 2)
        for value in (ONE, ZERO)
    )
    return [choose(condition, p, q) for p, q in zip(yes, no, strict=True)]
