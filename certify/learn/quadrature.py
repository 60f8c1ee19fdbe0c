"""Quadrature over the noise, for training. It is accurate but not rigorous.

A rule replaces an expectation by a weighted sum over some values of the noise, called its points.
Few noise coordinates get a product of Gauss rules. Each cuts the probabilities (0, 1) into panels,
and the last cuts them again where the model has a kink or a jump. More coordinates get scattered,
equally likely points. `Node` always means a node of an expression graph.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from certify.case.opaque import Opaque
from certify.core import Floats, Ints, memory
from certify.core.engines import comparison
from certify.core.graph import Node, Switches, jumps, mask, substitute, walk
from certify.core.model import Chain, Law, draw
from certify.learn import tuning
from certify.learn.breaks import signature, state_jumps
from certify.learn.scattered import scattered
from certify.simulation.points import PointProgram


class Points(NamedTuple):
    """Point k is the noise z[:, k], with weight[k], for the state in column row[k]. Rows rise."""

    row: Ints
    weight: Floats
    z: Floats


def _edges(law: Law, count: int, deep: bool) -> tuple[Floats, int]:
    """Panels of probability for about `count` points, finer in the tails; and the Gauss order.
    With `deep` they reach as far as doubles allow, for a uniform draw too: it may feed a count."""
    order = max(own for least, own in tuning.GAUSS_ORDERS.items() if count >= least)
    graded = [math.isinf(end) or (deep and law.name == "uniform") for end in (law.low, law.high)]
    panels = max(1, count // order)
    tail = min(panels // (1 + sum(graded)), tuning.TAIL_PANELS)
    even = np.linspace(0, 1, max(panels - tail * sum(graded), 2 if any(graded) else 1) + 1)
    steps = even[1] * tuning.TAIL_RATIOS[tail > tuning.FEW_PANELS] ** -np.arange(1.0, tail + 1)
    if deep and tail > 1:
        depths = np.cumsum(np.linspace(1, tuning.DEEP_STRETCH, tail))
        steps = even[1] * (tuning.DEEP_CHANCE / even[1]) ** (depths / depths[-1])
    edges = [*even, *(steps if graded[0] else ()), *(1 - steps if graded[1] else ())]
    return np.unique(edges), order


def _quantile(law: Law, u: Floats) -> Floats:
    return law.quantile(np.clip(u, tuning.LEAST_CHANCE, 1 - tuning.LEAST_CHANCE))


def _gauss(law: Law, low: Floats, high: Floats, order: int) -> tuple[Floats, Floats]:
    """A rule on each panel of probability; for an unbounded law, in the log-odds of the panel."""
    t, w = np.polynomial.legendre.leggauss(order)
    mass = (high - low)[:, None]
    if math.isfinite(law.high - law.low):
        return _quantile(law, (low[:, None] + mass * (1 + t) / 2).ravel()), (mass * w / 2).ravel()
    shift = float(math.isfinite(law.low))  # a bounded side is left unstretched
    low, width = np.where(low + shift > 0, low, high / tuning.TAIL_CUT), 1 - low
    high = np.where(high < 1, high, 1 - width / tuning.TAIL_CUT)
    ends = np.array([low, high])[..., None]
    a, b = np.log((ends + shift) / np.maximum(1 - ends, tuning.LEAST_CHANCE / 10))
    odds = np.exp(a + (b - a) * (1 + t) / 2)
    weights = w * odds / (1 + odds) ** 2
    weights *= mass / weights.sum(axis=1, keepdims=True)
    return _quantile(law, ((odds - shift) / (1 + odds)).ravel()), weights.ravel()


def _rule(law: Law, count: int, deep: bool = False) -> tuple[Floats, Floats]:
    """Values and weights for one law: all of a discrete law's, or about `count`."""
    if law.discrete:
        ends = _quantile(law, np.array([0.0, 1.0]))
        values = np.arange(ends[0], ends[1] + 1) if law.atoms is None else law.atoms
        return values, np.array([float(law.moments(v, v)[0]) for v in values.tolist()])
    edges, order = _edges(law, count, deep)
    return _gauss(law, edges[:-1], edges[1:], order)


def atom_count(laws: Sequence[Law]) -> float:
    """About how many points the discrete laws among these need together."""
    return math.prod(
        1 + tuning.ATOMS_A_SCALE * law.scale if law.atoms is None else float(len(law.atoms))
        for law in laws
        if law.discrete
    )


def _tensor(points: Points, j: int, rule: tuple[Floats, Floats]) -> Points:
    """The product with a rule for noise coordinate j."""
    n = len(rule[0])
    z = np.repeat(points.z, n, axis=1)
    z[j] = np.tile(rule[0], len(points.row))
    return Points(np.repeat(points.row, n), np.outer(points.weight, rule[1]).ravel(), z)


def _signature(roots: Sequence[Node], z: Node) -> Node:
    """A number that changes wherever a kink or a jump that depends on z switches."""
    switches, moving = Switches(), [n for n in walk(roots) if n.args and n.uses & z.uses]
    found = [(switches.branches(n) or [n])[0] for n in moving if switches.branches(n) or jumps(n)]
    return signature(list(dict.fromkeys(found)))


