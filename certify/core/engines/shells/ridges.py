"""Sums of ridge functions b phi(a . x + shift), over fixed terms or over a batch of rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from certify.core.engines.shells.functions import ARGUMENT, Functions
from certify.core.engines.shells.refusal import NoShells
from certify.core.graph import ONE, ZERO, Node, mask, substitute, variable
from certify.core.graph.forms import linear_form
from certify.core.interval import Box
from certify.core.interval.balls import Ball
from certify.core.model import Law
from certify.core.tape.nodes import enclosed


@dataclass(frozen=True)
class Batch:
    """`count` draws of `index` from `rows` values, `distinct` or else independent."""

    index: Node
    rows: int
    count: int
    distinct: bool

    @property
    def correction(self) -> Fraction:
        """The variance of a sum over the batch, as a share of that for independent draws."""
        if not self.distinct or self.count == 1:
            return Fraction(1)
        return Fraction(self.rows - self.count, self.rows - 1)


class Ridges:
    """The sum over a batch of g(x, i) = offset[i] + the sum over k of b[k, i] phi_k(t[k, i], i),
    where t[k, i] = a[k, i] . x + shift[k, i]. With no `batch` there is one row, which is certain.

    The pairs (k, i) lie along one axis, k first. `terms` has a vector of coefficients for each
    node phi_k, and for `ONE`. Each phi may also use the draws `inside`.
    """

    def __init__(
        self,
        terms: Mapping[Node, Sequence[Node]],
        arguments: Mapping[Node, Node],
        x: Sequence[Node],
        batch: Batch | None,
        inside: Mapping[Node, Law],
    ) -> None:
        functions, state, d = [node for node in terms if node is not ONE], mask(x), len(x)
        self.batch, self.terms = batch, len(functions)
        self.rows, self.count = (batch.rows, batch.count) if batch else (1, 1)
        index = batch.index if batch else variable("row", 0)
        indices = Box.point(np.arange(self.rows)[None])

        def table(vectors: Sequence[Sequence[Node]], width: int) -> Ball:
            nodes = [node for vector in vectors for node in vector]
            values = Ball.of(enclosed(nodes, [index], indices))
            return values.reshape(len(vectors), width, self.rows).T.reshape(-1, width)

        forms = [linear_form(arguments[node], state) for node in functions]
        unknown = mask(inside)
        if unknown & mask(form.get(v, ZERO) for form in forms for v in x):
            raise NoShells("a function's argument multiplies the state by a draw")
        self.a = table([[form.get(v, ZERO) for v in x] for form in forms], d)
        shifts = [form.get(ONE, ZERO) for form in forms]
        drawn = [shift if shift.uses & unknown else ZERO for shift in shifts]  # these join phi
        self.shift = table([[ZERO if s.uses & unknown else s] for s in shifts], 1)[:, 0]
        self.b = table([terms[node] for node in functions], d)
        self.offset = table([terms.get(ONE, [ZERO] * d)], d)

        written = [
            substitute([node], {arguments[node]: ARGUMENT + shift})[0]
            for node, shift in zip(functions, drawn, strict=True)
        ]
        self.phi = Functions(written, index, self.rows, inside)

    def arguments(self, x: Ball) -> Ball:
        return self.a @ x + self.shift

    def values(self, phi: Ball) -> Ball:
        """g(x, i) for each row i, from the values of phi at x."""
        terms = (self.b * phi[:, None]).reshape(self.terms, *self.offset.mid.shape)
        return self.offset + terms.sum()

    def mean(self, total: Ball) -> Ball:
        """The mean of a sum over the batch, from the sum over all rows."""
        return total * Ball.exact(self.count) / self.rows
