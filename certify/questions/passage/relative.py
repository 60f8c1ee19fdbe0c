"""The route for rare events, long waits and chains that may never stop: relative residuals."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from certify.case.opaque import Opaque
from certify.core import Floats, LimitReached, NotCertified, runtime
from certify.core.engines import Inequality, Scores
from certify.core.evidence import StoredWitness, stored_domain
from certify.core.graph import Node, apply
from certify.core.interval import Box
from certify.core.model import Chain, support_of
from certify.core.tape import Program
from certify.core.theorems import passage as theorems
from certify.core.theorems.relative import Confined, Ends, Evidence, Exit, Relative
from certify.core.theorems.stopping import Passage
from certify.learn.grid import Basis, graded_line, respaced
from certify.learn.trainer import reproducible
from certify.questions.interface import Proposal
from certify.questions.passage import escapes, tuning, units
from certify.questions.passage.collocation import Collocation, rows
from certify.questions.passage.plots import plots
from certify.questions.passage.problem import Problem, prepare
from certify.questions.passage.result import PassageResult
from certify.questions.passage.simulations import simulations
from certify.questions.task import Task
from certify.results import Estimate
from certify.search.cover import Goal, affordable
from certify.simulation.estimates import reported, supported, within


def _steps(problem: Problem, at: Floats) -> Floats:
    """A typical length of a step along each axis, from the state that moves least."""
    data = problem.transitions(at, (), tuning.PILOT_NODES)
    lengths = np.array([data.mean(row) for row in np.abs(data.y - data.x[:, data.row])])
    least = np.where(lengths > 0, lengths, np.inf).min(axis=1)
    return np.maximum(np.where(np.isfinite(least), least, 1.0), problem.chain.integer)


@dataclass
class _Region:
    """The box of the relative residuals. It grows until what lies beyond it hardly matters."""

    problem: Problem
    at: Floats
    steps: Floats
    known: Ends | None = None
    earlier: units.Fit | None = None  # a new grid is finer where its error was costly

    def __post_init__(self) -> None:
        running, region = self.problem.running_box, self.problem.question.region
        ends = np.where(np.isfinite(running), running, self.at[:, 0]).T
        seen = np.hstack([self.at, ends, np.array(region or ends)])
        self._core = Box(seen.min(axis=1), seen.max(axis=1))
        self._beyond = np.tile(tuning.FIRST_REACH * self.steps, (2, 1))

    @property
    def box(self) -> Box:
        running, whole = self.problem.running_box, self.problem.chain.integer
        low, high = self._core.low - self._beyond[0], self._core.high + self._beyond[1]
        low, high = np.where(whole, np.floor(low), low), np.where(whole, np.ceil(high), high)
        return Box(np.maximum(low, running.low), np.minimum(high, running.high))

    @property
    def confined(self) -> Confined:
        chain, question = self.problem.chain, self.problem.question
        return Confined(chain, question, theorems.clock(chain, question), self.box, self.known)

    def _gap(self, face: Exit) -> float:
        """The width of the bracket just beyond a face."""
        box = self.box
        box[1 - face.side][face.axis] = box[face.side][face.axis]
        low, high = Program([face.value], self.problem.chain.x).bounds(Box.column(*box))
        return float(high[0, 0] - low[0, 0])

    def _widen(self, k: int, factor: float) -> None:
        """Move an exit out until its bracket is narrower by the factor. If it does not narrow,
        twice the distance makes the exit rarer."""
        face = self.confined.exits[k]
        first, place = self._gap(face), (face.side, face.axis)
        start = self._beyond[place]
        while self._beyond[place] < tuning.FARTHEST * self.steps[face.axis]:
            self._beyond[place] *= tuning.REACH_GROWTH
            exits = self.confined.exits
            if len(exits) <= k or (gap := self._gap(exits[k])) * factor <= first:
                return
            if gap >= first and self._beyond[place] >= 2 * start:
                return

    def collocate(self, size: int, count: int, smooth: bool) -> Collocation:
        """The chain on a grid of about `size` states, on a box that is large enough."""
        integer, allowed = self.problem.chain.integer, self.problem.question.precision
        for _ in range(tuning.WIDENINGS):
            hats, confined = self._hats(size), self.confined
            bases = [hats, units.smooth_basis(hats, integer)][: 1 + smooth]
            found = Collocation(
                hats, rows(self.problem, confined, hats.states, bases, count), self.at
            )
            excess = [found.cost(gap) / (tuning.EXIT_SHARE * allowed) for gap in found.rows.gaps]
            if max(excess, default=0) <= 1 + smooth:
                return found
            for k in reversed(np.flatnonzero(np.array(excess) > 1).tolist()):
                self._widen(k, 2 * excess[k])
        raise NotCertified("paths leave every box that was tried, and little is known beyond it")

    def _line(self, i: int, low: float, high: float, count: int) -> Floats:
        integer, step = self.problem.chain.axes[i].integer, tuning.LAYER * self.steps[i]
        high = high if integer or high > low else low + step
        if self.earlier and (old := self.earlier.chain.hats.lines[i])[[0, -1]].tolist() == [
            low,
            high,
        ]:
            chain = self.earlier.chain
            costs = np.moveaxis(
                (chain.visits() * self.earlier.error).reshape(chain.hats.shape), i, 0
            )
            weights = costs.reshape(len(old), -1).sum(axis=1) ** tuning.RESPACING_POWER
            return respaced(old, weights, integer, count)
        stops = np.isfinite([end[i] for end in self.problem.running_box])
        anchors = dict(zip((low, high), np.where(stops, 1, tuning.EXIT_WEIGHT), strict=True))
        return graded_line(low, high, integer, anchors, step, count)

    def _hats(self, size: int) -> Basis:
        """Short integer axes take all their values, and the others share the rest of the grid."""
        box, integer = self.box, self.problem.chain.integer
        lengths, lines = np.where(integer, box.high - box.low, np.inf), {}
        for done, i in enumerate(np.argsort(lengths, kind="stable").tolist()):
            each = (size / math.prod(map(len, lines.values()))) ** (1 / (len(integer) - done))
            lines[i] = self._line(i, float(box.low[i]), float(box.high[i]), int(each) | 1)
        return Basis(tuple(lines[i] for i in sorted(lines)), (1,) * len(lines))


def _continuous_draws(problem: Problem) -> int | None:
    """How many continuous draws a partition must split, or None if that is not affordable."""
    chain = problem.chain
    if chain.speed is not None:
        return 0
    terms = (*chain.f, problem.question.reward)
    scores = Scores(Inequality(support_of(chain), terms, (), ()), sampled=False)
    return sum(not noise.law.discrete for noise in scores.noise) if affordable(scores) else None


def _is_hard(pilot: Collocation) -> bool:
    """Whether a residual that is the same everywhere, or paths, would be too costly."""
    work = pilot.starts @ pilot.steps * np.abs(pilot.u).max() / pilot.sizes
    return bool(work.max() > tuning.HARD_WORK)


def _fitted(region: _Region, draws: int) -> units.Fit:
    """On finer grids, until the fit's own residual leaves room for the enclosures."""
    problem, real = region.problem, int((~region.problem.chain.integer).sum())
    d = len(problem.chain.axes)
    sizes = tuning.GRIDS[real, min(d, 2)]
    count = tuning.GRID_NODES[min(d, 2)][min(draws, 2)]
    for size in sizes:
        runtime.current().progress("training")
        chain = region.collocate(size, count, smooth=True)
        region.earlier = found = units.fit(problem, region.confined, chain, count)
        error = chain.cost(found.error) - chain.cost(chain.rows.gaps.sum(axis=0))
        if error < tuning.FIT_SHARE * chain.cost(found.wanted) or runtime.current().expired:
            break
    return found


