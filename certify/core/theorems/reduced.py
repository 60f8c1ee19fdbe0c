"""The chain of the statistics through which alone a step uses the state.

If f(x, Z) = h(g(x), Z), then Y = g(X) is a chain with the step g(h(y, Z)). The statistics g are
often some of the coordinates: a Gibbs sampler never reads the block that it draws first.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from certify.core import NotCertified
from certify.core.graph import (
    Node,
    apply,
    conditions,
    mask,
    reduced,
    rewritten,
    substitute,
    unguarded,
    unrolled,
    variable,
    variables,
    walk,
)
from certify.core.model import Axis, Chain, Premise, Support, enclosure, premises
from certify.core.model.slopes import root_of_squares, with_bounded_slopes
from certify.core.model.starts import require_start
from certify.core.theorems.convergence import Convergence, prove_premises
from certify.core.theorems.distance import Mixing


def _coordinate(whole: Chain, statistic: Node, y: Node) -> tuple[Node, Axis, Node]:
    """A function g of the state, a range that holds it, and the statistic in terms of y = g. A sum
    of squares is replaced by its root, whose slopes are bounded."""
    if statistic.op == "input":
        return statistic, whole.axes[statistic.data[1]], y
    (plain,) = unguarded([statistic])
    g = (root := root_of_squares(plain)) or with_bounded_slopes([plain])[0]
    (low,), (high,) = enclosure([g], Support(whole.axes))
    axis = Axis("the statistic of the state", float(low), float(high))
    return g, axis, apply("square", y) if root else y


def _simplified(roots: Sequence[Node]) -> list[Node]:
    """The same functions wherever they are defined, without guards or products with 0. A triangular
    factor of a covariance then shows in which draws each coordinate uses."""
    return rewritten(unguarded(roots), lambda node, args: reduced(node.op, *args, data=node.data))


@dataclass(frozen=True)
class Reduced:
    """`chain` is that of the statistics `g` of `whole`, and `h` is the whole next state."""

    whole: Chain
    chain: Chain
    g: Sequence[Node]
    h: Sequence[Node]

    @staticmethod
    def of(whole: Chain, statistics: Sequence[Node]) -> Reduced:
        if tuple(statistics) == whole.x:
            return Reduced(whole, whole, whole.x, whole.f)
        if not all(g.uses for g in statistics) or conditions(walk(statistics)) & {*statistics}:
            raise NotCertified("a statistic is a constant or a condition")
        coordinates = all(g.op == "input" for g in statistics)  # these keep matrix products whole
        held, y = (variables(kind, len(statistics)) for kind in ("held", "state"))
        step = (whole.step or ()) if coordinates else whole.f
        h = substitute(step, dict(zip(statistics, held, strict=True)))
        if mask(h) & mask(whole.x):
            raise NotCertified("the step uses the state other than through the statistics")
        g, axes, values = zip(*map(partial(_coordinate, whole), statistics, y), strict=True)
        h = substitute(h, dict(zip(held, values, strict=True)))
        chain = Chain(axes, whole.noise, tuple(substitute(g, dict(zip(whole.x, h, strict=True)))))
        return Reduced(whole, chain, g, unrolled(h))

    def question(self, asked: Mixing) -> Convergence:
        """The same start and tolerance. It raises NotCertified if the start is not a state."""
        start = None
        if asked.start is not None:
            require_start(self.whole, asked)
            start = tuple(substitute(self.g, dict(zip(self.whole.x, asked.start, strict=True))))
        return Convergence(start=start, start_noise=asked.start_noise, tolerance=asked.tolerance)

    def prove_premises(self, question: Convergence) -> list[Premise]:
        premises.in_steps(self.whole, "a last step is not taken in continuous time")
        if self.chain is not self.whole:
            premises.closed(self.whole, self.g)
        return prove_premises(self.chain, question)

    def after(self, steps: int) -> tuple[Support, Sequence[Node]]:
        """The whole state after some steps, as a function of the first statistics and of the noise
        of those steps, which is numbered in order."""
        whole, step = self.whole, _simplified(self.whole.f)
        subsets = 1 + max((n.subset or 0 for n in whole.noise), default=0)
        state, noise = _simplified(self.h), list(whole.noise)
        for k in range(1, steps):
            fresh = {z: variable("noise", len(noise) + j) for j, z in enumerate(whole.z)}
            state = substitute(step, dict(zip(whole.x, state, strict=True)) | fresh)
            noise += [
                n if n.subset is None else replace(n, subset=n.subset + k * subsets)
                for n in whole.noise
            ]
        return Support(self.chain.axes, tuple(noise)), state

    @property
    def lag(self) -> int:
        """The steps until the whole state is a function of the next statistics and fresh noise."""
        return 1 if self.chain is self.whole else 2
