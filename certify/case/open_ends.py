"""Finds the ends of the state's ranges at which a sampler's weight is undefined or infinite.

An end that is missed here fails the premise that the model is defined.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from certify.case.points import points
from certify.case.scope import Scope
from certify.case.tracing.floating import Evaluator
from certify.case.zeros import with_plain_zeros
from certify.core import Floats, InputError
from certify.core.engines.pairs.ceiling import ceiling
from certify.core.graph import Node, variables, walk
from certify.core.model import Chain
from certify.core.model.sampler import OpenEnd, Sampler, SamplerChain, end_of, just_inside

_TRIAL_STATES = 128  # at which the target is read, to see where it is undefined
_NEGLIGIBLE = 100.0  # a weight this far below the best one seen is low enough for a ceiling


def _trial_states(node: Node, scope: Scope) -> Floats:
    x = variables("state", len(scope.axes))
    found = points(walk([*x, node]), scope, _TRIAL_STATES)
    return np.array([found[v] for v in x])


def _values(nodes: list[Node], states: Floats) -> Floats:
    given = dict(zip(variables("state", len(states)), states, strict=True))
    return np.asarray(Evaluator(nodes).values(given, states.shape[1]))


def refuse_undefined(log_density: Node, scope: Scope) -> None:
    """NaN may come from an overflow, so it is an error only if no value on the way is infinite."""
    chain, states = Chain(tuple(scope.axes), (), None), _trial_states(log_density, scope)
    inside = ((chain.low < states.T) & (chain.high > states.T)).all(axis=1)
    states = states[:, inside & np.isnan(_values([log_density], states)[0])]
    if states.size:
        state = states[:, [np.abs(states).max(axis=0).argmin()]]
        values = _values(walk([log_density]), state)
        if not np.isinf(values).any() and np.isnan(values[-1]).all():
            raise InputError(
                f"this is undefined at {chain.place(state[:, 0])}. "
                "Make the range in [state] the support of the target"
            )


def _open_ends(weight: Node, scope: Scope, states: Floats, good: Floats) -> list[OpenEnd]:
    """The ends that spoil a `good` state alone, and then those that spoil a state together."""
    axes = scope.axes
    ends = [(i, s) for i, a in enumerate(axes) for s in (-1, 1) if math.isfinite(end_of(a, s))]
    ends = [(i, s) for i, s in ends if axes[i].low < axes[i].high]
    alone, moved = np.repeat(good[:, None], len(ends), axis=1), states.copy()
    on = np.zeros((len(ends), states.shape[1]), dtype=np.bool_)
    for k, (i, sign) in enumerate(ends):
        alone[i, k] = end_of(axes[i], sign)
        on[k] = states[i] == alone[i, k]
        moved[i, on[k]] = just_inside(axes[i], sign)
    found, before, after = (np.isfinite(_values([weight], x)[0]) for x in (alone, states, moved))
    unexplained = ~before & after & ~on[~found].any(axis=0)
    return [ends[k] for k in np.flatnonzero(~found | on[:, unexplained].any(axis=1))]


def with_open_ends(sampler: Sampler, scope: Scope) -> Sampler:
    """The same sampler at every state that is on no open end."""
    if not any(math.isfinite(a.low) or math.isfinite(a.high) for a in scope.axes):
        return sampler
    axes, noise = tuple(scope.axes), tuple(scope.noise)
    weight = sampler.weight(axes, noise)
    states = _trial_states(weight, scope)
    values = np.nan_to_num(_values([weight], states)[0], nan=-np.inf, posinf=-np.inf)
    if not (ends := _open_ends(weight, scope, states, states[:, values.argmax()])):
        return sampler
    if any(n.law.discrete for n in noise):
        raise InputError(
            "a proposal with atoms can land on an end of the range, and the log density is "
            "undefined or infinite at one. Narrow the range in [state]"
        )
    target = with_plain_zeros(sampler.target, axes, ends)
    sampler = replace(sampler, target=target, open_ends=tuple(ends))
    goal = float(values.max()) - _NEGLIGIBLE
    return replace(sampler, ceiling=ceiling(SamplerChain(axes, noise, None, sampler), goal))
