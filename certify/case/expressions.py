"""Expressions in Python's syntax. They are parsed and walked, never executed."""

from __future__ import annotations

import ast
import inspect
import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from certify.case import operations
from certify.case.limits import EXPRESSION_DEPTH, EXPRESSION_LENGTH, at_most
from certify.case.messages import unknown
from certify.case.operations import FUNCTIONS, broadcast, decide, number
from certify.core import InputError
from certify.core.model import LAWS


@dataclass(frozen=True)
class Unavailable:
    """Stands for a name that exists but may not be used here, and says why."""

    reason: str


Names = Mapping[str, Any]

_CONSTANTS = {"pi": math.pi, "inf": math.inf}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: partial(broadcast, np.add),
    ast.Sub: partial(broadcast, np.subtract),
    ast.Mult: partial(broadcast, np.multiply),
    ast.Div: partial(broadcast, np.divide),
    ast.Pow: partial(broadcast, np.power),
    ast.MatMult: operations.matmul,
    ast.USub: partial(broadcast, np.negative),
    ast.UAdd: number,
    ast.Not: partial(decide, np.logical_not),
    ast.And: partial(decide, np.logical_and),
    ast.Or: partial(decide, np.logical_or),
    ast.Lt: partial(decide, np.less),
    ast.LtE: partial(decide, np.less_equal),
    ast.Gt: partial(decide, np.greater),
    ast.GtE: partial(decide, np.greater_equal),
    ast.Eq: partial(decide, np.equal),
    ast.NotEq: partial(decide, np.not_equal),
}
_INSTEAD: dict[type, str] = {
    ast.BitXor: "write ** for a power",
    ast.BitAnd: "write `and`",
    ast.BitOr: "write `or`",
    ast.Invert: "write `not`",
    ast.FloorDiv: "write floor(a / b)",
    ast.Mod: "write a - b * floor(a / b)",
    ast.IfExp: "write where(condition, a, b)",
    ast.Tuple: "write a list in square brackets",
    ast.Attribute: "the only attribute is .T, and functions have no prefix",
    ast.Call: "functions have no prefix, as in exp(x), and a product needs *",
}


def parse(text: str) -> ast.expr:
    at_most(EXPRESSION_LENGTH, len(text), "the expression's length")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(f"[{text}\n]", mode="eval").body  # brackets let it span lines
    except (SyntaxError, ValueError) as error:
        cause = str(error.args[0]).partition(". Perhaps")[0]
        if "parenthes" in cause or "unmatched" in cause or "never closed" in cause:
            cause = "its brackets do not match, or are nested too deeply"
        raise InputError(f"{text.strip()!r:.200} is not a valid expression: {cause}") from None
    except (RecursionError, MemoryError):
        raise InputError(
            f"the expression's depth is over the limit of {EXPRESSION_DEPTH}"
        ) from None
    if not isinstance(tree, ast.List) or len(tree.elts) != 1:
        raise InputError(f"expected one expression, not {text.strip()!r:.200}")
    depth, level = 0, list[ast.AST](tree.elts)
    while level := [child for node in level for child in ast.iter_child_nodes(node)]:
        depth += 1
    at_most(EXPRESSION_DEPTH, depth, "the expression's depth")
    return tree.elts[0]


def evaluate(entry: Any, names: Names) -> Any:
    """The value of a number, an array, an expression as text or parsed, or a list of those."""
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            return operations.defined(_entry(entry, names))
    except InputError:
        raise
    except (ValueError, IndexError, OverflowError) as error:  # NumPy on shapes, axes and indices
        raise InputError(str(error)) from None


def _entry(entry: Any, names: Names) -> Any:
    match entry:
        case str():
            return _value(parse(entry), names)
        case ast.expr():
            return _value(entry, names)
        case list() | tuple():
            return operations.stack([_entry(item, names) for item in entry])
        case int() | float():
            return number(entry)
    array = np.asarray(entry)
    if array.dtype.kind not in "biuf":
        raise InputError(f"expected a number, a list or an expression, not {entry!r:.60}")
    return array if array.dtype == np.bool_ else number(array)


