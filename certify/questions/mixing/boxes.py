"""`[mixing]` from boxes that hold every start: a pilot, and the test that it plans."""

from __future__ import annotations

import math
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from certify.case.opaque import Opaque
from certify.core import NotCertified, runtime
from certify.core.engines.paths.boxes import maps_of
from certify.core.evidence import Derivation
from certify.core.graph import OPERATORS, walk
from certify.core.interval import below
from certify.core.model import Chain
from certify.core.theorems.boxes.mixing import BoxedMixing, Starts, prove_premises, steps_to
from certify.core.theorems.boxes.trials import MOST_PATHS
from certify.core.theorems.distance import Mixing
from certify.questions.interface import Proposal
from certify.questions.mixing.meetings import MeetingTimes, span, stages
from certify.questions.mixing.result import MixingResult
from certify.questions.task import Task
from certify.results import Curve, Plot
from certify.search.boxes import Pilot, affordable, not_proved, race, surprise, too_large

# Operations at effort 1: for a pilot, and for the first look of the test.
_PILOT_BUDGET, _TEST_BUDGET = 8e9, 2e10
_PILOT_SHARE = 0.3  # of the time, for the race and for each pilot
_PILOT_PATHS = (64, 1024)  # the fewest and the most
_LONGEST = 20  # a pilot follows its paths for at most this many times their median
# The horizon is set where the pilot expects a share q / _MARGIN to be apart. A test with
# _PATHS_NEEDED * surprise / q paths then passes at its first look nine times in ten.
_MARGIN, _PATHS_NEEDED = 3, 5
_LARGEST_SHARE = 0.3  # a larger q would save few paths, and cost many repeats of the horizon
_LEAD_SHARE = 0.1  # of the boxes have not met when a start joins them; they meet as they go on
_WORTH_A_LEAD = 0.95  # of the steps from every start: a claim from one start must be below it


class _Plan(NamedTuple):
    steps: float
    q: float
    paths: int
    lead: float
    horizon: float
    pilot: MeetingTimes


def _meetings(first: Pilot, starts: Starts, lead: float, task: Task) -> tuple[MeetingTimes, float]:
    """When the boxes of a larger pilot meet, and the operations for one of its paths."""
    with runtime.share_of_time(_PILOT_SHARE):
        count = affordable(_PILOT_BUDGET, task.settings) / first.cost
    pilot, maps = first.afresh(int(np.clip(count, *_PILOT_PATHS))), first.maps
    met = np.full(pilot.boxes.size, np.inf)
    boxes, pilot.work = maps.counted(pilot.boxes, maps.ticks(lead, len(met), task.rng), task.rng)
    pilot.boxes, apart = starts.joined(maps, boxes, task.rng), np.arange(len(met))
    for ticks in stages():
        pilot.run_to(ticks)
        now = maps.met(pilot.boxes)
        met[apart[now]], apart, pilot.boxes = ticks, apart[~now], pilot.boxes.columns(~now)
        if not len(apart) or ticks > _LONGEST * first.ticks or runtime.current().expired:
            break
    return MeetingTimes.of(met, maps.rate, task.rng), pilot.work / len(met)


def _plan(pilot: MeetingTimes, cost: float, lead: float, tolerance: float, task: Task) -> _Plan:
    """The test with the least q that the budget allows. The tolerance is a power of q."""
    most = min(affordable(_TEST_BUDGET, task.settings) / cost, MOST_PATHS)
    repeats, q, horizon, paths = 0, 0.0, math.inf, math.inf
    while (paths > most or math.isinf(horizon)) and q < _LARGEST_SHARE:
        repeats += 1
        q = tolerance if repeats == 1 else tolerance ** (1 / repeats) * (1 - 1e-9)
        paths = _PATHS_NEEDED * surprise(task.settings) / q
        horizon = pilot.exceeded_by(q / _MARGIN)
    if math.isinf(horizon):
        raise NotCertified("too few of the boxes that hold every start shrank to one state")
    if pilot.continuous:
        horizon = below(Fraction(f"{horizon:.3g}"))  # so that it prints short
    return _Plan(steps_to(tolerance, q, lead, horizon), q, math.ceil(paths), lead, horizon, pilot)


