"""From Poisson's equation to its answer: the estimates, the evidence and the plot."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from certify import runtime
from certify.arrays import Floats
from certify.certificate import poisson as theorems
from certify.certificate.audit import Audit
from certify.certificate.records import Interval
from certify.chain.model import Chain, Poisson
from certify.errors import NotCertified
from certify.kernels.program import Program
from certify.kernels.simulate import first_states
from certify.learn.family import Model
from certify.learn.frame import Frame
from certify.learn.trainer import family_for
from certify.questions.admission import admitted, blamed
from certify.questions.pictures import Function, picture, slice_states
from certify.questions.poisson import evidence
from certify.questions.poisson.problem import Problem, prepare
from certify.questions.sides import typical_size
from certify.questions.work import Draft, Work, certified, columns, uncertified
from certify.results import Curve, Plot, PoissonAnswer, Value
from certify.verify.witness import Witness

_ACCURATE, _POOR = 1e-3, 0.2  # residuals, as shares of the reward's spread
_DOUBT = "the average reward seems to depend on the start, as with two closed classes"


def estimates(problem: Problem, v: Function, mean: float, variance: float) -> PoissonAnswer:
    def solution(x: Floats) -> Floats:
        if not problem.ahead:
            return v(x)
        return np.asarray(v(x) + Program([problem.question.reward], problem.chain.x).values(x)[0])

    u, at = problem.shifted(solution), problem.question.at
    pairs = zip(u(columns(problem.chain, at)).tolist(), at, strict=True)
    return PoissonAnswer(
        grade="estimate",
        values=tuple(Value(value, at=state) for value, state in pairs),
        function=u,
        mean=Value(mean),
        variance=Value(max(variance, 0.0)),
    )


def _learn(problem: Problem) -> tuple[Model, PoissonAnswer, float]:
    """The variance is the mean of Var(reward + u(X_1) | X_0), which is one more Poisson problem."""
    for finer in (1, 4):
        runtime.current().progress("training")
        family = family_for(problem.frame, problem.work.settings, problem.work.rng, finer)
        equation = problem.equation(family, beyond=False)
        data = equation.data
        reward = data.mean(data.terms[0])
        found = equation.solve(family, reward)
        spread = float(np.sqrt(data.mean((data.terms[0] - reward.mean()) ** 2).mean()))
        error = typical_size(found.residual) / (spread + 1e-9 * abs(found.mean) + 1e-300)
        if error < _ACCURATE or problem.frame.d > 1 or family.hidden or data.noisy:
            break
    outcome = data.terms[0] + found.model(data.y)
    variance = equation.solve(family, data.mean((outcome - data.mean(outcome)[data.row]) ** 2))
    answer = estimates(problem, found.model, found.mean, variance.mean)
    label = "Root-mean-square residual in training, relative to the reward's spread"
    return found.model, replace(answer, estimates=((label, f"{error:.2g}"),)), error


def _plot(problem: Problem, u: Function) -> Plot:
    chain, frame = problem.chain, problem.frame
    caption, extra = "The learned solution of Poisson's equation, an estimate.", []
    if not chain.bounded:
        usual = np.quantile(problem.cloud.states, [0.001, 0.999], axis=1).T
        seen = np.hstack([usual, columns(chain, problem.question.at)])
        frame = Frame.of(frame.axes, seen.min(axis=1), seen.max(axis=1))
    if frame.d == 1:
        (line,), x = slice_states(frame, 9)
        x = np.hstack([first_states(chain, problem.question, 1, problem.work.rng), x])
        sums = problem.total_rewards(x, 256, min(problem.cloud.steps, 1024)).mean(axis=1)
        caption += " The points are differences in total reward, simulated with common noise."
        extra.append(Curve("simulation", line, sums[1:] - sums[0], "points"))
    return picture("solution", caption, "u", frame, {"learned u (estimate)": u}, tuple(extra))


def _without_estimates(answer: PoissonAnswer) -> PoissonAnswer:
    values = tuple(Value(at=value.at) for value in answer.values)
    return replace(answer, values=values, function=None, mean=Value(), variance=Value(), plots=())


def conclude(
    problem: Problem, v: Model | Witness, answer: PoissonAnswer, poor: bool = False
) -> Draft:
    """Seek the evidence for an estimate. A doubtful one is kept if the bracket bears it out."""
    assert answer.function is not None
    mean, doubtful = answer.mean.estimate or 0.0, poor or problem.depends_on_start()
    answer = replace(answer, plots=(_plot(problem, answer.function),))
    unproven = (
        replace(_without_estimates(answer), grade="none", reason=_DOUBT) if doubtful else answer
    )
    try:
        section, facts = evidence.gather(problem, v, mean)
    except NotCertified as failure:
        return Draft(unproven if doubtful else uncertified(answer, failure))

    def finish(audit: Audit) -> tuple[PoissonAnswer, theorems.PoissonSection]:
        bracket, stationary = theorems.derive(problem.chain, problem.question, section, audit)
        size = max(abs(bracket.lower), abs(bracket.upper))
        kept = replace(answer, mean=Value(min(max(mean, bracket.lower), bracket.upper)))
        if doubtful and bracket.upper - bracket.lower > 3 * evidence.WIDTH * size:
            kept = replace(_without_estimates(answer), facts=(("No estimate is given", _DOUBT),))
        result = replace(
            certified(kept, audit, problem.work.settings),
            mean=Value(kept.mean.estimate, bracket),
            stationary=stationary,
            facts=(*kept.facts, *facts),
        )
        stated = {"mean": Interval(**vars(bracket)), "stationary": stationary}
        return result, section.model_copy(update=stated)

    return Draft(unproven, section, finish)


def draft(chain: Chain, question: Poisson, work: Work) -> Draft:
    chain, work, obstacle = admitted(chain, question, work)
    problem = prepare(chain, question, work, smoothing=True)
    with runtime.share_of_time(0.3):
        v, answer, error = _learn(problem)
    return blamed(conclude(problem, v, answer, error > _POOR), obstacle)
