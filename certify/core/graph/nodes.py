"""The expression graph: scalar nodes, each stored once.

A node denotes an exact real function of its inputs. Equal expressions are the same object, so `is`
compares them. Constructors simplify only where the result is exactly equal in real arithmetic.
"""

from __future__ import annotations

import functools
import hashlib
import itertools
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from fractions import Fraction
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike

from certify.core import Floats, TooLarge, runtime
from certify.core.graph.record import OPERATORS, Operator

_DERIVED_BYTES = 600_000_000  # for the nodes that are built from a model, such as its derivatives
_NODE_BYTES = 500  # apart from its `uses`
_NODES_AT_ONCE = 1 << 12  # between two checkpoints


class Table:
    """A read-only array of doubles that nodes refer to. Tables with equal contents are equal."""

    def __init__(self, values: ArrayLike) -> None:
        self.values: Floats = np.array(values, dtype=np.float64, order="C")
        self.values.flags.writeable = False
        self._key = (self.values.shape, hashlib.sha256(self.values.tobytes()).digest())

    @functools.cached_property
    def integer(self) -> bool:
        """Whether every entry is an integer."""
        return bool((np.isfinite(self.values) & (np.floor(self.values) == self.values)).all())

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table) and self._key == other._key


class Node:
    """One operation. Build nodes with the functions below and Python's arithmetic operators.

    `data` is the number of a "const", the (kind, index) of an "input", or the table of a "lookup".
    On a "hull" it tells apart different numbers that lie between the same arguments.
    `uses` has one bit for each input that the node depends on.
    """

    __slots__ = ("__weakref__", "args", "data", "op", "uses")
    op: str
    args: tuple[Node, ...]
    data: Any
    uses: int

    @property
    def is_comparison(self) -> bool:
        return bool(self.args) and OPERATORS[self.op].comparison

    @property
    def is_inequality(self) -> bool:
        return self.is_comparison and self.op != "eq"

    def __add__(self, other: Operand) -> Node:
        return apply("add", self, other)

    def __radd__(self, other: Operand) -> Node:
        return apply("add", other, self)

    def __sub__(self, other: Operand) -> Node:
        return apply("sub", self, other)

    def __rsub__(self, other: Operand) -> Node:
        return apply("sub", other, self)

    def __mul__(self, other: Operand) -> Node:
        return apply("mul", self, other)

    def __rmul__(self, other: Operand) -> Node:
        return apply("mul", other, self)

    def __truediv__(self, other: Operand) -> Node:
        return apply("div", self, other)

    def __rtruediv__(self, other: Operand) -> Node:
        return apply("div", other, self)

    def __neg__(self) -> Node:
        return apply("neg", self)

    def __abs__(self) -> Node:
        return apply("abs", self)

    def __repr__(self) -> str:
        return f"Node({self.op}, {self.data})" if self.data is not None else f"Node({self.op})"


Operand = Node | float

_nodes: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()
_bits: dict[tuple[str, int], int] = {}
_lock = threading.Lock()
_most_nodes: ContextVar[float] = ContextVar("most_nodes", default=math.inf)


