"""The mean, the CLT variance and u, each checked against simulation and given with its error."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat

import numpy as np

from certify.case.opaque import Opaque
from certify.core import Floats, runtime
from certify.core.graph import Node, mask
from certify.core.model import End, enclosure, finite_ends, support_of, unreached
from certify.questions.pictures import Function
from certify.questions.poisson import tuning
from certify.questions.poisson.problem import Problem
from certify.questions.poisson.result import PoissonResult
from certify.questions.tuning import LONGEST_EFFECT
from certify.results import Estimate
from certify.simulation import averages
from certify.simulation.averages import LongRun
from certify.simulation.ends import beside, moved_inside
from certify.simulation.estimates import (
    MAY_BE_INFINITE,
    Doubt,
    Finding,
    checked,
    measured,
    refitted,
    refutes,
    reported,
    settled,
    supported,
    within,
)
from certify.simulation.frame import LARGEST_WITNESS
from certify.simulation.rare import RareDraws
from certify.simulation.stepper import Stepper, absorbing_ends, first_states
from certify.simulation.ties import rounding_decides
from certify.simulation.tuning import BATCH_PATHS

_ONE_CLASS = "If the chain has several closed classes, restrict `[state]` to one of them."
_LOGARITHM = (
    "If the chain never gets to that end from the other states, write it in the logarithm of the "
    "distance from the end."
)


@dataclass(frozen=True)
class Solved:
    """A learned solution. `residual` is relative to `spread`, the reward's standard deviation."""

    u: Function
    mean: float
    variance: float
    residual: float = 0.0
    spread: float = 0.0


