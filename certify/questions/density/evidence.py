"""Finds the grids on which a density's mass and residual are enclosed tightly enough."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from certify.core import runtime
from certify.core.engines import Scores
from certify.core.evidence import StoredWitness, stored_domain
from certify.core.interval import Box
from certify.core.model import Chain, premises
from certify.core.theorems import density as theorem
from certify.core.theorems.density import Density, DensitySection, Grid, Kernel
from certify.questions.density import tuning
from certify.questions.density.kernel import doeblin_constant, require_unit_mass
from certify.questions.pictures import Function
from certify.questions.task import Task
from certify.search.cover import assess
from certify.simulation.frame import Frame


def _refine(
    chain: Chain,
    scores: Scores,
    measure: Callable[[Box, Box], float],
    aim: float,
    level: int,
    task: Task,
) -> Grid:
    """Halve the cells or deepen the level until `measure`, of the cells and their enclosures,
    reaches the aim or the budget is spent."""
    grid = best = Grid(splits=[], level=level)
    least, left = math.inf, tuning.BUDGET * task.settings.effort
    finest = tuning.SPLITS_PER_AXIS * len(chain.axes) + math.log2(task.settings.effort)
    while True:
        cells = grid.cells(chain)
        found = assess(scores, cells, np.full(cells.size, grid.level))
        reached = measure(cells, found.value.rows(0))
        stalled = reached > tuning.STALLED * least and grid.level > best.level
        if reached <= least:
            best, least = grid, reached
        left -= found.operations.sum()
        spent = left < 0 or runtime.current().expired
        if least <= aim or spent or len(grid.splits) >= min(finest, theorem.MOST_SPLITS):
            return best
        errors = np.nan_to_num(found.state_error, posinf=1e100).sum(axis=1)
        deepen = found.noise_error.sum() > errors.sum() and not stalled
        if deepen and grid.level + tuning.LEVEL_STEP <= theorem.HIGHEST_LEVEL:
            grid = Grid(splits=grid.splits, level=grid.level + tuning.LEVEL_STEP)
        else:
            halvings = np.bincount(grid.splits, minlength=len(errors))
            axis = int(((errors + 1e-200) * tuning.HALVING_DISCOUNT**halvings).argmax())
            grid = Grid(splits=[*grid.splits, axis], level=grid.level)


def gather(kernel: Kernel, question: Density, function: Function, task: Task) -> DensitySection:
    """The witness and its grids. The audit derives the claims from them."""
    chain, d = kernel.chain, len(kernel.chain.axes)
    if question.kernel is None:  # the theorem would drop the steps that fail, and rescale the rest
        premises.closed(chain)
    share = tuning.AIM_ON_A_LINE if d == 1 else tuning.AIM
    aim = doeblin_constant(kernel) * share * question.precision / task.settings.effort
    volume = float(np.prod(chain.high - chain.low))
    frame = Frame.of(chain.axes, chain.low, chain.high)
    w = frame.freeze(lambda x: np.maximum(function(x), 0) * volume, (), exponential=False)
    size = theorem.normaliser(chain, w).lower / volume

    def mass_error(cells: Box, mass: Box) -> float:
        require_unit_mass(chain, cells, mass)
        return float(np.maximum(mass.high - 1, 1 - mass.low).max())

    def looseness(cells: Box, residual: Box) -> float:
        """The mean size of the residual, less the part that no finer grid can remove."""
        most = np.maximum(residual.high, -residual.low)
        least = np.maximum(residual.low, -residual.high).clip(0)
        return float(np.nan_to_num(most - tuning.TIGHT_ENOUGH * least, nan=np.inf).mean()) / size

    runtime.current().progress("verifying the kernel's mass")
    with runtime.share_of_time(tuning.MASS_SHARE):
        mass = _refine(
            chain, kernel.mass(), mass_error, aim / tuning.MASS_TIGHTER, tuning.FIRST_LEVEL, task
        )
    runtime.current().progress("verifying the density's residual")
    with runtime.share_of_time(tuning.RESIDUAL_SHARE):
        residual = _refine(
            chain, kernel.image(w, residual=True), looseness, aim, tuning.FIRST_LEVEL, task
        )
    return DensitySection(
        grade="proved",
        domain=stored_domain(chain),
        kernel=task.write(kernel.p),
        at=[list(map(float, state)) for state in question.at],
        witness=StoredWitness.of(w),
        around=True,
        mass=mass,
        residual=residual,
        level=min(residual.level + tuning.STATE_LEVELS, theorem.HIGHEST_LEVEL),
    )
