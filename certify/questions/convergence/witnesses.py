"""Which witnesses to try, in which norms, and why none passed."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from certify.core import NotCertified, runtime
from certify.core.graph import walk
from certify.core.interval import Box
from certify.core.theorems.norms import Norm
from certify.learn.contraction import contraction_terms
from certify.questions.convergence import obstacles, tuning
from certify.questions.convergence.choice import Candidate, uniform_jacobian
from certify.questions.convergence.curves import shorten
from certify.questions.convergence.geometric import Option, Search, flat_option, frozen
from certify.questions.outlook import too_many_dimensions
from certify.simulation.frame import LARGEST_WITNESS

if TYPE_CHECKING:
    from certify.learn.drift import Fit


def constant_witness(search: Search, ranked: list[Candidate]) -> Option | None:
    """Returns the option, if it got little effort and promises much more than was verified."""
    chain, frame, task = search.chain, search.frame, search.task
    states = search.pilot.pick(1, task.rng)
    if not (uniform := uniform_jacobian(chain)):
        if len(walk(contraction_terms(chain, ranked[0].norm))) > tuning.LARGEST_GRAPH:
            return None
        far = [frame.beyond(tuning.FLAT_BEYOND, task.rng)] if frame.open_sides else []
        usual = search.pilot.pick(tuning.FLAT_PILOT, task.rng)
        states = np.hstack([usual, frame.points(tuning.FLAT_INSIDE, task.rng), *far])
    options = [flat_option(chain, candidate.norm, states, task) for candidate in ranked]
    best = max(options, key=lambda option: option.decay)
    if uniform:
        search.verify_frontier(options)
    elif best.decay > tuning.FLAT_WORTH * ranked[0].expected_decay:
        search.verify(best, tuning.FLAT_EFFORT if frame.d < 3 else tuning.FLAT_EFFORT_HIGH)
        return best if best.decay > tuning.LATER_GAIN * search.decay else None
    return None


def _learned_witness(search: Search, candidate: Candidate) -> None:
    """Train and verify. If the cover finds states that training missed, train again with them."""
    extra, first = None, tuning.FINER_AT_FIRST if search.slack < tuning.NEARLY_EXACT else 1
    for finer in (first, tuning.FINER_ON_A_LINE if search.frame.d == 1 else tuning.FINER):
        with runtime.share_of_time(tuning.TRAINING_SHARE):
            fits = search.train(candidate, finer, extra)
        best = max(fits, key=lambda fit: fit.decay)
        if search.task.settings.estimate or search.frame.d > LARGEST_WITNESS:
            break
        before = len(search.verified)
        search.verify_frontier([frozen(candidate.norm, fit) for fit in fits if fit.decay > 0])
        attempts = [item.attempt for item in search.verified[before:]]
        attempts += [search.failed[1]] if search.failed else []
        enough = search.decay > max(
            tuning.ENOUGH_OF_FIT * best.decay, tuning.ENOUGH_OF_EXPECTED * candidate.expected_decay
        )
        if enough or search.too_heavy or search.frame.d > 2 or runtime.current().expired:
            break
        out_of_budget = search.failed is not None and search.failed[1].found.at_worst < 1
        if search.frame.d > 1 and (out_of_budget or best.decay < -candidate.expected_decay / 4):
            break
        if attempts:
            found = attempts[0].found
            worst = found.cells.columns(np.argsort(-found.scores[0])[: tuning.WORST_CELLS])
            extra = worst.anchor[:, np.isfinite(worst.high - worst.low).all(axis=0)]


def seek(search: Search, ranked: list[Candidate]) -> tuple[Norm, Fit | None]:
    """A constant V first, then a learned one if a faster rate is expected. Returns the best fit."""
    settings, d = search.task.settings, search.frame.d
    uniform = uniform_jacobian(search.chain)
    flat = None
    if not settings.estimate:
        with search.within_limits():
            flat = constant_witness(search, ranked)
    settled = uniform or (d > LARGEST_WITNESS and bool(search.verified))
    if not settled and (limit := too_many_dimensions(search.chain)):
        runtime.current().progress(f"{limit}; going on for an estimate")
    for k, candidate in enumerate(ranked[: 1 if d > 2 or settings.estimate else 2]):
        factor = tuning.SECOND_NORM_GAIN if k else tuning.FIRST_NORM_GAIN
        gain = not settled and candidate.expected_decay > factor * search.decay
        if gain or (settings.learner == "network" and not k):
            with search.within_limits():
                _learned_witness(search, candidate)
    learned = any(item.option.witness.knots for item in search.verified)
    if flat and not (learned or search.shells or search.limit) and d <= LARGEST_WITNESS:
        failed = search.failed  # it gives the reason, if this fails too
        with search.within_limits():
            search.verify(flat)
        search.failed = failed
    shorten(search)
    return search.best or (ranked[0].norm, None)


def why_not(search: Search, norm: Norm, fit: Fit | None) -> tuple[NotCertified, bool]:
    """The reason, and whether it also discredits the estimate."""
    chain, task = search.chain, search.task
    if search.limit:
        return search.limit, False
    if fit and (limit := too_many_dimensions(chain)):
        return NotCertified(f"{limit}, and a constant V was not verified"), False
    if search.failed is None:
        worst = search.pilot.centre if fit is None else fit.worst
        return obstacles.drift_fails(chain, norm, Box.point(worst[:, None]), task), True
    option, attempt = search.failed
    if search.too_heavy and not chain.bounded:
        reason = "no finite bound was found on E[Df V(f(x))]"
        if heavy := obstacles.lacking_moment(chain, rate=tuning.ANY_RATE):
            unasked = chain.speed is None and not search.question.orders
            advice = "Ask for polynomial bounds, with `orders = [2]`." if unasked else None
            return NotCertified(f"{reason}: {heavy} has no exponential moment", advice), True
        return NotCertified(f"{reason}. {obstacles.UNBOUNDED_USE}"), False
    if attempt.found.at_worst >= 1:
        return obstacles.drift_fails(chain, option.norm, attempt.found.worst, task), True
    return attempt.failure("the cells were not made fine enough to show KV < V", chain), False
