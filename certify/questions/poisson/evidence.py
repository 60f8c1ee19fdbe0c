"""The evidence for a bracket on the mean: residual bounds, and Foster's drift."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from certify.case.opaque import Opaque
from certify.core import Floats, NotCertified, runtime
from certify.core.engines.cells.thresholds import integrate_out
from certify.core.evidence import Drift, StoredWitness, stored_domain
from certify.core.graph import ONE, ZERO, Table, mask
from certify.core.model import Chain, support_of
from certify.core.model.sampler import SamplerChain
from certify.core.theorems import poisson as theorems
from certify.core.witnesses import TableWitness
from certify.learn.family import Family, Model
from certify.learn.linear import Equation
from certify.learn.tuning import COSTLY_DIMENSION
from certify.questions import sides
from certify.questions.poisson import tuning
from certify.questions.poisson.problem import Problem
from certify.questions.tuning import ONE_SIDED_WEIGHT
from certify.results.answers import Skipped
from certify.search.cover import Goal
from certify.simulation.frame import grid

Gathered = tuple[theorems.PoissonSection, list[tuple[str, str]], float]

_BOUND_THE_COUNTS = (
    "Give each count a finite `range`, well above its usual values, and {}. The states can then be "
    "listed, and the answer is `proved` for that bounded chain."
)
_GUARD_THE_RATES = "guard each rate that raises it, as in `rate * (n < 100)`"
_GUARD_THE_STEP = "keep the step inside it, as in `min(n + 1, 100)`"


def _equation(problem: Problem, family: Family) -> tuple[Equation, float]:
    """The equation for one-sided witnesses, and the weight of a residual on its harmless side. That
    can be slight if the data hold every state of the box, since no excess then hides between them.
    On a line or a plane the usual states are dense enough."""
    frame = problem.frame
    low, high = frame.snap(np.array([frame.low - tuning.RIM, frame.high + tuning.RIM]).T).T
    few = problem.chain.integer.all() and np.prod(high - low + 1) <= tuning.MOST_TRAINED
    if frame.d < COSTLY_DIMENSION or not few:
        return problem.equation(family, beyond=True), ONE_SIDED_WEIGHT
    every = grid([np.arange(a, b + 1) for a, b in zip(low, high, strict=True)])
    return problem.equation(family, beyond=True, also=every), tuning.COMPLETE_WEIGHT


def _foster_functions(
    problem: Problem,
    equation: Equation,
    family: Family,
    size: float,
    jumps: Floats,
    upper: sides.Proven,
) -> Iterator[TableWitness]:
    """If reward + Pv - v <= b and the reward is well above b outside the frame, a multiple of v
    serves. Otherwise a drift towards the middle of the frame is trained."""
    frame, data = problem.frame, equation.data
    cost, v, k = data.mean(np.abs(data.terms[0])) + jumps, upper.witness, tuning.FOSTER_MULTIPLE
    drift = k * (upper.attempt.bounds[0] - data.mean(data.terms[0]))
    if (cost + drift)[~frame.holds(data.x)].max() < -size:
        yield replace(v, values=Table(k * v.values.values), tail=tuple(k * c for c in v.tail))
    runtime.current().progress("training Foster's function")
    offset = np.abs(frame.unit(data.x) - frame.unit(frame.centre[:, None])).max(axis=0)
    pull = tuning.PULL * size * np.clip((offset - tuning.PULL_FROM) / tuning.PULL_RAMP, 0, 1)
    yield equation.dominate(family, cost + pull, tuning.FOSTER_WEIGHT, size / 2).model.freeze()


def _foster(
    problem: Problem, equation: Equation, family: Family, size: float, upper: sides.Proven
) -> Drift | None:
    """A drift that outweighs a reward of about `size`, and the speed if that is unbounded."""
    jumps = problem.speed(equation.data.x) * (theorems.unbounded_speed(problem.chain) is not ZERO)
    size += float(jumps.min())
    goals = [Goal(-size / 10, size / 2, hopeless=0.0), Goal(1e100, 1e100)]
    for z in _foster_functions(problem, equation, family, size, jumps, upper):
        inequality = theorems.foster_inequality(problem.chain, problem.reward, z)
        attempt = problem.task.attempt(inequality, goals, tuning.FOSTER_EFFORT)
        if attempt.bounds[0] < 0 and np.isfinite(attempt.bounds).all():
            return Drift(witness=StoredWitness.of(z), proof=attempt.proof())
    return None


def gather(problem: Problem, v: Model | TableWitness, mean: float) -> Gathered:
    """The section, facts about it, and the reward's typical size. `v` is the learned solution and
    `mean` its estimate."""
    chain = problem.chain
    try:
        return _gather(problem, v, mean)
    except NotCertified as failure:
        counts = chain.integer.all() and not chain.bounded and not isinstance(chain, Opaque)
        if counts and not isinstance(failure, Skipped):
            guard = _GUARD_THE_STEP if chain.speed is None else _GUARD_THE_RATES
            failure.advice = " ".join(
                filter(None, [_BOUND_THE_COUNTS.format(guard), failure.advice])
            )
        raise


def _require_decided_moves(chain: Chain) -> None:
    """Far out in two coordinates, a cell holds states that accept a local move and states that
    reject it, so no drift can be shown there. The search would take a minute to find that."""
    local = isinstance(chain, SamplerChain) and chain.sampler.method not in ("independence", "ula")
    if local and np.isinf(chain.high - chain.low).sum() > 1:
        raise NotCertified(
            "with two or more unbounded coordinates, intervals cannot decide which of a sampler's "
            "proposals are accepted far out"
        )


def _gather(problem: Problem, v: Model | TableWitness, mean: float) -> Gathered:
    chain, task = problem.chain, problem.task
    task.require_cells(chain)
    _require_decided_moves(chain)
    typical = problem.transitions(problem.pilot.pick(tuning.SIZE_STATES, task.rng))
    size = float(typical.mean(np.abs(typical.terms[0])).mean()) or tuning.NO_REWARD
    drawn = [*chain.f, problem.reward] if chain.speed is None else []  # a generator is a finite sum
    left = mask(integrate_out(drawn, support_of(chain)))
    dimensions = problem.frame.d + sum(
        not noise.law.discrete and bool(z.uses & left)
        for z, noise in zip(chain.z, chain.noise, strict=True)
    )
    scale, share = max(abs(mean), size * tuning.LEAST_MEAN), tuning.WIDTH_SHARES.get(dimensions, 1)
    slack = scale * tuning.WIDTH * problem.question.precision / 2 * share
    plans: Iterable[sides.Plan]
    if chain.bounded:
        count = len(plans := sides.two_sided(v))
    else:
        family = sides.spline_family(v, problem.frame, task)
        equation, tight = _equation(problem, family)
        reward = equation.data.mean(equation.data.terms[0])
        plans, count = sides.one_sided(equation, family, reward, slack, tight), 2
    proven, foster, terms = [], None, (problem.reward, ONE)
    with runtime.share_of_time(1.0 if chain.bounded else tuning.RESIDUAL_SHARE):
        for k, plan in enumerate(plans):  # a bracket needs both sides, so a failure ends the work
            with runtime.share_of_time(1 / (count - k)):
                found, failed = sides.prove(chain, [plan], terms, ONE, mean, slack, task, 1 / count)
            if failed:
                change = "Pv - v" if chain.speed is None else "Av"
                raise failed[0].failure(f"no finite bound was found on reward + {change}", chain)
            proven += found
    if not chain.bounded:
        foster = _foster(problem, equation, family, size, proven[0])
        if foster is None and theorems.unbounded_speed(chain) is not ZERO:
            raise NotCertified(
                "the rates are unbounded, and no Foster function was verified that would show "
                "that the chain does not explode"
            )
    section = theorems.PoissonSection(
        grade="statistical",
        domain=stored_domain(chain),
        reward=task.write(problem.question.reward),
        ahead=problem.ahead,
        residuals=[item.record for item in proven],
        foster=foster,
    )
    return section, [item.fact() for item in proven], size