@contextmanager
def capped(inputs: int) -> Iterator[None]:
    """Inside the block, new nodes raise TooLarge before they fill the memory. `inputs` counts the
    model's coordinates: a node takes a bit for each, and another for its mean or its anchor."""
    token = _most_nodes.set(len(_nodes) + _DERIVED_BYTES // (_NODE_BYTES + inputs // 4))
    try:
        yield
    finally:
        _most_nodes.reset(token)


def _intern(op: str, args: tuple[Node, ...], data: Any) -> Node:
    key = (op, data, args)
    with _lock:
        node = _nodes.get(key)
        if node is None:
            if len(_nodes) >= _most_nodes.get():
                raise TooLarge(
                    "the formulas derived from the model, such as its derivatives, need more than "
                    f"the tool's limit of {_DERIVED_BYTES // 10**6} MB"
                )
            node = _nodes[key] = Node()
            node.op, node.args, node.data = op, args, data
            node.uses = _bits.setdefault(data, 1 << len(_bits)) if op == "input" else 0
            for arg in args:
                both = node.uses | arg.uses
                if both != node.uses:  # equal masks share one integer, which can be long
                    node.uses = arg.uses if both == arg.uses else both
        return node


def constant(value: Operand) -> Node:
    """The node of a double. A node is returned as it is."""
    return value if isinstance(value, Node) else _intern("const", (), float(value) + 0.0)


def variable(kind: str, index: int) -> Node:
    """An input. A model uses the kinds "state", "noise" and, in a transition density, "next"."""
    return _intern("input", (), (kind, index))


def variables(kind: str, count: int) -> tuple[Node, ...]:
    return tuple(variable(kind, index) for index in range(count))


def mask(nodes: Iterable[Node]) -> int:
    """The bits of every input that any of the nodes depends on."""
    bits = 0
    for node in nodes:
        bits |= node.uses
    return bits


ZERO, ONE = constant(0), constant(1)


def _evaluated(rule: Operator, args: tuple[Node, ...]) -> Node | None:
    """The constant that an operation on constants equals, if a double holds it exactly."""
    if not (rule.rational and rule.value and all(arg.op == "const" for arg in args)):
        return None
    try:
        exact = rule.value(*(Fraction(arg.data) for arg in args))
        return constant(float(exact)) if float(exact) == exact else None
    except (OverflowError, ValueError, ZeroDivisionError):
        return None


def _identity(op: str, args: tuple[Node, ...]) -> Node | None:
    """A simpler node that is equal wherever the arguments are defined."""
    a, b = args[0], args[-1]
    match op:
        case "add" if a is ZERO:
            return b
        case "add" | "sub" if b is ZERO:
            return a
        case "sub" if a is ZERO:
            return -b
        case "mul" if a is ONE:
            return b
        case "mul" | "div" | "pow" if b is ONE:
            return a
        case "mul" if a is b:
            return apply("square", a)
        case "neg" if a.op == "neg":
            return a.args[0]
        case "min" | "max" if a is b:
            return a
        case "where" if a.op == "const":
            return args[1] if a.data else b
        case "exp" if a is ZERO:
            return ONE
        case "sqrt" if a is ZERO or a is ONE:
            return a
    return None


def apply(op: str, *operands: Operand, data: Any = None) -> Node:
    """The node of an operator of `OPERATORS`.

    No simplification here drops an operand that could be undefined, so 0 * log(x) keeps its log.
    """
    runtime.checkpoint()
    args = tuple(map(constant, operands))
    return _evaluated(OPERATORS[op], args) or _identity(op, args) or _intern(op, args, data)


def reduced(op: str, *operands: Operand, data: Any = None) -> Node:
    """Like `apply`, for operands known to be defined: it also drops those that cannot matter."""
    args = tuple(map(constant, operands))
    if (op == "mul" and ZERO in args) or (op == "div" and args[0] is ZERO):
        return ZERO
    if op == "sub" and args[0] is args[1]:
        return ZERO
    if op == "where" and args[1] is args[2]:
        return args[1]
    return apply(op, *args, data=data)


def total(terms: Iterable[Operand]) -> Node:
    result = ZERO
    for term in terms:
        result = result + term
    return result


def fold(op: str, nodes: Iterable[Node], empty: Node = ZERO) -> Node:
    """The nodes joined by an operator from left to right, or `empty` if there are none."""
    first, *rest = list(nodes) or [empty]
    return functools.reduce(functools.partial(apply, op), rest, first)


def clipped(node: Node, low: float, high: float) -> Node:
    node = apply("max", node, low) if low > -math.inf else node
    return apply("min", node, high) if high < math.inf else node


def power(base: Node, exponent: int) -> Node:
    """An integer power, by squaring."""
    if exponent < 0:
        return 1 / power(base, -exponent)
    if exponent < 2:
        return base if exponent else ONE
    half = apply("square", power(base, exponent // 2))
    return half * base if exponent % 2 else half


class _Order(list[Node]):
    """A list of nodes. A loop over it passes checkpoints, so the time limit can end any pass over
    a large graph."""

    def __iter__(self) -> Iterator[Node]:
        return itertools.chain.from_iterable(_in_pieces(super().__iter__()))

    def __reversed__(self) -> Iterator[Node]:
        return itertools.chain.from_iterable(_in_pieces(super().__reversed__()))


def _in_pieces(nodes: Iterator[Node]) -> Iterator[list[Node]]:
    while piece := list(itertools.islice(nodes, _NODES_AT_ONCE)):
        runtime.checkpoint()
        yield piece


def walk(roots: Iterable[Node], stop: Callable[[Node], bool] | None = None) -> list[Node]:
    """Every node under the roots, arguments first. A node that `stop` accepts is not entered."""
    order = _Order()
    seen: set[Node] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, entered = stack.pop()
        if entered:
            order.append(node)
        elif node not in seen:
            if not len(seen) % _NODES_AT_ONCE:
                runtime.checkpoint()
            seen.add(node)
            stack.append((node, True))
            if stop is None or not stop(node):
                stack.extend((arg, False) for arg in reversed(node.args))
    return order


def substitute(
    roots: Sequence[Node], replacements: Mapping[Node, Node], build: Callable[..., Node] = apply
) -> list[Node]:
    """The roots with some nodes replaced. Mapping a node to itself shields what is under it."""
    new = dict(replacements)
    for node in walk(roots, replacements.__contains__):
        if node not in new:
            args = tuple(new[arg] for arg in node.args)
            new[node] = node if args == node.args else build(node.op, *args, data=node.data)
    return [new[root] for root in roots]


def rebuilt(node: Node, args: tuple[Node, ...]) -> Node:
    """The node's operation on other arguments."""
    return node if args == node.args else apply(node.op, *args, data=node.data)


def rewritten(
    roots: Sequence[Node],
    rule: Callable[[Node, tuple[Node, ...]], Node | None],
    varying: int | None = None,
) -> list[Node]:
    """The roots with each operation replaced, arguments first, by rule(node, its new arguments), or
    `rebuilt` if that is None. With `varying`, only those that use an input with these bits are."""

    def kept(node: Node) -> bool:
        return not node.args or (varying is not None and not node.uses & varying)

    new: dict[Node, Node] = {}
    for node in walk(roots, kept):
        if not kept(node):
            args = tuple(new.get(arg, arg) for arg in node.args)
            if (found := rule(node, args) or rebuilt(node, args)) is not node:
                new[node] = found
    return [new.get(root, root) for root in roots]


def unrolled(roots: Sequence[Node]) -> list[Node]:
    """The same functions, with each operator that has an `expansion` replaced by it."""

    def expanded(node: Node, args: tuple[Node, ...]) -> Node | None:
        expansion = OPERATORS[node.op].expansion
        return expansion(*args) if expansion else None

    return rewritten(roots, expanded)


def unguarded(roots: Sequence[Node]) -> list[Node]:
    """The same functions wherever they are defined, without the operators that only restrict."""
    return rewritten(roots, lambda node, args: args[0] if OPERATORS[node.op].guard else None)
