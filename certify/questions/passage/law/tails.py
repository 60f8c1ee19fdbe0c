"""Seeks evidence that T has a geometric tail, without which `sd` has no bracket."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from certify.core import NotCertified, runtime
from certify.core.evidence import Section, StoredWitness
from certify.core.graph import Table
from certify.core.model import Chain
from certify.core.theorems.paths import tails
from certify.core.theorems.stopping import Passage
from certify.core.witnesses import TableWitness
from certify.questions.passage.law import tuning
from certify.questions.passage.law.samples import Sample
from certify.questions.passage.paths import waits
from certify.questions.passage.paths.pilot import Pilot
from certify.questions.task import Task
from certify.search.cover import Goal


def _by_wait(chain: Chain, question: Passage, task: Task, seen: Sample) -> tails.Tail | None:
    pilot = Pilot(chain, Passage(until=question.until, at=question.at), task.rng)
    try:
        with runtime.stopping_at_deadline():
            return waits.plan_tail(pilot, int(seen.steps.max())).wait
    except NotCertified:
        return None


def _candidates(w: TableWitness, seen: Sample) -> Iterator[tuple[TableWitness, float]]:
    """Functions V made from a Lyapunov function w, each with the drift that is hoped for. The first
    suits a chain that soon forgets where it was, and the others one that drifts as a queue does."""
    values = w.values.values.clip(0)
    unit = tuning.FLAT_SHARE * float(values.max()) or 1.0
    tail = tuple(max(c, 0.0) / unit for c in w.tail)
    yield replace(w, values=Table(1 + values / unit), tail=tail), 1 / (unit + float(values.max()))
    for multiple in tuning.LENGTHS if any(w.tail) else ():
        length = multiple * max(float(seen.steps.var() / seen.steps.mean()), 1.0)
        slope = max(w.tail[0], 0.0) / length
        yield TableWitness(w.knots, Table(values / length), (slope,), True), 1 / (2 * length)


def _by_drift(
    chain: Chain, question: Passage, task: Task, seen: Sample, w: TableWitness
) -> tails.DriftTail | None:
    for V, hope in _candidates(w, seen):
        for short in (False, True) if V.exponential else (False,):
            if runtime.current().expired:
                return None
            inequality = tails.geometric_inequality(chain, question.until, V, short)
            goal = Goal(*(hope * share for share in tuning.DRIFT_GOAL))
            attempt = task.attempt(inequality, [goal], tuning.DRIFT_EFFORT)
            if attempt.bounds[0] <= goal.hopeless:
                witness = StoredWitness.of(V)
                return tails.DriftTail(witness=witness, proof=attempt.proof(), short=short)
    return None


def find(
    chain: Chain, question: Passage, task: Task, seen: Sample, beside: Section | None
) -> tails.Tail:
    """`beside` is the section for u, whose Lyapunov function, if any, is a place to start."""
    runtime.current().progress("bounding the tail of T")
    holders, sampling = (beside, getattr(beside, "relative", None)), task.settings.grade != "proved"
    drift = next(filter(None, (getattr(holder, "lyapunov", None) for holder in holders)), None)

    def by_drift() -> tails.DriftTail | None:
        w = drift and drift.witness.load(len(chain.axes))
        return _by_drift(chain, question, task, seen, w) if w else None

    def by_wait() -> tails.Tail | None:
        return _by_wait(chain, question, task, seen) if sampling else None

    # A wait is the cheaper, but is sampled, and the rest can be proved for integer states.
    if found := (by_drift() or by_wait()) if chain.integer.all() else (by_wait() or by_drift()):
        return found
    raise NotCertified(
        "`sd` needs a bound on the tail of T, and neither trials that cover every start nor a "
        "Lyapunov function gave one"
    )
