"""Where an operation is defined."""

from collections.abc import Iterable

from certify.core.graph.affine import is_linear
from certify.core.graph.nodes import Node, apply, walk
from certify.core.graph.record import OPERATORS, Domain


def restriction(node: Node) -> tuple[Node, Domain] | None:
    """The expression that the node's own operator restricts, and how."""
    rule = OPERATORS[node.op].domain if node.args else None
    return rule(node, *node.args) if rule else None


def in_domain(node: Node) -> Node | None:
    """The condition that meets the node's `restriction`. An index is taken to be whole."""
    if (restricted := restriction(node)) is None:
        return None
    arg, domain = restricted
    if domain == "index":
        return apply("le", 0, arg) * apply("le", arg, node.data.values.size - 1)
    size = abs(arg) if domain == "nonzero" else arg
    return apply("le" if domain == "nonnegative" else "lt", 0, size)


def always_defined(roots: Iterable[Node]) -> bool:
    """Whether they hold no restricted operator, other than a division by a constant."""
    return not any(n.args and OPERATORS[n.op].domain and not is_linear(n) for n in walk(roots))
