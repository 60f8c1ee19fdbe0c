"""Quadrature over the noise, for training. It is accurate but not rigorous.

Few noise coordinates get product rules, split along the last where the model has a kink or a jump.
More get quasi-random points, shifted anew for each state so that their errors average out.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from certify.case.opaque import Opaque
from certify.core import Floats, Ints, memory, runtime
from certify.core.engines import comparison
from certify.core.graph import Node, Switches, jumps, mask, substitute, walk
from certify.core.model import Chain, Law, draw
from certify.learn.breaks import signature, state_jumps
from certify.simulation.points import PointProgram

_BISECTIONS = 30
_PLAIN_DRAWS = 1 << 20
_MOST_BALANCED_NODES = 1024
_ENOUGH_BATCHES = 32  # where a subset is all the noise
_LEVELS = 1 << 14  # of probability, for quasi-random points
K = TypeVar("K", bound=Hashable)


class Nodes(NamedTuple):
    """Node k stands for the noise z[:, k] at the state of column row[k]. Rows are in order."""

    row: Ints
    weight: Floats
    z: Floats


def _edges(law: Law, count: int) -> tuple[Floats, int]:
    """Panels of probability for about `count` nodes, graded into the tails; and the Gauss order."""
    order = 6 if count >= 96 else 3 if count >= 12 else 2
    graded = [math.isinf(law.low), math.isinf(law.high)]
    panels = max(1, count // order)
    tail = min(panels // (1 + sum(graded)), 18)
    even = np.linspace(0, 1, max(panels - tail * sum(graded), 2 if any(graded) else 1) + 1)
    steps = even[1] * (4.0 if tail > 8 else 8.0) ** -np.arange(1.0, tail + 1)
    return np.unique(
        [*even, *(steps if graded[0] else ()), *(1 - steps if graded[1] else ())]
    ), order


def _quantile(law: Law, u: Floats) -> Floats:
    return law.quantile(np.clip(u, 1e-15, 1 - 1e-15))


def _gauss(law: Law, low: Floats, high: Floats, order: int) -> tuple[Floats, Floats]:
    """A rule on each panel of probability; for an unbounded law, in the log-odds of the panel."""
    t, w = np.polynomial.legendre.leggauss(order)
    mass = (high - low)[:, None]
    if math.isfinite(law.high - law.low):
        return _quantile(law, (low[:, None] + mass * (1 + t) / 2).ravel()), (mass * w / 2).ravel()
    shift = float(math.isfinite(law.low))  # a bounded side is left unstretched
    low, high = (
        np.where(low + shift > 0, low, high / 200),
        np.where(high < 1, high, 1 - (1 - low) / 200),
    )
    a, b = (np.log((u + shift) / np.maximum(1 - u, 1e-16))[:, None] for u in (low, high))
    odds = np.exp(a + (b - a) * (1 + t) / 2)
    weights = w * odds / (1 + odds) ** 2
    weights *= mass / weights.sum(axis=1, keepdims=True)
    return _quantile(law, ((odds - shift) / (1 + odds)).ravel()), weights.ravel()


def _rule(law: Law, count: int) -> tuple[Floats, Floats]:
    if law.discrete:
        ends = _quantile(law, np.array([0.0, 1.0]))
        values = np.arange(ends[0], ends[1] + 1) if law.atoms is None else law.atoms
        return values, np.array([float(law.moments(v, v)[0]) for v in values.tolist()])
    edges, order = _edges(law, count)
    return _gauss(law, edges[:-1], edges[1:], order)


def _size(law: Law) -> float:
    """How many nodes a discrete law needs."""
    return 1 + 30 * law.scale if law.atoms is None else len(law.atoms)


def _tensor(nodes: Nodes, j: int, rule: tuple[Floats, Floats]) -> Nodes:
    n = len(rule[0])
    z = np.repeat(nodes.z, n, axis=1)
    z[j] = np.tile(rule[0], len(nodes.row))
    return Nodes(np.repeat(nodes.row, n), np.outer(nodes.weight, rule[1]).ravel(), z)


def _signature(roots: Sequence[Node], z: Node) -> Node:
    """A number that changes wherever a kink or a jump that depends on z switches."""
    switches, found = Switches(), {}
    for node in walk(roots):
        if node.args and node.uses & z.uses:
            branches = switches.branches(node)
            if branches or jumps(node):
                found[branches[0] if branches else node] = True
    return signature(list(found))


def _split(
    chain: Chain, roots: Sequence[Node], x: Floats, outer: Nodes, j: int, count: int
) -> Nodes:
    law = chain.noise[j].law
    edges, order = _edges(law, count)
    program = PointProgram([_signature(roots, chain.z[j])], chain.x, chain.z)

    def mark(owner: Ints, u: Floats) -> Floats:
        z = outer.z[:, owner]
        z[j] = _quantile(law, u)
        return np.nan_to_num(program.values(x, z, select=[outer.row[owner], None])).ravel()

    owner = np.repeat(np.arange(len(outer.row)), len(edges) - 1)
    low, high = np.tile(edges[:-1], len(outer.row)), np.tile(edges[1:], len(outer.row))
    done = []
    for _ in range(3):
        first = mark(owner, low)
        broken = first != mark(owner, high)
        done.append((owner[~broken], low[~broken], high[~broken]))
        owner, low, high, first = owner[broken], low[broken], high[broken], first[broken]
        a, b = low, high
        for _ in range(_BISECTIONS if order > 3 else _BISECTIONS // 2):
            middle = (a + b) / 2
            same = mark(owner, middle) == first
            a, b = np.where(same, middle, a), np.where(same, b, middle)
        done.append((owner, low, b))
        low = b
    owner, low, high = map(np.concatenate, zip(*done, (owner, low, high), strict=True))
    keep = np.argsort(owner, kind="stable")
    values, weights = _gauss(law, low[keep], high[keep], order)
    owner = np.repeat(owner[keep], order)
    z = outer.z[:, owner]
    z[j] = values
    return Nodes(outer.row[owner], outer.weight[owner] * weights, z)


def _batches(n: int, size: int, count: int, rng: np.random.Generator) -> Ints:
    """A column for each of `count` subsets of range(n), dealt in turn from shuffled decks.

    A batch that one deck leaves short takes the first cards of the next that it does not yet hold.
    """
    decks = [rng.permutation(n)]
    while (dealt := n * len(decks)) <= count * size:
        deck, short = rng.permutation(n), dealt % size
        first = np.flatnonzero(~np.isin(deck, decks[-1][n - short :]))[: size - short]
        decks.append(np.concatenate([deck[first], np.delete(deck, first)]))
    return np.concatenate(decks)[: count * size].reshape(count, size).T


def _sobol(laws: Sequence[Law], points: Ints, states: int, rng: np.random.Generator) -> Floats:
    """Noise by coordinate, state and point. Each state flips its own digits of the points."""
    levels = points[:, None] ^ rng.integers(_LEVELS, size=(len(laws), states, 1))
    z = np.empty(levels.shape)
    for law, rows in _positions(laws).items():
        runtime.checkpoint()
        wanted = levels[rows]
        if wanted.size < _LEVELS:
            z[rows] = law.quantile((wanted + 0.5) / _LEVELS)
        else:
            z[rows] = law.quantile((np.arange(_LEVELS) + 0.5) / _LEVELS)[wanted]
    return z


def _positions(keys: Sequence[K]) -> dict[K, list[int]]:
    found: dict[K, list[int]] = {}
    for position, key in enumerate(keys):
        found.setdefault(key, []).append(position)
    return found


def _scattered(chain: Chain, states: int, count: int, rng: np.random.Generator) -> Iterator[Nodes]:
    """Subsets use up whole decks, and are shared by all states, so that each row of the data
    counts equally and the mean of a sum over the batch is exact. Where that would take too many
    batches, the last deck is cut short."""
    noise, subsets = chain.noise, _positions([n.subset for n in chain.noise])
    free = subsets.pop(None, [])
    sizes = [(int(noise[rows[0]].law.high) + 1, len(rows)) for rows in subsets.values()]
    for n, size in sizes:
        period = n // math.gcd(n, size)  # this many batches end exactly with a deck
        epoch = period if period <= count else math.ceil(n / size)
        wanted = count if size < len(noise) else min(count, _ENOUGH_BATCHES)
        count = min(epoch * math.ceil(wanted / epoch), _MOST_BALANCED_NODES)
    batches = [_batches(n, size, count, rng) for n, size in sizes]
    if free:
        engine = torch.quasirandom.SobolEngine(len(free), scramble=False)
        points = (engine.draw(count, dtype=torch.float64).numpy().T * _LEVELS).astype(np.int64)
    for part in _parts(chain, states, count):
        z = np.empty((len(noise), len(part), count))
        for rows, batch in zip(subsets.values(), batches, strict=True):
            z[rows] = batch[:, None]
        if free:
            z[free] = _sobol([noise[j].law for j in free], points, len(part), rng)
        yield _equally_likely(part, count, z.reshape(len(noise), -1))


def _parts(chain: Chain, states: int, count: int) -> Iterator[Ints]:
    """The states' columns, in parts whose `count` nodes each fit in memory."""
    for part in memory.pieces(states, count * (len(chain.axes) + len(chain.noise))):
        yield np.arange(part.start, part.stop)


