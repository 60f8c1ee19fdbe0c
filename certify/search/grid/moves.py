"""A stage's moves from given states, by quadrature. Nothing here is rigorous."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from certify.core import Floats, NotCertified
from certify.core.engines.cells.thresholds import outcomes_of
from certify.core.graph import ONE, Node, mask, reduced, substitute, unguarded, walk
from certify.core.interval import Box
from certify.core.model import Chain, support_of
from certify.core.model.events import events
from certify.core.witnesses.growing import mode_axes
from certify.learn import tuning as rules
from certify.learn.quadrature import atom_count, quadrature
from certify.learn.transitions import Transitions
from certify.search.grid import tuning
from certify.simulation.points import PointProgram


def _evaluator(nodes: Sequence[Node], *groups: Sequence[Node]) -> Callable[..., Floats]:
    """A table over several axes has only an enclosure, whose middle then serves."""
    program = PointProgram(nodes, *groups)
    if not any(node.op == "interpolate" and len(node.args) > 1 for node in walk(nodes)):
        return program.values
    return lambda *x, select=None: program.bounds(*map(Box.point, x), select=select).anchor


def at_states(stage: Chain, node: Node, x: Floats) -> Floats:
    return np.asarray(_evaluator([node], stage.x)(x)[0])


def long_axes(chain: Chain) -> int:
    """How many axes are no modes, and at least 1."""
    return max(len(chain.axes) - len(mode_axes(chain.axes)), 1)


def branches(stage: Chain, terms: Sequence[Node]) -> list[list[Node]]:
    """A probability, the next state and the terms, for each event or outcome of the thresholds."""
    if stage.speed is not None:
        return [unguarded([e.rate / stage.speed, *e.after, *terms]) for e in events(stage)]
    found = [unguarded([ONE, *stage.f, *terms])]
    for z, noise in zip(stage.z, stage.noise, strict=True):
        before, found = found, []
        for nodes in before:
            outcomes = outcomes_of(nodes, z, noise.law, support_of(stage)) or [({}, ONE)]
            for values, chance in outcomes:
                first, *rest = substitute(nodes, values, reduced)
                found.append([first * chance, *rest])
        if len(found) > tuning.MOST_MODES:
            raise NotCertified("the step has too many outcomes")
    return found


def draws(stage: Chain, nodes: Sequence[Node]) -> tuple[int, float]:
    """How many continuous draws the nodes use, and about how many values the discrete ones have."""
    laws = [n.law for n, z in zip(stage.noise, stage.z, strict=True) if z.uses & mask(nodes)]
    return sum(not law.discrete for law in laws), atom_count(laws)


def moves(
    stage: Chain, terms: Sequence[Node], x: Floats, rng: np.random.Generator, coarse: bool = False
) -> Transitions:
    """The rules are cut wherever a term jumps."""
    d, parts, held = len(stage.axes), [], 0.0
    for nodes in branches(stage, terms):
        smooth, atoms = draws(stage, nodes)
        if smooth > tuning.MOST_DRAWS:
            raise NotCertified("a stage has too many draws")
        count: float = tuning.POINTS[2 if coarse else long_axes(stage)][smooth]
        count = max(count * min(atoms, tuning.FULL_ATOMS), atoms * rules.USEFUL_POINTS**smooth)
        if (held := held + count * x.shape[1]) > tuning.MOST_POINTS:
            raise NotCertified("the quadrature needs too many points")
        branch = replace(stage, step=tuple(nodes[1 : 1 + d]), speed=None)
        evaluate = _evaluator(nodes, stage.x, stage.z)
        for row, weight, z in quadrature(branch, nodes, x, math.ceil(count), rng):
            values = evaluate(x, z, select=[row, None])
            live = weight * values[0] > 0
            parts.append((row[live], (weight * values[0])[live], values[1:, live]))
    row, weight, values = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
    if not np.isfinite(values).all():
        raise NotCertified("the step overflows")
    weight /= np.bincount(row, weight, x.shape[1])[row]
    return Transitions(x, row, weight, values[:d], values[d:])
