"""A step's randomness as a sequence of discrete draws, each with a law given those before it."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from certify.core import NotCertified
from certify.core.engines.matrix import masses
from certify.core.engines.matrix.masses import Branches
from certify.core.graph import (
    ONE,
    ZERO,
    Node,
    affine_form,
    apply,
    choose,
    combination,
    constant,
    jacobian,
    jumps,
    mask,
    reduced,
    substitute,
    total,
    unrolled,
    variable,
    walk,
)
from certify.core.interval import Box
from certify.core.model import Chain, Law, Noise, make_law

_FAR = 1e300  # stands for an infinite end of a law; the distribution functions enclose 0 or 1 there


class Draw(NamedTuple):
    """`branches` gives the law of `node` from enclosures of the `parameters`."""

    node: Node
    parameters: tuple[Node, ...]
    branches: Callable[[Box], Branches]


def _quantiles(chain: Chain, roots: Sequence[Node], reach: float) -> dict[Node, Draw]:
    """The nodes that turn a uniform coordinate, which nothing else uses, into a discrete law."""
    laws: dict[str, Callable[[Box], Branches]] = {
        "pick": masses.weighted,
        "binomial": masses.binomial,
        "poisson": functools.partial(masses.poisson, reach=reach),
    }
    uniform = make_law("uniform", (0, 1))
    sources = {z for z, noise in zip(chain.z, chain.noise, strict=True) if noise.law == uniform}
    found, source = {}, {}
    for written in walk([*(chain.step or ()), *roots]):
        if written.op in laws and written.args[0] in sources:
            node, u, *parameters = unrolled([written, *written.args])
            found[node], source[node] = Draw(node, tuple(parameters), laws[written.op]), u
    while True:
        parameters = [p for draw in found.values() for p in draw.parameters]
        uses = Counter(
            source.get(n, n) if n in found else n
            for n in walk([*roots, *parameters], found.__contains__)
        )
        shared = [node for node in found if uses[source[node]] > 1]
        if not shared:
            return found
        found = {node: draw for node, draw in found.items() if node not in shared}


def _cut(test: Node, z: Node) -> tuple[Node, Node] | None:
    """(t, s) such that, but for a tie, the comparison holds just if s (z - t) < 0."""
    y, difference = variable("test", 0), test.args[0] - test.args[1]
    for inner in (z, apply("log", z)):
        (plain,) = substitute([difference], {inner: y})
        if plain.uses & z.uses or any(jumps(n) and n.uses & y.uses for n in walk([plain])):
            continue
        ((slope,),), (rest,) = jacobian([plain], [y]), substitute([plain], {y: ZERO}, reduced)
        if not slope.uses & y.uses:
            t = combination(affine_form(-rest / slope))
            return t if inner is z else apply("exp", t), slope
    return None


class _Cuts:
    """The comparisons of one continuous coordinate. Those made so far confine it to an interval,
    and the next one cuts that interval in two."""

    def __init__(self, law: Law) -> None:
        self._law, self._below = law, dict[Node, Node]()
        self._low, self._high = constant(max(law.low, -_FAR)), constant(min(law.high, _FAR))

    def _mass(self, low: Node, high: Node) -> Node:
        rise = apply("max", self._law.distribution(high) - self._law.distribution(low), 0)
        return choose(apply("lt", low, high), rise, ZERO)

    def draw(self, test: Node, t: Node, slope: Node) -> Draw:
        ends = apply("min", self._high, t), apply("max", self._low, t)
        below, above = self._mass(self._low, ends[0]), self._mass(ends[1], self._high)
        if t in self._below:  # rounding would hide that the side is known
            below, above = self._below[t], 1 - self._below[t]
        rising = apply("lt", 0, slope)
        self._below[t] = side = apply("eq", test, rising)
        self._low, self._high = choose(side, self._low, ends[1]), choose(side, ends[0], self._high)
        valid = apply("min", apply("lt", 0, abs(slope)), apply("lt", abs(t), _FAR))
        weights = choose(rising, above, below), choose(rising, below, above)
        return Draw(test, tuple(choose(valid, w, -ONE) for w in weights), masses.weighted)


def _discrete(z: Node, noise: Noise, dealt: list[Node], reach: float) -> Draw:
    """`dealt` holds the members of its subset that are drawn before it."""
    if noise.subset is None:
        branches = masses.fixed(noise.law, reach)
        return Draw(z, (), lambda _: branches)
    masses.make_room((noise.law.high + 1 - len(dealt)) ** (len(dealt) + 1))
    free = (1 - total(apply("eq", y, k) for y in dealt) for k in range(int(noise.law.high) + 1))
    return Draw(z, tuple(free), masses.weighted)


def draws(chain: Chain, roots: Sequence[Node], reach: float) -> list[Draw]:
    """Draws that, with the state, decide the roots. Each uses only those before it.

    The values of an unbounded law are told apart at least as far as `reach`.
    """
    quantiles, noise = _quantiles(chain, roots, reach), dict(zip(chain.z, chain.noise, strict=True))
    continuous = {z: _Cuts(n.law) for z, n in noise.items() if not n.law.discrete}
    found: dict[Node, Draw] = {}

    def visit(nodes: Sequence[Node]) -> None:
        for node in walk(nodes, quantiles.__contains__):
            if node in found:
                continue
            if node in quantiles:
                visit(quantiles[node].parameters)
                found[node] = quantiles[node]
            elif node in noise and node not in continuous:
                dealt = [y for y in found if y in noise and noise[y].subset == noise[node].subset]
                found[node] = _discrete(node, noise[node], dealt, reach)
            elif node.is_inequality and (left := _undrawn(node.args, found) & mask(continuous)):
                z = next(z for z in continuous if z.uses & left)
                if cut := _cut(node, z):
                    found[node] = continuous[z].draw(node, *cut)

    visit(roots)
    if _undrawn([*roots, *(p for draw in found.values() for p in draw.parameters)], found) & mask(
        noise
    ):
        raise NotCertified("continuous noise enters otherwise than through a comparison")
    return list(found.values())


def _undrawn(nodes: Sequence[Node], drawn: dict[Node, Draw]) -> int:
    """The bits of the inputs that the nodes use otherwise than through the draws."""
    return mask(n for n in walk(nodes, drawn.__contains__) if not n.args and n not in drawn)
