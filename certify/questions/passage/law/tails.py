"""Seeks evidence that T has a geometric tail, without which `sd` has no bracket."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from certify.core import NotCertified, runtime
from certify.core.engines.paths.times import UNBOUNDED, Times
from certify.core.evidence import Proof, Section, StoredWitness
from certify.core.graph import Table
from certify.core.model import Chain
from certify.core.theorems.paths import tails
from certify.core.theorems.stopping import Passage
from certify.core.witnesses import TableWitness
from certify.questions.passage.law import tuning
from certify.questions.passage.law.samples import Sample
from certify.questions.task import Task
from certify.search.cover import Goal


def open_proof(quantities: int) -> Proof:
    """A proof that states nothing yet. The audit raises its bounds to those that it finds."""
    return Proof(method="sampling", cover=[], bounds=[-UNBOUNDED] * 2 * quantities)


def _by_boxes(chain: Chain, question: Passage, task: Task, seen: Sample) -> tails.BoxTail | None:
    from certify.questions.passage.problem import Problem  # it loads torch

    low, high = Problem(chain, question, task).running_box
    ends = [
        [e if math.isfinite(e) else None for e in pair]
        for pair in np.transpose([low, high]).tolist()
    ]
    box = tails.running_box(chain, question.until, ends)
    steps = min(int(tuning.BOX_PATIENCE * seen.steps.max()), tails.MOST_STEPS)
    times = Times(chain, question.until, box, box, steps, math.inf)
    steps = min(
        steps, int(tuning.INTERVAL_BUDGET / (tuning.STEP_COST + tuning.BOX_PILOT * times.cost))
    )
    times = Times(chain, question.until, box, box, max(steps, 1), math.inf)
    late = np.sort(times.follow(tuning.BOX_PILOT, task.rng).high)
    share = min(float(np.isfinite(late).mean()), tuning.BOX_SHARE)
    if share < tuning.BOX_LEAST:
        return None
    horizon = float(late[int(share * len(late)) - 1])
    return tails.BoxTail(
        paths=tuning.BOX_PATHS, steps=steps, horizon=horizon, running=ends, proof=open_proof(1)
    )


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
) -> tails.BoxTail | tails.DriftTail:
    """`beside` is the section for u, whose Lyapunov function, if any, is a place to start."""
    runtime.current().progress("bounding the tail of T")
    holders, sampling = (beside, getattr(beside, "relative", None)), task.settings.grade != "proved"
    drift = next(filter(None, (getattr(holder, "lyapunov", None) for holder in holders)), None)

    def by_drift() -> tails.DriftTail | None:
        w = drift and drift.witness.load(len(chain.axes))
        return _by_drift(chain, question, task, seen, w) if w else None

    def by_boxes() -> tails.BoxTail | None:
        return _by_boxes(chain, question, task, seen) if sampling else None

    # Boxes are the cheaper, but are sampled, and the rest can be proved for integer states.
    if found := (by_drift() or by_boxes()) if chain.integer.all() else (by_boxes() or by_drift()):
        return found
    raise NotCertified(
        "`sd` needs a bound on the tail of T, and neither paths from every state at once nor a "
        "Lyapunov function gave one"
    )
