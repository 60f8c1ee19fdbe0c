"""From verified witnesses to the certificate's section, with a simulation to set beside it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

from certify.core import LimitReached
from certify.core.evidence import Derivation, StoredNoise, Writer, stored_domain
from certify.core.model import Chain
from certify.core.theorems import convergence as theorems
from certify.core.theorems.convergence import Convergence
from certify.core.theorems.norms import Norm
from certify.core.theorems.shells import Radial, Shells
from certify.questions.convergence import tuning
from certify.questions.convergence.crosscheck import Bound, Coupling, distance_plot
from certify.questions.convergence.geometric import Search, steps_to
from certify.questions.convergence.result import ConvergenceResult
from certify.questions.convergence.timed import Timing
from certify.questions.interface import Proposal
from certify.questions.pictures import guarded
from certify.questions.pilots import starting_states
from certify.questions.task import Task
from certify.results import Plot


def _describe(evidence: Shells, witness: Radial) -> str:
    count = sum(term.weight > 0 for term in witness.terms)
    V = f"radial, with {count} term{'s' * (count > 1)}" if count else "constant"
    norm = "Euclidean" if evidence.axes is None else "a fitted quadratic form"
    return f"{V}; norm: {norm}; {len(evidence.radii)} radii"


class RateEvidence(NamedTuple):
    """`expected` has the decay and the pre-multiplier that each witness should give."""

    geometric: list[theorems.Geometric]
    shells: list[Shells]
    expected: list[tuple[float, float]]
    facts: list[tuple[str, str]]

    @staticmethod
    def of(search: Search) -> RateEvidence:
        kept = theorems.undominated(search.verified, lambda item: (-item.decay, item.premultiplier))
        radial = [(evidence, w) for evidence in search.shells for w in evidence.witnesses]
        facts = [(f"Witness on shells {k}", _describe(*pair)) for k, pair in enumerate(radial, 1)]
        for k, item in enumerate(kept, 1):
            V, norm = item.option.witness.describe(), item.option.norm.describe()
            facts.append((f"Witness {k}", f"{V}; norm: {norm}; {item.attempt.describe()}"))
        return RateEvidence([item.record for item in kept], search.shells, search.bounds, facts)

    def steps(self, tolerance: float) -> int:
        return math.ceil(min(steps_to(tolerance, *bound) for bound in self.expected))


# By the run's writer, so that it lasts as long as the run: what `[convergence]` found.
_FOUND: WeakKeyDictionary[Writer, tuple[Chain, Convergence, RateEvidence]] = WeakKeyDictionary()


def remembered(chain: Chain, question: Convergence, task: Task) -> RateEvidence | None:
    """A copy of this run's evidence for the same chain and start, since an audit may change it."""
    if task.write not in _FOUND:
        return None
    own, asked, found = _FOUND[task.write]
    if (own, asked.start, asked.start_noise) != (chain, question.start, question.start_noise):
        return None
    copies = [item.model_copy(deep=True) for item in found.geometric]
    return found._replace(geometric=copies) if found.expected else None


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
            plot = partial(timing.plot, geometric)
        else:
            plot = partial(distance_plot, coupling, bounds)
        return (*guarded("distance", lambda: plot(question.tolerance, steps)), *answer.plots)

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
    found = RateEvidence.of(search)
    _FOUND[task.write] = chain, question, found
    section = theorems.ConvergenceSection(
        grade="statistical",
        domain=stored_domain(chain),
        start=None if question.start is None else list(map(task.write, question.start)),
        start_noise=list(map(StoredNoise.of, question.start_noise)),
        tolerance=question.tolerance,
        orders=list(question.orders),
        geometric=found.geometric,
        link_norm=link_norm if sequence else None,
        links=list(sequence),
        shells=search.shells,
    )
    return Proposal(estimate, section, [*facts, *found.facts], compared)
