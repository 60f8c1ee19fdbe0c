"""The first-transition paper's Algorithm 3, with the solution then normalised."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from certify.core import Floats, LimitReached, NotCertified, runtime
from certify.core.certificate.format import AnySection
from certify.core.evidence import Audit
from certify.core.model import Chain, Density
from certify.learn.density import fine_rule
from certify.learn.paper import samples
from certify.learn.paper.adam import train
from certify.questions import paper as shared
from certify.questions.density.draft import conclude
from certify.questions.density.kernel import admit_kernel
from certify.questions.density.survey import frame_for
from certify.questions.task import Draft, Task
from certify.results import Answer


def draft(chain: Chain, question: Density, task: Task) -> Draft:
    kernel, frame = admit_kernel(chain, question), frame_for(chain, question, task)
    pin = frame.centre[:, None]
    states = partial(samples.uniform, frame, rng=task.rng)
    sample = partial(samples.balance, chain, kernel.p, frame, pin, rng=task.rng)
    with runtime.share_of_time(0.6):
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

    def labelled(answer: Answer) -> Answer:
        return replace(answer, facts=(*shared.facts(3, how, bounded=True), *answer.facts))

    def finish(audit: Audit) -> tuple[Answer, AnySection]:
        assert found.conclude is not None
        answer, section = found.conclude(audit)
        return labelled(answer), section

    return Draft(labelled(found.answer), found.section, finish)
