"""Open ends: finite ends of a real range that the chain never reaches from the other states.

The model need not be defined on them. The states off them are an invariant set, and a theorem that
needs no closed domain holds on that set.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from certify.core import Escapes, LimitReached, NotCertified
from certify.core.graph import ONE, Node, apply, fold
from certify.core.model import premises
from certify.core.model.chain import Chain, State
from certify.core.model.premises import Premise

_MOST_ENDS = 16  # a limit on work; any value is sound


class End(NamedTuple):
    """`sign` is -1 for the lower end of an axis, and 1 for the upper."""

    axis: int
    sign: int
    value: float

    def text(self, chain: Chain) -> str:
        return f"{chain.axes[self.axis].name} = {self.value!r}"


def finite_ends(chain: Chain) -> list[End]:
    real = [(i, axis) for i, axis in enumerate(chain.axes) if not axis.integer]
    ends = [End(i, s, end) for i, axis in real for s, end in ((-1, axis.low), (1, axis.high))]
    return [end for end in ends if abs(end.value) < float("inf")]


def _off(chain: Chain, ends: Sequence[End]) -> Node:
    inside = [apply("lt", s * chain.x[i], s * value) for i, s, value in ends]
    return fold("min", inside, ONE)


def unreached(chain: Chain, ends: Sequence[End], active: Node = ONE) -> list[End]:
    """Some of the ends, such that from an active state off them all, a step that is defined almost
    surely lands on none."""
    if chain.speed is not None or len(ends) > _MOST_ENDS:
        return []
    support, start = premises.support_of(chain), apply("min", _off(chain, ends), active)
    kept = [e for e in ends if premises.nonzero(chain.f[e.axis] - e.value, support, start)]
    return kept if len(kept) == len(ends) else unreached(chain, kept, active)


def off_open_ends(
    chain: Chain, prove: Callable[[Node], list[Premise]], at: Sequence[State], active: Node = ONE
) -> tuple[list[Premise], list[str]]:
    """The premises, and the ends that they leave out, in words. `prove` proves them at the states
    where a condition holds. No state of `at` is left out."""
    try:
        return prove(ONE), []
    except (LimitReached, premises.NotInvariant):
        raise
    except NotCertified as failure:
        free = [e for e in finite_ends(chain) if all(state[e.axis] != e.value for state in at)]
        if not (ends := unreached(chain, free, active)):
            raise
        try:
            found = prove(_off(chain, ends))
        except Escapes:
            raise failure from None
    words = [end.text(chain) for end in ends]
    how = "no step from another state lands there, so the claims are about the other states"
    return [*found, (f"The chain never reaches {' or '.join(words)}", how)], words


def excepted(stated: Sequence[str], derived: Sequence[str]) -> str:
    """The words that follow "every state" in a claim."""
    if not set(derived) <= set(stated):
        raise NotCertified(f"nothing is proved about the states with {' or '.join(derived)}")
    return f" but those with {' or '.join(derived)}" if derived else ""
