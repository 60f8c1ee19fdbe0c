"""From a chain to a convergence answer: premises, the norm, witnesses, proofs and the cross-check."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from certify import runtime
from certify.arrays import Floats
from certify.certificate import convergence as theorems
from certify.certificate.audit import Audit
from certify.certificate.model import StoredNoise
from certify.certificate.norms import Norm
from certify.chain.graph import Node
from certify.chain.model import Chain, Convergence
from certify.chain.opaque import TRACE_IT, UNTRACED
from certify.errors import NotCertified
from certify.interval.box import Box
from certify.kernels.simulate import first_states
from certify.learn import pilot
from certify.learn.drift import Fit, Ratio, contraction_terms
from certify.learn.frame import LARGEST_WITNESS
from certify.learn.transitions import Transitions
from certify.questions.convergence import obstacles
from certify.questions.convergence.choice import Candidate, candidates, uniform_jacobian
from certify.questions.convergence.crosscheck import PAIRS, Coupling
from certify.questions.convergence.geometric import Search, flat_option, frozen
from certify.questions.convergence.polynomial import links
from certify.questions.outlook import NO_COVER, admit
from certify.questions.pictures import picture
from certify.questions.work import SKIPPED, Draft, Work, certified, domain_of, uncertified
from certify.results import ConvergenceAnswer, Plot

_MORE_EFFORT = "Raise `--effort` (and `--time-limit`, if one is set)."


def _starts(chain: Chain, question: Convergence, count: int, work: Work) -> Floats:
    """For a bound from every start, a corner stands for them all."""
    if question.start is None:
        return np.repeat(Box(chain.high, chain.high).anchor[:, None], count, axis=1)
    return first_states(chain, question, count, work.rng)


def _constant_witness(search: Search, ranked: list[Candidate]) -> None:
    chain, frame, work = search.chain, search.frame, search.work
    states = search.cloud.pick(1, work.rng)
    if not (uniform := uniform_jacobian(chain)):
        far = [frame.beyond(64, work.rng)] if frame.open_sides else []
        states = np.hstack([search.cloud.pick(32, work.rng), frame.points(128, work.rng), *far])
    options = [flat_option(chain, candidate.norm, states, work) for candidate in ranked]
    best = max(options, key=lambda option: option.decay)
    if uniform:
        search.verify_frontier(options)
    elif best.decay > 0.02 * ranked[0].promise:
        search.verify(best, 0.5 if frame.d > LARGEST_WITNESS else 0.05)


def _learned_witness(search: Search, candidate: Candidate) -> Fit:
    """Train and verify. If the cover finds states that training missed, train again with them."""
    extra = None
    for finer in (1, 4 if search.frame.d == 1 else 2):
        with runtime.share_of_time(0.4):
            fits = search.train(candidate, finer, extra)
        best = max(fits, key=lambda fit: fit.decay)
        if search.work.settings.estimate or search.frame.d > LARGEST_WITNESS:
            break
        before = len(search.verified)
        search.verify_frontier([frozen(candidate.norm, fit) for fit in fits if fit.decay > 0])
        attempts = [item.attempt for item in search.verified[before:]]
        attempts += [search.failed[1]] if search.failed else []
        enough = search.decay > max(0.7 * best.decay, 0.3 * candidate.promise)
        if enough or search.too_heavy or search.frame.d > 2 or runtime.current().expired:
            break
        if search.frame.d > 1 and best.decay < -candidate.promise / 4:
            break
        if attempts:
            found = attempts[0].found
            worst = found.cells.columns(np.argsort(-found.scores[0])[:128])
            extra = worst.anchor[:, np.isfinite(worst.high - worst.low).all(axis=0)]
    return best


def _pictures(search: Search, norm: Norm, fit: Fit) -> tuple[Plot, ...]:
    def margin(x: Floats) -> Floats:
        terms = contraction_terms(search.chain, norm)
        data = Transitions.sample(
            search.chain, terms, x, 384 if len(x) == 1 else 48, search.work.rng
        )
        return -np.expm1(Ratio(data, fit.model)(fit.model.theta)[1].numpy())

    caption = "The drift margin 1 - KV/V, estimated at each state. The gap is at most its minimum."
    V = {"log10 V": lambda x: fit.model(x) / math.log(10)}
    return (
        picture(
            "V", "The learned function V that has the fastest rate.", "log10 V", search.frame, V
        ),
        picture("margin", caption, "1 - KV/V", search.frame, {"1 - KV/V (estimate)": margin}),
    )


def _why_not(search: Search, norm: Norm, fit: Fit | None) -> tuple[NotCertified, bool]:
    """The reason, and whether it also discredits the estimate."""
    chain, work = search.chain, search.work
    if search.frame.d > LARGEST_WITNESS and fit:
        return NotCertified(
            NO_COVER.format(d=search.frame.d) + ", and a constant V was not verified"
        ), False
    if search.failed is None:
        worst = search.cloud.centre if fit is None else fit.worst
        return obstacles.drift_fails(chain, norm, Box.point(worst[:, None]), work), True
    option, attempt = search.failed
    if search.too_heavy and not chain.bounded:
        reason = (
            "E[Df V(f(x))] has no finite bound: the noise's tail is too heavy for a geometric rate"
        )
        return NotCertified(reason, "Ask for polynomial bounds, with `orders = [2]`."), True
    if attempt.found.at_worst >= 1:
        return obstacles.drift_fails(chain, option.norm, attempt.found.worst, work), True
    place = chain.place(attempt.found.worst.anchor[:, 0])
    limit = "time limit" if runtime.current().expired else "budget"
    reason = f"within the {limit}, the cover was not made fine enough to show KV < V near {place}"
    return NotCertified(reason, _MORE_EFFORT), False


def prepare(chain: Chain, question: Convergence, work: Work) -> Search:
    """Prove the premises, and simulate the chain to see where it lives."""
    if not chain.opaque:
        chain = admit(chain, question)
        obstacles.infinite_distance(chain, question, work)
    runtime.current().progress("simulating")
    with runtime.share_of_time(0.2):
        cloud = pilot.settle(chain, _starts(chain, question, pilot.PATHS, work), work.rng)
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


def draft(chain: Chain, question: Convergence, work: Work) -> Draft:
    search = prepare(chain, question, work)
    if chain.opaque and chain.opaque.Df:
        return _from_simulator(search, chain.opaque.Df)
    chain, cloud = search.chain, search.cloud
    ranked = candidates(chain, cloud, work)
    if ranked[0].promise < (1e-3 if cloud.trend and not chain.bounded else 1e-12) and not (
        ranked[0].promise > 1e-12 and uniform_jacobian(chain)
    ):
        decay = pilot.tangent_decay(chain, cloud, work.rng)
        raise obstacles.no_contraction(decay, None if chain.bounded else cloud.trend)
    if not work.settings.estimate:
        _constant_witness(search, ranked)
    fit, norm, insisted = None, ranked[0].norm, work.settings.learner == "network"
    for k, candidate in enumerate(ranked[: 2 if search.frame.d < 3 else 1]):
        needed = candidate.promise > (1.5 if k else 1.03) * search.decay and not uniform_jacobian(
            chain
        )
        needed &= not (search.verified and search.frame.d > LARGEST_WITNESS)
        if (needed or (insisted and not k)) and not (k and work.settings.estimate):
            found = _learned_witness(search, candidate)
            if fit is None or found.decay > fit.decay:
                fit, norm = found, candidate.norm
    decay = max(search.decay, fit.decay if fit else ranked[0].promise)
    answer = ConvergenceAnswer(
        grade="estimate" if decay > 0 else "none",
        reason=SKIPPED,
        tolerance=question.tolerance,
        estimated_rate=math.exp(-decay) if decay > 0 else None,
        estimates=(
            (
                "Rate of the learned V, at the worst state of a spot check",
                f"{math.exp(-fit.decay):.6g}" if fit else "V is constant",
            ),
            (
                "Rate at which nearby copies approach, in simulation",
                f"{math.exp(-pilot.tangent_decay(chain, cloud, work.rng)):.6g}",
            ),
        ),
        plots=_pictures(search, norm, fit) if fit else (),
    )
    if not search.verified and not (work.settings.estimate and decay > 0):
        failure, discredited = _why_not(search, norm, fit)
        answer = uncertified(answer, failure)
        answer = (
            replace(answer, grade="none", estimated_rate=None, estimates=())
            if discredited
            else answer
        )
    scalar = next((c.norm for c in ranked if c.norm.kind != "directional" and c.promise > 0), None)
    wanted = question.orders and not work.settings.estimate and search.frame.d <= LARGEST_WITNESS
    sequence = (
        links(search, scalar) if wanted and scalar and (fit or not search.verified) else ([], [])
    )
    return conclude(search, answer, decay, scalar, *sequence)


def conclude(
    search: Search,
    answer: ConvergenceAnswer,
    decay: float,
    link_norm: Norm | None,
    sequence: list[theorems.Link],
    facts: list[tuple[str, str]],
) -> Draft:
    """Add the cross-check, and offer what was verified for audit."""
    chain, question, work = search.chain, search.question, search.work
    starts = _starts(chain, question, PAIRS, work)
    scale = float(np.abs(starts - search.cloud.centre[:, None]).max() + search.cloud.spread.max())
    horizon = (2 + math.log(max(scale / question.tolerance, 2))) / decay if decay > 0 else 200
    coupling = Coupling.simulate(chain, starts, search.cloud, max(int(horizon), 10), work.rng)
    estimate = replace(answer, plots=(*answer.plots, coupling.plot((), ())))
    if not (search.verified or sequence):
        return Draft(estimate)
    section = theorems.ConvergenceSection(
        grade="statistical",
        domain=domain_of(chain),
        start=None if question.start is None else list(map(work.write, question.start)),
        start_noise=list(map(StoredNoise.of, question.start_noise)),
        tolerance=question.tolerance,
        orders=list(question.orders),
        geometric=[item.record for item in search.verified],
        link_norm=link_norm if sequence else None,
        links=sequence,
    )
    for k, item in enumerate(search.verified, 1):
        V, norm = item.option.witness.describe(), item.option.norm.describe()
        facts = [*facts, (f"Witness {k}", f"{V}; norm: {norm}; {item.attempt.describe()}")]

    def finish(audit: Audit) -> tuple[ConvergenceAnswer, theorems.ConvergenceSection]:
        derived = theorems.derive(chain, question, section, audit)
        ordered = sorted(derived.bounds, key=lambda bound: (bound.rate, bound.premultiplier))
        bounds = tuple(
            b
            for k, b in enumerate(ordered)
            if all(b.premultiplier < a.premultiplier for a in ordered[:k])
        )
        if not (bounds or derived.polynomial):
            raise NotCertified("the pre-multiplier is not finite")
        coupling.vet([*bounds, *derived.polynomial])
        steps = {b: theorems.steps_to(b, question.tolerance) for b in bounds or derived.polynomial}
        best = min(
            bounds, key=lambda b: math.inf if steps[b] is None else steps[b] or 0, default=None
        )
        soonest = min((n for n in steps.values() if n is not None), default=None)
        stated = {
            "bounds": [theorems.StatedRate(**vars(bound)) for bound in bounds],
            "polynomial": [theorems.StatedOrder(**vars(bound)) for bound in derived.polynomial],
            "steps": soonest,
        }
        missing = sorted(set(question.orders) - {bound.order for bound in derived.polynomial})
        notes = [("Orders asked for but not certified", str(missing))] * bool(missing)
        result = replace(
            certified(answer, audit, work.settings),
            best=best,
            steps=soonest,
            bounds=bounds,
            polynomial=derived.polynomial,
            estimated_rate=answer.estimated_rate if bounds else None,
            facts=(*answer.facts, *facts, *notes),
            plots=(coupling.plot(bounds, derived.polynomial), *answer.plots),
        )
        return result, section.model_copy(update=stated)

    return Draft(estimate, section, finish)
