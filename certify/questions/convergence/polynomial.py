"""Polynomial bounds: a sequence of drift equations, each solved and then verified."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from certify.core import LimitReached, NotCertified
from certify.core.evidence import Drift, StoredWitness
from certify.core.model.slopes import step_jacobian
from certify.core.theorems.convergence import Link, link_inequality
from certify.core.theorems.norms import Norm
from certify.core.witnesses import TableWitness
from certify.learn.linear import Equation
from certify.learn.trainer import family_for
from certify.learn.transitions import training_states
from certify.questions.convergence import tuning
from certify.questions.convergence.geometric import Search
from certify.search.cover import Goal


def _solutions(search: Search, norm: Norm) -> Iterator[TableWitness]:
    """V_1, V_2 and so on, each with the last one as its drift."""
    task, frame = search.task, search.frame
    family = family_for(frame, task.settings, task.rng)
    x = training_states(family, task.rng, beyond=True)
    data = search.transitions([norm.lipschitz(step_jacobian(search.chain))], x)
    equation, demand = Equation(data, data.terms[0]), np.ones(x.shape[1])
    weight = tuning.LINK_WEIGHT_ON_A_LINE if frame.d == 1 else tuning.LINK_WEIGHT
    for _ in range(max(search.question.orders)):
        model = equation.dominate(family, demand, weight, tuning.LINK_TOLERANCE).model
        yield (V := model.freeze(least=demand.min() / 2))
        demand = np.maximum(model(x), V.least)


def _sequence(
    search: Search, norm: Norm, solutions: Iterable[TableWitness]
) -> Iterator[tuple[Link, tuple[str, str]]]:
    """Each link in turn, with a fact about it, until one is not verified."""
    chain, task, slack, previous = search.chain, search.task, search.slack, TableWitness.flat()
    for order, V in enumerate(solutions, 1):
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
        previous = V


def links(
    search: Search, norm: Norm, solutions: Iterable[TableWitness] | None = None
) -> tuple[list[Link], list[tuple[str, str]]]:
    """As many links as can be verified, up to the highest order, and facts about each. Without
    `solutions`, they are trained here."""
    found, facts = [], []
    with search.within_limits():
        for link, fact in _sequence(search, norm, solutions or _solutions(search, norm)):
            found.append(link)
            facts.append(fact)
    while found and found[-1].length is None:
        found.pop()
    return found, facts[: len(found)]
