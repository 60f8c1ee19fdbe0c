"""A rate from shells, and the rule for when cells are tried as well."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np
from flint import arb

from certify.core import Floats, LimitReached, NotCertified, runtime
from certify.core.engines.shells import Decomposition
from certify.core.graph import walk
from certify.core.model import Chain
from certify.core.theorems.convergence import Convergence
from certify.core.theorems.shells import Radial, Shells
from certify.core.witnesses.radial import Psi
from certify.learn.radial import log_of
from certify.questions.convergence import obstacles, tuning
from certify.questions.convergence.choice import candidates
from certify.questions.convergence.conclusion import conclude
from certify.questions.convergence.estimates import estimated_decay, with_rate
from certify.questions.convergence.geometric import Search
from certify.questions.convergence.radial import seek_shells
from certify.questions.convergence.result import ConvergenceResult
from certify.questions.convergence.witnesses import constant_witness, seek
from certify.questions.interface import Proposal
from certify.questions.pictures import guarded
from certify.questions.pilots import starting_states
from certify.questions.task import Task
from certify.results import Curve, Estimate, Plot
from certify.results.labels import LOG_V, RADIUS
from certify.simulation.estimates import Finding
from certify.simulation.frame import LARGEST_WITNESS
from certify.simulation.pilot import Pilot

# Shares of the estimated decay. At the first, shells are enough. At the second, no V is learned for
# cells in three or four dimensions, where they lose a quarter or more and take far longer.
_ENOUGH, _ENOUGH_IN_SPACE = 0.9, 0.5
_WORTH_SAMPLING = 1.25  # the factor on the decay for which a proof gives way to a sampled bound
_LARGEST_SIMULATED = 30_000  # ridges in one step, times coordinates: a pilot of about 15 s
_PICTURED = 0.6  # share of the radii that the figure shows; the rest are very far out


def without_a_pilot(
    chain: Chain, question: Convergence, step: Decomposition, task: Task
) -> Search | None:
    """Shells found from the start, if a pilot would take far longer than they do. Their centre
    then stands for the pilot's states."""
    if sum(r.count * r.terms for r in step.ridges) * len(chain.axes) <= _LARGEST_SIMULATED:
        return None
    near = starting_states(chain, question, 1, task)[0][:, 0]
    if not (shells := seek_shells(chain, question, step, near, task.settings.norm != "l2")):
        return None
    pilot = Pilot(np.array(shells[0].centre)[:, None], np.zeros(len(near)), 0, None)
    return Search(chain, question, pilot, task, shells=shells)


def _try_cells(search: Search, share: float) -> None:
    """`share` is that of the estimated decay which shells gave."""
    chain, on_shells, d = search.chain, search.decay, len(search.chain.axes)
    learned = d == 2 or (d <= LARGEST_WITNESS and share < _ENOUGH_IN_SPACE)
    if learned or len(walk(chain.f)) * d <= tuning.LARGEST_GRAPH:
        with suppress(NotCertified), search.within_limits():
            ranked = candidates(chain, search.pilot, search.task)
            (seek if learned else constant_witness)(search, ranked)
    search.verified[:] = [
        item
        for item in search.verified
        if not item.attempt.sampled or item.decay > _WORTH_SAMPLING * on_shells
    ]


def _picture(evidence: Shells, witness: Radial) -> tuple[Plot, ...]:
    dimension = len(evidence.centre) if witness.spherical else 1
    terms = [(t.weight, Psi(t.theta, dimension)) for t in witness.terms if t.weight]
    if not terms:
        return ()
    R: Floats = np.array(evidence.radii[: math.ceil(_PICTURED * len(evidence.radii))])
    logs = [log_of(sum((w * psi(r) for w, psi in terms), arb(1))) for r in R.tolist()]
    curve = Curve("radial V", R, np.array(logs) / math.log(100))
    caption = "The radial function V that has the fastest rate."
    return (Plot("V", caption, RADIUS, LOG_V, (curve,)),)


def seek_on_shells(search: Search) -> Finding | None:
    """Try shells, and cells too if shells leave much to gain. Returns the simulated decay, if
    shells gave a rate and it was simulated."""
    chain, question, decay = search.chain, search.question, None
    simulated = not search.shells
    if search.step is not None:
        with search.within_limits():
            fitted = search.task.settings.norm != "l2"
            search.shells = seek_shells(chain, question, search.step, search.pilot.centre, fitted)
        search.step = None  # it can be large, and the audit builds its own
        if not search.shells:
            obstacles.require_finite_distance(chain, question, search.task)
    if search.shells and simulated:
        with suppress(LimitReached):  # what was verified still stands
            with runtime.share_of_time(tuning.TRAINING_SHARE):
                decay = estimated_decay(search)
            least = decay.value - decay.error if isinstance(decay, Estimate) else math.inf
            if search.decay < _ENOUGH * least:
                _try_cells(search, search.decay / least)
    return decay


def on_shells(search: Search) -> Proposal | None:
    """None if shells give no rate, so that everything is left to cells."""
    decay = seek_on_shells(search)
    if not search.shells:
        return None
    answer = ConvergenceResult(grade="estimate", tolerance=search.question.tolerance)
    answer = answer if decay is None else with_rate(answer, decay)
    pairs = [(evidence, w) for evidence in search.shells for w in evidence.witnesses]
    fastest = min(pairs, key=lambda pair: pair[1].rate)
    return conclude(search, replace(answer, plots=guarded("V", lambda: _picture(*fastest))))
