"""Conditions, which are 0 or 1, and the other nodes that jump."""

from collections.abc import Sequence

from certify.core.graph.nodes import ONE, ZERO, Node, reduced, total
from certify.core.graph.record import OPERATORS


def jumps(node: Node) -> bool:
    """Whether the node's own operator can be discontinuous."""
    return bool(node.args) and OPERATORS[node.op].jumps


def tested(node: Node) -> Node:
    """The expression whose value decides which way a node that jumps goes. For a quantile, it is
    the sum of the arguments, which serves only to guide a search."""
    return node.args[0] - node.args[1] if node.is_comparison else total(node.args)


def conditions(nodes: Sequence[Node]) -> set[Node]:
    """Those of the nodes, given arguments first, that take only the values 0 and 1."""
    found = {ZERO, ONE}
    for node in nodes:
        negation = node.op == "sub" and node.args[0] is ONE
        logical = negation or (node.args and OPERATORS[node.op].logical)
        if node.is_comparison or (logical and found.issuperset(node.args)):
            found.add(node)
    return found


def choose(condition: Node, yes: Node, no: Node) -> Node:
    return reduced("where", condition, yes, no)
