"""The route for rare events, long waits and chains that may never stop: relative residuals."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from certify.core import Floats, LimitReached, NotCertified, runtime
from certify.core.evidence import StoredWitness
from certify.core.graph import ZERO, Node, apply, choose
from certify.core.interval import Box
from certify.core.model import Chain
from certify.core.tape import Program
from certify.core.theorems import passage as theorems
from certify.core.theorems.relative import Ends, Evidence, Relative
from certify.core.theorems.stopping import Passage
from certify.learn.trainer import reproducible
from certify.questions.interface import Proposal
from certify.questions.passage.plots import plots
from certify.questions.passage.problem import Problem, prepare
from certify.questions.passage.relative import escapes, tuning, units
from certify.questions.passage.relative.collocation import Collocation
from certify.questions.passage.relative.region import Region, step_lengths
from certify.questions.passage.relative.route import draws_if_suited
from certify.questions.passage.result import PassageResult
from certify.questions.passage.simulations import simulations
from certify.questions.passage.tuning import RESIDUAL_SHARE
from certify.questions.task import Task
from certify.results import Estimate
from certify.search.cover import Goal
from certify.simulation.estimates import reported, supported, within
from certify.simulation.frame import Frame
from certify.simulation.tuning import RESOLUTION


def _rarity(chain: Collocation) -> Floats:
    """The largest value of u, over each one that is asked for."""
    return np.asarray(np.abs(chain.u).max() / chain.sizes)


def _is_hard(pilot: Collocation, costly: bool) -> bool:
    """Whether a residual that is the same everywhere, or paths, would be too costly."""
    work = pilot.starts @ pilot.steps * _rarity(pilot)
    return bool(work.max() > (tuning.COSTLY_WORK if costly else tuning.HARD_WORK))


def _fitted(region: Region, draws: int, costly: bool) -> units.Fit:
    """On finer grids, until the fit's own residual leaves room for the enclosures."""
    problem, real = region.problem, int((~region.problem.chain.integer).sum())
    d = len(problem.chain.axes)
    size, most = tuning.GRIDS[real, min(d, 2)]
    if costly:
        size = most = tuning.COSTLY_GRID
    count = tuning.GRID_NODES[min(d, 2)][min(draws, 2)]
    while True:
        runtime.current().progress("training")
        chain = region.collocate(size, count, smooth=True)
        region.earlier = found = units.fit(problem, region.confined, chain, count, region.earlier)
        error = chain.cost(found.error) - chain.cost(chain.rows.gaps.sum(axis=0))
        excess = error / (tuning.FIT_SHARE * chain.cost(found.wanted))
        last = size * tuning.GRID_GROWTH > most or len(chain.u) < size / tuning.GRID_GROWTH
        if last or not excess > 1 or runtime.current().expired:
            return found
        size = int(min(size * max(excess, tuning.GRID_GROWTH), most))


def _gives_way(found: units.Fit) -> bool:
    """On a line a poor fit means that u jumps, which tables follow better unless u is small."""
    poor = found.chain.cost(found.error) > tuning.POOR_FIT
    return poor and len(found.chain.at) == 1 and bool(_rarity(found.chain).max() < tuning.HARD_WORK)


def _answer(problem: Problem, found: units.Fit) -> PassageResult:
    at, u = problem.chain.columns(problem.question.at), problem.solution(found.values)
    (errors, sizes), live = np.zeros((2, at.shape[1])), problem.running(at)
    errors[live], sizes[live] = (
        found.chain.starts @ found.chain.total(found.error),
        found.chain.sizes,
    )
    errors += RESOLUTION * sizes
    least, most = theorems.plain_range(problem.chain, problem.question)
    findings = map(supported, map(Estimate, u(at).tolist(), errors.tolist()), sizes.tolist())
    values = map(reported, (within(f, least, most) for f in findings), problem.question.at)
    grid = " x ".join(str(len(line)) for line in found.chain.hats.lines)
    facts = (("Training", f"by quadrature on a grid of {grid} states, with relative residuals"),)
    return PassageResult(
        grade="estimate", values=tuple(values), scale=float(sizes.max()), function=u, facts=facts
    )


def _plotted(region: Region, shown: Box) -> Problem:
    """The problem for the figures. Its paths end as they leave the box, or they might not."""
    chain, question = region.problem.chain, region.problem.question
    until = question.until
    for face in region.confined.exits:
        until = apply("max", until, face.beyond(chain.x))
    final = choose(question.until, question.final, ZERO)
    plotted = Problem(chain, replace(question, until=until, final=final), region.problem.task)
    plotted.frame = Frame.of(chain.axes, *shown)
    return plotted


