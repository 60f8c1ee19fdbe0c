"""Finds the grids on which a density's mass and residual are enclosed tightly enough."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from certify.core import runtime
from certify.core.engines import Scores
from certify.core.evidence import StoredWitness, stored_domain
from certify.core.interval import Box
from certify.core.model import Chain
from certify.core.theorems import density as theorem
from certify.core.theorems.density import Density, DensitySection, Grid, Kernel
from certify.questions.density.kernel import doeblin_constant, vet_mass
from certify.questions.pictures import Function
from certify.questions.task import Task
from certify.search.cover import assess
from certify.simulation.frame import Frame

_BUDGET = 2e8  # interval instructions, at effort 1, after which a grid is not refined again
_SPLITS_PER_AXIS = 11  # at a jump, every further cell costs new noise boxes from Arb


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
    least, left = math.inf, _BUDGET * task.settings.effort
    finest = _SPLITS_PER_AXIS * len(chain.axes) + math.log2(task.settings.effort)
    while True:
        cells = grid.cells(chain)
        found = assess(scores, cells, np.full(cells.size, grid.level))
        reached = measure(cells, found.value.rows(0))
        stalled = reached > 0.9 * least and grid.level > best.level
        if reached <= least:
            best, least = grid, reached
        left -= found.operations.sum()
        spent = left < 0 or runtime.current().expired
        if least <= aim or spent or len(grid.splits) >= min(finest, theorem.MOST_SPLITS):
            return best
        errors = np.nan_to_num(found.state_error, posinf=1e100).sum(axis=1)
        deepen = found.noise_error.sum() > errors.sum() and not stalled
        if deepen and grid.level + 2 <= theorem.HIGHEST_LEVEL:
            grid = Grid(splits=grid.splits, level=grid.level + 2)
        else:
            halvings = np.bincount(grid.splits, minlength=len(errors))
            axis = int(((errors + 1e-200) * 0.9**halvings).argmax())
            grid = Grid(splits=[*grid.splits, axis], level=grid.level)


def gather(kernel: Kernel, question: Density, function: Function, task: Task) -> DensitySection:
    """A section that claims nothing yet."""
    chain, d = kernel.chain, len(kernel.chain.axes)
    aim = doeblin_constant(kernel) * (5e-4 if d == 1 else 1e-2) / task.settings.effort
    volume = float(np.prod(chain.high - chain.low))
    frame = Frame.of(chain.axes, chain.low, chain.high)
    w = frame.freeze(lambda x: np.maximum(function(x), 0) * volume, (), exponential=False)
    size = theorem.normaliser(chain, w).lower / volume

    def mass_error(cells: Box, mass: Box) -> float:
        vet_mass(chain, cells, mass)
        return float(np.maximum(mass.high - 1, 1 - mass.low).max())

    def looseness(cells: Box, residual: Box) -> float:
        """The mean size of the residual, less the part that no finer grid can remove."""
        most = np.maximum(residual.high, -residual.low)
        least = np.maximum(residual.low, -residual.high).clip(0)
        return float(np.nan_to_num(most - 1.2 * least, nan=np.inf).mean()) / size

    runtime.current().progress("verifying the kernel's mass")
    with runtime.share_of_time(0.3):
        mass = _refine(chain, kernel.mass(), mass_error, aim / 5, 6, task)
    runtime.current().progress("verifying the density's residual")
    with runtime.share_of_time(0.5):
        residual = _refine(chain, kernel.image(w, residual=True), looseness, aim, 6, task)
    return DensitySection(
        grade="proved",
        domain=stored_domain(chain),
        kernel=task.write(kernel.p),
        at=[list(map(float, state)) for state in question.at],
        witness=StoredWitness.of(w),
        mass=mass,
        residual=residual,
        level=min(residual.level + 6, theorem.HIGHEST_LEVEL),
    )
