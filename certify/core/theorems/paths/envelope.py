"""A loose bracket on u at every state, from a bound on how long the chain earns."""

from __future__ import annotations

import math

import numpy as np
from flint import arb

from certify.core import NotCertified
from certify.core.engines.paths.ranges import mean_range
from certify.core.graph import ONE, ZERO, Node, apply, choose, constant, reduced
from certify.core.interval import Box, above
from certify.core.limits import LARGEST_WHOLE
from certify.core.model import Chain, Support, ahead, on_box, support_of
from certify.core.tape import Program
from certify.core.theorems.stopping import Passage

# An edge is sought among the powers of 2, and then among even cuts. Any values are sound.
_POWERS, _ROUNDS, _CUTS = 2.0 ** np.arange(-20, 60), 4, 129


def running_box(chain: Chain, until: Node) -> Box:
    """A box that holds every state where `until` is false: the domain, less a slab along each face
    on which it is shown to hold."""
    box, program = Support(chain.axes).domain, Program([until], chain.x)
    for i, side in np.ndindex(len(chain.axes), 2):
        cuts = np.concatenate([-_POWERS[::-1], [0], _POWERS]).clip(box.low[i], box.high[i])
        found = box.columns([0])
        for _ in range(_ROUNDS):
            slabs = box.columns(np.zeros(len(cuts), dtype=np.int64))
            slabs[1 - side][i] = cuts
            if not len(stopped := np.flatnonzero(program.bounds(slabs).low[0] > 0)):
                break
            edge = cuts[k := stopped[0] if side else stopped[-1]]
            if chain.axes[i].integer and abs(edge) < LARGEST_WHOLE:
                edge = np.ceil(edge) - 1 if side else np.floor(edge) + 1
            found[side][i] = np.clip(edge, box.low[i, 0], box.high[i, 0])
            cuts = np.linspace(cuts[max(k - 1, 0)], cuts[min(k + 1, len(cuts) - 1)], _CUTS)
            cuts = cuts.clip(box.low[i], box.high[i])
        box = found
    return box.columns(0)


class Earnings:
    """Wherever the chain has not stopped, u lies in `lump` + `rates` * the mean discounted time.

    `patience` bounds that time by the discount alone, and may be infinite.
    """

    def __init__(self, chain: Chain, question: Passage) -> None:
        self.running = running_box(chain, question.until)
        support, until = on_box(chain, self.running), question.until
        discount = mean_range(choose(until, ZERO, question.discount), support)[1]
        if not discount <= 1:
            raise NotCertified("the discount is not proved to be at most 1")
        rest = 1 - arb(discount) if chain.speed is None else -arb(discount).log()
        self.patience = above(1 / rest) if rest > 0 else math.inf
        lump, reward = choose(until, question.final, ZERO), question.reward
        self.lump = mean_range(lump, support_of(chain))
        if not math.isfinite(self.lump[1] - self.lump[0]):
            lump = choose(until, ZERO, ahead(chain, [lump])[0])
            low, high = Program([lump], support.inputs).bounds(support.whole)
            self.lump = min(float(low[0, 0]), 0.0), max(float(high[0, 0]), 0.0)
            if chain.speed is None and not math.isfinite(self.lump[1] - self.lump[0]):
                reward, self.lump = reward + question.discount * lump, (0.0, 0.0)
        self.rates = mean_range(choose(until, ZERO, reward), support)
        if not np.isfinite([*self.lump, *self.rates]).all():
            raise NotCertified("the reward or `final` has no bound on the states that matter")

    @property
    def timeless(self) -> bool:
        """Whether nothing is earned but `final`, so that the time does not matter."""
        return self.rates == (0.0, 0.0)

    def closing(self, wait: Node | None) -> Node:
        """A node in the state whose enclosure holds u where the chain has not stopped. `wait` is
        at least the mean stopping time."""
        time = ONE if self.timeless else wait
        if math.isfinite(self.patience):
            time = apply("min", time, self.patience) if time else constant(self.patience)
        if time is None:
            raise NotCertified("nothing bounds the time for which the reward is earned")
        ends = (
            lump + reduced("mul", r, time) for lump, r in zip(self.lump, self.rates, strict=True)
        )
        return apply("hull", *ends)
