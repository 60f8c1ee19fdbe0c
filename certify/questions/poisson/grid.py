"""`[poisson]` on grids: brackets on the mean, on u and on the CLT variance."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from certify.core import Floats, NotCertified, runtime
from certify.core.evidence import Interval, stored_domain
from certify.core.model import Chain, State
from certify.core.theorems.grid import solution as theorem
from certify.core.theorems.grid.poisson import GridPoisson
from certify.core.theorems.grid.regeneration import Forgetting
from certify.core.theorems.grid.solution import Solution, VarianceProof
from certify.core.theorems.poisson import Poisson, PoissonSection, continuity
from certify.questions import grids
from certify.questions.interface import Proposal
from certify.questions.listed import middle
from certify.questions.pictures import guarded, picture
from certify.questions.poisson import tuning
from certify.questions.poisson.result import PoissonResult
from certify.questions.task import Task
from certify.results import Plot, Value
from certify.results.labels import U
from certify.search.grid import means, regeneration
from certify.search.grid.means import Fit, Found, Setting
from certify.search.grid.mesh import interpolation
from certify.search.grid.moves import at_states, long_axes
from certify.search.refinement import GUIDE
from certify.simulation.frame import Frame

T = TypeVar("T")
Facts = list[tuple[str, str]]


def _optional(facts: Facts, what: str, share: float, work: Callable[[], T]) -> T | None:
    """The result of work that the mean does not need, or None and a fact that says why."""
    try:
        with runtime.share_of_time(share), runtime.share_of_stop(share):
            return work()
    except NotCertified as failure:
        facts.append((f"Why {what} no bracket", str(failure)))
        return None


def _aims(setting: Setting, question: Poisson, forgetting: Forgetting | None) -> means.Aims:
    """The error of u is about delta times the time to regenerate, or the steps that are followed.
    It should be small beside each difference asked for, and for the variance beside u's spread."""
    chain, at, times = setting.chain, setting.chain.columns(question.at), np.zeros(0)
    if forgetting:
        usual = at_states(chain, forgetting.time, setting.pilot.states).mean()
        times = np.append(at_states(chain, forgetting.time, at), usual)
        if pull := forgetting.contraction:
            times += tuning.FOLLOWED_DECAYS / -math.log(max(pull.rate, 1e-3))

    def aims(fit: Fit) -> tuple[float, float]:
        needed = grids.needed(fit, question.precision)
        if not len(times):
            return needed, needed * tuning.MEAN_WANTED
        index, weight = interpolation(fit.lattice.meshes[0].knots, at)
        u = (fit.values[0][index] * weight).sum(axis=0)
        gaps = np.abs(u[1:] - u[:1])
        gaps = np.maximum(gaps, tuning.LEAST_GAP * gaps.max(initial=0))
        gaps = np.append(gaps, fit.lattice.laws[0] @ np.abs(fit.values[0]))
        least = float((gaps / (times[-len(gaps) :] + times[0])).min())
        wanted = question.precision * least / tuning.ERROR_TIMES
        return needed, float(
            np.clip(wanted, needed * tuning.MOST_WANTED, needed * tuning.MEAN_WANTED)
        )

    return aims


def _variance(setting: Setting, u: Solution, precision: float) -> Found:
    reward, allowance = theorem.variance_terms(u)

    def aims(fit: Fit) -> tuple[float, float]:
        wanted = grids.needed(fit, precision)
        return max(wanted, grids.needed(fit, tuning.VARIANCE_PRECISION)), wanted

    runtime.current().progress("bracketing the variance")
    return means.prove(setting, reward, aims, allowance, 2 * u.degree)


def _value(bracket: Interval, at: State | None = None) -> Value:
    """The solution on the grid is the bracket's middle. It is usually far nearer than its ends."""
    return middle(bracket.lower, bracket.upper, at)


def _function(setting: Setting, question: Poisson, u: Solution) -> Callable[[Floats], Floats]:
    chain = setting.chain
    origin = chain.columns(question.at[:1]) if question.at else setting.pilot.centre[:, None]
    return lambda x: at_states(chain, u.near, x) - at_states(chain, u.near, origin)


def _plot(setting: Setting, u: Callable[[Floats], Floats]) -> Plot:
    chain = setting.chain
    usual = np.quantile(setting.pilot.states, tuning.PLOT_QUANTILES, axis=1).T
    seen = np.hstack([usual, setting.asked])
    ends = (chain.low, chain.high) if chain.bounded else (seen.min(axis=1), seen.max(axis=1))
    caption = "The solution of Poisson's equation on a grid, an estimate."
    return picture("solution", caption, U, Frame.of(chain.axes, *ends), {"u (estimate)": u})


