"""The first-transition paper's Algorithm 3, with the solution then normalised."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from certify.core import Floats, LimitReached, NotCertified, runtime
from certify.core.model import Chain
from certify.core.theorems.density import Density
from certify.learn.density import fine_rule
from certify.learn.paper import samples
from certify.learn.paper.training import train
from certify.learn.trainer import reproducible
from certify.questions import paper as shared
from certify.questions.density.kernel import checked_kernel
from certify.questions.density.solve import conclude
from certify.questions.density.survey import frame_for
from certify.questions.interface import Proposal
from certify.questions.task import Task
from certify.questions.tuning import PAPER_SHARE


@reproducible()
def solve(chain: Chain, question: Density, task: Task) -> Proposal:
    kernel, frame = checked_kernel(chain, question), frame_for(chain, question, task)
    pin = frame.centre[:, None]
    states = partial(samples.uniform, frame, rng=task.rng)
    sample = partial(samples.balance, chain, kernel.p, frame, pin, rng=task.rng)
    with runtime.share_of_time(PAPER_SHARE):
        network, how = train(states, sample, frame, 0.0, 1.0, task.settings, task.rng)
    shift = 1 - network(pin)

    def positive(x: Floats) -> Floats:
        return np.where(frame.holds(x), np.maximum(network(x) + shift, 0), 0.0)

    nodes = fine_rule(frame)
    mass = positive(nodes.x) @ nodes.weight
    try:
        found = conclude(chain, question, task, frame, lambda x: positive(x) / mass)
    except LimitReached:
        raise
    except NotCertified as failure:
        raise NotCertified(str(failure), shared.ADVICE) from None

    facts = (*shared.facts(3, how, bounded=True), *found.answer.facts)
    return replace(found, answer=replace(found.answer, facts=facts))
