"""From a chain to a convergence answer: premises, the norm, witnesses and estimates."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from certify.case.opaque import TRACE_IT, UNTRACED, Opaque
from certify.core import Floats, LimitReached, NotCertified, runtime
from certify.core.model import Chain
from certify.core.theorems.convergence import Convergence, prove_premises
from certify.core.theorems.norms import Norm
from certify.learn.contraction import contraction_terms
from certify.learn.on_demand import load_torch, may_train
from certify.questions.convergence import obstacles, tuning
from certify.questions.convergence.choice import Candidate, candidates, uniform_jacobian
from certify.questions.convergence.conclusion import conclude
from certify.questions.convergence.estimates import estimated_decay, with_rate
from certify.questions.convergence.geometric import Search, flat_option
from certify.questions.convergence.outlook import decomposed
from certify.questions.convergence.result import ConvergenceResult
from certify.questions.convergence.shells import on_shells, without_a_pilot
from certify.questions.convergence.witnesses import seek, why_not
from certify.questions.interface import Proposal
from certify.questions.pictures import guarded, picture
from certify.questions.pilots import run_pilot, starting_states
from certify.questions.task import Task
from certify.results import Plot, Skipped
from certify.results.labels import LOG_V, MARGIN
from certify.search.domains import closed_domain
from certify.simulation.estimates import Doubt
from certify.simulation.frame import LARGEST_WITNESS
from certify.simulation.pilot import unsettled
from certify.simulation.tuning import PILOT_PATHS

if TYPE_CHECKING:
    from certify.learn.drift import Fit


def _pictures(search: Search, norm: Norm, fit: Fit) -> tuple[Plot, ...]:
    from certify.learn.drift import Ratio

    def margin(x: Floats) -> Floats:
        data = search.transitions(contraction_terms(search.chain, norm), x)
        return np.asarray(-np.expm1(Ratio(data, fit.model)(fit.model.theta)[1].numpy()))

    caption = "The drift margin, an estimate. A rate needs it at every state, not only these."
    V = {"learned V": lambda x: fit.model(x) / math.log(10)}
    return (
        picture("V", "The learned V with the best estimated rate.", LOG_V, search.frame, V),
        picture("margin", caption, MARGIN, search.frame, {"drift margin (estimate)": margin}),
    )


def prepare(chain: Chain, question: Convergence, task: Task) -> Search:
    """Prove the premises, and simulate the chain to see where it lives."""
    step = None
    if not isinstance(chain, Opaque):
        with obstacles.pointing_to_mixing(chain):
            chain = closed_domain(chain, lambda candidate: prove_premises(candidate, question))
        if (step := decomposed(chain, task.settings)) is None:
            obstacles.require_finite_distance(chain, question, task)
        elif unsimulated := without_a_pilot(chain, question, step, task):
            return unsimulated
    pilot = run_pilot(chain, starting_states(chain, question, PILOT_PATHS, task)[0], task)
    search = Search(chain, question, pilot, task, step=step)
    obstacles.require_no_explosion(chain, search.frame, task)
    return search


def _from_simulator(search: Search) -> Proposal:
    """The rate is estimated from products of Df along paths. That of the learned V is a maximum
    over states, which a simulator's sampling noise would inflate."""
    chain, norm, decay = search.chain, Norm(kind="l2"), estimated_decay(search)
    if isinstance(decay, Doubt):
        raise NotCertified(decay.reason, decay.advice)
    if search.pilot.trend and not chain.bounded:
        raise unsettled(search.pilot.trend)
    fit = max(search.train(Candidate(norm, decay.value)), key=lambda fit: fit.decay)
    answer = ConvergenceResult(
        grade="estimate",
        reason=UNTRACED,
        advice=TRACE_IT,
        tolerance=search.question.tolerance,
        facts=(("Df", "as the simulator returns it; it is not checked against the step"),),
        plots=guarded("V", lambda: _pictures(search, norm, fit)),
    )
    return conclude(search, with_rate(answer, decay))


def _estimate(search: Search, norm: Norm, fit: Fit | None) -> ConvergenceResult:
    """The answer before any audit, with the reason why it would not be certified."""
    answer = ConvergenceResult(
        grade="estimate",
        tolerance=search.question.tolerance,
        plots=guarded("V", lambda: _pictures(search, norm, fit)) if fit else (),
    )
    learned = fit.decay if fit else None
    if not fit and search.frame.d == 1 and uniform_jacobian(search.chain):
        state = search.pilot.pick(1, search.task.rng)
        learned = flat_option(search.chain, norm, state, search.task).decay
    failure = search.task.obstacle or Skipped()
    discredited = False
    hopeful = learned is None or learned > 0 or search.frame.d > 1
    if not search.verified and not (search.task.settings.estimate and hopeful):
        failure, discredited = why_not(search, norm, fit)
    if discredited:
        return replace(answer, grade="none").failing(failure)
    return with_rate(answer, estimated_decay(search, learned)).failing(failure)


def ranked_norms(search: Search) -> list[Candidate]:
    """The norms to try on cells. It raises NotCertified if none is expected to give a rate."""
    chain, pilot, task = search.chain, search.pilot, search.task
    ranked = candidates(chain, pilot, task)
    trend = None if chain.bounded else pilot.trend
    noisy = trend and not uniform_jacobian(chain)
    if ranked[0].expected_decay < (tuning.LEAST_UNSETTLED_DECAY if noisy else tuning.LEAST_DECAY):
        raise unsettled(trend) if trend else obstacles.no_contraction(estimated_decay(search))
    return ranked


@may_train()
def solve(chain: Chain, question: Convergence, task: Task) -> Proposal:
    search = prepare(chain, question, task)
    if isinstance(chain, Opaque):
        return _from_simulator(search)
    if proposal := on_shells(search):
        return proposal
    ranked, estimating = ranked_norms(search), task.settings.estimate
    with runtime.share_of_time(tuning.GEOMETRIC_SHARE if question.orders else 1.0):
        norm, fit = seek(search, ranked)
    try:
        answer = _estimate(search, norm, fit)
    except LimitReached as limit:  # what was verified still stands
        answer = ConvergenceResult.blank(question).failing(limit)
    scalar = next(
        (c.norm for c in ranked if c.norm.kind != "directional" and c.expected_decay > 0), None
    )
    wanted = question.orders and not estimating and search.frame.d <= LARGEST_WITNESS
    if wanted and scalar and (fit or not search.verified):  # a constant V gives its own sequence
        load_torch()
        from certify.questions.convergence.polynomial import links

        return conclude(search, answer, scalar, *links(search, scalar))
    return conclude(search, answer)
