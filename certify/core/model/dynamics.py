"""How a chain moves functions of its state. Every theorem builds its inequalities from these."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from certify.core.graph import ONE, ZERO, Node, substitute
from certify.core.model.chain import Axis, Chain


def ahead(chain: Chain, nodes: Sequence[Node]) -> list[Node]:
    """Functions of the state, at the next state."""
    return substitute(nodes, dict(zip(chain.x, chain.f, strict=True)))


def drift(
    chain: Chain,
    v: Callable[[Sequence[Axis], Sequence[Node]], Node],
    reward: Node = ZERO,
    weight: Node = ONE,
) -> Node:
    """An integrand whose mean over the noise is E[reward + weight v(X_1)] - v(x). With the defaults
    that is Pv - v."""
    return reward + weight * v(chain.axes, chain.f) - v(chain.axes, chain.x)
