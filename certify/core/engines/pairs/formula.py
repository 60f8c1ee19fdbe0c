"""Encloses formulas at many states: on a tape, or in layers where those are quicker."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from certify.core import Bools, NotCertified
from certify.core.engines.pairs.layers import Layers
from certify.core.engines.pairs.linear import is_linear
from certify.core.graph import (
    ONE,
    OPERATORS,
    ZERO,
    Node,
    affine,
    affine_form,
    apply,
    jumps,
    mask,
    rewritten,
    walk,
)
from certify.core.graph.affine import rational
from certify.core.graph.forms import factored, linear_form
from certify.core.interval import Box
from certify.core.tape import Program
from certify.core.tape.nodes import enclosed

# Any values of these are sound.
_SHORT_TAPE = 1000  # instructions; a shorter tape is quicker than layers
_WIDE_LAYER = 50  # instructions that a layer must replace, on average


class Formula:
    """Like a `Program`, but all its groups have the same columns. `cost` is the work for one."""

    def __init__(self, outputs: Sequence[Node], *groups: Sequence[Node]) -> None:
        self._tape, self._layers = Program(outputs, *groups), None
        self.cost = len(self._tape)
        if self.cost > _SHORT_TAPE:
            layers = Layers(outputs, [node for group in groups for node in group])
            if layers.count * _WIDE_LAYER < self.cost and layers.cost < self.cost:
                self._layers, self.cost = layers, layers.cost

    def bounds(self, *boxes: Box) -> Box:
        if self._layers is None:
            return self._tape.bounds(*boxes)
        with np.errstate(all="ignore"):
            found = self._layers.bounds(Box.join(list(boxes), axis=0))
            failed = ~np.isfinite(found.high - found.low).all(axis=0)
        if failed.any():
            again = self._tape.bounds(*(box.columns(failed) for box in boxes))
            found.low[:, failed], found.high[:, failed] = again
        return found


def surely(condition: Box) -> Bools:
    return condition.low > 0


def surely_not(condition: Box) -> Bools:
    return condition.high < 1


def switches(roots: Sequence[Node]) -> list[Node]:
    """Nodes with integer values. Where they are all constant, the roots are continuous."""
    found = [node for node in walk(roots) if node.uses and jumps(node) and node.op != "lookup"]
    if any(OPERATORS[node.op].integer != "always" for node in found):
        raise NotCertified("the target holds an operator whose jumps cannot be found")
    return found


def settled(values: Box) -> Bools:
    """The columns in which each of the `switches` has one value."""
    return np.asarray((np.floor(values.high) <= np.ceil(values.low)).all(axis=0))


def _log_of_sum(arg: Node, varying: int) -> Node | None:
    """The logarithm of a positive combination of exponentials, if the argument is one."""
    nodes = walk([arg], lambda node: not is_linear(node))
    if any(node.uses and not is_linear(node) and node.op != "exp" for node in nodes):
        return None
    form = {atom: c for atom, c in linear_form(arg, varying).items() if c is not ZERO}
    if len(form) != sum(node.op == "exp" and bool(node.uses) for node in nodes) + (ONE in form):
        return None
    if not form or not all(c is ONE or enclosed([c]).low.item() > 0 for c in form.values()):
        return None
    logs = [
        (ZERO if atom is ONE else atom.args[0]) + (ZERO if c is ONE else apply("log", c))
        for atom, c in sorted(form.items(), key=lambda item: item[0] is not ONE)
    ]
    return functools.reduce(
        lambda a, b: apply("softplus", b) if a is ZERO else apply("logaddexp", a, b), logs
    )


def _log_of_line(arg: Node) -> Node | None:
    """log(a x + b) with |a| taken out, so that a target's and a proposal's terms can cancel."""
    form = affine_form(arg)
    offset = form.pop(ONE, 0)
    if len(form) != 1:
        return None
    ((x, slope),) = form.items()
    shift = rational(offset / abs(slope))
    plain = all(affine.is_linear(node) for node in walk([arg]) if node.args)
    if x.op != "input" or shift.op != "const" or not plain:
        return None  # a term of weight 0 may still be undefined
    unit = apply("log", x + shift if slope > 0 else shift - x)
    return unit if abs(slope) == 1 else unit + apply("log", rational(abs(slope)))


def _identity(op: str, args: Sequence[Node], varying: int) -> Node | None:
    first, last = args[0], args[-1]
    if op == "sub" and first is ONE and last.op in ("sigmoid", "normal_cdf"):
        return apply(last.op, -last.args[0])
    if op == "log" and first.op == "sigmoid":
        return -apply("softplus", -first.args[0])
    return (_log_of_line(first) or _log_of_sum(first, varying)) if op == "log" else None


def simplified(roots: Sequence[Node]) -> list[Node]:
    """The same functions wherever they are defined, in forms that neither cancel nor underflow."""
    varying = mask(roots)
    roots = factored(roots, varying)
    return rewritten(roots, lambda node, args: _identity(node.op, args, varying), varying)
