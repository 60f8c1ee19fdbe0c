"""The events of a chain in continuous time, read back from its step. See docs/events.md."""

from __future__ import annotations

from typing import NamedTuple

from certify.core import NotCertified
from certify.core.graph import (
    ONE,
    ZERO,
    Node,
    apply,
    constant,
    mask,
    substitute,
    total,
    unrolled,
    walk,
)
from certify.core.model.chain import Chain


class Event(NamedTuple):
    """`after` is the next state. It has a meaning only where the event `happens`."""

    rate: Node
    after: tuple[Node, ...]

    @property
    def happens(self) -> Node:
        return apply("lt", ZERO, self.rate)


def events(chain: Chain) -> list[Event]:
    """The chain's only noise must be one uniform draw on [0, 1], used only to `pick` an event, and
    its speed must be the sum of the weights. The weights are then the rates of the events."""
    picks = [node for node in walk(chain.step or ()) if node.op == "pick" and _draws(chain, node)]
    laws = [(noise.law.name, noise.law.low, noise.law.high) for noise in chain.noise]
    if chain.step and chain.speed and len(picks) == 1 and laws == [("uniform", 0, 1)]:
        (pick,), found = picks, []
        u, *rates = unrolled(pick.args)
        for k, rate in enumerate(rates):
            after = unrolled(substitute(chain.step, {pick: constant(k)}))
            happens = Event(rate, ()).happens
            found.append(Event(rate, tuple(substitute(after, {happens: ONE} if rate.uses else {}))))
        rest = [node for event in found for node in (event.rate, *event.after)]
        if u is chain.z[0] and not mask(rest) & u.uses and chain.speed is total(rates):
            return found
    raise NotCertified("the chain has a speed, but its step is not a choice between events")


def _draws(chain: Chain, node: Node) -> bool:
    return bool(node.uses & mask(chain.z))
