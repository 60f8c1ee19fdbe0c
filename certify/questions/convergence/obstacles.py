"""Why a chain gets no convergence certificate, in terms that its author can act on."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from certify.core import Floats, NotCertified
from certify.core.engines import Scores
from certify.core.graph import mask, walk
from certify.core.interval import Box
from certify.core.model import Chain, Support, draw, premises
from certify.core.theorems.convergence import Convergence, drift_inequality, length_inequality
from certify.core.theorems.norms import Norm
from certify.core.witnesses import TableWitness
from certify.learn.contraction import contraction_terms
from certify.questions.convergence import tuning
from certify.questions.task import Task
from certify.results import numbers
from certify.search.cover import Goal, affordable
from certify.search.refinement import GUIDE
from certify.simulation.estimates import Doubt, Finding
from certify.simulation.frame import Frame
from certify.simulation.stepper import Stepper

UNBOUNDED_USE = (
    "That mean may be infinite, or the verifier may lack a rule for the way in which the step uses "
    "an unbounded draw, such as dividing by it"
)


def _jumps(chain: Chain) -> bool:
    try:
        premises.continuous(chain)
    except NotCertified:
        return True
    return False


@contextmanager
def pointing_to_mixing(chain: Chain) -> Iterator[None]:
    """If a premise fails because the chain jumps, name the question that allows that."""
    try:
        yield
    except NotCertified as failure:
        if failure.advice or not (chain.integer.any() or chain.speed or _jumps(chain)):
            raise
        advice = "Ask for `[mixing]`: its distance, total variation, allows a step that jumps."
        drawn, state = mask(premises.support_of(chain).continuous), mask(chain.x)
        tests = (n for n in walk(chain.f) if n.is_comparison and n.uses & drawn and n.uses & state)
        if not (chain.integer.any() or chain.speed) and any(tests):
            advice += " If it is an accept/reject step written by hand, declare it in `[sampler]`."
        raise NotCertified(str(failure), advice) from None


def require_finite_distance(chain: Chain, question: Convergence, task: Task) -> None:
    if chain.bounded:
        return
    inequality = length_inequality(chain, question, Norm(kind="l1"), TableWitness.flat())
    attempt = task.attempt(inequality, [Goal(1e300, 1.0)], tuning.FINITE_EFFORT, sampled=False)
    if math.isinf(attempt.bounds[0]):
        reason = "no finite bound was found on the mean length of the first step"
        if heavy := lacking_moment(chain, degree=1):
            raise NotCertified(
                f"{reason}: {heavy} has no finite mean, so the Wasserstein-1 distance may "
                "be infinite",
                "Use noise with a finite mean, or clip the state to a bounded range.",
            )
        raise NotCertified(f"{reason}. {UNBOUNDED_USE}", "Clip the draw, or bound the state.")


def lacking_moment(chain: Chain, degree: int = 0, rate: float = 0.0) -> str | None:
    """The name of a draw for which E |Z|^degree exp(rate |Z| / its spread) is infinite."""
    laws = {noise.law: noise.name for noise in chain.noise if noise.law.atoms is None}
    infinite = (
        name for law, name in laws.items() if math.isinf(law.tail(0, degree, rate / law.scale))
    )
    return next(infinite, None)


def require_no_explosion(chain: Chain, frame: Frame, task: Task) -> None:
    """Refuse a chain whose paths explode from far states, which the pilot does not visit."""
    if chain.bounded:
        return
    x = frame.beyond(tuning.FAR_PATHS, task.rng)
    x = x[:, np.argsort(frame.distances(x).sum(axis=0))]
    y = Stepper(chain).after(x, tuning.FAR_STEPS, task.rng)
    distance = np.abs(x - frame.centre[:, None]).max(axis=0)
    lost = ~(np.abs(y).max(axis=0) < tuning.FAR_FACTOR * (1 + distance))
    if lost.mean() > tuning.FAR_SHARE:
        raise NotCertified(
            f"a rate needs contraction far out too, but {lost.sum()} of {len(lost)} simulated "
            f"paths from far states, the nearest at {chain.place(x[:, lost.argmax()])}, grew over "
            f"{tuning.FAR_FACTOR:g} times within {tuning.FAR_STEPS} steps",
            "Bound the step far out (clip the gradient or the state), or shrink it there.",
        )


def no_contraction(decay: Finding) -> NotCertified:
    """No norm is expected to give a rate. `decay` is simulated between nearby copies."""
    if isinstance(decay, Doubt):
        return NotCertified(
            decay.reason,
            decay.advice
            or "The same law can often be written with another use of the noise, under which "
            "copies do approach. `[passage]` and `[poisson]` need no contraction.",
        )
    return NotCertified(
        f"nearby copies of the chain approach in simulation, with a gap of about "
        f"{-math.expm1(-decay.value):.1g}, but no fixed norm that was tried shows it",
        "Write the chain in coordinates in which a step contracts, or several steps at once.",
    )


def _mean_contraction(chain: Chain, norm: Norm, state: Floats) -> float:
    """A lower bound on E Df at a state, or NaN where the noise cannot be partitioned."""
    scores = Scores(drift_inequality(chain, norm, TableWitness.flat(), False), sampled=False)
    if not affordable(scores):
        return math.nan
    return float(
        scores.enclose(Box.point(state[:, None]), np.array([tuning.DEEP_LEVEL]), GUIDE).low[0, 0]
    )


def drift_fails(chain: Chain, norm: Norm, cell: Box, task: Task) -> NotCertified:
    """The drift inequality is false, for the witnesses tried, at a state of the cell."""
    state = Support(chain.axes).points(cell)
    expected = _mean_contraction(chain, norm, state[:, 0])
    scalar = Norm(**{**vars(norm), "kind": "l2"}) if norm.kind == "directional" else norm
    z = draw(chain.noise, task.rng, tuning.TYPICAL_DRAWS)
    typical = float(np.median(Stepper(chain, contraction_terms(chain, scalar))(state, z)[1]))
    where = f"no V that was tried satisfies KV < V near {chain.place(state[:, 0])}"
    if typical < 1 < expected:
        return NotCertified(
            f"{where}: a typical step contracts there (Df is about {typical:.4g}), but rare draws "
            f"expand so much that E Df is at least {numbers.down(expected)}",
            "Bound the effect of the rare draws. Simulation alone will not show it.",
        )
    return NotCertified(
        f"{where}. Either the chain does not contract from there, or it does so too slowly or on "
        "too fine a scale for the learner",
        "Look at paths from that state with `certify simulate`. If they forget their start, try "
        "`--learner network` or another `--norm`.",
    )
