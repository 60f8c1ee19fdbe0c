"""The convergence paper's Algorithm 1, its own estimates, and what can be certified for its V."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import numpy as np

from certify.case.opaque import TRACE_IT, UNTRACED, Opaque
from certify.core import Floats, InputError, NotCertified, runtime
from certify.core.graph import Node
from certify.core.model import Chain
from certify.core.theorems.convergence import Convergence
from certify.core.theorems.norms import Norm
from certify.learn.contraction import contraction_terms
from certify.learn.paper import samples
from certify.learn.paper.adam import train
from certify.learn.paper.samples import U, uniform
from certify.learn.trainer import reproducible
from certify.questions import paper as shared
from certify.questions.convergence import section4, tuning
from certify.questions.convergence.conclusion import conclude
from certify.questions.convergence.estimates import estimated_decay, with_rate
from certify.questions.convergence.geometric import Option, Search
from certify.questions.convergence.result import ConvergenceResult
from certify.questions.convergence.solve import prepare
from certify.questions.interface import Proposal
from certify.questions.pictures import Function, guarded, picture
from certify.questions.task import Task
from certify.questions.tuning import PAPER_SHARE
from certify.simulation.contraction import Tangents
from certify.simulation.estimates import measured
from certify.simulation.stepper import Stepper

_ADVICE = "Raise `--effort`, try another `--norm`, or leave out `--method paper`."


def _learn(search: Search, Df: Node) -> tuple[Function, str]:
    """If every state contracted at the simulated rate, V would be U / gap."""
    task, stepper = search.task, Stepper(search.chain, [Df])
    decay = Tangents.bounded_by(search.chain, Df).guess(search.pilot, task.rng)
    if decay < tuning.LEAST_DECAY:
        raise NotCertified(
            "in this norm, the mean product of Df did not decay in simulation",
            "Try another `--norm`, or leave out `--method paper`.",
        )
    size = U / -math.expm1(-decay)
    states = partial(uniform, search.frame, rng=task.rng)
    sample = partial(samples.contractive, stepper, rng=task.rng)
    with runtime.share_of_time(PAPER_SHARE):
        return train(states, sample, search.frame, size, size, task.settings, task.rng)


def _difference(search: Search, Df: Node, V: Function, x: Floats) -> Floats:
    """KV - V by quadrature, which is far less noisy than the paper's check."""
    data = search.transitions([Df], x)
    return data.mean(data.terms[0] * V(data.y)) - V(x)


def _verify(search: Search, norm: Norm, Df: Node, V: Function, least: float) -> None:
    chain, frame, rng = search.chain, search.frame, search.task.rng
    if isinstance(chain, Opaque):
        raise NotCertified(UNTRACED, TRACE_IT)
    search.task.require_cells(chain)
    if least <= 0:
        raise NotCertified(f"the learned V is not positive: it reaches {least:.3g}", _ADVICE)
    x = np.hstack(
        [frame.points(tuning.DRIFT_INSIDE, rng), frame.near_faces(tuning.DRIFT_NEAR_FACES, rng)]
    )
    drift = -_difference(search, Df, V, x)
    gaps = drift / V(x)
    worst = x[:, gaps.argmin()]
    if gaps.min() > 0:
        witness = frame.freeze(lambda x: np.log(np.maximum(V(x) / least, 0.5)), (), True)
        decay = -math.log1p(-min(float(gaps.min()), 0.999))
        if search.verify(Option(norm, witness, decay, float(drift.min()) / least)):
            return
        assert search.failed is not None
        worst = search.failed[1].found.worst.anchor[:, 0]
    raise NotCertified(f"KV < V was not shown for the learned V near {chain.place(worst)}", _ADVICE)


@reproducible()
def solve(chain: Chain, question: Convergence, task: Task) -> Proposal:
    if task.settings.norm == "quadratic":
        raise InputError("--method paper fits no quadratic norm; choose l1, l2 or linf")
    shared.require_steps(chain)
    if not chain.bounded:
        raise NotCertified(
            "the paper's algorithm needs a bounded domain", "Leave out `--method paper`."
        )
    norm = Norm(kind="l2" if task.settings.norm == "auto" else task.settings.norm)
    search = prepare(chain, question, task)
    (Df,) = contraction_terms(search.chain, norm)
    V, how = _learn(search, Df)
    with runtime.share_of_time(tuning.CHECK_SHARE):
        found = section4.check(search, Df, V)
    rate, theorem = None, "none, since the check did not find V > 0 and KV < V at every point"
    if min(found.drift, found.least) > 0:
        rate, C = section4.theorem3(search, norm.kind, V, found)
        rate = max(rate, tuning.LEAST_RATE)
        theorem = f"r = {rate:.6g} (gap {1 - rate:.3g}) and C = {C:.3g}"
    learned = {"V (estimate)": V}
    difference = {"KV - V (estimate)": lambda x: _difference(search, Df, V, x)}
    answer = ConvergenceResult(
        grade="none" if rate is None else "estimate",
        tolerance=question.tolerance,
        facts=(
            ("Method", f"the convergence paper's Algorithm 1, U = {U}; norm: {norm.describe()}"),
            ("Training", how),
        ),
        estimates=(
            ("Maximum of V", f"{found.most:.4g}"),
            ("Minimum of V", f"{found.least:.4g}"),
            ("The paper's check", f"M = {found.x.shape[1]:,} points, N = {found.maps:,} maps"),
            ("Maximum of KV - V", f"{found.difference.max():.4g}"),
            ("Mean of KV - V", f"{found.difference.mean():.4g}"),
            ("Standard deviation of KV - V", f"{found.difference.std():.2g}"),
            ("The paper's Theorem 3, unverified", theorem),
            ("What the paper's Theorem 5 would demand", section4.theorem5(search, Df, V, found)),
        ),
        plots=guarded(
            "V",
            lambda: (
                picture("V", f"The learned solution of KV = V - {U}.", "V", search.frame, learned),
                picture(
                    "difference", f"KV - V, which aims at -{U}.", "KV - V", search.frame, difference
                ),
            ),
        ),
    )
    if rate is None:
        answer = replace(
            answer, reason="the paper's check did not find V > 0 and KV < V everywhere"
        )
    else:
        answer = with_rate(answer, measured(-math.log(rate), estimated_decay(search)))
    try:
        _verify(search, norm, Df, V, found.least)
    except NotCertified as failure:
        answer = answer.failing(failure)
    return conclude(search, answer)