@dataclass(frozen=True)
class _Simulation:
    """In continuous time, `mean` is taken off the reward wherever paths are compared."""

    problem: Problem
    mean: float

    @cached_property
    def stepper(self) -> Stepper:
        return Stepper(self.problem.chain, [self.problem.gain(self.mean)])

    @property
    def budget(self) -> float:
        return tuning.BUDGET * self.problem.task.settings.effort

    @cached_property
    def origin(self) -> Floats:
        return first_states(self.problem.chain, self.problem.question, 1, self.problem.task.rng)

    def _range(self, term: Node) -> tuple[float, float]:
        chain = self.problem.chain
        if term.uses & ~mask(chain.x + chain.z):
            return -np.inf, np.inf
        low, high = enclosure([term], support_of(chain))
        return float(low[0]), float(high[0])

    @cached_property
    def reward_range(self) -> tuple[float, float]:
        return self._range(self.problem.question.reward)

    def _effect(self, x: Floats, forced: Floats, usual: Floats) -> Floats:
        y, (first,) = self.stepper(np.hstack([x, x]), np.hstack([forced, usual]))
        steps = min(self.problem.pilot.steps, LONGEST_EFFECT)
        blocks = self.stepper.blocks(y, steps, self.problem.task.rng, copies=2)
        gains = np.vstack([first, *(rewards for _, (rewards,) in blocks)])
        gaps = np.subtract(*np.split(gains, 2, axis=1))
        if not np.isfinite(self._range(self.problem.gain(self.mean))).all():
            return np.asarray(gaps.sum(axis=0))
        return np.stack([gaps.sum(axis=0), gaps[steps // 2 :].sum(axis=0)])

    @cached_property
    def rare(self) -> RareDraws:
        problem = self.problem
        return RareDraws.force(problem.chain, problem.pilot.states, self._effect, problem.task.rng)

    def widened(self, finding: Finding, order: int, run: LongRun) -> Finding:
        found = self.rare.widen(finding, order, run.steps * BATCH_PATHS, 1 / run.wait)
        if isinstance(found, Doubt) and order == 1 and np.isfinite(self.reward_range).all():
            return replace(found, reason=found.reason.replace(MAY_BE_INFINITE, ""))
        return found

    def long_run(self, learned: list[Estimate | None], scales: list[float]) -> LongRun:
        """The first run that leaves the mean and the variance accurate enough."""
        rng, bounded = self.problem.task.rng, bool(np.isfinite(self.reward_range).all())
        x = self.problem.pilot.pick(BATCH_PATHS, rng)
        chain, reward = self.problem.chain, self.problem.question.reward
        stepper = Stepper(chain, [reward] if chain.speed is None else [reward, self.problem.wait])
        for run in averages.long_runs(stepper, x, self.budget, bounded, rng):
            if all(map(settled, (run.mean, run.variance), learned, tuning.AIMS, scales)):
                break
        return run

    def differences(self, x: Floats, paths: int, run: LongRun) -> tuple[list[Finding], int]:
        states, rng = np.hstack([self.origin, x]), self.problem.task.rng
        chain, budget = self.problem.chain, self.budget * tuning.DIFFERENCE_SHARE
        found, steps = averages.differences(self.stepper, states, paths, run.memory, budget, rng)
        if chain.speed is not None and chain.speed.uses and isinstance(run.mean, Estimate):
            # The error of the mean counts for the time by which one path is ahead of the other.
            timer = Stepper(chain, [self.problem.wait])
            leads, _ = averages.differences(
                timer, states, tuning.FEW_PATHS, run.memory, budget, rng
            )
            found = [
                Estimate(own.value, own.error + run.mean.error * abs(lead.value))
                if isinstance(own, Estimate) and isinstance(lead, Estimate)
                else own
                for own, lead in zip(found, leads, strict=True)
            ]
        return found[1:], steps

    def _starts(self) -> tuple[Floats, list[End]]:
        """States across the frame, and the absorbing ends. There are states on each of those and
        just beside it, since an end may attract only the states that are near."""
        chain, frame, rng = self.problem.chain, self.problem.frame, self.problem.task.rng
        inner = frame.states(rng.random((frame.d, tuning.STARTS)))
        x = np.hstack([inner, frame.states(np.tile([0.0, 1.0], (frame.d, 1)))])
        x, ends = moved_inside(chain, [self.problem.question.reward], x), list[End]()
        for end in finite_ends(chain) if frame.d <= LARGEST_WITNESS else []:
            on = inner.copy()
            on[end.axis] = end.value
            on = moved_inside(chain, [self.problem.question.reward], on)
            if end in absorbing_ends(chain, on):
                x, ends = np.hstack([x, on[:, :1]]), [*ends, end]
        if ends:
            x = np.unique(np.hstack([x, beside(frame, x, ends)]), axis=1)
        return x, ends

    def depends_on_start(self, run: LongRun) -> tuple[Doubt | None, list[End]]:
        """The doubt that other starts cast on the mean, and the ends that it leaves out: those
        where the chain stays and earns at another rate, and which it is proved never to reach."""
        chain, at, (x, absorbing) = self.problem.chain, self.problem.question.at, self._starts()
        found, steps = self.differences(x, tuning.FEW_PATHS, run)
        x = x[:, [isinstance(own, Doubt) for own in found]]
        if not x.size:
            return None, []
        free = [end for end in absorbing if all(state[end.axis] != end.value for state in at)]
        apart = [] if isinstance(chain, Opaque) else unreached(chain, free)
        others = [state for state in x.T if all(state[end.axis] != end.value for end in apart)]
        if not others:
            return None, [end for end in apart if end.value in x[end.axis]]
        on_ends = all(any(state[end.axis] == end.value for end in absorbing) for state in others)
        doubt = Doubt(
            f"it may depend on the start, or be infinite: after {steps:,} simulated steps, "
            f"paths from {chain.place(others[0])} still earn at another rate",
            _LOGARITHM if on_ends else _ONE_CLASS,
        )
        return doubt, []

    def solution(self, at: Floats, learned: list[Estimate | None], run: LongRun) -> list[Finding]:
        """u at some states: from few paths if those confirm the learned values, else from many."""
        if isinstance(run.mean, Doubt):
            return [run.mean] * len(learned)
        found, steps = self.differences(at, tuning.FEW_PATHS, run)
        cost = self.stepper.cost * steps * (1 + len(learned))
        paths = self.budget * tuning.PLANNED_SHARE / cost
        confirmed = all(map(settled, found, learned, repeat(tuning.AIMS[0])))
        if confirmed or paths < 2 * tuning.FEW_PATHS:
            return found
        return self.differences(at, int(min(paths, tuning.MANY_PATHS)), run)[0]


def estimates(
    problem: Problem, first: Solved, second: Solved | None, as_learned: bool = False
) -> PoissonResult:
    """`second` is another fit, which measures the first's error. Without it the values come from
    simulation or, with `as_learned`, are the first's own with their distance from simulation."""
    runtime.current().progress("checking the estimates by simulation")
    chain, question, simulation = problem.chain, problem.question, _Simulation(problem, first.mean)
    at = chain.columns(question.at[1:])
    values = [first.mean, first.variance, *first.u(at).tolist()]
    size = float(np.abs(values[2:]).max(initial=0))
    wait = float(np.mean(1 / problem.speed(problem.pilot.states)))
    scales = [first.spread, tuning.NO_VARIANCE * first.spread**2 * wait, *[size] * at.shape[1]]
    learned: list[Estimate | None] = [None] * len(values)
    if second is not None:
        others = [second.mean, second.variance, *second.u(at).tolist()]
        learned = list(map(refitted, values, others, [first.residual] * len(values), scales))
    run = simulation.long_run(learned, [first.spread / 10, scales[1]])
    if chain.speed is not None and isinstance(run.mean, Estimate):
        simulation = _Simulation(problem, run.mean.value)
    tie = rounding_decides(chain, [question.reward], simulation.origin, problem.task.rng)
    doubt, apart = tie, list[End]()
    if not tie and isinstance(run.mean, Estimate):
        doubt, apart = simulation.depends_on_start(run)
    if doubt:
        run = replace(run, mean=doubt, variance=doubt)
    simulated = [run.mean, run.variance, *simulation.solution(at, learned[2:], run)]
    found: list[Finding] = []
    for k, scale in enumerate(scales):
        own = checked(learned[k], simulated[k], chain.bounded and not tie, scale)
        own = measured(values[k], simulated[k]) if as_learned else own
        # Simulation can miss rare draws. Training on a bounded domain does not.
        if k < 2 and not (chain.bounded and own is learned[k]):
            own = simulation.widened(own, k + 1, run)
        found.append(supported(own, scale))
    mean = within(found[0], *simulation.reward_range)
    if isinstance(mean, Doubt):
        found = [mean] * len(found)
    # The equation has no solution on an end that is left out, and the fit was made there too.
    wrong = bool(apart) or any(map(refutes, simulated[2:], values[2:], scales[2:]))
    u = [found[0] if isinstance(mean, Doubt) else Estimate(0.0, 0.0), *found[2:]]
    return PoissonResult(
        grade="none" if isinstance(mean, Doubt) else "estimate",
        reason=f"the mean has no estimate: {mean.reason}" if isinstance(mean, Doubt) else None,
        advice=mean.advice if isinstance(mean, Doubt) else None,
        values=tuple(map(reported, u, question.at)),
        function=None if wrong or isinstance(mean, Doubt) else first.u,
        absorbing=tuple(end.text(chain) for end in apart),
        mean=reported(mean),
        variance=reported(within(found[1], 0.0, np.inf)),
    )