def _only_contracts(chain: Chain) -> bool:
    """Whether a real coordinate reads itself in a smooth step with no discrete draw. Its copies may
    then come close, but nothing makes them equal."""
    rules = [OPERATORS[n.op] for n in walk(chain.f) if n.args]
    smooth = not any(rule.kink or rule.jumps for rule in rules if not rule.guard)
    own = (x.uses & f.uses for x, f in zip(chain.x, chain.f, strict=True))
    discrete = chain.integer.any() or any(noise.law.discrete for noise in chain.noise)
    return smooth and not discrete and any(own)


def _not_shrunk(chain: Chain, pilot: Pilot) -> NotCertified:
    within = span(chain, pilot.ticks / (pilot.maps.rate or 1))
    if pilot.unbounded:
        return NotCertified(
            f"boxes that hold every start were still unbounded after {within}",
            "A chain with finite buffers, or another bounded domain, may get a certificate.",
        )
    return NotCertified(
        f"most boxes that hold every start had not shrunk to one state after {within}",
        "If the chain is only slow, raise `--effort`." if chain.integer.all() else None,
    )


def _figure(plan: _Plan, tolerance: float, claims: BoxedMixing | None = None) -> Plot:
    caption = "The share of a pilot's boxes that had not met estimates a bound on the distance."
    if claims is None or claims.steps is None:
        return plan.pilot.plot(tolerance, caption)
    period, (q,) = plan.lead + plan.horizon, claims.trials.proof.bounds
    k = np.arange(round((claims.steps - plan.horizon) / period) + 1)
    times = np.concatenate([[0], (plan.horizon + k * period).repeat(2)])
    stairs = Curve("certified bound", times, (q ** np.arange(len(k) + 1.0)).repeat(2)[:-1])
    return plan.pilot.plot(tolerance, caption, (stairs,))


def solve(chain: Chain, question: Mixing, task: Task) -> Proposal | None:
    if isinstance(chain, Opaque):
        return None
    if obstacle := too_large(chain):
        raise obstacle
    if _only_contracts(chain):
        raise NotCertified("boxes were not tried, as nothing in the step makes two starts meet")
    runtime.current().progress("following boxes")

    def half_met(pilot: Pilot) -> bool:
        return bool(pilot.maps.met(pilot.boxes).mean() >= 0.5)

    with runtime.share_of_time(_PILOT_SHARE):
        first = race(maps_of(chain), half_met, task.settings, task.rng)
    if not half_met(first):
        raise _not_shrunk(chain, first)
    chain = task.on_closed_domain(chain, lambda candidate: prove_premises(candidate, question))
    starts, tolerance = Starts(chain, question), question.tolerance
    everywhere = _meetings(first, Starts(chain, replace(question, start=None)), 0, task)
    plan, lead = _plan(*everywhere, 0, tolerance, task), everywhere[0].exceeded_by(_LEAD_SHARE)
    if question.start is not None and lead < math.inf and not runtime.current().expired:
        other = _plan(*_meetings(first, starts, lead, task), lead, tolerance, task)
        plan = other if other.steps < _WORTH_A_LEAD * plan.steps else plan
    answer = MixingResult(
        grade="estimate",
        tolerance=tolerance,
        estimated_steps=min(plan.pilot.exceeded_by(tolerance), plan.steps),
        facts=(("The estimate", "when a pilot's boxes had met, which errs on the long side"),),
        plots=(_figure(plan, tolerance),),
    )
    if obstacle := task.obstacle or not_proved(task.settings):
        return Proposal(answer.failing(obstacle))
    evidence = {"trials": first.trials(plan.paths, [plan.q]), "horizon": plan.horizon}
    section = BoxedMixing.of(chain, question, tolerance, task.write, lead=plan.lead, **evidence)
    followed = f"at least {plan.paths:,}, each for {span(chain, plan.lead + plan.horizon)}"

    def figures(derived: Derivation) -> tuple[Plot, ...]:
        assert isinstance(derived.section, BoxedMixing)
        return (_figure(plan, tolerance, derived.section),)

    return Proposal(answer, section, (("Boxes that hold every start", followed),), figures)
