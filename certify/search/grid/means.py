"""The evidence for a stationary mean: solve on the knots, enclose the residual, and refine."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from certify.core import Floats, LimitReached, NotCertified, runtime
from certify.core.graph import ZERO, Node, mask
from certify.core.model import Chain
from certify.core.theorems.grid import means
from certify.core.theorems.grid.lyapunov import Sheet
from certify.core.theorems.grid.means import Mean, MeanProof
from certify.learn.breaks import state_jumps
from certify.search.cover import assess
from certify.search.grid import tuning
from certify.search.grid.lattice import Lattice, laid_out
from certify.search.grid.mesh import Mesh
from certify.search.grid.payment import Payer, levels
from certify.search.grid.reach import Extent, Shape, shape
from certify.search.grid.refine import Errors, refine
from certify.search.grid.survey import Survey, survey
from certify.search.refinement import GUIDE
from certify.simulation.pilot import Pilot
from certify.simulation.tuning import HUGE, TINY


@dataclass(frozen=True)
class Setting:
    """A chain whose premises hold, where it lives, and the states that its grids must hold."""

    chain: Chain
    pilot: Pilot
    asked: Floats
    rng: np.random.Generator
    effort: float

    def survey(self, reward: Node = ZERO, early: bool = False) -> Survey:
        return survey(self.chain, reward, early, self.pilot, self.asked, self.rng)


class Fit(NamedTuple):
    """A solution on the knots. `size` is the mean size of the reward."""

    lattice: Lattice
    values: list[Floats]
    mean: float
    size: float


class Found(NamedTuple):
    """`mean` is what the core is expected to establish. `levels` are those of the allowance."""

    mean: Mean
    size: float
    levels: list[int]


Aims = Callable[[Fit], tuple[float, float]]  # the delta that is needed, and the one that is wanted


def first_meshes(found: Survey, form: Shape, extent: Extent) -> tuple[list[Mesh], list[Floats]]:
    """And the starts of the reach."""
    starts, edges = form.placed(found, extent)
    parts = zip(found.sites, starts, edges, strict=True)
    if form.flows:
        return [Mesh.flowing(*part, form.degree) for part in parts], starts
    return [Mesh.first(*part, form.degree, form.contracts) for part in parts], starts


class _Search:
    def __init__(self, setting: Setting, reward: Node, allowance: Node, least_weight: int) -> None:
        chain = setting.chain
        self._setting, self._reward, self._allowance = setting, reward, allowance
        real = mask(x for x, axis in zip(chain.x, chain.axes, strict=True) if not axis.integer)
        jumpy = any(node.uses & real for node in state_jumps(chain, [reward]))
        self.ahead = jumpy and chain.speed is None and not reward.uses & mask(chain.z)
        self._survey = setting.survey(reward, self.ahead)
        self._shape = shape(self._survey, reward, least_weight, setting.rng)
        self.starts: list[Floats] = []
        self.inward: list[float] = []

    def fit(self, meshes: list[Mesh]) -> tuple[Fit, Payer]:
        staged = laid_out(self._setting.chain, self._survey.late, meshes)
        gains = means.gains(staged, self._reward, self.ahead)
        lattice = Lattice(staged, meshes, gains, self._setting.rng)
        values, mean = lattice.solve(lattice.gains)
        sizes = (own.mean(np.abs(own.terms[0])) for own in lattice.moves)
        size = sum(float(law @ own) for law, own in zip(lattice.laws, sizes, strict=True))
        return Fit(lattice, values, mean, size), Payer(lattice, self._shape, self.starts)

    def _residuals(self, fit: Fit) -> list[Node]:
        staged = fit.lattice.staged
        sheets = [Sheet(values=own.tolist(), levels=[]) for own in fit.values]
        gains = means.gains(staged, self._reward, self.ahead)
        return [means.residual(staged, j, gain, fit.mean, sheets) for j, gain in enumerate(gains)]

    def _far_tolerance(self, fit: Fit, j: int) -> Floats:
        """A far cell's bound only sets the size of the growing part."""
        lattice, mesh = fit.lattice, fit.lattice.meshes[j]
        sizes = np.abs(lattice.gains[j]) + np.abs(fit.values[j]) / tuning.BOXES + fit.size
        return mesh.on_cells(sizes)

    def far_costs(self, fit: Fit, payer: Payer) -> list[Floats]:
        """With 0 on the bounded cells."""
        staged, found = fit.lattice.staged, []
        for j, residual in enumerate(self._residuals(fit)):
            grid, own = staged.grids[j], levels(self._far_tolerance(fit, j))
            low, high = grid.enclose(residual, own, GUIDE, staged.weight(payer.unit, j), grid.far)
            found.append(np.where(grid.far, np.maximum(-low, high), 0.0))
        return found

    def allowance(self, fit: Fit, payer: Payer) -> tuple[Floats, list[int]]:
        staged, mesh = fit.lattice.staged, fit.lattice.meshes[0]
        if self._allowance is ZERO:
            return np.zeros(mesh.grid.cells.size), []
        sizes = mesh.on_cells(np.abs(fit.lattice.gains[0])) + abs(fit.mean)
        own = levels(sizes * tuning.FIRST_TOLERANCE)
        return mesh.grid.enclose(self._allowance, own, GUIDE, staged.weight(payer.unit)).high, own

    def errors(self, fit: Fit, tolerances: list[Floats]) -> list[Errors]:
        found = []
        for j, residual in enumerate(self._residuals(fit)):
            mesh, tolerance = fit.lattice.meshes[j], tolerances[j]
            near, rows = ~mesh.grid.far, np.zeros((3 + len(mesh.shape), len(tolerance)))
            tolerance[~near] = self._far_tolerance(fit, j)[~near]
            cells, own = mesh.grid.cells.columns(near), np.array(levels(tolerance[near]))
            value, state, noise, operations, _ = assess(
                mesh.grid.scores(residual, cells), cells, own
            )
            rows[:, near] = np.vstack(
                [np.maximum(-value.low, value.high), noise, operations, state]
            )
            if not np.isfinite(rows[0]).all():
                raise NotCertified("the residual has no finite enclosure")
            mass = mesh.masses(fit.lattice.laws[j])
            found.append(Errors(mesh, rows[0], rows[3:], rows[1], mass, rows[2], tolerance))
        return found

    def frame(self, aims: Aims) -> tuple[Fit, Payer]:
        """The first meshes, widened until the growing part costs little."""
        extent, before, best = self._shape.extent(), np.inf, None
        retried = False
        for _ in range(tuning.WIDENINGS):
            try:
                meshes, self.starts = first_meshes(self._survey, self._shape, extent)
            except NotCertified:
                if best:
                    break
                raise
            fit, payer = self.fit(meshes)
            try:
                self.inward = payer.inward()
            except NotCertified as failure:  # a drift of high degree turns inward only far out
                if best and not isinstance(failure, LimitReached):
                    break
                if retried or isinstance(failure, LimitReached):
                    raise
                extent, retried = extent._replace(edge=extent.edge * tuning.STRETCHES[1]), True
                continue
            costs = self.far_costs(fit, payer)
            price = payer.price(payer.size(costs, self.inward, 0.0))
            if best and price >= before:
                break
            best = fit, payer, self.starts, self.inward
            allowed = tuning.REACH_SHARE * aims(fit)[1]
            if price <= allowed or runtime.current().expired:
                break
            extent, before = self._shape.widened(extent, price / (allowed + TINY)), price
        assert best
        fit, payer, self.starts, self.inward = best
        return fit, payer

    def finish(
        self, fit: Fit, payer: Payer, errors: list[Errors], wanted: float
    ) -> tuple[Found, list[Floats]]:
        costs = [
            own.bound + far for own, far in zip(errors, self.far_costs(fit, payer), strict=True)
        ]
        extra, own_levels = self.allowance(fit, payer)
        costs[0] += extra
        mean = sum(own.mean for own in errors)
        size = payer.size(costs, self.inward, mean)
        allowed = tuning.PRICE_SHARE * max(mean, wanted / tuning.OVERHEAD)
        w, delta, trouble = payer.pay(costs, size, allowed, max(wanted, tuning.OVERHEAD * mean))
        staged, pairs = fit.lattice.staged, zip(fit.values, errors, strict=True)
        sheets = [Sheet(values=v.tolist(), levels=levels(own.tolerance)) for v, own in pairs]
        proof = MeanProof(
            layout=staged.layout, ahead=self.ahead, centre=fit.mean, solution=sheets, lyapunov=w
        )
        return Found(Mean(staged, proof, delta), fit.size, own_levels), trouble


