"""`[poisson]` in many dimensions: a bracket on the mean, from boxes that hold every start."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

from certify.case.opaque import Opaque
from certify.core import Floats, NotCertified, runtime
from certify.core.evidence import stored_domain
from certify.core.graph import ONE
from certify.core.model import Chain
from certify.core.theorems.boxes.poisson import BoxedPoisson, Rewards, prove_premises
from certify.core.theorems.poisson import Poisson
from certify.questions.functions import claimed
from certify.questions.interface import Proposal
from certify.questions.outlook import too_many_dimensions
from certify.questions.poisson.result import PoissonResult
from certify.questions.poisson.windows import Window, plan
from certify.questions.task import Task
from certify.results import Estimate, Value
from certify.search.boxes import affordable, not_proved, too_large
from certify.search.domains import closed_domain
from certify.simulation import averages
from certify.simulation.estimates import reported
from certify.simulation.stepper import Stepper
from certify.simulation.tuning import BATCH_PATHS

_VARIANCE_BUDGET, _VARIANCE_AIM = 2e9, 0.01  # operations at effort 1, and a relative error
_VARIANCE_SHARE = 0.2  # of the time
_TRAINING_SHARE = 0.5  # of the time that is left after the pilot, where u is wanted too
_NARROW = 0.005  # boxes whose rewards span at most this share of its size also give its estimate


@dataclass(frozen=True, kw_only=True)
class BoxedResult(PoissonResult):
    """With `final_error`, the mean's estimate is replaced by the average of the test's own paths,
    which has that error."""

    final_error: float | None = None

    def claiming(self, section: Any) -> Self:
        mean = self.mean
        if self.final_error is not None:
            mean = Value(section.seen, error=self.final_error)
        known = {"stationary": section.stationary, "unique": section.unique}
        return replace(self, mean=claimed(mean, section.mean), **known)


def _variance(chain: Chain, question: Poisson, states: Floats, task: Task) -> Value:
    waits = [] if chain.speed is None else [ONE / chain.speed]
    stepper = Stepper(chain, [question.reward, *waits])
    x = states[:, task.rng.integers(states.shape[1], size=BATCH_PATHS)]
    budget = affordable(_VARIANCE_BUDGET, task.settings)
    for run in averages.long_runs(stepper, x, budget, True, task.rng):
        found = run.variance
        if isinstance(found, Estimate) and found.error <= _VARIANCE_AIM * found.value:
            break
    return reported(found)


def _estimates(chain: Chain, question: Poisson, window: Window, task: Task) -> BoxedResult:
    """From the boxes if they are narrow and only the mean is asked for, and else by training."""
    narrow = window.gap <= _NARROW * window.size + 2 * window.error
    error = window.error + window.gap / 2
    own = BoxedResult(grade="estimate", mean=window.pilot_mean, scale=window.size)
    if narrow and not (question.at or question.region):
        with runtime.share_of_time(_VARIANCE_SHARE):
            variance = _variance(chain, question, window.states, task)
        return replace(own, variance=variance, final_error=error)
    from certify.questions.poisson.solve import solve as by_training  # it loads torch

    try:
        with runtime.share_of_time(_TRAINING_SHARE):
            learned = by_training(chain, question, task).answer
    except NotCertified as failure:
        unknown = Value(withheld=str(failure))
        values = tuple(replace(unknown, at=state) for state in question.at)
        return replace(own, variance=unknown, values=values, final_error=error)
    assert isinstance(learned, PoissonResult)
    better = learned.mean.error is None or error < learned.mean.error
    found = BoxedResult(**vars(learned))
    return replace(found, scale=window.size, final_error=error if better else None)


def solve(chain: Chain, question: Poisson, task: Task) -> Proposal | None:
    if task.obstacle or not_proved(task.settings):
        return None
    if isinstance(chain, Opaque) or not too_many_dimensions(chain):
        return None
    try:
        rewards = Rewards(chain, question.reward)
        window = None if too_large(chain) else plan(chain, rewards, question.precision, task)
        if window is None:
            return None
        closed = closed_domain(chain, lambda candidate: prove_premises(candidate, question))
    except NotCertified:
        return None  # the next route still gives an estimate
    section = BoxedPoisson(
        grade="statistical",
        domain=stored_domain(closed),
        reward=task.write(question.reward),
        trials=window.trials,
        burn_in=window.burn_in,
        stride=window.stride,
        readings=window.readings,
        centre=window.centre,
        spread=window.spread,
        meeting=window.meeting,
    )
    unit, last = "steps" if chain.speed is None else "ticks", window.stride * (window.readings - 1)
    read = f"read {window.readings:,} times from {window.burn_in:,} to {window.burn_in + last:,}"
    facts = (("Boxes that hold every start", f"{window.paths:,}, each {read} {unit}"),)
    return Proposal(_estimates(chain, question, window, task), section, facts)
