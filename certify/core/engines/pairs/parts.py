"""A log density as a sum of parts that share no coordinate, so that each can be bounded alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from certify.core.graph import ONE, ZERO, Node, mask, total
from certify.core.graph.forms import Form, linear_form
from certify.core.interval import Box
from certify.core.model.sampler import OpenEnd, SamplerChain, just_inside


@dataclass(frozen=True)
class Part:
    """The sum of node * coefficient over `terms`, which use only these coordinates of the chain."""

    chain: SamplerChain
    coordinates: tuple[int, ...]
    terms: Form

    @property
    def x(self) -> list[Node]:
        state = self.chain.x
        return [state[i] for i in self.coordinates]

    @property
    def names(self) -> list[str]:
        return [self.chain.axes[i].name for i in self.coordinates]

    @property
    def domain(self) -> Box:
        return Box.column(self.chain.low, self.chain.high).rows(list(self.coordinates))

    @property
    def unit(self) -> float:
        """The largest finite end of the domain, or 1 if that is more."""
        return float(np.abs(np.nan_to_num(self.domain, posinf=1, neginf=1)).max(initial=1))

    @property
    def open_ends(self) -> list[OpenEnd]:
        """By the part's own coordinates."""
        own, ends = self.coordinates, self.chain.sampler.open_ends
        return [(own.index(i), sign) for i, sign in ends if i in own]

    @property
    def inside(self) -> Box:
        """A box of states that are on no open end."""
        box = Box(*(end.copy() for end in self.domain))
        for j, sign in self.open_ends:
            box[sign > 0][j] = just_inside(self.chain.axes[self.coordinates[j]], sign)
        return box

    @property
    def node(self) -> Node:
        return total(coefficient * node for node, coefficient in self.terms.items())


def split(chain: SamplerChain, log_density: Node) -> list[Part]:
    """The parts add up to the log density, less a constant. Each coordinate is in one of them."""
    x, form = chain.x, linear_form(log_density, mask(chain.x))
    terms = {node: c for node, c in form.items() if node is not ONE and c is not ZERO}
    groups = [v.uses for v in x]
    for used in {node.uses for node in terms}:
        groups = [*(g for g in groups if not g & used), sum(g for g in groups if g & used)]
    found = [
        Part(
            chain,
            tuple(i for i, v in enumerate(x) if v.uses & group),
            {node: c for node, c in terms.items() if node.uses & group},
        )
        for group in groups
    ]
    return sorted(found, key=lambda part: part.coordinates)
