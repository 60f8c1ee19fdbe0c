"""A part of a log density as a sum of ridges w phi(a . x + s), each with a scalar function phi."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from certify.core import Bools, NotCertified, memory
from certify.core.engines.pairs.linear import LinearForms, is_linear
from certify.core.engines.pairs.parts import Part
from certify.core.graph import ONE, Node, apply, jacobian, substitute, variable, walk
from certify.core.interval import Box
from certify.core.interval.balls import Ball
from certify.core.tape import Program
from certify.core.tape.nodes import enclosed

_T, _W = variable("argument", 0), variable("argument", 1)
_LINE = Box.column([-np.inf], [np.inf])
_SMOOTH = {"add", "sub", "neg", "mul", "div", "square", "exp", "log", "sin", "cos", "tanh"}
_SMOOTH |= {"sigmoid", "softplus", "logaddexp", "normal_cdf", "gammaln"}
# Functions with a kink, or whose curvature intervals cannot sign: 1 if convex and -1 if concave.
_SHAPES = {
    abs(_T): 1,
    apply("max", _T, 0): 1,
    apply("max", 0, _T): 1,
    apply("min", _T, 0): -1,
    apply("min", 0, _T): -1,
    apply("sqrt", 1 + _T * _T): 1,
    apply("log", apply("normal_cdf", _T)): -1,
}


def _smooth(phi: Node) -> bool:
    """Whether phi has two continuous derivatives wherever it is defined."""
    return all(
        node.op in _SMOOTH
        or (node.op in ("sqrt", "pow") and enclosed(node.args[:1], [_T], _LINE).low.item() > 0)
        for node in walk([phi])
        if node.uses and node.args
    )


def _ridges(part: Part) -> Iterator[tuple[Node, Node, Node]]:
    """Each ridge's weight, function and argument."""
    affine = set(part.x)
    for node in walk(part.terms, lambda node: not node.uses):
        if node.uses and is_linear(node) and all(a in affine or not a.uses for a in node.args):
            affine.add(node)
    for node, weight in part.terms.items():
        inner = [n for n in walk([node], affine.__contains__) if n in affine]
        if len(inner) == 1:
            yield weight, substitute([node], {inner[0]: _T})[0], inner[0]
        elif node.op == "mul" and affine.issuperset(node.args):
            p, q = node.args
            yield weight / 4, _T * _T, p + q
            yield -weight / 4, _T * _T, p - q
        elif node.op == "logaddexp" and affine.issuperset(node.args):
            p, q = node.args
            yield weight, _T, p
            yield weight, apply("softplus", _T), q - p
        else:
            raise NotCertified(f"`{node.op}` is not a function of one linear form of the state")


class Ridges:
    """`rows` holds each a and `shifts` each s. The ridges that are `concave` are so on the whole
    line, and the others are smooth. Those that are `squares` have phi(t) = t^2."""

    def __init__(self, part: Part) -> None:
        found, columns = list(_ridges(part)), [*part.x, ONE]
        if not found:
            raise NotCertified("the target is flat")
        memory.require(len(found) * len(columns), "the linear forms of the target")
        arguments = [argument for _, _, argument in found]
        forms = map(LinearForms(arguments), arguments)
        entries = np.array([[form.get(column, (0, 0)) for column in columns] for form in forms])
        matrix = Ball(*np.moveaxis(entries.astype(np.float64), -1, 0))
        self.rows, self.shifts = matrix[:, :-1], matrix[:, -1:]
        self._weights = enclosed([weight for weight, _, _ in found]).columns(0)
        members: dict[Node, list[int]] = defaultdict(list)
        for i, (_, phi, _) in enumerate(found):
            members[phi].append(i)
        self._programs = []
        self.concave: Bools = np.zeros(len(found), dtype=np.bool_)
        self.squares: Bools = np.array([phi is _T * _T for _, phi, _ in found])
        for phi, own in members.items():
            slope = jacobian([phi], [_T])[0][0]
            derivatives = [phi, slope, jacobian([slope], [_T])[0][0]]
            program = Program([_W * node for node in derivatives], [_T], [_W])
            self._programs.append((np.array(own), program))
            weights = self._weights.rows((None, own))
            if phi in _SHAPES:
                self.concave[own] = (_SHAPES[phi] * np.vstack(weights) <= 0).all(axis=0)
            else:
                self.concave[own] = _smooth(phi) & (program.bounds(_LINE, weights).high[2] <= 0)
            if not (_smooth(phi) or self.concave[own].all()):
                raise NotCertified("a term is neither smooth nor known to be concave")

    def arguments(self, state: np.ndarray) -> Box:
        return (self.rows @ Ball.exact(state[:, None]) + self.shifts).box.columns(0)

    def derivatives(self, t: Box) -> Box:
        """Three rows, for each ridge's value, slope and curvature where its argument lies in t."""
        found = Box(*np.empty((2, 3, t.size)))
        for own, program in self._programs:
            given = (box.rows((None, own)) for box in (t, self._weights))
            found.low[:, own], found.high[:, own] = program.bounds(*given)
        return found
