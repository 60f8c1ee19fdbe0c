"""Events that happen at rates, to a chain with a speed.

One uniform draw picks an event, in proportion to the rates. The last weight is `idle`, a constant
rate of staying put, which keeps the speed positive where no event can happen, and leaves the chain
of jumps without a period.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from certify.case import formulas
from certify.case.messages import located, unknown
from certify.case.points import points
from certify.case.scope import Scope, Stepless
from certify.case.tracing.floating import Evaluator
from certify.core import InputError
from certify.core.graph import ZERO, Node, apply, choose, constant, total, variable, walk
from certify.core.model import Chain, Noise, make_law

_TRIAL_STATES = 256  # at which the total rate is read, to learn the unit of time
_IDLE_SHARE = 1 / 4  # of the least total rate: few steps are wasted, yet coupled paths soon meet
_EXAMPLE = '{ rate = 2, q = "q + 1" }'


@dataclass(frozen=True, eq=False)
class WithEvents(Stepless):
    """Each event maps "rate" to its rate, and any state variable to its value afterwards."""

    events: Mapping[str, Any] = field(default_factory=dict)


def _event(entries: Any, scope: Scope) -> tuple[Node, list[Node]]:
    """The rate, and the state afterwards. Where the rate is 0, the state stays as it is."""
    if not isinstance(entries, Mapping) or "rate" not in entries:
        raise InputError(f"expected a table with a rate, such as {_EXAMPLE}, not {entries!r:.60}")
    for key in entries:
        if key != "rate" and key not in scope.shapes:
            raise unknown("state variable", str(key), scope.shapes)
    with located("rate"):
        rate = formulas.scalar(entries["rate"], scope.names, scope)
        if rate.op == "const" and rate.data < 0:
            raise InputError(f"this cannot be negative, but is {rate.data:g}")
    happens, after = apply("lt", ZERO, rate), []
    for name, shape in scope.shapes.items():
        before = list(scope.inputs("state", name).nodes.flat)
        with located(name):
            moved = formulas.array(entries[name], shape, scope) if name in entries else before
        after += [choose(happens, new, old) for new, old in zip(moved, before, strict=True)]
    return rate, after


def _idle(rates: Sequence[Node], scope: Scope) -> Node:
    """0 if the rates are constant, and else a power of 2 below the least total rate seen."""
    whole = total(rates)
    if not whole.uses:
        return ZERO
    with np.errstate(all="ignore"):
        seen = Evaluator([whole]).values(points(walk([whole]), scope, _TRIAL_STATES), _TRIAL_STATES)
    positive = seen[np.isfinite(seen) & (seen > 0)]
    least = float(positive.min()) if positive.size else 1.0
    return constant(math.ldexp(_IDLE_SHARE, math.frexp(least)[1]))


def event_chain(definition: WithEvents, scope: Scope) -> Chain:
    if not isinstance(definition.events, Mapping) or not definition.events:
        raise InputError(f"[events] must name at least one event, as in arrive = {_EXAMPLE}")
    if "rate" in scope.shapes:
        raise InputError("[state] rate: an event uses this key for its rate; choose another name")
    events = []
    for name, entries in definition.events.items():
        with located(f"[events] {name}"):
            events.append(_event(entries, scope))
    rates = [rate for rate, _ in events]
    weights = [*rates, _idle(rates, scope)]
    scope.noise.append(Noise("event", make_law("uniform", (0, 1))))
    picked = apply("pick", variable("noise", 0), *weights)
    step = [variable("state", i) for i in range(len(scope.axes))]
    for k, (_, after) in reversed(list(enumerate(events))):
        pairs = zip(after, step, strict=True)
        step = [choose(apply("le", picked, k), new, later) for new, later in pairs]
    if not any(node.uses & picked.args[0].uses for node in step):
        raise InputError("[events]: no event ever changes the state")
    return Chain(tuple(scope.axes), tuple(scope.noise), tuple(step), speed=total(weights))
