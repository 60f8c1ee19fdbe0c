"""A graph as plain data: one row [operator, operands...] for each node, operands first."""

from __future__ import annotations

from collections.abc import Sequence

from certify.core import InputError
from certify.core.graph import (
    OPERATORS,
    Node,
    Table,
    apply,
    check_curve,
    constant,
    tables_of,
    variable,
    walk,
)
from certify.core.limits import NOISE_SIZE

Row = list[str | int | float]
_MOST_INPUTS = 2 * NOISE_SIZE  # the step's noise and the start's
_TABLES = {"lookup": 1, "interpolate": 2}  # how many of a row's last operands are tables


class Writer:
    """Gives each node its position among `rows`, and each table its position among `tables`."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.tables: dict[Table, int] = {}
        self._places: dict[Node, int] = {}

    def __call__(self, root: Node) -> int:
        for node in walk([root], self._places.__contains__):
            if node not in self._places:
                row: Row = [node.op, *(self._places[a] for a in node.args)]
                row += [self.tables.setdefault(t, len(self.tables)) for t in tables_of(node)]
                if not node.args:
                    row = list(node.data) if node.op == "input" else ["const", node.data]
                self._places[node] = len(self.rows)
                self.rows.append(row)
        return self._places[root]


def _node(row: Row, nodes: list[Node], tables: list[Table], inputs: Sequence[str]) -> Node | None:
    op, *rest = row
    places = [k for k in rest if isinstance(k, int)]
    if op == "const" and len(rest) == 1 and not isinstance(rest[0], str):
        return constant(rest[0])
    if not isinstance(op, str) or len(places) != len(rest):
        return None
    if op in inputs:
        return variable(op, places[0]) if len(places) == 1 and places[0] < _MOST_INPUTS else None
    cut = len(places) - _TABLES.get(op, 0)
    if cut < 1 or any(k >= len(tables) for k in places[cut:]):
        return None
    rule, places, read = OPERATORS.get(op), places[:cut], [tables[k] for k in places[cut:]]
    arity = rule.arity if rule and rule.public else None
    counted = len(places) in arity if isinstance(arity, range) else len(places) == arity
    if not (counted and max(places) < len(nodes)):
        return None
    args = [nodes[k] for k in places]
    if op == "pow" and not (args[1].op == "const" and args[1].data):
        return None
    if op == "interpolate":
        check_curve(*read)
        return apply(op, *args, data=((read[0],), read[1]))
    return apply(op, *args, data=read[0] if read else None)


def read_nodes(rows: Sequence[Row], tables: list[Table], inputs: Sequence[str]) -> list[Node]:
    """The node of each row. `inputs` lists the kinds of input that may appear."""
    nodes: list[Node] = []
    for row in rows:
        if (node := _node(row, nodes, tables, inputs)) is None:
            raise InputError(f"node {len(nodes)} is not a valid operation: {str(row)[:80]}")
        nodes.append(node)
    return nodes
