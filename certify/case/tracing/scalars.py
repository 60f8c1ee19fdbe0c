"""What each of NumPy's elementwise functions does to scalar nodes.

A condition is a node whose form shows that it is 0 or 1. An infinite constant may be a side of a
minimum, a maximum or a comparison, where it drops out; anywhere else it is an error.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from numpy.typing import NDArray

from certify.core import InputError
from certify.core.graph import ONE, OPERATORS, ZERO, Node
from certify.core.graph import nodes as graph

MAX_EXPONENT = 1024

Rule = Callable[..., Node]
Nodes = NDArray[Any]  # of dtype object, holding nodes


def _infinite(node: Node) -> bool:
    return node.op == "const" and math.isinf(node.data)


def finite(node: Node) -> Node:
    if _infinite(node):
        raise InputError(
            f"a constant here is {node.data}; only min, max, clip and comparisons can take that"
        )
    return node


def _apply(op: str, *args: Node) -> Node:
    return graph.apply(op, *map(finite, args))


def is_condition(node: Node) -> bool:
    def joins(part: Node) -> bool:
        return part.op in ("min", "max") or (part.op == "sub" and part.args[0] is ONE)

    return all(
        joins(part) or part.is_comparison or part is ZERO or part is ONE
        for part in graph.walk([node], lambda part: not joins(part))
    )


def _compare(op: str, a: Node, b: Node) -> Node:
    if _infinite(a) or _infinite(b):
        sides = (side.data if _infinite(side) else 0.0 for side in (a, b))
        return ONE if getattr(operator, op)(*sides) else ZERO
    return graph.apply(op, a, b)


def condition(node: Node) -> Node:
    """1 where the node is not 0, and 0 where it is."""
    return node if is_condition(node) else 1 - _compare("eq", node, ZERO)


def _extreme(op: str, neutral: float, a: Node, b: Node) -> Node:
    for side, other in ((a, b), (b, a)):
        if _infinite(side):
            return other if side.data == neutral else side
    return graph.apply(op, a, b)


minimum = partial(_extreme, "min", math.inf)
maximum = partial(_extreme, "max", -math.inf)


def where(test: Node, a: Node, b: Node) -> Node:
    return _apply("where", condition(test), a, b)


def inner(a: Sequence[Node], b: Sequence[Node]) -> Node:
    """The sum of a_i b_i. With fewer than two terms that vary, it may be a constant or a condition.
    The other rules must be able to see that, so it is then unrolled at once."""
    if sum(p.op != "const" or q.op != "const" for p, q in zip(a, b, strict=True)) > 1:
        return _apply("dot", *a, *b)
    return graph.total(_apply("mul", p, q) for p, q in zip(a, b, strict=True))


def _divide(a: Node, b: Node) -> Node:
    if b is ZERO:
        raise InputError("this divides by a constant that is 0")
    return _apply("div", a, b)


def _power(base: Node, exponent: Node) -> Node:
    if exponent.op != "const":
        if base.op == "const" and base.data <= 0:
            raise InputError(f"a varying exponent needs a positive base, not {base.data:g}")
        return _apply("exp", exponent * _apply("log", base))
    p = exponent.data
    if abs(p) > MAX_EXPONENT:
        raise InputError(f"the exponent {p:g} is beyond the limit of {MAX_EXPONENT}")
    if p.is_integer():
        return graph.power(finite(base), int(p))
    return _apply("sqrt", base) if p == 0.5 else _apply("pow", base, exponent)


def _logaddexp(a: Node, b: Node) -> Node:
    if _infinite(a) or _infinite(b):
        return maximum(a, b)
    if b is ZERO:
        a, b = b, a
    return _apply("softplus", b) if a is ZERO else _apply("logaddexp", a, b)


def _bitwise(rule: Rule, *args: Node) -> Node:
    if not all(map(is_condition, args)):
        raise InputError("&, |, ^ and ~ need comparisons, in brackets: (x > 0) & (Z == 1)")
    return rule(*args)


_LOGICAL: dict[str, Rule] = {
    "logical_and": lambda a, b: minimum(condition(a), condition(b)),
    "logical_or": lambda a, b: maximum(condition(a), condition(b)),
    "logical_xor": lambda a, b: 1 - _compare("eq", condition(a), condition(b)),
    "logical_not": lambda a: 1 - condition(a),
}

# By the name of the ufunc. A later entry replaces the plain rule that comes from a record.
RULES: dict[str, Rule] = {
    **{rule.ufunc: partial(_apply, op) for op, rule in OPERATORS.items() if rule.ufunc},
    **{op: partial(_apply, op) for op, rule in OPERATORS.items() if rule.case_files},
    "fabs": partial(_apply, "abs"),
    **_LOGICAL,
    "bitwise_and": partial(_bitwise, _LOGICAL["logical_and"]),
    "bitwise_or": partial(_bitwise, _LOGICAL["logical_or"]),
    "bitwise_xor": partial(_bitwise, _LOGICAL["logical_xor"]),
    "invert": partial(_bitwise, _LOGICAL["logical_not"]),
    "positive": lambda a: a,
    "divide": _divide,
    "reciprocal": lambda a: _divide(ONE, a),
    "floor_divide": lambda a, b: _apply("floor", _divide(a, b)),
    "remainder": lambda a, b: a - b * _apply("floor", _divide(a, b)),
    "ceil": lambda a: -_apply("floor", -a),
    "sign": lambda a: _compare("lt", ZERO, a) - _compare("lt", a, ZERO),
    "power": _power,
    "float_power": _power,
    "hypot": lambda a, b: _apply("sqrt", _apply("square", a) + _apply("square", b)),
    "log1p": lambda a: _apply("log", _apply("add", ONE, a)),
    "expm1": lambda a: _apply("exp", a) - 1,
    "logaddexp": _logaddexp,
    "minimum": minimum,
    "maximum": maximum,
    "less": partial(_compare, "lt"),
    "less_equal": partial(_compare, "le"),
    "greater": lambda a, b: _compare("lt", b, a),
    "greater_equal": lambda a, b: _compare("le", b, a),
    "equal": partial(_compare, "eq"),
    "not_equal": lambda a, b: 1 - _compare("eq", a, b),
}
