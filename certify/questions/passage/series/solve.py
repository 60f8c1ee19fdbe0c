"""`[passage]` on the engine of series, for steps of one real coordinate. It trains nothing."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from certify.case.opaque import Opaque
from certify.core import Floats, runtime
from certify.core.interval import Box
from certify.core.model import Chain
from certify.core.tape import Program
from certify.core.theorems.passage import prove_premises
from certify.core.theorems.series.passage import MOST_STATES, SeriesPassage
from certify.core.theorems.stopping import Passage, StoredLaw
from certify.questions.interface import Proposal
from certify.questions.passage.series import answer as series_answer
from certify.questions.passage.series import tuning
from certify.questions.passage.series.range import ranges
from certify.questions.passage.series.search import Search, Trial
from certify.questions.task import Task
from certify.results import Skipped


def _searched(chain: Chain, question: Passage, task: Task) -> Trial | None:
    """A mesh whose brackets are narrow enough to use."""
    states = np.append(chain.columns(question.at), question.region or []).clip(
        chain.low, chain.high
    )
    running = Program([question.until], chain.x).bounds(Box.point(states[None])).high[0] == 0
    if not running[: len(question.at)].any():
        return None
    search = Search(chain, question, task.settings.effort)
    best = search.run(ranges(chain, question, states[running], task.rng))
    return best if best and best.width <= max(question.precision, tuning.WIDEST) else None


def solve(chain: Chain, question: Passage, task: Task) -> Proposal | None:
    settings = task.settings
    if isinstance(chain, Opaque) or settings.grade == "statistical" or settings.learner != "auto":
        return None
    if len(chain.axes) != 1 or chain.integer.any() or chain.speed is not None:
        return None
    if not 1 <= len(question.at) <= MOST_STATES:
        return None
    chain = task.on_closed_domain(chain, lambda candidate: prove_premises(candidate, question))
    if task.obstacle and not isinstance(task.obstacle, Skipped):
        return None
    with runtime.share_of_time(tuning.SHARE), runtime.share_of_stop(tuning.SHARE):
        best = _searched(chain, question, task)
        if best is None and question.law:  # T may be infinite though u is not
            best = _searched(chain, replace(question, law=None), task)
    if best is None:
        return None

    def elsewhere(states: Floats) -> Trial | None:
        ends = (float(states.min()),), (float(states.max()),)
        return _searched(chain, replace(question, at=(*question.at, *ends), law=None), task)

    answer, mesh = series_answer.answer(best.found, elsewhere), best.found.enclosed.mesh
    if task.obstacle:
        return Proposal(answer.failing(task.obstacle))
    section = SeriesPassage.of(
        chain,
        question,
        task.write,
        grade="proved",
        law=StoredLaw.asking(question.law if best.found.law else None),
        knots=mesh.knots.tolist(),
        cuts=mesh.cuts.tolist(),
        degree=mesh.degree,
        tolerance=float(best.tolerance),
    )
    what = f"degree {mesh.degree} on {mesh.cells} cells, verified on {mesh.pieces.size} pieces"
    facts = [("Piecewise polynomials", what)]
    return Proposal(answer, section, facts, lambda d: series_answer.plots(d.details, True))
