"""From a kernel to a density: learn it, test it against simulation, and certify it if possible."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from certify.core import Floats, LimitReached, NotCertified, runtime
from certify.core.evidence import Derivation
from certify.core.graph import Node
from certify.core.model import Chain
from certify.core.theorems import density as theorem
from certify.core.theorems.density import Density
from certify.learn.density import fine_rule, fit, rule, tabulate
from certify.learn.trainer import family_for, reproducible
from certify.questions.density import grid, tuning
from certify.questions.density.evidence import gather
from certify.questions.density.kernel import checked_kernel
from certify.questions.density.plots import plots
from certify.questions.density.result import DensityResult
from certify.questions.density.survey import GridChain, frame_for, shown
from certify.questions.interface import Proposal
from certify.questions.pictures import Function, guarded
from certify.questions.task import Task
from certify.results import Plot, Value
from certify.simulation.estimates import Doubt, measured, reported
from certify.simulation.frame import Frame
from certify.simulation.points import PointProgram
from certify.simulation.samples import standard_mean

_UNVISITED = Doubt("no simulated state can reach it in one step, so the fit was not checked there")


def _spot_check(
    chain: Chain, p: Node, frame: Frame, function: Function, sample: Floats
) -> tuple[tuple[str, str], ...]:
    """The fit's residual. A function that misses its equation or the simulation is refused."""
    count = tuning.CHECK_ON_A_LINE if frame.d == 1 else tuning.CHECK_POINTS
    x, y = fine_rule(frame), rule(frame, count, order=3)
    masses = function(x.x) * x.weight
    residual = np.abs(masses @ tabulate(chain, p, x.x, y.x) - function(y.x)) @ y.weight
    gap = 0.0
    for line, seen in zip(x.x, np.sort(sample, axis=1), strict=True):
        values, place = np.unique(line, return_inverse=True)
        marginal = np.bincount(place, masses)
        share, upper = np.searchsorted(seen, values) / len(seen), marginal.cumsum()
        gap = max(gap, float(np.maximum(share - upper, upper - marginal - share).max()))
    if not (residual < tuning.WORST_RESIDUAL and gap < tuning.WORST_DISAGREEMENT):
        raise NotCertified(
            f"no usable density was learned: the residual is about {residual:.2g} in L1, and a "
            f"marginal distribution differs from simulation by {gap:.2g}",
            "The kernel may be too narrow or too peaked for the domain; try a smaller `[state]`.",
        )
    return (("Residual of the learned density in L1, by quadrature", f"{residual:.2g}"),)


def _values(
    chain: Chain, p: Node, question: Density, function: Function, sample: Floats
) -> Iterator[Value]:
    """The learned density at each state y, with its distance from the simulated mean of p(X, y)."""
    for state in question.at:
        y = chain.columns([state])
        heights = PointProgram([p], chain.x, chain.next).values(sample, y)
        simulated = standard_mean(heights.reshape(-1, tuning.PATHS).mean(axis=0))
        found = measured(float(function(y)[0]), simulated)
        yield reported(found if heights.any() else _UNVISITED, state)


def _facts(question: Density, section: theorem.DensitySection) -> list[tuple[str, str]]:
    origin = (
        "as given; it is not compared with any `[step]`"
        if question.kernel is not None
        else "derived from the step, with its constants rounded to doubles"
    )
    grids = {"mass": section.mass, "residual": section.residual}
    return [
        ("Kernel", f"{origin}. The claims are about the stored kernel p divided by its mass m"),
        ("Witness", section.witness.load(len(section.domain)).describe()),
        *(
            (f"Cover for the {name}", f"M = {2 ** len(grid.splits):,} cells")
            for name, grid in grids.items()
        ),
    ]


def conclude(
    chain: Chain, question: Density, task: Task, frame: Frame, function: Function
) -> Proposal:
    """Test, plot and verify any learned density. It should integrate to 1 on the frame."""
    kernel, by_step = checked_kernel(chain, question), question.kernel is None
    sample = GridChain.of(chain, kernel.p, frame).simulate(chain, by_step, task.rng)
    source = "paths of the step" if by_step else "the kernel's chain on a grid"
    view = shown(frame, question, sample)
    answer = DensityResult(
        grade="estimate",
        values=tuple(_values(chain, kernel.p, question, function, sample)),
        scale=float(np.median(function(sample[:, : tuning.PATHS]))),
        function=function,
        estimates=_spot_check(chain, kernel.p, frame, function, sample),
        plots=guarded("density", lambda: plots(view, function, sample, source)),
    )
    if task.obstacle:
        return Proposal(answer.failing(task.obstacle))
    try:
        section = gather(kernel, question, function, task)
    except NotCertified as failure:
        if question.kernel is not None or not question.at or isinstance(failure, LimitReached):
            return Proposal(answer.failing(failure))
        try:
            return Proposal(answer, *grid.gather(chain, question, task))
        except NotCertified as second:
            return Proposal(answer.failing(second))

    def figures(derived: Derivation) -> tuple[Plot, ...]:
        return guarded("density", lambda: plots(view, function, sample, source, derived.bracket))

    return Proposal(answer, section, _facts(question, section), figures)


@reproducible()
def solve(chain: Chain, question: Density, task: Task) -> Proposal:
    kernel = checked_kernel(chain, question)
    frame = frame_for(chain, question, task)
    runtime.current().progress("learning the density")
    family = family_for(
        frame, task.settings, task.rng, tuning.FINER_ON_A_LINE if frame.d == 1 else 1
    )
    with runtime.share_of_time(tuning.TRAINING_SHARE):
        function = fit(chain, kernel.p, family, task.rng)
    return conclude(chain, question, task, frame, function)
