"""`[mixing]` by one last step: a Wasserstein rate, and a step whose law moves smoothly."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from certify.case.opaque import Opaque
from certify.core import Floats, LimitReached, NotCertified, runtime
from certify.core.evidence import Derivation
from certify.core.graph import Node, mask
from certify.core.model import Chain, draw, premises
from certify.core.theorems import last_step as theorem
from certify.core.theorems.distance import Mixing
from certify.core.theorems.last_step import LastStepMixing
from certify.core.theorems.reduced import Reduced
from certify.questions import distances
from certify.questions.interface import Proposal
from certify.questions.mixing.last_step import estimates
from certify.questions.mixing.last_step.draws import Cut, cuts, statistics
from certify.questions.mixing.plots import mixing_plot
from certify.questions.mixing.result import MixingResult
from certify.questions.pictures import guarded
from certify.questions.task import Task
from certify.results import Curve, Plot
from certify.search.attempt import Attempt
from certify.search.cover import Goal
from certify.search.far import needs_far_form
from certify.simulation.points import PointProgram
from certify.simulation.stepper import Stepper, first_states

# K only scales the bound. It is estimated on so many paths after so many steps, and bounded to a
# wide relative slack with little effort. A bound within this factor of the estimate will do.
_PATHS, _PATH_STEPS, _SLACK, _EFFORT, _TIGHT = 256, 8, 0.1, 0.15, 4.0
_SPEED_SHARE, _RATE_SHARE = 0.3, 0.75  # of the time until the stop; the rest is for the estimate


def _statistics(chain: Chain) -> list[Node] | None:
    """None unless they are real, with a continuous step and some continuous noise."""
    if isinstance(chain, Opaque) or chain.step is None or chain.speed is not None:
        return None
    if chain.integer.all() or not mask(premises.support_of(chain).continuous) & mask(chain.f):
        return None
    try:
        live = Reduced.of(chain, found := statistics(chain)).chain
        premises.continuous(live)
    except NotCertified:
        return None
    return None if live.integer.any() else found


def _typical_speed(cut: Cut, states: Floats, task: Task) -> float:
    program = PointProgram([cut.speed], cut.support.x, cut.support.z)
    values = program.values(states, draw(cut.support.noise, task.rng, states.shape[1]))
    return float(np.nan_to_num(values, nan=math.inf).mean())


def _bound_speed(cut: Cut, typical: float, task: Task) -> tuple[Attempt, bool]:
    """An attempt, and whether it is in the far form. Sampling is the last resort."""
    far = needs_far_form([cut.speed], cut.support)
    inequality = theorem.speed_inequality(cut.support, cut.speed, far)
    goals = [Goal(typical * (1 + _SLACK), typical * _SLACK + 1e-12)]
    attempt = task.attempt(inequality, goals, _EFFORT, sampled=False)
    if not (attempt.bounds[0] < math.inf or attempt.sampled):
        attempt = task.attempt(inequality, goals, _EFFORT, sampled=True)
    return attempt, far


def _smoothing(live: Reduced, states: Floats, task: Task) -> tuple[Cut, theorem.Smoothing | None]:
    """The cut with the least K that was bounded, or else the first, which gives an estimate."""
    first, failure = None, None
    for found in cuts(live):
        ranked = sorted(((_typical_speed(c, states, task), c) for c in found), key=lambda p: p[0])
        first, best = first or ranked[0][1], None
        for typical, cut in ranked:
            if task.obstacle or not typical < math.inf:
                break
            if best and best[0].bounds[0] < _TIGHT * typical:
                break
            try:
                attempt, far = _bound_speed(cut, typical, task)
            except LimitReached as limit:
                task.obstacle = None if best else limit
                break
            if not attempt.bounds[0] < math.inf:
                what = "no finite bound was found on how fast the law of the last step moves"
                failure = failure or attempt.failure(what, live.chain)
            elif not best or attempt.bounds[0] < best[0].bounds[0]:
                best = attempt, far, cut
        if best:
            attempt, far, cut = best
            moved = [
                theorem.MovedDraw(node=task.write(m.node), draw=m.z.data[1]) for m in cut.moved
            ]
            return cut, theorem.Smoothing(
                steps=cut.steps, moved=moved, far=far, proof=attempt.proof()
            )
        if task.obstacle or first.steps < found[0].steps:
            break
    if first is None:
        raise NotCertified(
            "the state was not found to be a function of draws whose densities move smoothly, on "
            "supports that stay put. Without that, a chain may converge in the Wasserstein "
            "distance and never in total variation",
            "Ask for `[convergence]`.",
        )
    task.obstacle = task.obstacle or failure or NotCertified("the last step's law has no slope")
    return first, None


def _figure(
    tolerance: float, seen: Curve | None, claims: LastStepMixing | None = None
) -> tuple[Plot, ...]:
    caption = "The simulated pairs share their noise until a last step." if seen else ""
    curves, steps = [seen] if seen else [], claims.steps if claims else None
    if claims:
        n = distances.times(steps, False, seen.x[-1] if seen else 0)
        bound = np.min([b.premultiplier * b.rate**n for b in claims.bounds], axis=0)
        curves.insert(0, Curve("certified geometric bound", n, np.minimum(bound, 1)))
    return (mixing_plot(curves, tolerance, caption, steps),) if curves else ()


def solve(chain: Chain, question: Mixing, task: Task) -> Proposal | None:
    if (g := _statistics(chain)) is None:
        return None

    def prove(candidate: Chain) -> None:
        reduced = Reduced.of(candidate, g)
        reduced.prove_premises(reduced.question(question))

    live = Reduced.of(task.on_closed_domain(chain, prove), g)
    asked, tolerance = live.question(question), question.tolerance
    if asked.start is None and not live.chain.bounded:
        raise NotCertified(
            "a bound from every start of an unbounded domain does not follow from a rate",
            "Give a `start`.",
        )
    covariance, smoothing = theorem.normal_covariance(live.chain), None
    if (K := theorem.normal_speed(covariance)) < math.inf:
        ending = estimates.normal_ending(covariance.mid, live.lag)
    else:
        states = first_states(live.chain, asked, _PATHS, task.rng)
        states = Stepper(live.chain).after(states, _PATH_STEPS, task.rng)
        with runtime.share_of_stop(_SPEED_SHARE):
            cut, smoothing = _smoothing(live, states, task)
        ending, K = estimates.ending_of(cut), smoothing.proof.bounds[0] if smoothing else math.inf

    section, enough = None, None
    facts: Sequence[tuple[str, str]] = ()
    if not task.obstacle:
        with runtime.clock.paused():
            from certify.questions.convergence.evidence import rate_evidence

        try:
            with runtime.share_of_time(_RATE_SHARE), runtime.share_of_stop(_RATE_SHARE):
                wanted = replace(asked, tolerance=tolerance / max(K, tolerance))
                found = rate_evidence(live.chain, wanted, task)
        except NotCertified as failure:
            reason = f"no Wasserstein rate was found, from which the bound would follow: {failure}"
            task.obstacle = NotCertified(
                reason, failure.advice if isinstance(failure, LimitReached) else None
            )
        else:
            evidence = {
                "statistics": list(map(task.write, g)),
                "geometric": found.geometric,
                "shells": found.shells,
                "smoothing": smoothing,
            }
            section = LastStepMixing.of(live.whole, question, tolerance, task.write, **evidence)
            enough = found.steps(wanted.tolerance) + ending.steps
            names = ", ".join(axis.name for axis in live.chain.axes)
            facts = [
                *found.facts,
                *[("All that the step uses", names)] * (live.chain is not live.whole),
            ]

    runtime.current().progress("simulating coupled copies")
    seen = None
    with suppress(LimitReached):  # the bound does not rest on it
        seen = estimates.simulated_distance(live.chain, asked, tolerance, ending, task, enough)
    plots = guarded("distance", lambda: _figure(tolerance, seen))
    answer = MixingResult(grade="none", tolerance=tolerance, plots=plots)
    if seen:
        steps = min(math.ceil(distances.crossing(seen.x, seen.y, tolerance)), enough or math.inf)
        answer = replace(answer, grade="estimate", estimated_steps=steps)
    if task.obstacle:
        unseen = "simulated copies with shared noise were not all seen to merge"
        return Proposal(replace(answer, reason=None if seen else unseen).failing(task.obstacle))

    def figures(derived: Derivation) -> tuple[Plot, ...]:
        claims = derived.section
        assert isinstance(claims, LastStepMixing)
        return guarded("distance", lambda: _figure(tolerance, seen, claims))

    return Proposal(answer, section, facts, figures)