def _prove(region: Region, found: units.Fit) -> tuple[Relative, Node, list[tuple[str, str]]]:
    """The record, the bracket that it should give, and facts for the report."""
    problem, confined, task = region.problem, region.confined, region.problem.task
    v, unit, w = units.witnesses(found, problem.chain.integer)
    size = task.attempt(
        confined.size_inequality(), [Goal(1e100, 1e100)], tuning.ESCAPE_EFFORT, False
    )
    with runtime.share_of_time(tuning.RELATIVE_DRIFT_SHARE):
        goal = Goal(-tuning.RELATIVE_DRIFT, tuning.RELATIVE_DRIFT_SLACK, hopeless=0.0)
        inequality = confined.lyapunov_inequality(w, unit)
        goals = [goal, replace(goal, aim=0.0)][: len(inequality.scores)]
        drift = task.attempt(inequality, goals, tuning.RELATIVE_DRIFT_EFFORT, False)
    if not ((e := -drift.bounds[0]) > 0 and drift.bounds[-1] <= 0):
        raise drift.failure("no Lyapunov function was verified on the box", problem.chain)
    chain = problem.chain
    reach = Program([w.at(chain.axes, chain.x)], chain.x).bounds(Box.point(region.at)).high[0]
    share = (reach / _sizes(found)).max() / e
    aim = tuning.SIDE_SHARE * problem.question.precision / share
    with runtime.share_of_time(RESIDUAL_SHARE):
        goals = [Goal(aim, tuning.RELATIVE_SLACK * max(aim, 1))] * 2
        residual = task.attempt(
            confined.residual_inequality(v, unit),
            goals,
            tuning.RELATIVE_EFFORT[min(len(chain.axes), 2)],
            False,
        )
    record = Relative(
        low=region.box.low.tolist(),
        high=region.box.high.tolist(),
        unit=StoredWitness.of(unit),
        size=size.proof(),
        lyapunov=Evidence.of(w, drift.proof()),
        residual=Evidence.of(v, residual.proof()),
    )
    facts = [
        ("Lyapunov function on the box", f"{w.describe()}; {drift.describe()}"),
        ("Witness for the relative residuals", f"{v.describe()}; {residual.describe()}"),
    ]
    return record, apply("hull", *confined.ends(v, w, e, residual.bounds)), facts


def _sizes(found: units.Fit) -> Floats:
    """The sizes of u at the states asked for, which the smooth fit knows best."""
    coarse = found.chain.sizes
    return np.asarray(
        np.maximum(np.abs(found.values(found.chain.at)), tuning.CANCELLATION * coarse)
    )


class Narrowed(NamedTuple):
    answer: PassageResult
    record: Relative
    closing: Node
    facts: list[tuple[str, str]]


def narrowed(problem: Problem, known: Ends) -> Narrowed | None:
    """For a long wait on an unbounded set, where `known` is the bracket from a Lyapunov function.
    None if the problem is easy or out of reach."""
    chain, question = problem.chain, problem.question
    at = chain.columns(question.at)
    at = at[:, problem.running(at)]
    with suppress(NotCertified), runtime.share_of_time(tuning.ROUTE_SHARE):
        draws = draws_if_suited(False, chain, question, problem.task)
        if draws is None or not at.size:
            return None
        region = Region(problem, at, step_lengths(problem, at), known)
        pilot = tuning.PILOT_GRID[min(len(at), 2)]
        if _is_hard(region.collocate(pilot, tuning.PILOT_NODES, smooth=False), False):
            solution = _fitted(region, draws, False)
            return Narrowed(_answer(problem, solution), *_prove(region, solution))
    return None


@reproducible()
def solve(chain: Chain, question: Passage, task: Task, draws: int, costly: bool) -> Proposal | None:
    """None if the problem is easy or out of reach. A partition splits `draws` continuous draws."""
    problem = Problem(chain, question, task)
    at = chain.columns(question.at)
    at = at[:, problem.running(at)]
    if not at.size:
        return None
    if not (problem.enclosed or theorems.plain_ends(chain, question)):
        return None
    steps, pilot = step_lengths(problem, at), tuning.PILOT_GRID[min(len(at), 2)]
    if problem.enclosed:
        rough = Region(problem, at, steps).collocate(pilot, tuning.PILOT_NODES, smooth=False)
        if task.obstacle or not _is_hard(rough, costly):
            return None
    problem = prepare(chain, question, task)
    chain, found = problem.chain, [] if problem.enclosed else escapes.search(problem, steps)
    if task.obstacle and not found:
        return None
    known = theorems.plain_ends(chain, question, [item.chance(chain.x) for item in found])
    region = Region(problem, at, steps, known)
    shown = region.box
    if not problem.enclosed:
        region.collocate(pilot, tuning.PILOT_NODES, smooth=False)
    solution = _fitted(region, draws, costly)
    if problem.enclosed and _gives_way(solution):
        return None
    answer = _answer(problem, solution)
    figures = plots(_plotted(region, shown), answer.function)
    try:
        if task.obstacle:
            raise task.obstacle
        record, closing, facts = _prove(region, solution)
    except NotCertified as failure:
        return Proposal(replace(answer, plots=figures(None)).failing(failure)) if found else None
    narrowing = []
    with suppress(LimitReached):
        narrowing = [] if found else simulations(problem, closing, answer.values)
    section = theorems.PassageSection.of(
        chain,
        question,
        task.write,
        grade="statistical",
        lyapunov=None,
        residuals=[],
        escapes=found,
        relative=record,
        simulations=narrowing,
    )
    return Proposal(answer, section, facts, lambda derived: figures(derived.bracket))