def _operator(op: ast.AST, node: ast.expr) -> Callable[..., Any]:
    if type(op) not in _OPERATORS:
        raise _refusal(node, type(op))
    return _OPERATORS[type(op)]


def _refusal(node: ast.expr, kind: type) -> InputError:
    hint = f"; {_INSTEAD[kind]}" if kind in _INSTEAD else ""
    try:
        text = f"`{ast.unparse(node):.100}`"
    except RecursionError:
        text = "this syntax"
    return InputError(f"{text} is not allowed in an expression{hint}")


def _value(node: ast.expr, names: Names) -> Any:
    match node:
        case ast.Constant(value=int() | float() as value):
            return number(value)
        case ast.Name(id=name):
            return _named(name, names)
        case ast.BinOp(left=left, op=op, right=right):
            return _operator(op, node)(_value(left, names), _value(right, names))
        case ast.UnaryOp(op=sign, operand=operand):
            return _operator(sign, node)(_value(operand, names))
        case ast.BoolOp(op=join, values=values):
            return reduce(_operator(join, node), [_value(value, names) for value in values])
        case ast.Compare(left=left, ops=ops, comparators=others):
            sides = [_value(side, names) for side in (left, *others)]
            tests = [_operator(op, node)(*sides[i : i + 2]) for i, op in enumerate(ops)]
            return reduce(_OPERATORS[ast.And], tests)
        case ast.List(elts=entries):
            return operations.stack([_value(entry, names) for entry in entries])
        case ast.Attribute(value=array, attr="T"):
            return _value(array, names).T
        case ast.Subscript(value=array, slice=index):
            parts = index.elts if isinstance(index, ast.Tuple) else [index]
            return operations.subscript(_value(array, names), [_index(p, names) for p in parts])
        case ast.Call(func=ast.Name(id=name)):
            return _call(name, node, names)
    raise _refusal(node, type(node))


def _named(name: str, names: Names) -> Any:
    value = names.get(name, _CONSTANTS.get(name))
    if value is None:
        usable = [key for key, known in names.items() if not isinstance(known, Unavailable)]
        raise unknown("name", name, [*usable, *_CONSTANTS])
    if isinstance(value, Unavailable):
        raise InputError(f"{name!r} cannot be used here: {value.reason}")
    return np.asarray(value) if isinstance(value, int | float) else value


def _index(node: ast.expr, names: Names) -> Any:
    match node:
        case ast.Constant(value=None):
            return None
        case ast.Slice(lower=lower, upper=upper, step=step):
            ends = (lower, upper, step)
            return slice(*(e and operations.integer(_value(e, names), "a slice") for e in ends))
    return _value(node, names)


def keywords(call: ast.Call) -> dict[str, ast.expr]:
    named = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    if len(named) < len(call.keywords):
        raise InputError("each keyword argument must be given once, as name=value")
    return named


def _call(name: str, call: ast.Call, names: Names) -> Any:
    if name in LAWS or name == "multivariate_normal":
        raise InputError(f"the law {name} must stand alone, as an entry of [noise] or of start")
    if name not in FUNCTIONS:
        raise unknown("function", name, FUNCTIONS)
    signature = inspect.signature(FUNCTIONS[name])
    args = [_value(arg, names) for arg in call.args]
    options = {key: _value(value, names) for key, value in keywords(call).items()}
    try:
        if not options.keys() <= signature.parameters.keys():
            raise TypeError("it has no such keyword")
        signature.bind(*args, **options)
    except TypeError as error:
        usage = f"{name}({', '.join(signature.parameters)})"
        raise InputError(f"wrong arguments for {usage}: {error}") from None
    return FUNCTIONS[name](*args, **options)
