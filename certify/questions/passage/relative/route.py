"""When relative residuals are tried: before paths, unless their cells would be costly."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

from certify.case.opaque import Opaque
from certify.core import NotCertified, runtime
from certify.core.engines import Inequality, Scores
from certify.core.model import Chain, support_of
from certify.core.theorems.stopping import Passage
from certify.questions.interface import Proposal
from certify.questions.passage.relative import tuning
from certify.questions.task import Task
from certify.search.cover import affordable


def _continuous_draws(chain: Chain, question: Passage) -> int | None:
    """How many continuous draws a partition must split, or None if that is not affordable."""
    if chain.speed is not None:
        return 0
    terms = (*chain.f, question.reward)
    scores = Scores(Inequality(support_of(chain), terms, (), ()), sampled=False)
    return sum(not noise.law.discrete for noise in scores.noise) if affordable(scores) else None


def draws_if_suited(costly: bool, chain: Chain, question: Passage, task: Task) -> int | None:
    """The continuous draws, or None if the route does not apply. A problem is `costly` if cells
    and boxes of noise have four real dimensions or more."""
    settings, d = task.settings, len(chain.axes)
    if isinstance(chain, Opaque) or d > (tuning.MOST_INTEGER_AXES if chain.integer.all() else 2):
        return None
    if settings.grade == "statistical" or settings.learner == "network" or not question.at:
        return None
    draws = _continuous_draws(chain, question)
    suited = draws is not None and costly == ((~chain.integer).sum() > 1 and draws > 1)
    return draws if suited else None


def _route(costly: bool, chain: Chain, question: Passage, task: Task) -> Proposal | None:
    with suppress(NotCertified), runtime.share_of_time(tuning.ROUTE_SHARE):
        if (draws := draws_if_suited(costly, chain, question, task)) is not None:
            with runtime.clock.paused():
                from certify.questions.passage.relative.solve import solve  # it loads torch

            return solve(chain, question, task, draws, costly)
    return None


before_paths, after_paths = partial(_route, False), partial(_route, True)