def _split(
    chain: Chain, roots: Sequence[Node], x: Floats, outer: Points, j: int, count: int, deep: bool
) -> Points:
    """The product with a rule for noise coordinate j, whose panels are cut, for each point of
    `outer`, wherever bisection finds a kink or a jump of the roots."""
    law = chain.noise[j].law
    edges, order = _edges(law, count, deep)
    program = PointProgram([_signature(roots, chain.z[j])], chain.x, chain.z)

    def mark(owner: Ints, u: Floats) -> Floats:
        z = outer.z[:, owner]
        z[j] = _quantile(law, u)
        return np.nan_to_num(program.values(x, z, select=[outer.row[owner], None])).ravel()

    owner = np.repeat(np.arange(len(outer.row)), len(edges) - 1)
    low, high = np.tile(edges[:-1], len(outer.row)), np.tile(edges[1:], len(outer.row))
    done, b = [], low
    for _ in range(tuning.KINKS):
        first = mark(owner, b)  # past the last cut's jump
        broken = first != mark(owner, high)
        done.append((owner[~broken], low[~broken], high[~broken]))
        owner, low, high, first = owner[broken], low[broken], high[broken], first[broken]
        a, b = b[broken], high
        for _ in range(tuning.BISECTIONS if order > 3 else tuning.BISECTIONS // 2):
            middle = (a + b) / 2
            same = mark(owner, middle) == first
            a, b = np.where(same, middle, a), np.where(same, b, middle)
        cut = (a + b) / 2  # either end would bias every fit alike, which no second fit could show
        done.append((owner, low, cut))
        low = cut
    owner, low, high = map(np.concatenate, zip(*done, (owner, low, high), strict=True))
    keep = np.argsort(owner, kind="stable")
    owner = np.repeat(owner[keep], order)
    z = outer.z[:, owner]
    z[j], weights = _gauss(law, low[keep], high[keep], order)
    return Points(outer.row[owner], outer.weight[owner] * weights, z)


def _equally_likely(states: Ints, count: int, z: Floats) -> Points:
    return Points(states.repeat(count), np.full(len(states) * count, 1 / count), z)


def quadrature(
    chain: Chain,
    roots: Sequence[Node],
    x: Floats,
    count: int,
    rng: np.random.Generator,
    deep: bool = False,
) -> Iterator[Points]:
    """Roughly `count` points for each state, for integrating functions of the roots. They come
    a few states at a time. `deep` is for rare events, which rest on the far tails."""
    states, height = x.shape[1], len(chain.axes) + len(chain.noise)

    def parts(each: int) -> Iterator[Ints]:
        """The states' columns, in parts that fit in memory with so many points each."""
        return (np.arange(part.start, part.stop) for part in memory.pieces(states, each * height))

    if isinstance(chain, Opaque):
        # A simulator allows only plain draws. Take more, except for the costly fit of a drift.
        if len(chain.axes) < 3 and chain.Df not in roots:
            count = max(count, tuning.PLAIN_DRAWS // max(states, 1))
        for part in parts(count):
            yield _equally_likely(part, count, draw(chain.noise, rng, len(part) * count))
        return
    # A fitted function jumps where the next state crosses a break.
    ahead = substitute(state_jumps(chain, roots), dict(zip(chain.x, chain.f, strict=True)))
    roots, laws = [*roots, *ahead], [noise.law for noise in chain.noise]
    inputs = mask(roots)
    used = [j for j, z in enumerate(chain.z) if z.uses & inputs]
    smooth = [j for j in used if not laws[j].discrete]
    atoms = atom_count([laws[j] for j in used])
    dependent = sum(chain.noise[j].subset is not None for j in used) > 1
    needed = atoms * tuning.USEFUL_POINTS ** len(smooth) if len(smooth) <= 2 else math.inf
    if dependent or needed > tuning.OVERRUN * count:
        wanted = max(tuning.FEWEST_SCATTERED, 1 << round(math.log2(count)))
        count, noise_for = scattered(chain.noise, wanted, rng)
        yield from (_equally_likely(part, count, noise_for(len(part))) for part in parts(count))
        return
    centres = np.array([law.centre for law in laws], dtype=np.float64)
    root = round((count / atoms) ** (1 / max(len(smooth), 1)))
    each = inner = min(max(tuning.FEWEST_POINTS, root), tuning.MOST_POINTS)
    # A coin is a coordinate that is only compared, as in Metropolis's test. The integrand is
    # constant between its jumps, so it goes last with two points, and the other gets the rest.
    coins = [j for j in smooth if comparison(roots, chain.z[j], laws[j])]
    if coins and len(smooth) == 2:
        smooth.sort(key=coins[:1].count)
        each, inner = max(tuning.FEWEST_POINTS, int(count / atoms / 3)), 2
    # The inner mean jumps with the outer draw, and has a kink where a jump reaches the inner's end.
    nested = deep and len(smooth) == 2 and not coins
    if nested and math.isfinite(laws[smooth[1]].low):
        centres[smooth[1]] = laws[smooth[1]].low
    deep = deep and len(x) == 1  # elsewhere a rule has too few panels to stretch them
    rules = {j: _rule(laws[j], each, deep) for j in used if j not in smooth[-1 - nested :]}
    for part in parts(count):
        found = _equally_likely(part, 1, np.repeat(centres[:, None], len(part), 1))
        for j, rule in rules.items():
            found = _tensor(found, j, rule)
        found = _split(chain, roots, x, found, smooth[0], each, deep) if nested else found
        yield _split(chain, roots, x, found, smooth[-1], inner, deep) if smooth else found
