"""The convergence paper's drift equations, each solved by Algorithm 1.

Theorem 4 takes them in succession: V_0 = U, and KV_k <= V_k - V_(k-1). A network misses its
equation by a little, which matters where V_(k-1) is small. So V_k is its network plus the least
multiple of the first network that makes up the shortfall at some states.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from certify.core import Floats, NotCertified, runtime
from certify.core.graph import Node
from certify.core.theorems.norms import Norm
from certify.core.witnesses import TableWitness
from certify.learn.paper import samples
from certify.learn.paper.training import train
from certify.questions.convergence import paper_check, tuning
from certify.questions.convergence.geometric import Search
from certify.questions.convergence.paper_source import Source
from certify.questions.pictures import Function
from certify.questions.tuning import PAPER_SHARE
from certify.simulation.stepper import Stepper


class Term(NamedTuple):
    """A function of the sequence, with its values at the spots."""

    V: Function
    values: Floats


def learn(search: Search, Df: Node, U: Function, size: float) -> tuple[Function, str]:
    """The solution of KV = V - U, which is expected to be about `size`, and how it was trained."""
    task, frame = search.task, search.frame
    states = partial(samples.uniform, frame, rng=task.rng)
    sample = partial(samples.contractive, Stepper(search.chain, [Df]), U, rng=task.rng)
    with runtime.share_of_time(PAPER_SHARE):
        return train(states, sample, frame, size, size, task.settings, task.rng)


def spots(search: Search) -> Floats:
    """States at which to judge a drift, with more near the faces than a uniform sample has."""
    frame, rng = search.frame, search.task.rng
    return np.hstack(
        [frame.points(tuning.DRIFT_INSIDE, rng), frame.near_faces(tuning.DRIFT_NEAR_FACES, rng)]
    )


def difference(search: Search, Df: Node, V: Function, x: Floats) -> Floats:
    """KV - V by quadrature, which is far less noisy than the paper's check."""
    data = search.transitions([Df], x)
    return data.mean(data.terms[0] * V(data.y)) - V(x)


def _terms(search: Search, Df: Node, U: Source, first: Function) -> Iterator[Term]:
    x, highest = spots(search), max(search.question.orders)
    drift, last = -difference(search, Df, first, x), Term(U.values, U.values(x))
    growth = float(first(x).mean() / last.values.mean())

    def made_up(network: Function, need: Floats) -> Term:
        c = max(float(((need + difference(search, Df, network, x)) / drift).max()), 0.0)

        def V(y: Floats) -> Floats:
            return network(y) + c * first(y)

        return Term(V, V(x))

    for k in range(highest if drift.min() > 0 else 0):
        network: Function = first
        if k:
            with runtime.share_of_time(1 / (highest - k)):
                network = learn(search, Df, last.V, growth * float(last.values.mean()))[0]
        before, last = last, made_up(network, last.values)
        if not (last.values.min() > 0 and last.values.max() < tuning.LARGEST_TERM):
            return
        yield last
        growth = float(last.values.mean() / before.values.mean())
        if runtime.current().expired:
            return


def successive(search: Search, Df: Node, U: Source, first: Function) -> list[Term]:
    """V_1, V_2 and so on, up to the highest order asked for, or as far as they can be found."""
    terms: list[Term] = []
    with suppress(NotCertified), search.within_limits():  # the first equation's rate still stands
        for term in _terms(search, Df, U, first):
            terms.append(term)
    return terms


def theorem4(search: Search, norm: Norm, U: Source, terms: list[Term]) -> list[tuple[str, str]]:
    """The theorem's constant for each order."""
    rows = []
    for m in search.question.orders:
        figure = f"none, since no V_{len(terms) + 1} was found"
        if m <= len(terms):
            V, values = terms[m - 1]
            C = paper_check.length(search, norm.kind, V) / U.least
            figure = f"C = {C:.3g}, with max V_{m} = {values.max():.4g}"
        rows.append((f"The paper's Theorem 4 at order {m}, unverified", figure))
    return rows


def tables(search: Search, U: Source, terms: list[Term]) -> Iterator[TableWitness]:
    """The terms as witnesses, divided by the least U since the verifier starts from V_0 = 1."""

    def scaled(term: Term, x: Floats) -> Floats:
        return np.asarray(np.maximum(term.V(x), term.values.min() / 2) / U.least)

    return (search.frame.freeze(partial(scaled, term), (), False) for term in terms)
