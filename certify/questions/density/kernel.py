"""The kernel of a density question, refused if it is shown not to be a transition density."""

from __future__ import annotations

import contextlib

import numpy as np

from certify.core import Floats, InputError, NotCertified
from certify.core.interval import Box
from certify.core.model import Chain, Maximiser, premises
from certify.core.theorems.density import NO_KERNEL, Density, Grid, Kernel, enclose
from certify.questions.density import tuning
from certify.questions.density.derived import transition_density
from certify.questions.outlook import too_many_dimensions
from certify.search.refinement import GUIDE


def wrong_mass(chain: Chain, state: Floats, amount: str) -> InputError:
    return InputError(
        f"[density] kernel: from {chain.place(state)} its integral over the domain is {amount}, "
        "not 1. It must be a density in the next state, with respect to Lebesgue measure"
    )


def require_unit_mass(chain: Chain, cells: Box, mass: Box) -> None:
    """Refuse a kernel whose enclosed mass differs from 1 by more than rounding on some cell."""
    gap = np.maximum(mass.low - 1, 1 - mass.high)
    if gap[k := int(gap.argmax())] > tuning.ROUNDING:
        amount = f"between {mass.low[k]:.10g} and {mass.high[k]:.10g}"
        raise wrong_mass(chain, cells.anchor[:, k], amount)


def _probe_mass(kernel: Kernel) -> None:
    """Enclose the mass roughly at a few states, and then closely at the one that looks worst."""
    chain, scores = kernel.chain, kernel.mass()
    splits = [k % len(chain.axes) for k in range(tuning.PROBE_SPLITS)]
    states = Box.point(Grid(splits=splits, level=0).cells(chain).anchor)
    for level in tuning.PROBE_LEVELS:
        mass = enclose(scores, states, level, GUIDE)
        require_unit_mass(chain, states, mass)
        states = states.columns([np.abs(mass.anchor - 1).argmax()])


def checked_kernel(chain: Chain, question: Density) -> Kernel:
    premises.in_steps(chain, NO_KERNEL)
    kernel = Kernel(chain, transition_density(chain, question))
    if question.kernel is None:
        with contextlib.suppress(NotCertified):  # only a step proved to leave the domain is refused
            premises.invariant(chain)
        return kernel
    lowest = Maximiser(-kernel.joint, kernel.support)(kernel.support.whole, 0.0, tuning.SIGN_BOXES)
    if (value := -float(lowest.attained[0])) < -tuning.ROUNDING:
        place = kernel.pairs.place(lowest.point[:, 0])
        raise InputError(f"[density] kernel: it is negative, about {value:.6g}, at {place}")
    if chain.bounded:
        _probe_mass(kernel)
    return kernel


def doeblin_constant(kernel: Kernel) -> float:
    """It raises NotCertified unless a density's premises hold."""
    kernel.prove_premises()
    if limit := too_many_dimensions(kernel.chain):
        raise limit
    return kernel.doeblin()
