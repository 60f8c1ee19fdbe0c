"""From verified witnesses to the certificate's section, with a simulation to set beside it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from certify.core import Floats, LimitReached
from certify.core.evidence import Derivation, StoredNoise, stored_domain
from certify.core.model import Chain
from certify.core.theorems import convergence as theorems
from certify.core.theorems.convergence import Convergence
from certify.core.theorems.norms import Norm
from certify.questions.convergence import tuning
from certify.questions.convergence.crosscheck import Bound, Coupling, distance_plot
from certify.questions.convergence.geometric import Search
from certify.questions.convergence.result import ConvergenceResult
from certify.questions.convergence.timed import Timing
from certify.questions.interface import Proposal
from certify.questions.pictures import guarded
from certify.questions.task import Task
from certify.results import Plot
from certify.simulation.stepper import first_states


def starting_states(chain: Chain, question: Convergence, count: int, task: Task) -> list[Floats]:
    """A sample of the start. For a bound from every start, a few corners stand for them all."""
    if question.start is not None:
        return [first_states(chain, question, count, task.rng)]
    odd = np.arange(len(chain.axes)) % 2 > 0
    tops = np.unique([odd, ~odd, odd | True, odd & False], axis=0)[::-1]
    return [np.where(top, chain.high, chain.low)[:, None].repeat(count, axis=1) for top in tops]


def conclude(
    search: Search,
    answer: ConvergenceResult,
    link_norm: Norm | None = None,
    sequence: Sequence[theorems.Link] = (),
    facts: Sequence[tuple[str, str]] = (),
) -> Proposal:
    """Add the cross-check, and offer what was verified for audit."""
    chain, question, task = search.chain, search.question, search.task
    coupling, decay = None, max(-math.log(answer.estimated_rate or 1), search.decay)
    # With neither an estimate nor a bound, there may be no stationary law to compare with.
    if answer.grade != "none" or search.verified or sequence or search.shells:
        with suppress(LimitReached):  # the bounds do not rest on the cross-check
            starts = starting_states(chain, question, tuning.MOST_PAIRS, task)
            coupling = Coupling.simulate(
                chain, starts, search.pilot, decay, question.tolerance, task.rng
            )
    if coupling and (steps := coupling.steps_to(question.tolerance)):
        answer = replace(
            answer, estimated_steps=int(steps.value), estimated_steps_error=steps.error
        )
    timing = None if chain.speed is None else Timing.of(chain, coupling, decay)
    answer = timing.result(answer) if timing else answer

    def figures(bounds: Sequence[Bound] = (), steps: float | None = None) -> tuple[Plot, ...]:
        if timing:
            geometric = [bound for bound in bounds if isinstance(bound, theorems.GeometricBound)]
            return (*guarded("distance", lambda: timing.plot(geometric, steps)), *answer.plots)
        return (*guarded("distance", lambda: distance_plot(coupling, bounds, steps)), *answer.plots)

    def compared(derived: Derivation) -> tuple[Plot, ...]:
        claims = derived.section
        assert isinstance(claims, theorems.ConvergenceSection)
        bounds: list[Bound] = [*claims.bounds, *claims.polynomial]
        if coupling:
            per_step = list(map(timing.per_step, claims.bounds)) if timing else bounds
            coupling.require_agreement(per_step)
        return figures(bounds, claims.steps)

    estimate = replace(answer, plots=figures())
    if not (search.verified or sequence or search.shells):
        return Proposal(estimate)
    kept = theorems.undominated(search.verified, lambda item: (-item.decay, item.premultiplier))
    section = theorems.ConvergenceSection(
        grade="statistical",
        domain=stored_domain(chain),
        start=None if question.start is None else list(map(task.write, question.start)),
        start_noise=list(map(StoredNoise.of, question.start_noise)),
        tolerance=question.tolerance,
        orders=list(question.orders),
        geometric=[item.record for item in kept],
        link_norm=link_norm if sequence else None,
        links=list(sequence),
        shells=search.shells,
    )
    for k, item in enumerate(kept, 1):
        V, norm = item.option.witness.describe(), item.option.norm.describe()
        facts = [*facts, (f"Witness {k}", f"{V}; norm: {norm}; {item.attempt.describe()}")]

    return Proposal(estimate, section, list(facts), compared)
