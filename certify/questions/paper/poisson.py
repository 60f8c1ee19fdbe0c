"""The first-transition paper's Algorithm 2. The mean and the variance are read off its solution."""

from __future__ import annotations

import numpy as np

from certify import runtime
from certify.chain.model import Chain, Poisson
from certify.kernels.simulate import Stepper
from certify.learn.paper import samples
from certify.learn.paper.adam import train
from certify.learn.transitions import Transitions
from certify.questions.admission import admitted, blamed
from certify.questions.paper import shared
from certify.questions.poisson import conclude, depends_on_start, prepare, total_rewards
from certify.questions.work import Draft, Work, columns
from certify.results import PoissonAnswer, Value


def draft(chain: Chain, question: Poisson, work: Work) -> Draft:
    chain, work, obstacle = admitted(chain, question, work)
    problem = prepare(chain, question, work)
    frame, rng, stepper = problem.frame, work.rng, Stepper(chain, [question.reward])

    def sample(count: int) -> samples.Pairs:
        return samples.poisson(stepper, samples.uniform(frame, count, rng), rng)

    # Over the time that the chain takes to settle, differences in total reward are those in u.
    totals = total_rewards(problem, samples.uniform(frame, 32, rng), 16, min(problem.cloud.steps, 1024))
    with runtime.share_of_time(0.6):
        v, how = train(sample, frame, 0.0, 2 * float(totals.mean(axis=1).std()) or 1.0, work.settings, rng)
    data = Transitions.sample(chain, [question.reward], problem.cloud.pick(2048, rng), 128, rng)
    outcome = data.terms[0] + v(data.y)
    mean = float(np.mean(data.mean(outcome) - v(data.x)))
    variance = float(data.mean((outcome - data.mean(outcome)[data.row]) ** 2).mean())
    u = problem.shifted(v)
    values = zip(u(columns(chain, question.at)).tolist(), question.at, strict=True)
    answer = PoissonAnswer(
        grade="estimate",
        values=tuple(Value(value, at=state) for value, state in values),
        function=u,
        mean=Value(mean),
        variance=Value(variance),
        facts=shared.facts(2, how, chain.bounded),
    )
    witness = shared.witness(frame, v)
    return blamed(conclude(problem, witness, answer, depends_on_start(problem, answer)), obstacle)
