"""From a chain to a convergence answer: premises, the norm, witnesses and estimates."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from certify import runtime
from certify.arrays import Floats
from certify.certificate.norms import Norm
from certify.chain.graph import Node
from certify.chain.model import Chain, Convergence
from certify.chain.opaque import TRACE_IT, UNTRACED
from certify.learn import pilot
from certify.learn.drift import Fit, Ratio, contraction_terms
from certify.learn.frame import LARGEST_WITNESS
from certify.learn.transitions import Transitions
from certify.questions.convergence import obstacles
from certify.questions.convergence.choice import Candidate, candidates, uniform_jacobian
from certify.questions.convergence.conclusion import conclude, starting_states
from certify.questions.convergence.geometric import Search
from certify.questions.convergence.polynomial import links
from certify.questions.convergence.witnesses import seek, why_not
from certify.questions.outlook import admit
from certify.questions.pictures import picture
from certify.questions.work import SKIPPED, Draft, Work, uncertified
from certify.results import ConvergenceAnswer, Plot


def _pictures(search: Search, norm: Norm, fit: Fit) -> tuple[Plot, ...]:
    def margin(x: Floats) -> Floats:
        terms = contraction_terms(search.chain, norm)
        data = Transitions.sample(
            search.chain, terms, x, 384 if len(x) == 1 else 48, search.work.rng
        )
        return np.asarray(-np.expm1(Ratio(data, fit.model)(fit.model.theta)[1].numpy()))

    caption = "The drift margin 1 - KV/V, estimated at each state. The gap is at most its minimum."
    V = {"log10 V": lambda x: fit.model(x) / math.log(10)}
    return (
        picture(
            "V", "The learned function V that has the fastest rate.", "log10 V", search.frame, V
        ),
        picture("margin", caption, "1 - KV/V", search.frame, {"1 - KV/V (estimate)": margin}),
    )


def prepare(chain: Chain, question: Convergence, work: Work) -> Search:
    """Prove the premises, and simulate the chain to see where it lives."""
    if not chain.opaque:
        chain = admit(chain, question)
        obstacles.infinite_distance(chain, question, work)
    runtime.current().progress("simulating")
    with runtime.share_of_time(0.2):
        cloud = pilot.settle(chain, starting_states(chain, question, pilot.PATHS, work), work.rng)
    search = Search(chain, question, cloud, work)
    obstacles.thrown_outward(chain, search.frame, work)
    return search


def _from_simulator(search: Search, Df: Node) -> Draft:
    """The rate comes from products of Df: the worst state of a spot check is mostly its noise."""
    chain, cloud, norm = search.chain, search.cloud, Norm(kind="l2")
    decay = pilot.scalar_decay(chain, Df, cloud, search.work.rng)
    trend = None if chain.bounded else cloud.trend
    if decay < (1e-3 if trend else 1e-12):
        raise obstacles.no_contraction(decay, trend)
    fit = max(search.train(Candidate(norm, decay)), key=lambda fit: fit.decay)
    spot = "Rate of the learned V, at the worst state of a spot check that includes sampling noise"
    answer = ConvergenceAnswer(
        grade="estimate",
        reason=UNTRACED,
        advice=TRACE_IT,
        tolerance=search.question.tolerance,
        estimated_rate=math.exp(-decay),
        facts=(("Df", "as the simulator returns it; it is not checked against the step"),),
        estimates=((spot, f"{math.exp(-fit.decay):.6g}"),),
        plots=_pictures(search, norm, fit),
    )
    return conclude(search, answer, decay, None, [], [])


def _estimate(
    search: Search, norm: Norm, fit: Fit | None, promise: float
) -> tuple[ConvergenceAnswer, float]:
    """The answer before any audit, and its estimate of -log r."""
    simulated = pilot.tangent_decay(search.chain, search.cloud, search.work.rng)
    decay = max(search.decay, fit.decay if fit else promise)
    if search.frame.d > LARGEST_WITNESS and decay < 0.3 * simulated:
        decay = simulated
    figures = [("Rate at which nearby copies approach, in simulation", simulated)]
    if fit:
        figures.append(("Rate of the learned V, at the worst state of a spot check", fit.decay))
    answer = ConvergenceAnswer(
        grade="estimate" if decay > 0 else "none",
        reason=SKIPPED,
        tolerance=search.question.tolerance,
        estimated_rate=math.exp(-decay) if decay > 0 else None,
        estimates=tuple((label, f"{math.exp(min(-value, 700)):.6g}") for label, value in figures),
        plots=_pictures(search, norm, fit) if fit else (),
    )
    return answer, decay


def draft(chain: Chain, question: Convergence, work: Work) -> Draft:
    search = prepare(chain, question, work)
    if chain.opaque and chain.opaque.Df:
        return _from_simulator(search, chain.opaque.Df)
    chain, cloud, estimating = search.chain, search.cloud, work.settings.estimate
    ranked = candidates(chain, cloud, work)
    trend = None if chain.bounded else cloud.trend
    if ranked[0].promise < (1e-3 if trend and not uniform_jacobian(chain) else 1e-12):
        raise obstacles.no_contraction(pilot.tangent_decay(chain, cloud, work.rng), trend)
    with runtime.share_of_time(0.6 if question.orders else 1.0):
        norm, fit = seek(search, ranked)
    answer, decay = _estimate(search, norm, fit, ranked[0].promise)
    if not search.verified and not (estimating and decay > 0):
        failure, discredited = why_not(search, norm, fit)
        answer = uncertified(answer, failure)
        if discredited:
            answer = replace(answer, grade="none", estimated_rate=None, estimates=())
    scalar = next((c.norm for c in ranked if c.norm.kind != "directional" and c.promise > 0), None)
    wanted = question.orders and not estimating and search.frame.d <= LARGEST_WITNESS
    if wanted and scalar and (fit or not search.verified):  # a constant V gives its own sequence
        return conclude(search, answer, decay, scalar, *links(search, scalar))
    return conclude(search, answer, decay, None, [], [])
