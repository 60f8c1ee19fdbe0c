"""The estimated rate: that at which nearby copies of the chain approach, in the mean."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from certify.case.opaque import Opaque
from certify.core import runtime
from certify.core.graph import mask
from certify.core.model import Chain
from certify.learn.metric import spectral_radius
from certify.questions.convergence.choice import jacobian_entries
from certify.questions.convergence.geometric import Search
from certify.questions.convergence.result import ConvergenceResult
from certify.results import Estimate
from certify.simulation.contraction import Tangents
from certify.simulation.estimates import Doubt, Finding, supported, within
from certify.simulation.points import PointProgram
from certify.simulation.tuning import AGREEMENT, FASTEST_DECAY, RESOLUTION


def _linear_decay(chain: Chain) -> Finding:
    """A linear step's decay comes from its eigenvalues, however slow it is."""
    entries = PointProgram(jacobian_entries(chain)).values()
    J = entries.reshape(len(chain.axes), -1)
    # Eigenvalues of a far from normal matrix are sensitive, so a rounding error is put in.
    nudge = np.finfo(np.float64).eps * np.abs(J).max() * (J != 0)
    first, second = (max(spectral_radius(A), 1e-300) for A in (J, J + nudge))
    if not first < 1:
        return Doubt(f"the step is linear, with a spectral radius of {first:.6g}")
    decay = -math.log(first)
    return Estimate(decay, abs(math.log(second / first)) + RESOLUTION * decay)


def estimated_decay(search: Search, learned: float | None = None) -> Finding:
    """-log of the rate. `learned` is the decay that a learned V shows at its worst state.

    A learned V understates the decay if its norm or its fit is poor. Simulation overstates it if
    the slowest states are too rare to visit. In one dimension all norms agree, so V is preferred.
    """
    runtime.current().progress("simulating nearby copies")
    chain, task = search.chain, search.task
    if isinstance(chain, Opaque) and chain.Df:
        tangents = Tangents.bounded_by(chain, chain.Df)
    elif mask(slopes := Tangents.slopes(chain)) & mask(chain.x + chain.z):
        tangents = Tangents.exact(chain, slopes=slopes)
    else:
        return _linear_decay(chain)
    found = tangents.decay(search.pilot.states, task.settings.effort, task.rng)
    if isinstance(found, Estimate) and len(chain.axes) == 1 and learned is not None:
        gap = min(found.value, FASTEST_DECAY) - learned
        if learned > 0 and gap > -AGREEMENT * found.error:
            return Estimate(learned, min(math.hypot(gap / 2, found.error), learned / 4))
    return supported(within(found, search.decay, math.inf) if search.decay else found)


def with_rate(answer: ConvergenceResult, decay: Finding) -> ConvergenceResult:
    if isinstance(decay, Doubt):
        return replace(answer, grade="none", reason=decay.reason, advice=decay.advice)
    rate = math.exp(-decay.value)
    error = rate * math.expm1(min(decay.error, decay.value))
    return replace(answer, estimated_rate=rate, estimated_rate_error=error)
