"""The trial that a step ends at the same state from every start, which is Doeblin's condition.

If the weight is at most M, every state accepts y with probability at least exp(weight(y) - M). An
independence sampler proposes the same y from every state. A random walk on a bounded domain
proposes it with at least the least ratio of its density from any state to that from the middle.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from certify.core import Ints, LimitReached, NotCertified
from certify.core.engines.draws import Source
from certify.core.engines.pairs.coupling import U, below, uniforms
from certify.core.engines.pairs.formula import Formula, surely
from certify.core.engines.pairs.parts import Part
from certify.core.engines.pairs.paths import Chance, require_density
from certify.core.engines.pairs.target import Frames, height
from certify.core.graph import ZERO, total, variables
from certify.core.interval import Box
from certify.core.model.laws.logarithms import log_density
from certify.core.model.proposals import solved
from certify.core.model.sampler import SamplerChain, all_of, within
from certify.core.tape import Program

_ADVICE = "Give a `start`."


def require_regeneration(chain: SamplerChain) -> None:
    require_density(chain)
    method = chain.sampler.method
    if method == "random_walk" and not chain.bounded:
        raise NotCertified(
            "no number of steps will do from every start: on an unbounded domain, a random walk "
            "needs ever more of them as its start moves out",
            _ADVICE,
        )
    if method not in ("random_walk", "independence"):
        raise NotCertified(
            f"the tool has no bound for {method} that holds from every start", _ADVICE
        )


class Regeneration(Chance):
    """`parts` are those of the weight."""

    name = "the chance that a step depends on its start"

    def __init__(self, chain: SamplerChain, parts: Sequence[Part], frames: Frames) -> None:
        require_regeneration(chain)
        try:
            excess = total(part.node - height(part, frames) for part in parts)
        except LimitReached:
            raise
        except NotCertified as failure:
            what = "target" + " over the proposal's density" * (
                chain.sampler.method != "random_walk"
            )
            raise NotCertified(
                f"the {what} is not proved to be bounded: {failure}", _ADVICE
            ) from None
        x, z, noise, proposal = chain.x, chain.z[:-1], chain.noise[:-1], chain.sampler.proposal
        self._domain, self._source = Box.column(chain.low, chain.high), Source(noise)
        y, (value,), ratio = variables("next", len(x)), variables("term", 1), ZERO
        tests = chain.sampler.allows(y, chain.axes)
        if chain.sampler.method == "random_walk":
            needed = solved(proposal, noise, [b - a for a, b in zip(x, y, strict=True)])
            rows = zip(noise, needed, z, strict=True)
            ratio = total(log_density(n.law, a) - log_density(n.law, b) for n, a, b in rows)
            tests += within(needed, [(n.law.low, n.law.high) for n in noise])
            middle = self._domain.anchor[:, 0].tolist()
            proposal = tuple(c + step for c, step in zip(middle, proposal, strict=True))
        self._proposal, self._excess = Formula(proposal, z), Formula([excess], x)
        self._test = Program([all_of([below(U, value + ratio), *tests])], x, y, z, [value], [U])
        self.cost = self._proposal.cost + self._excess.cost + len(self._test)

    def counts(self, size: int, rng: np.random.Generator) -> Ints:
        z = self._source(size, rng)
        y = self._proposal.bounds(z)
        value = self._excess.bounds(Box(*np.clip(y, *self._domain)))
        test = self._test.bounds(self._domain, y, z, value, uniforms(size, rng))
        return self.tally(size, int(surely(test).sum()))
