"""The question `[poisson]`: the solution, a bracket on the mean, and the CLT variance."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from certify import runtime
from certify.arrays import Floats
from certify.certificate import poisson as theorems
from certify.certificate.audit import Audit
from certify.certificate.passage import residual
from certify.certificate.records import Drift, Interval, StoredWitness
from certify.chain.graph import ONE
from certify.chain.model import Chain, Poisson
from certify.errors import NotCertified
from certify.kernels.simulate import Stepper, first_states
from certify.learn import pilot
from certify.learn.family import Family, Model
from certify.learn.frame import LARGEST_WITNESS, Frame
from certify.learn.linear import Equation
from certify.learn.trainer import family_for
from certify.learn.transitions import Transitions, training_states
from certify.questions import sides
from certify.questions.admission import admitted, blamed
from certify.questions.outlook import NO_COVER
from certify.questions.pictures import Function, picture, slice_states
from certify.questions.work import SKIPPED, Draft, Work, certified, columns, domain_of, uncertified
from certify.results import Curve, Plot, PoissonAnswer, Value
from certify.verify.search import Goal
from certify.verify.witness import Witness

_WIDTH = 0.02  # the relative width aimed at; a hundredth of it if the noise is discrete
_POOR = 0.2  # a residual of this share of the reward's spread discredits the estimates


@dataclass(frozen=True)
class Problem:
    chain: Chain
    question: Poisson
    work: Work
    cloud: pilot.Cloud
    frame: Frame

    def transitions(self, x: Floats) -> Transitions:
        count = sides.node_count(self.frame.d)
        return Transitions.sample(self.chain, [self.question.reward], x, count, self.work.rng)

    def equation(self, family: Family, beyond: bool, centred: bool = True) -> Equation:
        x = training_states(family, self.work.rng, beyond)
        if self.frame.d > LARGEST_WITNESS:
            x = self.cloud.pick(x.shape[1], self.work.rng)
        data = self.transitions(x)
        return Equation(data, np.ones(len(data.row)), centred)

    def shifted(self, u: Function) -> Function:
        origin = float(u(first_states(self.chain, self.question, 1, self.work.rng))[0])
        return lambda x: u(x) - origin


def prepare(chain: Chain, question: Poisson, work: Work) -> Problem:
    runtime.current().progress("simulating")
    with runtime.share_of_time(0.2):
        cloud = pilot.settle(chain, first_states(chain, question, pilot.PATHS, work.rng), work.rng)
    if cloud.trend and not chain.bounded:
        raise NotCertified(
            f"there seems to be no stationary law: {cloud.trend}",
            "Check that the chain is stable at these parameters.",
        )
    region = np.array(question.region or np.zeros((len(chain.axes), 0)))
    return Problem(chain, question, work, cloud, cloud.frame(chain, np.hstack([columns(chain, question.at), region])))


def _estimate(problem: Problem) -> tuple[Model, PoissonAnswer, float]:
    """The variance is the mean of Var(reward + u(X_1) | X_0), which is one more Poisson problem."""
    runtime.current().progress("training")
    family = family_for(problem.frame, problem.work.settings, problem.work.rng)
    equation = problem.equation(family, beyond=False)
    data = equation.data
    reward = data.mean(data.terms[0])
    found = equation.solve(family, reward)
    outcome = data.terms[0] + found.model(data.y)
    variance = equation.solve(family, data.mean((outcome - data.mean(outcome)[data.row]) ** 2)).mean
    spread = float(np.sqrt(data.mean((data.terms[0] - reward.mean()) ** 2).mean()))
    error = sides.typical_size(found.residual) / (spread + 1e-9 * abs(found.mean) + 1e-300)
    u, at = problem.shifted(found.model), problem.question.at
    answer = PoissonAnswer(
        grade="estimate",
        values=tuple(Value(v, at=state) for v, state in zip(u(columns(problem.chain, at)).tolist(), at, strict=True)),
        function=u,
        mean=Value(found.mean),
        variance=Value(max(variance, 0.0)),
        estimates=(("Root-mean-square residual in training, relative to the reward's spread", f"{error:.2g}"),),
    )
    return found.model, answer, error


def total_rewards(problem: Problem, x: Floats, paths: int, steps: int) -> Floats:
    """The total reward over some steps, by state and path. All states share the same noise."""
    stepper, n = Stepper(problem.chain, [problem.question.reward]), x.shape[1]
    x, total = x.repeat(paths, axis=1), np.zeros(n * paths)
    for z in islice(stepper.noise(problem.work.rng, paths), steps):
        x, (reward,) = stepper(x, np.tile(z, n))
        total += reward
    return total.reshape(n, paths)


def _plot(problem: Problem, u: Function) -> Plot:
    caption, extra = "The learned solution of Poisson's equation, an estimate.", ()
    frame = problem.frame
    if not problem.chain.bounded:
        seen = np.hstack([np.quantile(problem.cloud.states, [0.001, 0.999], axis=1).T, columns(problem.chain, problem.question.at)])
        frame = Frame.of(frame.axes, seen.min(axis=1), seen.max(axis=1))
    if frame.d == 1:
        (line,), x = slice_states(frame, 9)
        origin = first_states(problem.chain, problem.question, 1, problem.work.rng)
        sums = total_rewards(problem, np.hstack([origin, x]), 256, min(problem.cloud.steps, 1024)).mean(axis=1)
        caption += " The points are differences in total reward, simulated with common noise."
        return picture("solution", caption, "u", frame, {"learned u (estimate)": u}, (Curve("simulation", line, sums[1:] - sums[0], "points"),))
    return picture("solution", caption, "u", frame, {"learned u (estimate)": u}, extra)


def _foster(problem: Problem, family: Family) -> Drift | None:
    """A drift towards the middle of the frame, which outweighs the reward."""
    runtime.current().progress("training Foster's function")
    equation = problem.equation(family, beyond=True)
    size = equation.data.mean(np.abs(equation.data.terms[0]))
    level = float(problem.transitions(problem.cloud.pick(32, problem.work.rng)).terms[0].__abs__().mean()) + 1e-9
    offset = np.abs(problem.frame.unit(equation.data.x) - problem.frame.unit(problem.frame.centre[:, None])).max(axis=0)
    pull = 4 * level * np.clip((offset - 0.15) / 0.2, 0, 1)
    found = equation.dominate(family, size + pull, 0.01, level / 2)
    z = found.model.freeze()
    inequality = theorems.foster_inequality(problem.chain, problem.question, z)
    attempt = problem.work.attempt(inequality, [Goal(-level / 10, level / 2, hopeless=0.0), Goal(1e100, 1e100)], 0.5)
    usable = attempt.bounds[0] < 0 and np.isfinite(attempt.bounds).all()
    return Drift(witness=StoredWitness.of(z), proof=attempt.proof()) if usable else None


def _evidence(problem: Problem, v: Model | Witness, mean: float) -> tuple[theorems.PoissonSection, list[tuple[str, str]]]:
    chain, question, work = problem.chain, problem.question, problem.work
    if work.settings.estimate:
        raise NotCertified(SKIPPED)
    if problem.frame.d > LARGEST_WITNESS:
        raise NotCertified(NO_COVER.format(d=problem.frame.d))
    typical = problem.transitions(problem.cloud.pick(64, work.rng))
    size = max(abs(mean), 0.1 * float(np.sqrt(typical.mean(typical.terms[0] ** 2).mean())), 1e-9)
    slack = size * _WIDTH / 2 * (0.01 if all(n.law.discrete for n in chain.noise) and problem.frame.d == 1 else 1)
    plans: list[sides.Plan] = [(v.freeze() if isinstance(v, Model) else v, ("upper", "lower"))]
    foster = None
    if not chain.bounded:
        family = family_for(problem.frame, work.settings, work.rng)
        equation = problem.equation(family, beyond=True)
        plans = sides.one_sided(equation, family, equation.data.mean(equation.data.terms[0]), slack)
        with runtime.share_of_time(0.3):
            foster = _foster(problem, family)
    build = functools.partial(residual, chain, question.reward, ONE)
    proven = sides.prove(chain, plans, build, ONE, mean, slack, work, 1.0)
    if len(proven) < len(plans):
        raise NotCertified(
            "reward + Pv - v was not bounded on the whole domain",
            "The reward may grow too fast for the noise's tails. If not, raise `--effort`.",
        )
    section = theorems.PoissonSection(
        grade="statistical",
        domain=domain_of(chain),
        reward=work.write(question.reward),
        residuals=[item.record for item in proven],
        foster=foster,
    )
    return section, [item.fact() for item in proven]


def _without_estimates(answer: PoissonAnswer) -> PoissonAnswer:
    values = tuple(Value(at=value.at) for value in answer.values)
    return replace(answer, values=values, function=None, mean=Value(), variance=Value(), plots=())


def depends_on_start(problem: Problem, answer: PoissonAnswer) -> bool:
    """Whether the averages along long paths from across the box disagree with the mean."""
    x = np.hstack([problem.frame.points(16, problem.work.rng), columns(problem.chain, problem.question.at)])
    steps = int(np.clip(4 * problem.cloud.steps, 512, 2048))
    stepper = Stepper(problem.chain)
    later = next(islice(stepper.run(x.repeat(4, axis=1), problem.work.rng), steps, None))
    averages = (total_rewards(problem, later, 4, steps) / steps).reshape(-1, 16)
    return bool(np.ptp(averages.mean(axis=1)) > 8 * np.median(averages.std(axis=1)) + 0.02 * np.abs(averages).max() + 1e-9)


def conclude(problem: Problem, v: Model | Witness, answer: PoissonAnswer, doubtful: bool) -> Draft:
    """Seek the evidence for an estimate. A doubtful one is kept only if the bracket bears it out."""
    chain, question, work = problem.chain, problem.question, problem.work
    assert answer.function is not None
    mean = answer.mean.estimate or 0.0
    answer = replace(answer, plots=(_plot(problem, answer.function),))
    doubt = "the average reward seems to depend on the start, as with two closed classes"
    unproven = replace(_without_estimates(answer), grade="none", reason=doubt) if doubtful else answer
    try:
        section, facts = _evidence(problem, v, mean)
    except NotCertified as failure:
        return Draft(unproven if doubtful else uncertified(answer, failure))

    def finish(audit: Audit) -> tuple[PoissonAnswer, theorems.PoissonSection]:
        bracket, stationary = theorems.derive(chain, question, section, audit)
        size = max(abs(bracket.lower), abs(bracket.upper))
        kept = replace(answer, mean=Value(min(max(mean, bracket.lower), bracket.upper)))
        if doubtful and bracket.upper - bracket.lower > 5 * _WIDTH * size:
            kept = replace(_without_estimates(answer), facts=(("No estimate is given", doubt),))
        result = replace(
            certified(kept, audit, work.settings),
            mean=Value(kept.mean.estimate, bracket),
            stationary=stationary,
            facts=(*kept.facts, *facts),
        )
        return result, section.model_copy(update={"mean": Interval(**vars(bracket)), "stationary": stationary})

    return Draft(unproven, section, finish)


def draft(chain: Chain, question: Poisson, work: Work) -> Draft:
    chain, work, obstacle = admitted(chain, question, work)
    problem = prepare(chain, question, work)
    with runtime.share_of_time(0.3):
        v, answer, error = _estimate(problem)
    found = conclude(problem, v, answer, error > _POOR or depends_on_start(problem, answer))
    return blamed(found, obstacle)
