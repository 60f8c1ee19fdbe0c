"""The route of paths: from a passage problem to the evidence for brackets at single states."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from certify.case.opaque import Opaque
from certify.core import NotCertified, runtime
from certify.core.certificate.checker import LEAST_CONFIDENCE
from certify.core.model import Chain
from certify.core.theorems.passage import prove_premises
from certify.core.theorems.paths.envelope import Earnings
from certify.core.theorems.paths.passage import SimulatedPassage, terms_of
from certify.core.theorems.paths.waits import Wait
from certify.core.theorems.stopping import Passage
from certify.questions.interface import Proposal
from certify.questions.outlook import too_many_dimensions
from certify.questions.passage.paths import tuning, value, waits
from certify.questions.passage.paths.choice import choose
from certify.questions.passage.paths.pilot import Pilot
from certify.questions.passage.paths.plans import Forecast, Planner, aim
from certify.questions.passage.paths.result import PathsResult
from certify.questions.passage.plots import plots
from certify.questions.pictures import Function
from certify.questions.task import Task
from certify.results import Estimate
from certify.search.domains import closed_domain
from certify.simulation.estimates import Finding, refutes, reported, supported
from certify.simulation.frame import LARGEST_WITNESS
from certify.simulation.samples import sample_mean


def _suits(chain: Chain, question: Passage, task: Task) -> bool:
    """Cells are left whatever they may prove as tightly as asked, and whatever is asked of them."""
    settings = task.settings
    if isinstance(chain, Opaque) or not question.at:
        return False
    if settings.estimate or settings.grade == "proved":
        return False
    if len(chain.axes) > LARGEST_WITNESS:
        return True
    cheap_cells = len(chain.axes) == 1 or chain.integer.all() or not chain.noise
    return not cheap_cells and settings.learner == "auto" and question.precision < tuning.LOOSEST


def _planner(
    pilot: Pilot, earnings: Earnings, task: Task
) -> tuple[Planner, waits.Planned[Wait] | None]:
    chain, question, settings = pilot.chain, pilot.question, task.settings
    payoffs = [sample.payoffs for sample in pilot.samples.values()]
    reach = tuning.USUAL_REACH * max(float(np.abs(y).mean()) for y in payoffs) + 1e-100
    region = pilot.region(tuning.CUT_SHARE * min(aim(pilot, y) for y in payoffs) / reach)
    stops = any(not pilot.running(sample.ends).all() for sample in pilot.samples.values())
    wait = None
    try:
        wait = waits.plan(pilot, region, task) if stops and not earnings.timeless else None
    except NotCertified:
        if earnings.patience == math.inf:
            raise
    terms = terms_of(chain, question, earnings.closing(wait and wait.time), earnings.running)
    statements = 2 * len(payoffs) + 1
    logarithm = math.log(2 * statements / (1 - max(settings.confidence, LEAST_CONFIDENCE)))
    affordable = runtime.current().seconds_left * tuning.COST_A_SECOND
    budget = min(tuning.BUDGET * settings.effort, affordable) / len(payoffs)
    planner = Planner(pilot, terms, region, logarithm, budget)
    planner.shadow_if_needed()
    return planner, wait


def _estimates(pilot: Pilot, forecasts: dict[int, Forecast], u: Function) -> PathsResult:
    values = u(pilot.chain.columns(pilot.question.at)).tolist()
    found: list[Finding] = [Estimate(known, 0.0) for known in values]
    sizes = {k: float(np.abs(sample.payoffs).mean()) for k, sample in pilot.samples.items()}
    for k, forecast in forecasts.items():
        found[k] = supported(sample_mean(forecast.payoffs), sizes[k])
    wrong = any(refutes(found[k], values[k], sizes[k]) for k in forecasts)
    return PathsResult(
        grade="estimate",
        values=tuple(map(reported, found, pilot.question.at)),
        scale=max(sizes.values()),
        function=None if wrong else u,
    )


def _propose(chain: Chain, question: Passage, task: Task) -> Proposal | None:
    chain = closed_domain(chain, lambda candidate: prove_premises(candidate, question))
    earnings, progress = Earnings(chain, question), runtime.current().progress
    pilot = Pilot(chain, question, task.rng)
    if not pilot.starts:
        return None
    progress("planning paths")
    planner, wait = _planner(pilot, earnings, task)
    progress("training a control variate")
    v = value.learn(pilot, task.settings.width)
    choice = choose(planner, v)
    chosen, facts = choice.forecasts, [("Control variate", choice.words)]
    loose = max(f.width(f.count(planner.budget)) / f.aim for f in chosen.values())
    if pilot.beside_cells and loose * question.precision > tuning.LOOSEST:
        return None
    write = task.write
    section = SimulatedPassage.of(
        chain,
        question,
        write,
        grade="statistical",
        wait=wait and wait.wait,
        control=choice.candidate.stored(write) if choice.candidate else None,
        shadowing=planner.shadowing,
        region=np.column_stack(planner.region).tolist(),
        negligible=planner.negligible,
        tests=[forecast.test(k, planner.budget) for k, forecast in chosen.items()],
    )
    facts += [("Time to stop from every state", wait.words)] if wait else []
    facts += [
        (
            f"Paths from {chain.place(question.at[k])}",
            f"N = {f.count(planner.budget):,} planned, in intervals",
        )
        for k, f in chosen.items()
    ]
    answer = _estimates(pilot, chosen, pilot.solution(v))
    figures = plots(pilot, answer.function)
    answer = replace(answer, plots=figures(None), removed=choice.removed)
    return Proposal(answer, section, facts, lambda derived: figures(derived.bracket))


def solve(chain: Chain, question: Passage, task: Task) -> Proposal | None:
    """A question that paths cannot answer is left to cells, or else gets an estimate."""
    if not _suits(chain, question, task):
        return None
    try:
        with runtime.share_of_stop(tuning.PLANNING_SHARE):
            return _propose(chain, question, task)
    except NotCertified as failure:
        if (limit := too_many_dimensions(chain)) is None:
            return None
        task.obstacle = NotCertified(f"{failure}. Nor can cells serve: {limit}", failure.advice)
    with runtime.clock.paused():
        from certify.questions.passage.solve import solve as learned  # this loads torch

    return replace(learned(chain, question, task), final=True)
