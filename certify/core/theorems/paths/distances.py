"""What one step does to the distance between two copies that use the same draws."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from flint import arb

from certify.core import NotCertified
from certify.core.engines.paths.moves import Move, Slots, Steps
from certify.core.engines.paths.ranges import mean_range
from certify.core.engines.shells import Coordinates, decompose, profile
from certify.core.graph import (
    ZERO,
    Node,
    by_cases,
    choose,
    fold,
    jacobian,
    mask,
    reduced,
    substitute,
    total,
)
from certify.core.interval import Box, above
from certify.core.model import Chain, enclosure, impossible, on_box, premises, support_of
from certify.core.model.events import events
from certify.core.model.refutation import Fact

Kind = Literal["l1", "linf", "l2"]


def distance(kind: Kind, x: Sequence[Node], centre: Sequence[float]) -> Node:
    sizes = [abs(a - c) for a, c in zip(x, centre, strict=True)]
    join = {"l1": "add", "linf": "max", "l2": "hypot"}[kind]
    return fold(join, sizes)


def _unit_moves_stay_short(chain: Chain, move: Move) -> bool:
    """Whether two neighbours on the lattice are still at most 1 apart after the move, in l1."""
    for i, (x, axis) in enumerate(zip(chain.x, chain.axes, strict=True)):
        if mask(move.values()) & x.uses and axis.low < axis.high:
            after = [*move.values(), *[x] * (i not in move)]
            pairs = zip(substitute(after, {x: x + 1}), after, strict=True)
            gap = total(abs(reduced("sub", a, b)) for a, b in pairs if a is not b)
            axes = (*chain.axes[:i], replace(axis, high=axis.high - 1), *chain.axes[i + 1 :])
            if not impossible([Fact(1 - gap, strict=True)], support_of(replace(chain, axes=axes))):
                return False
    return True


@functools.lru_cache(maxsize=4)
def nonexpansive(chain: Chain, kind: Kind) -> str:
    """Prove that almost no tick moves two states of the domain farther apart."""
    premises.closed(chain)
    if chain.integer.all() and kind == "l1":
        moves = (Steps(chain) if chain.speed is None else Slots(chain)).moves
        if all(_unit_moves_stay_short(chain, move) for move in moves):
            return "by cases, for each pair of neighbours on the lattice"
    elif not chain.integer.any() and chain.speed is None and kind != "l2":
        premises.continuous(chain)
        slopes = jacobian(chain.f, chain.x)
        lines = zip(*slopes, strict=True) if kind == "l1" else slopes
        sums = [by_cases([total(abs(s) for s in line if s is not ZERO)])[0] for line in lines]
        if (enclosure(sums, support_of(chain)).high <= 1).all():
            return "the step is continuous, and the norm of its Jacobian is at most 1"
    raise NotCertified("a step is not proved to keep two states as close as they were")


def displacement(
    chain: Chain, kind: Kind, centre: Sequence[float], rate: float | None
) -> tuple[float, float]:
    """Bounds on the mean and the root mean square of how far one tick moves the centre. In
    continuous time, ticks come at this rate."""
    there = on_box(chain, Box.point(centre))
    if rate is None:
        moved = distance(kind, chain.f, centre)
        powers = [moved, moved * moved]
    else:
        jumps = [(e, distance(kind, e.after, centre)) for e in events(chain)]
        powers = [
            total(choose(e.happens, e.rate * (n if k == 1 else n * n), ZERO) for e, n in jumps)
            / rate
            for k in (1, 2)
        ]
    mean, square = (mean_range(node, there)[1] for node in powers)
    return mean, above(arb(square).sqrt())


@functools.lru_cache(maxsize=4)
def contraction(chain: Chain, centre: tuple[float, ...]) -> tuple[float, float]:
    """A factor below 1 by which a step shrinks the root mean square of any Euclidean distance, and
    a bound on the mean distance that it moves the centre. The engine of shells gives both."""
    if chain.integer.any() or chain.speed is not None:
        raise NotCertified("a contraction needs real coordinates, and steps")
    premises.continuous(chain)
    premises.closed(chain)
    step = decompose(chain.step or (), chain.noise)
    found = profile(step, Coordinates(np.array(centre), None), [1.0, np.inf])
    factor = float(np.max([shell.contraction for shell in found.shells]))
    moved = above(arb(found.offset) + found.scatter.total)
    if not (0 < factor < 1 and moved < np.inf):
        raise NotCertified("the step is not proved to contract everywhere")
    return factor, moved