def _answer(problem: Problem, found: units.Fit) -> PassageResult:
    at, u = problem.chain.columns(problem.question.at), problem.solution(found)
    errors, live = np.zeros(at.shape[1]), problem.running(at)
    errors[live] = found.chain.starts @ found.chain.total(found.error)
    least, most = theorems.plain_range(problem.chain, problem.question)
    scale = float(found.chain.sizes.max())
    values = [
        reported(within(supported(Estimate(*pair), scale), least, most), state)
        for *pair, state in zip(u(at).tolist(), errors.tolist(), problem.question.at, strict=True)
    ]
    grid = " x ".join(str(len(line)) for line in found.chain.hats.lines)
    facts = (("Training", f"by quadrature on a grid of {grid} states, with relative residuals"),)
    return PassageResult(
        grade="estimate", values=tuple(values), scale=scale, function=u, facts=facts
    )


def _prove(region: _Region, found: units.Fit) -> tuple[Relative, Node, list[tuple[str, str]]]:
    """The record, the bracket that it should give, and facts for the report."""
    problem, confined, task = region.problem, region.confined, region.problem.task
    v, unit, w = units.witnesses(found, problem.chain.integer)
    size = task.attempt(
        confined.size_inequality(), [Goal(1e100, 1e100)], tuning.ESCAPE_EFFORT, False
    )
    with runtime.share_of_time(tuning.RELATIVE_DRIFT_SHARE):
        goal = Goal(-tuning.RELATIVE_DRIFT, tuning.RELATIVE_DRIFT_SLACK, hopeless=0.0)
        drift = task.attempt(
            confined.lyapunov_inequality(w, unit),
            [goal, replace(goal, aim=0.0)],
            tuning.RELATIVE_DRIFT_EFFORT,
            False,
        )
    if not ((e := -drift.bounds[0]) > 0 and drift.bounds[1] <= 0):
        raise drift.failure("no Lyapunov function was verified on the box", problem.chain)
    chain = problem.chain
    reach = Program([w.at(chain.axes, chain.x)], chain.x).bounds(Box.point(region.at)).high[0]
    share = (reach / _sizes(found)).max() / e
    aim = tuning.SIDE_SHARE * problem.question.precision / share
    with runtime.share_of_time(tuning.RESIDUAL_SHARE):
        goals = [Goal(aim, tuning.RELATIVE_SLACK * max(aim, 1))] * 2
        residual = task.attempt(
            confined.residual_inequality(v, unit), goals, tuning.RELATIVE_EFFORT, False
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
    return np.asarray(np.maximum(np.abs(found(found.chain.at)), tuning.CANCELLATION * coarse))


def _solve(chain: Chain, question: Passage, task: Task) -> Proposal | None:
    problem = Problem(chain, question, task)
    at = chain.columns(question.at)
    at = at[:, problem.running(at)]
    if not at.size or (draws := _continuous_draws(problem)) is None:
        return None
    if not (problem.enclosed or theorems.plain_ends(chain, question)):
        return None
    steps, pilot = _steps(problem, at), tuning.PILOT_GRID[min(len(at), 2)]
    if problem.enclosed:
        rough = _Region(problem, at, steps).collocate(pilot, tuning.PILOT_NODES, smooth=False)
        if task.obstacle or not _is_hard(rough):
            return None
    problem = prepare(chain, question, task)
    chain, found = problem.chain, [] if problem.enclosed else escapes.search(problem, steps)
    if task.obstacle and not found:
        return None
    known = theorems.plain_ends(chain, question, [item.chance(chain.x) for item in found])
    region = _Region(problem, at, steps, known)
    shown = replace(question, region=tuple(zip(*np.array(region.box).tolist(), strict=True)))
    if not problem.enclosed:
        region.collocate(pilot, tuning.PILOT_NODES, smooth=False)
    solution = _fitted(region, draws)
    answer = _answer(problem, solution)
    figures = plots(Problem(chain, shown, task), answer.function)
    try:
        if task.obstacle:
            raise task.obstacle
        record, closing, facts = _prove(region, solution)
    except NotCertified as failure:
        return Proposal(replace(answer, plots=figures(None)).failing(failure)) if found else None
    narrowing = []
    with suppress(LimitReached):
        narrowing = [] if found else simulations(problem, closing, answer.values)
    section = theorems.PassageSection(
        grade="statistical",
        domain=stored_domain(chain),
        until=task.write(question.until),
        reward=task.write(question.reward),
        final=task.write(question.final),
        discount=task.write(question.discount),
        at=[list(map(float, state)) for state in question.at],
        lyapunov=None,
        residuals=[],
        escapes=found,
        relative=record,
        simulations=narrowing,
    )
    return Proposal(answer, section, facts, lambda derived: figures(derived.bracket))


@reproducible()
def solve(chain: Chain, question: Passage, task: Task) -> Proposal | None:
    """None if the problem is easy or out of this route's reach, which leaves it to the next."""
    settings, d = task.settings, len(chain.axes)
    if isinstance(chain, Opaque) or d > (tuning.MOST_INTEGER_AXES if chain.integer.all() else 2):
        return None
    if settings.grade == "statistical" or settings.learner == "network":
        return None
    with suppress(NotCertified), runtime.share_of_time(tuning.ROUTE_SHARE):
        return _solve(chain, question, task)
    return None
