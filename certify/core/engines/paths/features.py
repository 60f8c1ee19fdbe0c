"""Bounded functions of a step's draws whose mean is exactly 0, whatever the state."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from flint import arb

from certify.core import NotCertified
from certify.core.graph import Node, apply, mask, total, walk
from certify.core.interval import above, below
from certify.core.model import Chain, Law, precision

# Any values of these are sound. A certificate names features by their position, so they are fixed.
_CLIPPED = 1e-3  # the chance beyond which each unbounded tail of a draw is clipped
_MOST_ATOMS = 32  # a law with no more gets a feature for each value
_FAR = 2.0**24  # in units of a law's scale; the mass beyond is only bounded


class Feature(NamedTuple):
    """|node| <= size."""

    node: Node
    size: float


def _number(ball: arb) -> Node:
    """The one real number that a ball was computed for."""
    if not ball.is_finite():
        raise NotCertified("a moment of the noise could not be enclosed")
    return apply("hull", below(ball), above(ball))


def _moments(law: Law, low: float, high: float) -> tuple[arb, arb, arb]:
    """E[Z^k; low <= Z < high] for k = 0, 1, 2."""
    return law.moments(low, math.nextafter(high, -math.inf) if law.discrete else high)


@functools.lru_cache(maxsize=256)
@precision()
def masses(law: Law, edges: tuple[float, ...]) -> list[arb]:
    """The chance of each bin. A bin holds its lower edge, and the outermost ones are unbounded."""
    if not edges:
        return [arb(1)]
    low = min(law.centre - _FAR * law.scale, edges[0])
    high = max(law.centre + _FAR * law.scale, edges[-1])
    found = [_moments(law, a, b)[0] for a, b in itertools.pairwise([low, *edges, high])]
    rest = (1 - sum(found, arb(0))).union(arb(0))
    return [found[0] + rest, *found[1:-1], found[-1] + rest]


@functools.lru_cache(maxsize=256)
@precision()
def _clipped(law: Law) -> tuple[float, float, arb, arb]:
    """A range, and the mean and variance of a draw that is clipped to it."""
    a, b = law.quantile(np.array([_CLIPPED, 1 - _CLIPPED])).tolist()
    a, b = law.low if math.isfinite(law.low) else a, law.high if math.isfinite(law.high) else b
    b = max(a, b)
    (left, _, right), (_, first, second) = masses(law, (a, b)), _moments(law, a, b)
    mean = left * a + first + right * b
    return a, b, mean, left * a * a + second + right * b * b - mean * mean


def _standard(z: Node, law: Law) -> tuple[Feature, Node]:
    """The clipped draw less its mean, in units of the law's scale; and its mean square."""
    a, b, mean, variance = _clipped(law)
    z = z if a == law.low else apply("max", z, a)
    z = z if b == law.high else apply("min", z, b)
    with precision():
        size = above((mean - a).union(b - mean) / law.scale)
        return Feature((z - _number(mean)) / law.scale, size), _number(
            variance / law.scale / law.scale
        )


def _independent(chain: Chain) -> Iterator[tuple[int, Node, Law]]:
    pairs = enumerate(zip(chain.z, chain.noise, strict=True))
    return ((j, z, noise.law) for j, (z, noise) in pairs if noise.subset is None)


def _thresholds(chain: Chain) -> Iterator[Feature]:
    """Whether a uniform draw is below a function of the state, as where an event is picked."""
    uniform = {z: law for _, z, law in _independent(chain) if law.name == "uniform"}
    noise = mask(chain.z)
    for node in walk(chain.f):
        for z, level in (node.args, node.args[::-1]) if node.is_inequality else ():
            if z in uniform and not level.uses & noise:
                yield Feature(apply("le", z, level) - uniform[z].distribution(level), 1.0)


def _basic(chain: Chain) -> list[Feature]:
    """The thresholds, and then for each draw its values, or else its first two powers."""
    found = list(dict.fromkeys(_thresholds(chain)))
    for _, z, law in _independent(chain) if chain.speed is None else ():
        if law.atoms is not None and len(law.atoms) <= _MOST_ATOMS:
            for atom in law.atoms[1:].tolist():
                found.append(Feature(apply("eq", z, atom) - _number(law.moments(atom, atom)[0]), 1))
        else:
            t, variance = _standard(z, law)
            found += [t, Feature(t.node * t.node - variance, above(arb(t.size) * t.size))]
    return found


def _along(chain: Chain, direction: Sequence[Node]) -> list[Feature]:
    """The first two powers of the draws' component in a direction, which is a function of the
    state with an entry for each draw. It is shortened to a length of at most 1."""
    used = [
        (direction[j], *_standard(z, law))
        for j, z, law in _independent(chain)
        if direction[j].op != "const" or direction[j].data
    ]
    squared = apply("max", total(a * a for a, _, _ in used), 1e-200)
    component = total(a * t.node for a, t, _ in used) / apply("sqrt", squared)
    variance = total(a * a * v for a, _, v in used) / squared
    most = sum((arb(t.size) * t.size for _, t, _ in used), arb(0))
    return [
        Feature(component, above(most.sqrt())),
        Feature(component * component - variance, above(most)),
    ]


def offered(chain: Chain, directions: Sequence[Sequence[Node]]) -> list[Feature]:
    return _basic(chain) + [f for direction in directions for f in _along(chain, direction)]
