"""Every outcome of one step from some states: its next state, probability and reward."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from certify.core import Bools, Escapes, Floats, Ints, NotCertified
from certify.core.engines.matrix.draws import draws
from certify.core.engines.matrix.masses import make_room, outward
from certify.core.graph import ONE, ZERO, Node, apply
from certify.core.interval import Box
from certify.core.model import Chain, enclosure, premises, support_of
from certify.core.tape import Program

_LARGEST_STATE = 2.0**52
_MANY_DRAWS = 32  # from here on the draws of each outcome, as in a sweep, take most of the room


class Outcomes(NamedTuple):
    """One column for each outcome, in the order of `parent`, the state that it starts from.

    `weight` is its probability, times the chain's speed if time is continuous. `faulty` has an
    entry for each state, and marks those whose step could not be followed; they have no outcomes.
    """

    parent: Ints
    following: Floats
    weight: Box
    reward: Box
    faulty: Bools


def undefined(chain: Chain, roots: Sequence[Node]) -> Node:
    """A condition that fails only where the roots are defined."""
    support = support_of(chain)
    duties = premises.duties(roots, support, ONE)
    plain = enclosure([excess for excess, _, _ in duties], support).high
    open_ = (apply("lt", d[1], d[0]) for d, top in zip(duties, plain, strict=True) if top > d[1])
    return functools.reduce(lambda a, b: apply("max", a, b), open_, ZERO)


class Step:
    """States where `active` is 0 take no step. `reward` may use the noise."""

    def __init__(self, chain: Chain, active: Node = ONE, reward: Node | None = None) -> None:
        widths = chain.high - chain.low
        roots, self._chain = [*chain.f, *([reward] if reward else [])], chain
        self._draws = draws(chain, roots, widths[np.isfinite(widths)].max(initial=0))
        nodes = [draw.node for draw in self._draws]
        self._parameters = [
            Program(draw.parameters, chain.x, nodes[:k]) for k, draw in enumerate(self._draws)
        ]
        # The test of the domains may look into a comparison, at a coordinate that is not drawn.
        rest = [k for k, z in enumerate(chain.z) if z not in nodes]
        self._rest = support_of(chain).draws.rows(rest)
        doubt = undefined(chain, [*roots, chain.speed or ONE])
        self._results = Program([doubt, *roots], chain.x, nodes, [chain.z[k] for k in rest])
        self._before = Program([active, chain.speed or ONE], chain.x)

    def __call__(self, x: Floats, strict: bool = False) -> Outcomes:
        """With `strict`, a faulty state raises the error that says why."""
        chain, states, faulty = self._chain, Box.point(x), np.zeros(x.shape[1], dtype=np.bool_)

        def refuse(owners: Ints, bad: Bools, cause: str | Callable[[int], Exception]) -> None:
            if strict and bad.any():
                k = int(bad.argmax())
                place = chain.place(x[:, owners[k]])
                raise cause(k) if callable(cause) else NotCertified(f"at {place}, {cause}")
            faulty[owners[bad]] = True

        before, everyone = self._before.bounds(states), np.arange(x.shape[1])
        active, speed = before.rows(0), before.rows(1)
        refuse(everyone, active.low < active.high, "rounding leaves `until` undecided")
        parent = np.flatnonzero(active.low > 0)
        refuse(parent, ~(speed.low[parent] > 0), "the total rate is not proved to be positive")
        weight, drawn = speed.columns(parent), Box.point(np.empty((0, len(parent))))
        for draw, program in zip(self._draws, self._parameters, strict=True):
            if not len(parent):
                drawn = Box.point(np.empty((len(self._draws), 0)))
                break
            make_room(len(draw.parameters) * len(parent))
            given = program.bounds(states, drawn, select=[parent, None]) if len(program) else drawn
            values, masses = draw.branches(given)
            make_room(values.size * len(parent))
            low, high = (np.broadcast_to(end, (values.size, len(parent))) for end in masses)
            refuse(parent, np.isnan(high[0]), "a law's arguments are not proved to be valid")
            row, k = np.nonzero(high.T > 0)
            if len(self._draws) > _MANY_DRAWS:
                make_room(len(self._draws) * len(row))
            weight = outward(weight.low[row] * low[k, row], weight.high[row] * high[k, row], 1)
            drawn = Box.join([drawn.columns(row), values.columns(k).rows(None)], axis=0)
            parent = parent[row]
        found = self._results.bounds(states, drawn, self._rest, select=[parent, None, None])
        y, d = found.rows(slice(1, 1 + len(x))), len(x)
        refuse(parent, found.high[0] > 0, "the model is not proved to be defined")
        exact = (y.low == y.high) & (y.low == np.floor(y.low)) & (np.abs(y.low) <= _LARGEST_STATE)
        refuse(parent, ~exact.all(axis=0), "the next state is undecided, or is not an integer")
        outside = (y.low < chain.low[:, None]) | (y.low > chain.high[:, None])

        def escape(k: int) -> Exception:
            axis = int(outside[:, k].argmax())
            if weight.low[k] > 0:
                return Escapes(chain.escape(axis, x[:, parent[k]], y.low[axis, k]))
            place = chain.place(x[:, parent[k]])
            return NotCertified(
                f"rounding leaves undecided whether {place} leads out of the domain"
            )

        refuse(parent, np.asarray(outside.any(axis=0)), escape)
        kept = ~faulty[parent] if faulty.any() else slice(None)
        reward = found.rows(slice(1 + d, None)).columns(kept)
        return Outcomes(parent[kept], y.low[:, kept], weight.columns(kept), reward, faulty)
