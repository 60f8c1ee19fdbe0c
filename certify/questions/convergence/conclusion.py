"""From verified witnesses to the certificate's section and the certified answer."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np

from certify.core import Floats, LimitReached, NotCertified
from certify.core.evidence import Audit, StoredNoise
from certify.core.model import Chain, Convergence
from certify.core.theorems import convergence as theorems
from certify.core.theorems.norms import Norm
from certify.questions.convergence.crosscheck import MOST_PAIRS, Coupling, distance_plot
from certify.questions.convergence.geometric import Search
from certify.questions.pictures import guarded
from certify.questions.task import Draft, Task, certified, domain_of
from certify.results import ConvergenceAnswer
from certify.simulation.stepper import first_states

T = TypeVar("T")


def starting_states(chain: Chain, question: Convergence, count: int, task: Task) -> list[Floats]:
    """A sample of the start. For a bound from every start, a few corners stand for them all."""
    if question.start is not None:
        return [first_states(chain, question, count, task.rng)]
    odd = np.arange(len(chain.axes)) % 2 > 0
    tops = np.unique([odd, ~odd, odd | True, odd & False], axis=0)[::-1]
    return [np.where(top, chain.high, chain.low)[:, None].repeat(count, axis=1) for top in tops]


def _undominated(items: Sequence[T], key: Callable[[T], tuple[float, float]]) -> list[T]:
    """By rising rate, the items with a lower pre-multiplier than every faster one."""
    ordered = sorted(items, key=key)
    return [a for k, a in enumerate(ordered) if all(key(a)[1] < key(b)[1] for b in ordered[:k])]


def _with_bounds(
    answer: ConvergenceAnswer, derived: theorems.Derived, question: Convergence
) -> ConvergenceAnswer:
    bounds = _undominated(derived.bounds, lambda bound: (bound.rate, bound.premultiplier))
    if not (bounds or derived.polynomial):
        raise NotCertified("the pre-multiplier is not finite")
    steps = {b: theorems.steps_to(b, question.tolerance) for b in bounds or derived.polynomial}
    soonest = min((n for n in steps.values() if n is not None), default=None)
    missing = sorted(set(question.orders) - {bound.order for bound in derived.polynomial})
    notes = [("Orders asked for but not certified", str(missing))] * bool(missing)
    if not bounds:  # copies of a chain with heavy tails approach at no geometric rate
        answer = replace(answer, estimated_rate=None, estimated_rate_error=None)
    elif answer.estimated_rate is not None:
        answer = replace(answer, estimated_rate=min(answer.estimated_rate, bounds[0].rate))
    if answer.estimated_steps is not None and soonest is not None:
        answer = replace(answer, estimated_steps=min(answer.estimated_steps, soonest))
    return replace(
        answer,
        best=next((bound for bound in bounds if steps[bound] == soonest), None),
        steps=soonest,
        bounds=tuple(bounds),
        polynomial=derived.polynomial,
        facts=(*answer.facts, *notes),
    )


def conclude(
    search: Search,
    answer: ConvergenceAnswer,
    link_norm: Norm | None,
    sequence: list[theorems.Link],
    facts: list[tuple[str, str]],
) -> Draft:
    """Add the cross-check, and offer what was verified for audit."""
    chain, question, task = search.chain, search.question, search.task
    coupling = None
    if answer.grade != "none" or search.verified or sequence:  # or there may be no stationary law
        with suppress(LimitReached):  # the bounds do not rest on the cross-check
            starts = starting_states(chain, question, MOST_PAIRS, task)
            decay = max(-math.log(answer.estimated_rate or 1), search.decay)
            coupling = Coupling.simulate(
                chain, starts, search.pilot, decay, question.tolerance, task.rng
            )
    if coupling and (steps := coupling.steps_to(question.tolerance)):
        answer = replace(
            answer, estimated_steps=int(steps.value), estimated_steps_error=steps.error
        )
    estimate = replace(
        answer, plots=(*guarded("distance", lambda: distance_plot(coupling)), *answer.plots)
    )
    if not (search.verified or sequence):
        return Draft(estimate)
    kept = _undominated(search.verified, lambda item: (-item.decay, item.premultiplier))
    section = theorems.ConvergenceSection(
        grade="statistical",
        domain=domain_of(chain),
        start=None if question.start is None else list(map(task.write, question.start)),
        start_noise=list(map(StoredNoise.of, question.start_noise)),
        tolerance=question.tolerance,
        orders=list(question.orders),
        geometric=[item.record for item in kept],
        link_norm=link_norm if sequence else None,
        links=sequence,
    )
    for k, item in enumerate(kept, 1):
        V, norm = item.option.witness.describe(), item.option.norm.describe()
        facts = [*facts, (f"Witness {k}", f"{V}; norm: {norm}; {item.attempt.describe()}")]

    def finish(audit: Audit) -> tuple[ConvergenceAnswer, theorems.ConvergenceSection]:
        derived = theorems.derive(chain, question, section, audit)
        if coupling:
            coupling.vet([*derived.bounds, *derived.polynomial])
        result = _with_bounds(certified(answer, audit, task.settings), derived, question)
        stated = {
            "bounds": [theorems.StatedRate(**vars(bound)) for bound in result.bounds],
            "polynomial": [theorems.StatedOrder(**vars(bound)) for bound in result.polynomial],
            "steps": result.steps,
        }
        plots = (
            *guarded(
                "distance",
                lambda: distance_plot(coupling, result.bounds, result.polynomial, result.steps),
            ),
            *answer.plots,
        )
        result = replace(result, facts=(*result.facts, *facts), plots=plots)
        return result, section.model_copy(update=stated)

    return Draft(estimate, section, finish)
