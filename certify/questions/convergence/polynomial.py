"""Polynomial bounds: a sequence of drift equations, each solved and then verified."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from certify.core import LimitReached, NotCertified
from certify.core.evidence import Drift, StoredWitness
from certify.core.graph import jacobian
from certify.core.theorems.convergence import Link, link_inequality
from certify.core.theorems.norms import Norm
from certify.core.witnesses import TableWitness
from certify.learn.linear import Equation
from certify.learn.trainer import family_for
from certify.learn.transitions import training_states
from certify.questions.convergence import tuning
from certify.questions.convergence.geometric import Search
from certify.search.cover import Goal


def _sequence(search: Search, norm: Norm) -> Iterator[tuple[Link, tuple[str, str]]]:
    """Each link in turn, with a fact about it, until one is not verified."""
    chain, task, frame = search.chain, search.task, search.frame
    family = family_for(frame, task.settings, task.rng)
    x = training_states(family, task.rng, beyond=True)
    Df = norm.lipschitz(jacobian(chain.f, chain.x))
    data = search.transitions([Df], x)
    equation, slack = Equation(data, data.terms[0]), search.slack
    previous, demand = TableWitness.flat(), np.ones(x.shape[1])
    for order in range(1, max(search.question.orders) + 1):
        model = equation.dominate(
            family,
            demand,
            tuning.LINK_WEIGHT_ON_A_LINE if frame.d == 1 else tuning.LINK_WEIGHT,
            tuning.LINK_TOLERANCE,
        ).model
        V = model.freeze(least=demand.min() / 2)
        inequality = link_inequality(chain, norm, V, previous, order)
        attempt = task.attempt(
            inequality, [Goal(slack - 1, slack, hopeless=0.0)], tuning.LINK_EFFORT
        )
        if not (attempt.bounds[0] < 0 and V.least > 0):
            break
        try:
            wanted = order in search.question.orders
            length = search.length(norm, V, attempt.sampled).proof() if wanted else None
        except LimitReached:
            raise
        except NotCertified:
            break
        drift = Drift(witness=StoredWitness.of(V), proof=attempt.proof())
        fact = f"Link {order} of the sequence", f"{V.describe()}; {attempt.describe()}"
        yield Link(drift=drift, length=length), fact
        previous, demand = V, np.maximum(model(x), V.least)


def links(search: Search, norm: Norm) -> tuple[list[Link], list[tuple[str, str]]]:
    """As many links as can be verified, up to the highest order, and facts about each."""
    found, facts = [], []
    with search.within_limits():
        for link, fact in _sequence(search, norm):
            found.append(link)
            facts.append(fact)
    while found and found[-1].length is None:
        found.pop()
    return found, facts[: len(found)]