def _equally_likely(states: Ints, count: int, z: Floats) -> Nodes:
    return Nodes(states.repeat(count), np.full(len(states) * count, 1 / count), z)


def _independent(
    chain: Chain, states: int, count: int, rng: np.random.Generator
) -> Iterator[Nodes]:
    """Plain draws, which are all that a simulator allows."""
    for part in _parts(chain, states, count):
        yield _equally_likely(part, count, draw(chain.noise, rng, len(part) * count))


def nodes(
    chain: Chain, roots: Sequence[Node], x: Floats, count: int, rng: np.random.Generator
) -> Iterator[Nodes]:
    """Roughly `count` nodes for each state, for integrating functions of the roots. They come a
    few states at a time."""
    if isinstance(chain, Opaque):
        # Draws are less accurate than nodes, so take more, except for the costly fit of a drift.
        if len(chain.axes) < 3 and chain.Df not in roots:
            count = max(count, _PLAIN_DRAWS // max(x.shape[1], 1))
        yield from _independent(chain, x.shape[1], count, rng)
        return
    roots = [
        *roots,
        *substitute(state_jumps(chain, roots), dict(zip(chain.x, chain.f, strict=True))),
    ]
    inputs = mask(roots)
    used = [j for j, z in enumerate(chain.z) if z.uses & inputs]
    smooth = [j for j in used if not chain.noise[j].law.discrete]
    atoms = math.prod(float(_size(chain.noise[j].law)) for j in used if chain.noise[j].law.discrete)
    dependent = sum(chain.noise[j].subset is not None for j in used) > 1
    if dependent or len(smooth) > 2 or atoms * 8 ** len(smooth) > 4 * count:
        yield from _scattered(chain, x.shape[1], 1 << max(4, round(math.log2(count))), rng)
        return
    centres = np.array([noise.law.centre for noise in chain.noise], dtype=np.float64)
    each = min(max(6, round((count / atoms) ** (1 / max(len(smooth), 1)))), 384)
    coins = [j for j in smooth if comparison(roots, chain.z[j], chain.noise[j].law)]
    inner = each
    if coins and len(smooth) == 2:  # between its jumps, the integrand is constant in a coin
        smooth, each, inner = sorted(smooth, key=coins[:1].count), max(6, int(count / atoms / 3)), 2
    rules = {j: _rule(chain.noise[j].law, each) for j in used if j not in smooth[-1:]}
    for part in _parts(chain, x.shape[1], count):
        found = _equally_likely(part, 1, np.repeat(centres[:, None], len(part), 1))
        for j, rule in rules.items():
            found = _tensor(found, j, rule)
        yield _split(chain, roots, x, found, smooth[-1], inner) if smooth else found