def _on_grids(chain: Chain, question: Poisson, task: Task) -> tuple[Proposal, float, bool]:
    """The proposal, its delta, and whether trained witnesses need not be tried."""
    setting, facts = grids.setting(chain, question, task, [question.reward]), Facts()
    chain, reward, both = setting.chain, question.reward, "u and the CLT variance have"
    runtime.current().progress("bounding the time to regenerate")
    renewal = _optional(facts, both, tuning.GRID_SHARE, lambda: regeneration.prove(setting))
    forgetting = renewal[1] if renewal else None
    runtime.current().progress("bracketing the mean")
    with runtime.share_of_time(tuning.GRID_SHARE):
        found = means.prove(setting, reward, _aims(setting, question, forgetting))
    mean, u, second = found.mean, None, None
    facts.append(("Witness for the mean", grids.described(mean.proof.layout)))
    answer = PoissonResult(grade="estimate", mean=_value(mean.bracket), scale=found.size)
    if forgetting and (continuity(chain) or not forgetting.contraction):
        u = _optional(facts, both, 1.0, lambda: theorem.solution(mean, reward, forgetting, GUIDE))
    if known := u:
        values = theorem.differences(known, chain.columns(question.at)) if question.at else []
        function = _function(setting, question, known)
        answer = replace(
            answer,
            values=tuple(map(_value, values, question.at)),
            function=function,
            plots=guarded("solution", lambda: _plot(setting, function)),
        )
        second = _optional(
            facts,
            "the CLT variance has",
            1.0,
            lambda: _variance(setting, known, question.precision),
        )
    if second:
        facts.append(("Witness for the variance", grids.described(second.mean.proof.layout)))
        variance = _value(second.mean.bracket)
        answer = replace(
            answer, variance=replace(variance, estimate=max(second.mean.proof.centre, 0.0))
        )
    section = GridPoisson(
        grade="proved",
        domain=stored_domain(chain),
        reward=task.write(reward),
        at=list(map(list, question.at)),
        average=mean.proof,
        regeneration=renewal[0] if renewal and u else None,
        fluctuation=second and VarianceProof(mean=second.mean.proof, levels=second.levels),
    )
    size = max(abs(mean.proof.centre), found.size * (abs(mean.proof.centre) <= mean.delta))
    width = max(question.precision, tuning.WIDTH_IN_A_PLANE * (long_axes(chain) > 1))
    return Proposal(answer, section, facts), mean.delta, 2 * mean.delta <= width * size


def _well_estimated(answer: PoissonResult) -> bool:
    """Whether the brackets alone give every figure, to within a useful share of its size."""
    if answer.variance.estimate is None:
        return False
    size = max((abs(value.estimate or 0) for value in answer.values), default=0)
    pairs = [(answer.variance, answer.variance.estimate), *((v, size) for v in answer.values)]
    return all((value.error or 0) <= tuning.USEFUL_ERROR * own for value, own in pairs)


def _width(section: object) -> float:
    """Of the bracket that the residuals of a trained witness would give."""
    if not isinstance(section, PoissonSection) or any(
        p.proof.method == "sampling" for p in section.residuals
    ):
        return math.inf
    return sum(sum(item.proof.bounds) for item in section.residuals)


def solve(chain: Chain, question: Poisson, task: Task) -> Proposal | None:
    """Training gives the estimates that have no narrow bracket. If the mean's bracket is too wide,
    the trained witnesses are verified as well, and the narrower bracket is kept."""
    settings = task.settings
    asked_for = settings.learner != "auto" or settings.width or settings.depth
    if task.obstacle or asked_for or settings.grade == "statistical":
        return None
    try:
        with runtime.share_of_time(tuning.GRID_SHARE), runtime.share_of_stop(tuning.GRID_SHARE):
            own, delta, narrow = _on_grids(chain, question, task)
    except NotCertified:
        return None
    assert isinstance(own.answer, PoissonResult)
    if narrow and _well_estimated(own.answer):
        return own
    with runtime.clock.paused():
        from certify.questions.poisson import solve as training  # it loads torch

    if narrow:
        task.obstacle = NotCertified("the mean has a bracket already")
    try:
        trained = training.solve(chain, question, task)
    except NotCertified:
        values = own.answer.values or PoissonResult.blank(question).values
        return replace(own, answer=replace(own.answer, values=values))
    if _width(trained.section) * tuning.CLEAR_GAIN < 2 * delta:
        return trained
    return replace(own, answer=_merged(own.answer, trained.answer))


def _merged(own: PoissonResult, trained: object) -> PoissonResult:
    """Each figure's more accurate estimate."""
    assert isinstance(trained, PoissonResult)

    def better(a: Value, b: Value) -> Value:
        return a if a.error is not None and (b.error is None or a.error < b.error) else b

    return replace(
        own,
        mean=better(own.mean, trained.mean),
        variance=better(own.variance, trained.variance),
        values=tuple(map(better, own.values, trained.values)) or trained.values,
        function=own.function or trained.function,
        plots=own.plots or trained.plots,
        absorbing=trained.absorbing,
    )
