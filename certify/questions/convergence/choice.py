"""Chooses the norm, by the decay that simulation suggests for each."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

import numpy as np

from certify.core import TooLarge
from certify.core.graph import Node, jacobian, mask
from certify.core.model import Chain, draw
from certify.core.theorems.norms import Norm
from certify.learn.contraction import contraction_terms
from certify.learn.metric import Metric, statewise
from certify.learn.transitions import Transitions
from certify.questions.convergence import tuning
from certify.questions.task import Task
from certify.simulation.contraction import Tangents
from certify.simulation.pilot import Pilot
from certify.simulation.stepper import Stepper

# The states, and the draws at each, whose Jacobians a norm is fitted to. One state will do if the
# Jacobian is the same at all. From _LARGE dimensions on each is costly, so fewer are drawn.
_ONE_STATE, _MANY_STATES, _LARGE = (1, 2048, 256), (32, 16, 4), 8


class Candidate(NamedTuple):
    """`expected_decay` estimates the best -log r in this norm."""

    norm: Norm
    expected_decay: float


def jacobian_entries(chain: Chain) -> list[Node]:
    return [entry for row in jacobian(chain.f, chain.x) for entry in row]


def uniform_jacobian(chain: Chain) -> bool:
    """Whether the Jacobian is the same at every state, so that a constant V is the best."""
    return not mask(jacobian_entries(chain)) & mask(chain.x)


def _directional_decay(chain: Chain, norm: Norm, pilot: Pilot, task: Task) -> float:
    d = len(chain.axes)
    data = Transitions.sample(
        chain,
        contraction_terms(chain, norm),
        pilot.pick(tuning.RANKING_STATES, task.rng),
        tuning.RANKING_DRAWS,
        task.rng,
    )
    matrices = np.array([data.mean(term) for term in data.terms]).T.reshape(-1, d, d)
    return -float(np.log(np.linalg.eigvalsh(matrices)[:, -1].mean() + 1e-5)) / 2


def _fitted(chain: Chain, pilot: Pilot, task: Task) -> list[Norm]:
    d, uniform = len(chain.axes), uniform_jacobian(chain)
    states, many, few = _ONE_STATE if uniform else _MANY_STATES
    draws = many if d < _LARGE else few
    x = pilot.pick(states, task.rng).repeat(draws, axis=1)
    z = draw(chain.noise, task.rng, states * draws)
    entries = Stepper(chain, jacobian_entries(chain))(x, z)[1]
    J = np.nan_to_num(entries).clip(-1e20, 1e20).T.reshape(-1, d, d)
    metric = Metric(J)
    norms = [
        metric.norm(share)
        for share in (tuning.DECAY_SHARES if uniform else tuning.VARYING_SHARES)
        if metric.decay > 0
    ]
    norms += [] if uniform else [statewise(J.reshape(states, draws, d, d))]
    return [norm for norm in norms if norm]


def candidates(chain: Chain, pilot: Pilot, task: Task) -> list[Candidate]:
    """The largest expected decay first. A fitted norm must beat the plain ones by a little."""
    d, asked = len(chain.axes), task.settings.norm
    matrices = d > 1 and (d <= tuning.LARGEST_MATRIX or asked == "quadratic")
    kinds: list[Literal["l1", "linf", "l2"]] = ["l1", "linf", "l2"]
    if d == 1 or asked != "auto":
        kinds = [kind for kind in kinds if kind == (asked if d > 1 else "l2")]
    elif matrices and d > 2:
        kinds.remove("l2")
    found: list[Candidate] = []
    for norm in (Norm(kind=kind) for kind in kinds):
        try:
            tangents = Tangents.bounded_by(chain, *contraction_terms(chain, norm))
            found.append(Candidate(norm, tangents.guess(pilot, task.rng)))
        except TooLarge:  # the Euclidean norm of a dense Jacobian takes d^3 operations
            if not found:
                raise
    if matrices and asked not in ("l1", "linf"):
        limit = math.inf  # the directional drift bounds a second moment
        if not uniform_jacobian(chain):
            limit = Tangents.exact(chain, moment=2).guess(pilot, task.rng)

        def directional(norm: Norm) -> Candidate:
            return Candidate(norm, min(limit, _directional_decay(chain, norm, pilot, task)))

        found.append(directional(Norm(kind="directional")))
        share = tuning.FIT_BELOW if d <= tuning.LARGEST_FITTED else tuning.COSTLY_FIT_BELOW
        needed = found[-1].expected_decay < share * limit
        if asked == "quadratic" or (asked == "auto" and needed):
            found += map(directional, _fitted(chain, pilot, task))
    return sorted(
        found, key=lambda c: -c.expected_decay * (tuning.FITTED_DISCOUNT if c.norm.basis else 1)
    )
