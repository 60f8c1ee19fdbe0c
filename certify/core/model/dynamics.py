"""How a chain moves functions of its state. Every theorem builds its inequalities from these."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from certify.core import NotCertified
from certify.core.graph import (
    ONE,
    ZERO,
    Node,
    choose,
    conditions,
    mask,
    reduced,
    substitute,
    total,
    walk,
)
from certify.core.model.chain import Axis, Chain
from certify.core.model.events import events

Function = Callable[[Sequence[Axis], Sequence[Node]], Node]


class Clock(NamedTuple):
    """In continuous time, values fade at the rate `decay`, and a drift is divided by `pace`."""

    decay: Node = ZERO
    pace: Node = ONE


PLAIN = Clock()


def ahead(chain: Chain, nodes: Sequence[Node]) -> list[Node]:
    """Functions of the state, at the next state."""
    return substitute(nodes, dict(zip(chain.x, chain.f, strict=True)))


def flow(chain: Chain, gain: Callable[[Sequence[Node]], Node]) -> Node:
    """What a gain at each next state adds up to in a unit of time: the sum over the events of
    the rate times the gain."""
    return total(
        choose(event.happens, reduced("mul", event.rate, gain(event.after)), ZERO)
        for event in events(chain)
    )


def drift(
    chain: Chain, v: Function, reward: Node = ZERO, weight: Node = ONE, decay: Node = ZERO
) -> Node:
    """An integrand whose mean over the noise is E[reward + weight v(X_1)] - v(x). With the defaults
    that is Pv - v.

    In continuous time it is reward + the flow of (weight v(X_1) - v(x)) - decay v(x), which with
    the defaults is Av, for the generator A. The reward is then earned per unit time, and the weight
    is a condition on the next state, written in the inputs of the state.
    """
    here = v(chain.axes, chain.x)
    if chain.speed is None:
        return reward + weight * v(chain.axes, chain.f) - here
    if mask([reward, weight]) & mask(chain.z) or weight not in conditions(walk([weight])):
        raise NotCertified("in continuous time a question's terms must be functions of the state")

    def change(y: Sequence[Node]) -> Node:
        (kept,) = substitute([weight], dict(zip(chain.x, y, strict=True)))
        return choose(kept, reduced("sub", v(chain.axes, y), here), -here)

    return reward + flow(chain, change) - reduced("mul", decay, here)
