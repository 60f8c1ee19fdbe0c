"""The evidence that a chain forgets its start: a target, and a bound on the time to reach it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from certify.core import Floats, LimitReached, NotCertified
from certify.core.engines.grid.landing import affine_in, innermost
from certify.core.graph import ONE, ZERO, Node, jacobian, mask, unguarded
from certify.core.interval import Box
from certify.core.model import Chain, draw
from certify.core.tape import Program
from certify.core.theorems.grid import regeneration as theorem
from certify.core.theorems.grid.regeneration import Forgetting, Regeneration, Spread, Target
from certify.search.grid import tuning
from certify.search.grid.lattice import Lattice, laid_out
from certify.search.grid.means import Setting, first_meshes
from certify.search.grid.mesh import Mesh
from certify.search.grid.moves import moves
from certify.search.grid.payment import Payer
from certify.search.grid.reach import mode_number, mode_states, shape
from certify.search.refinement import GUIDE
from certify.simulation.points import PointProgram
from certify.simulation.tuning import HUGE


def pairing(chain: Chain, nodes: Mapping[int, Node]) -> list[tuple[int, int]]:
    """For each coordinate a draw in which its node is affine, and which no earlier node uses."""
    left, found = dict(nodes), list[tuple[int, int]]()
    widest = sorted(range(len(chain.z)), key=lambda j: -chain.noise[j].law.scale)
    while left:
        for i, j in itertools.product(left, widest):
            others, z = mask(node for k, node in left.items() if k != i), chain.z[j]
            form = None if others & z.uses else affine_in(left[i], [z])
            if form and form[1][0] is not ZERO and not chain.noise[j].law.discrete:
                found.insert(0, (i, j))
                del left[i]
                break
        else:
            raise NotCertified("a coordinate is not an affine function of a draw of its own")
    return found


def _commonest(x: Floats) -> tuple[list[float], float]:
    if not len(x):
        return [], 1.0
    states, counts = np.unique(x, axis=1, return_counts=True)
    return states[:, counts.argmax()].tolist(), float(counts.max() - 1) / x.shape[1]


def _spreads(setting: Setting, point: list[float | None]) -> Iterator[tuple[float, Target]]:
    chain, x = setting.chain, setting.pilot.pick(tuning.STATES, setting.rng)
    z, f = draw(chain.noise, setting.rng, x.shape[1]), unguarded(chain.f)
    nodes = {i: innermost(f[i]) for i, value in enumerate(point) if value is None}
    pairs = pairing(chain, nodes)
    slopes = [
        abs(jacobian([nodes[i]], [chain.z[j]])[0][0]) * chain.noise[j].law.scale for i, j in pairs
    ]
    values = PointProgram([*(nodes[i] for i, _ in pairs), *slopes], chain.x, chain.z).values(x, z)
    y, scales = values[: len(pairs)], np.median(values[len(pairs) :], axis=1)
    for share, width in itertools.product(tuning.CENTRES, tuning.HALF_WIDTHS):
        ends = zip(
            pairs, np.quantile(y, share, axis=1).tolist(), (width * scales).tolist(), strict=True
        )
        spreads = [Spread(axis=i, draw=j, low=c - h, high=c + h) for (i, j), c, h in ends]
        target = Target(point=point, spreads=spreads)
        program = Program([target.chance(chain)], chain.x, chain.z)
        yield float(program.bounds(Box.point(x), Box.point(z)).low.clip(0).mean()), target


def _targets(setting: Setting, contracting: bool) -> list[tuple[float, Target]]:
    """With the share of the steps that hit each, in the order in which to try them."""
    chain, x = setting.chain, setting.pilot.states
    atom, chance = _commonest(x)
    found = [(chance, Target(point=list(atom), spreads=[]))] if chance else []
    mode, share = _commonest(x[chain.integer])
    point = [mode.pop(0) if integer else None for integer in chain.integer]
    if chain.speed is not None or chain.integer.all():
        return found
    with suppress(NotCertified, ValueError):
        found.append(max(_spreads(setting, point), key=lambda own: own[0]))
    found = sorted((own for own in found if own[0] > tuning.LEAST_CHANCE), key=lambda own: -own[0])
    return found + [(share, Target(point=point, spreads=[]))] * contracting


def _norm(setting: Setting, mesh: Mesh, free: list[int]) -> list[list[float]]:
    """Weights c with c = 1 / spread + the largest mean stretch of a step, in each mode."""
    chain, site = setting.chain, mesh.site
    x = mesh.x[:, setting.rng.integers(mesh.x.shape[1], size=tuning.NORM_STATES)]
    x, f = np.hstack([x, mode_states(site)]), unguarded(chain.f)
    base = (1 / site.spread[free, None]).repeat(mode_states(site).shape[1], axis=1)
    if base.size == 1:
        return [[1.0]]
    slopes = jacobian([f[i] for i in free], [chain.x[i] for i in free])
    own = moves(chain, [abs(s) for row in slopes for s in row], x, setting.rng, coarse=True)
    sizes, weights = own.terms.reshape(len(free), len(free), -1), base
    here, there = mode_number(site, x), mode_number(site, own.y)
    for _ in range(tuning.NORM_STEPS):
        stretches, most = (weights[:, None, there] * sizes).sum(axis=0), np.zeros_like(base)
        for row, stretch in zip(most, stretches, strict=True):
            np.maximum.at(row, here, own.mean(stretch))
        weights = (base + most).clip(max=HUGE)
    return list(weights.tolist())


def _attempt(setting: Setting, target: Target, chance: float) -> tuple[Regeneration, Forgetting]:
    chain, found, free = setting.chain, setting.survey(), target.free(setting.chain)
    form = shape(found, ZERO, 0, setting.rng)
    extent = form.extent()
    for _ in range(tuning.WIDENINGS):
        meshes, starts = first_meshes(found, form, extent)
        staged = laid_out(chain, found.late, meshes)
        lattice = Lattice(staged, meshes, [ZERO] * len(meshes), setting.rng)
        payer, costs = Payer(lattice, form, starts), [np.zeros(m.grid.cells.size) for m in meshes]
        size = payer.size(costs, payer.inward(), chance / float(lattice.laws[0] @ lattice.clock))
        if (excess := payer.price(size) / (tuning.REACH_SHARE * chance)) <= 1:
            break
        extent = form.widened(extent, excess)
    level = math.ceil(-math.log2(max(chance, tuning.LEAST_CHANCE) * tuning.CHANCE_TOLERANCE))
    levels = [max(level, tuning.CONTRACTION_LEVEL * bool(free))] * len(costs[0])
    norm = _norm(setting, meshes[0], free) if free else []
    draft = Regeneration(
        target=target, layout=staged.layout, levels=levels, lyapunov=payer.unit, norm=norm
    )
    contraction = theorem.contraction(staged, draft, GUIDE)
    if target.chance(chain) is ONE:
        return draft, Forgetting(target, ONE, 1, contraction)
    costs[0] = -theorem.chances(theorem.whole_step(staged), target, levels, GUIDE)
    z, delta, _ = payer.pay(
        costs, size, tuning.PRICE_SHARE * chance, -tuning.ENOUGH_CHANCE * chance
    )
    if not delta < 0:
        raise NotCertified("the mean time to regenerate is not proved finite")
    time = (staged.height(z) + 1) / -delta
    return draft.model_copy(update={"lyapunov": z}), Forgetting(target, time, z.degree, contraction)


def prove(setting: Setting, contracting: bool = True) -> tuple[Regeneration, Forgetting]:
    """The evidence, and what the core is expected to derive from it."""
    failures = []
    for chance, target in _targets(setting, contracting):
        try:
            return _attempt(setting, target, chance)
        except LimitReached:
            raise
        except NotCertified as failure:
            failures.append(failure)
    none = NotCertified("no atom or density was found by which the chain forgets its start")
    raise [*failures, none][0]