def prove(
    setting: Setting, reward: Node, aims: Aims, allowance: Node = ZERO, least_weight: int = 0
) -> Found:
    """The best evidence that is found. The mean of `allowance` counts towards delta."""
    search = _Search(setting, reward, allowance, least_weight)
    fit, payer = search.frame(aims)
    lattice, best, overhead = fit.lattice, None, tuning.OVERHEAD
    tolerances = [
        tuning.FIRST_TOLERANCE * (mesh.on_cells(np.abs(gain)) + fit.size)
        for mesh, gain in zip(lattice.meshes, lattice.gains, strict=True)
    ]
    masses, far = lattice.meshes[0].masses(lattice.laws[0]), lattice.meshes[0].grid.far
    before, floor = np.inf, float(masses[~far] @ search.allowance(fit, payer)[0][~far])
    for left in reversed(range(tuning.ROUNDS)):
        errors = search.errors(fit, tolerances)
        needed, wanted = (max(aim, floor / tuning.OVERHEAD) for aim in aims(fit))
        mean = sum(own.mean for own in errors)
        if mean > tuning.HOPELESS * fit.size + 1e-100 and best is None:
            raise NotCertified("the residual is far larger than the reward")
        trouble = [np.zeros(len(own)) for own in tolerances]
        more = left and not runtime.current().expired
        finer = partial(refine, errors, needed, wanted, setting.effort)
        gaining, before = mean * tuning.LEAST_GAIN < before, mean
        plan = finer(trouble, overhead) if more and gaining and overhead * mean > wanted else None
        if plan is None:
            try:
                found, trouble = search.finish(fit, payer, errors, wanted)
            except NotCertified as failure:
                if best is None or isinstance(failure, LimitReached):
                    raise
                break
            stalled = best is not None and found.mean.delta * tuning.LEAST_GAIN >= best.mean.delta
            best = min(best or found, found, key=lambda own: own.mean.delta)
            rest = best.mean.delta - tuning.OVERHEAD * floor
            if rest <= min(needed, wanted * tuning.LEAST_GAIN) or stalled:
                break
            overhead = float(np.clip(rest / (mean + TINY), overhead, tuning.MOST_SPLIT * overhead))
            if not more or (plan := finer(trouble, overhead)) is None:
                break
        tolerances = [own for _, own in plan]
        fit, payer = search.fit([mesh for mesh, _ in plan])
    if best is None or not best.mean.delta < HUGE:
        raise NotCertified("no Lyapunov function was verified")
    return best
