"""The first-transition paper's Algorithm 3, with the solution then normalised."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from certify import runtime
from certify.arrays import Floats
from certify.certificate.audit import Audit
from certify.certificate.format import AnySection
from certify.chain.model import Chain, Density
from certify.errors import LimitReached, NotCertified
from certify.learn.density import fine_rule
from certify.learn.excursions import inside
from certify.learn.paper import samples
from certify.learn.paper.adam import train
from certify.questions.density import conclude, frame_for
from certify.questions.kernel import admit_kernel
from certify.questions.paper import shared
from certify.questions.work import Draft, Work
from certify.results import Answer


def draft(chain: Chain, question: Density, work: Work) -> Draft:
    kernel, frame = admit_kernel(chain, question), frame_for(chain, question, work)
    pin = frame.centre[:, None]
    states = partial(samples.uniform, frame, rng=work.rng)
    sample = partial(samples.balance, chain, kernel.p, frame, pin, rng=work.rng)
    with runtime.share_of_time(0.6):
        network, how = train(states, sample, frame, 0.0, 1.0, work.settings, work.rng)
    shift = 1 - network(pin)

    def positive(x: Floats) -> Floats:
        return np.where(inside(frame, x), np.maximum(network(x) + shift, 0), 0.0)

    nodes = fine_rule(frame)
    mass = positive(nodes.x) @ nodes.weight
    try:
        found = conclude(chain, question, work, frame, lambda x: positive(x) / mass)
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
