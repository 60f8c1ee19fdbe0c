"""A smaller pre-multiplier for a witness on cells, from a curve that ends at a stationary state."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from certify.core import Floats, NotCertified, runtime
from certify.core.evidence import Drift, StoredWitness
from certify.core.graph import Node
from certify.core.interval import Box
from certify.core.tape import Program
from certify.core.theorems import curves as theorem
from certify.learn.on_demand import load_torch
from certify.learn.transitions import training_states
from certify.questions.convergence import tuning
from certify.questions.convergence.geometric import Search, Verified, steps_to
from certify.search.cover import Goal
from certify.simulation.frame import LARGEST_WITNESS


class _Plan(NamedTuple):
    """`lengths` estimates E g(X_0) and E g(Y). `factor` turns their sum into a pre-multiplier."""

    item: Verified
    centre: list[float]
    g: Node
    lengths: tuple[float, float]
    factor: float


def _values(search: Search, g: Node, x: Floats) -> Floats:
    return np.asarray(Program([g], search.chain.x).bounds(Box.point(x)).high[0])


def _plan(search: Search, item: Verified) -> _Plan:
    """A start that is one state is the centre, so that the curve is straight."""
    chain, question, V = search.chain, search.question, item.option.witness
    fixed = question.start is not None and not question.start_noise
    centre = (search.starts[:, 0] if fixed else search.pilot.centre).clip(chain.low, chain.high)
    g = theorem.weighted_length(chain, item.option.norm, V, centre.tolist())
    if question.start is None:
        corners = np.indices([2] * len(centre)).reshape(len(centre), -1)
        approach = _values(search, g, search.frame.states(corners.astype(float))).max()
    else:
        approach = _values(search, g, search.starts).mean()
    states = search.pilot.states
    settled = _values(search, g, states[:, :: states.shape[1] // tuning.CURVE_STATES + 1]).mean()
    factor = item.option.stretch / (math.exp(V.least) if V.exponential else V.least)
    return _Plan(item, centre.tolist(), g, (float(approach), float(settled)), factor)


def _verified(search: Search, plan: _Plan) -> Verified:
    load_torch()
    from certify.learn.linear import Equation
    from certify.learn.trainer import family_for

    chain, task, item = search.chain, search.task, plan.item
    runtime.current().progress("training for the pre-multiplier")
    family = family_for(search.frame, replace(task.settings, learner="spline"), task.rng)
    data = search.transitions([], training_states(family, task.rng, beyond=True))
    slack = tuning.CURVE_SLACK * sum(plan.lengths) + 1e-12
    equation = Equation(data, np.ones(len(data.row)), centred=True)
    fit = equation.dominate(family, _values(search, plan.g, data.x), tuning.CURVE_WEIGHT, slack)
    v = fit.model.freeze()
    inequalities = (
        theorem.approach_inequality(chain, search.question, plan.g),
        theorem.settled_inequality(chain, plan.g, v),
    )
    hopeless = item.premultiplier / plan.factor
    approach, settled = (
        task.attempt(i, [Goal(n + slack, slack, hopeless)], tuning.CURVE_EFFORT, sampled)
        for i, n, sampled in zip(
            inequalities, plan.lengths, (False, item.attempt.sampled), strict=True
        )
    )
    premultiplier = plan.factor * (approach.bounds[0] + settled.bounds[0])
    lowers_grade = (approach.sampled or settled.sampled) and not item.attempt.sampled
    if lowers_grade or not premultiplier < item.premultiplier:
        return item
    drift = Drift(witness=StoredWitness.of(v), proof=settled.proof())
    curve = theorem.Curve(centre=plan.centre, approach=approach.proof(), settled=drift)
    record = item.record.model_copy(update={"curve": curve})
    return replace(item, record=record, premultiplier=premultiplier)


def shorten(search: Search) -> None:
    """Give a curve to the one witness with which it would save most steps, if it saves enough.

    Far out the verifier compares polynomials, so V must be bounded, and a Euclidean length in
    several coordinates needs a bounded domain.
    """
    chain, d, tolerance = search.chain, len(search.chain.axes), search.question.tolerance
    if not search.verified or d > LARGEST_WITNESS or runtime.current().expired:
        return

    def expected(plan: _Plan) -> float:
        length = sum(plan.lengths) * (1 + tuning.CURVE_SLACK)
        return steps_to(tolerance, plan.item.decay, plan.factor * length)

    known = min(steps_to(tolerance, *bound) for bound in search.bounds)
    with suppress(NotCertified), runtime.share_of_stop(tuning.CURVE_SHARE):
        plans = [
            _plan(search, item)
            for item in search.verified
            if item.option.witness.bounded_above
            and (chain.bounded or d == 1 or item.option.norm.kind in ("l1", "linf"))
        ]
        best = min(plans, key=expected, default=None)
        if best and expected(best) < min(tuning.CURVE_GAIN * known, known - 1):
            better = _verified(search, best)
            search.verified[:] = [better if k is best.item else k for k in search.verified]
