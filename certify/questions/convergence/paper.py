"""The convergence paper's Algorithm 1, its own estimates, and what can be certified for its V."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import numpy as np

from certify.case.opaque import TRACE_IT, UNTRACED, Opaque
from certify.core import InputError, NotCertified, runtime
from certify.core.graph import Node
from certify.core.model import Chain
from certify.core.theorems.convergence import Convergence
from certify.core.theorems.norms import Norm
from certify.learn.contraction import contraction_terms
from certify.learn.trainer import reproducible
from certify.questions import paper as shared
from certify.questions.convergence import paper_check, tuning
from certify.questions.convergence import paper_equations as equations
from certify.questions.convergence.conclusion import conclude
from certify.questions.convergence.estimates import estimated_decay, with_rate
from certify.questions.convergence.geometric import Option, Search
from certify.questions.convergence.paper_norm import choose_norm
from certify.questions.convergence.paper_source import Source
from certify.questions.convergence.polynomial import links
from certify.questions.convergence.result import ConvergenceResult
from certify.questions.convergence.solve import prepare
from certify.questions.interface import Proposal
from certify.questions.outlook import too_many_dimensions
from certify.questions.pictures import Function, guarded, picture
from certify.questions.task import Task
from certify.questions.tuning import PILOT_SHARE
from certify.results import Plot
from certify.simulation.estimates import measured

_ADVICE = "Raise `--effort`, try another `--norm`, or leave out `--method paper`."


def _verify(search: Search, norm: Norm, Df: Node, V: Function, least: float) -> None:
    chain, frame = search.chain, search.frame
    if isinstance(chain, Opaque):
        raise NotCertified(UNTRACED, TRACE_IT)
    search.task.require_cells(chain)
    if least <= 0:
        raise NotCertified(f"the learned V is not positive: it reaches {least:.3g}", _ADVICE)
    x = equations.spots(search)
    drift = -equations.difference(search, Df, V, x)
    gaps = drift / V(x)
    worst = x[:, gaps.argmin()]
    if gaps.min() > 0:
        witness = frame.freeze(lambda x: np.log(np.maximum(V(x) / least, 0.5)), (), True)
        decay = -math.log1p(-min(float(gaps.min()), 0.999))
        option = Option(norm, witness, decay, float(drift.min()) / least)
        search.verify(option)
        # The Euclidean Df has a kink where two singular values meet, and the mean of such a kink
        # over mini-batches is enclosed loosely. The directional drift needs only the mean of J'J.
        lost = search.decay < decay * (1 - tuning.LOST_SLACKS * search.slack)
        if lost and norm.kind == "l2" and frame.d > 1:
            with search.within_limits():
                search.verify(replace(option, norm=Norm(kind="directional")))
        if search.verified:
            return
        assert search.failed is not None
        worst = search.failed[1].worst(chain)[:, 0]
    raise NotCertified(f"KV < V was not shown for the learned V near {chain.place(worst)}", _ADVICE)


def _plots(search: Search, Df: Node, V: Function, U: Source) -> tuple[Plot, ...]:
    learned = {"V (estimate)": V}
    difference = {"KV - V (estimate)": lambda x: equations.difference(search, Df, V, x)}
    caption = f"The learned solution of KV = V - U, for U = {U.text}."
    return (
        picture("V", caption, "V", search.frame, learned),
        picture("difference", "KV - V, which aims at -U.", "KV - V", search.frame, difference),
    )


def _estimate(
    search: Search, norm: Norm, Df: Node, U: Source, V: Function, found: paper_check.Check
) -> ConvergenceResult:
    """What the paper itself would report."""
    rate, theorem = None, "none, since the check did not find V > 0 and KV < V at every point"
    if min(found.drift, found.least) > 0:
        rate, C = paper_check.theorem3(search, norm.kind, V, found)
        rate = max(rate, tuning.LEAST_RATE)
        theorem = f"r = {rate:.6g} (gap {1 - rate:.3g}) and C = {C:.3g}"
    method = f"the convergence paper's Algorithm 1, U = {U.text}; norm: {norm.describe()}"
    answer = ConvergenceResult(
        grade="none" if rate is None else "estimate",
        tolerance=search.question.tolerance,
        facts=(("Method", method),),
        estimates=(
            ("Maximum of V", f"{found.most:.4g}"),
            ("Minimum of V", f"{found.least:.4g}"),
            ("The paper's check", f"M = {found.x.shape[1]:,} points, N = {found.maps:,} maps"),
            ("Maximum of KV - V", f"{found.difference.max():.4g}"),
            ("Mean of KV - V", f"{found.difference.mean():.4g}"),
            ("Standard deviation of KV - V", f"{found.difference.std():.2g}"),
            ("The paper's Theorem 3, unverified", theorem),
            (
                "What the paper's Theorem 5 would demand",
                paper_check.theorem5(search, Df, V, found, U.least),
            ),
        ),
        plots=guarded("V", partial(_plots, search, Df, V, U)),
    )
    if rate is None:
        return replace(answer, reason="the paper's check did not find V > 0 and KV < V everywhere")
    return with_rate(answer, measured(-math.log(rate), estimated_decay(search)))


@reproducible()
def solve(chain: Chain, question: Convergence, task: Task) -> Proposal:
    if task.settings.norm == "quadratic":
        raise InputError("--method paper fits no quadratic norm; choose l1, l2 or linf")
    shared.require_steps(chain)
    if not chain.bounded:
        raise NotCertified(
            "the paper's algorithm needs a bounded domain", "Leave out `--method paper`."
        )
    U = Source.of(chain, task)
    search = prepare(chain, question, task)
    with runtime.share_of_time(PILOT_SHARE):
        norm, size = choose_norm(search)
    (Df,) = contraction_terms(search.chain, norm)
    with runtime.share_of_time(tuning.GEOMETRIC_SHARE if question.orders else 1.0):
        V, training = equations.learn(search, Df, U.values, U.mean * size)
        with runtime.share_of_time(tuning.CHECK_SHARE):
            found = paper_check.check(search, Df, V)
        answer = _estimate(search, norm, Df, U, V, found)
        answer = replace(answer, facts=(*answer.facts, ("Training", training)))
        try:
            _verify(search, norm, Df, V, found.least)
        except NotCertified as failure:
            answer = answer.failing(failure)
    if not question.orders:
        return conclude(search, answer)
    terms = equations.successive(search, Df, U, V)
    rows = equations.theorem4(search, norm, U, terms)
    answer = replace(answer, estimates=(*answer.estimates, *rows))
    if isinstance(chain, Opaque) or task.obstacle or too_many_dimensions(chain):
        return conclude(search, answer)
    return conclude(search, answer, norm, *links(search, norm, equations.tables(search, U, terms)))
