"""The couplings of proposals that have a density. Each makes the two equal as often as it can."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from certify.core import NotCertified
from certify.core.engines.draws import Source
from certify.core.engines.pairs.coupling import Metropolis, Step, U, below, chosen, uniforms
from certify.core.engines.pairs.formula import Formula, surely, surely_not
from certify.core.graph import ZERO, Node, mask, substitute, total, variables
from certify.core.interval import Box
from certify.core.model import Noise
from certify.core.model.laws.logarithms import log_density
from certify.core.model.proposals import solved
from certify.core.model.sampler import NORMAL, UNIFORM, SamplerChain, all_of, within


def _dot(a: Sequence[Node], b: Sequence[Node]) -> Node:
    return total(p * q for p, q in zip(a, b, strict=True))


def _plus(a: Sequence[Node], b: Sequence[Node]) -> list[Node]:
    return [p + q for p, q in zip(a, b, strict=True)]


def _minus(a: Sequence[Node], b: Sequence[Node]) -> list[Node]:
    return [p - q for p, q in zip(a, b, strict=True)]


def _shifted(z: Sequence[Node], shift: Sequence[Node]) -> Node:
    """The logarithm of the standard normal density at z + shift, over that at z."""
    return -_dot(z, shift) - 0.5 * _dot(shift, shift)


class Common(Metropolis):
    """For an independence sampler: both copies get the same proposal."""

    def __init__(self, chain: SamplerChain) -> None:
        super().__init__(chain)
        self._source = Source(chain.noise[:-1])
        self._proposal = Formula(chain.sampler.proposal, chain.z[:-1])

    def _propose(self, copies: Sequence[Box], rng: np.random.Generator) -> Step:
        y = self._proposal.bounds(self._source(copies[0].size, rng))
        never = np.zeros(y.size, dtype=np.bool_)
        return Step([y] * len(copies), ~never, never)


class Negated(Metropolis):
    """For a random walk with independent, symmetric increments. In each coordinate the second copy
    takes the first one's proposal, or else the negative of its increment."""

    def __init__(self, chain: SamplerChain) -> None:
        super().__init__(chain)
        increment, noise, x, z = chain.sampler.proposal, chain.noise[:-1], chain.x, chain.z[:-1]
        if any(mask([step]) != own.uses for step, own in zip(increment, z, strict=True)):
            raise NotCertified("increments that depend on one another must be normal")
        other, v = variables("other", self.d), variables("uniform", self.d)
        y, same = _plus(x, increment), []
        for n, own, needed, u in zip(
            noise, z, solved(increment, noise, _minus(y, other)), v, strict=True
        ):
            ratio = log_density(n.law, needed) - log_density(n.law, own)
            same.append(all_of([below(u, ratio), *within([needed], [(n.law.low, n.law.high)])]))
        self._source, self._uniforms = Source(noise), Source([Noise("V", UNIFORM)] * self.d)
        self._first = Formula(y, x, z)
        self._second = Formula([*_minus(other, increment), *same], x, other, z, v)
        self.cost += self._second.cost

    def _propose(self, copies: Sequence[Box], rng: np.random.Generator) -> Step:
        x, count = list(map(self.state, copies)), copies[0].size
        z, never = self._source(count, rng), np.zeros(count, dtype=np.bool_)
        y = self._first.bounds(x[0], z)
        if len(copies) == 1:
            return Step([y], never, never)
        found = self._second.bounds(*x, z, self._uniforms(count, rng))
        same = found.rows(slice(self.d, None))
        met, decided = np.all([surely(same), surely(same) | surely_not(same)], axis=1)
        return Step([y, chosen(surely(same), y, self.state(found))], met, ~decided)


class Reflected(Metropolis):
    """For a proposal m(x) + S Z with standard normal Z: a normal random walk, or `mala`.

    The two proposals are coupled about the means a and a - S e, where a and e are doubles, so that
    widths do not grow. They are equal, or else Z is reflected in the plane normal to e. A copy's
    true mean differs a little, so its path is kept with at most the ratio of the two densities.
    """

    def __init__(self, chain: SamplerChain) -> None:
        sampler, d, z = chain.sampler, len(chain.axes), chain.z[:-1]
        self._langevin = sampler.method == "mala"
        rows = zip(chain.x, sampler.step_sizes, sampler.force, strict=False)
        means = [x + h * g for x, h, g in rows] if self._langevin else []
        self._means = slice(d + 1, None) if self._langevin else slice(d)
        self._laws = [noise.law for noise in chain.noise[:-1]]
        self._increment: Sequence[Node] = sampler.proposal
        if self._langevin:
            self._increment = [s * v for s, v in zip(sampler.spreads, z, strict=True)]
        super().__init__(chain, means)
        m, a, e = (variables(kind, d) for kind in ("mean", "anchor", "gap"))
        self._gap = Formula(self._standard(_minus(a, m)), m, a)
        keep = below(U, _shifted(z, self._standard(_minus(a, m))))
        self._first = Formula([*_plus(a, self._spread(z)), keep], m, a, z, [U])
        self._same = Formula([below(U, _shifted(z, e)), 2 * _dot(z, e) / _dot(e, e)], e, z, [U])
        (times,) = variables("times", 1)
        own = [v + times * step for v, step in zip(z, e, strict=True)]
        keep = below(U, _shifted(own, _minus(self._standard(_minus(a, m)), e)))
        y = _plus(a, self._spread(_minus(own, e)))
        self._second = Formula([*y, keep], m, a, z, [U], e, [times])
        self._source = Source([Noise("Z", NORMAL)] * d)
        self.cost += self._second.cost + self._test.cost
        del self._increment  # nodes cannot be pickled

    def _spread(self, z: Sequence[Node]) -> list[Node]:
        """S z."""
        own = [law.centre + law.scale * v for law, v in zip(self._laws, z, strict=True)]
        return substitute(self._increment, dict(zip(variables("noise", self.d), own, strict=True)))

    def _standard(self, v: Sequence[Node]) -> list[Node]:
        """The z such that S z = v."""
        own = solved(self._increment, [Noise("Z", law) for law in self._laws], v)
        return [(z - law.centre) / law.scale for law, z in zip(self._laws, own, strict=True)]

    def _hastings(self, old: Sequence[Node], new: Sequence[Node]) -> Node:
        if not self._langevin:
            return ZERO
        there = self._standard(_minus(new[: self.d], old[self._means]))
        back = self._standard(_minus(old[: self.d], new[self._means]))
        return 0.5 * (_dot(there, there) - _dot(back, back))

    def _propose(self, copies: Sequence[Box], rng: np.random.Generator) -> Step:
        m, count = [copy.rows(self._means) for copy in copies], copies[0].size
        a, z, u = Box.point(m[0].anchor), self._source(count, rng), uniforms(count, rng)
        first = self._first.bounds(m[0], a, z, u)
        y, lost = self.state(first), ~surely(first.rows(-1))
        if len(copies) == 1:
            return Step([y], np.zeros_like(lost), lost)
        e = Box.point(self._gap.bounds(m[1], a).anchor)
        found = self._same.bounds(e, z, uniforms(count, rng))
        same, (low, high) = surely(found.rows(0)), found.rows(slice(1, 2))
        # The second copy's draw is Z + e if the proposals are equal, and else Z reflected.
        times = chosen(same, Box.point(1.0), Box(-high, -low))
        second = self._second.bounds(m[1], a, z, u, e, times)
        lost |= ~(same | surely_not(found.rows(0))) | ~surely(second.rows(-1))
        return Step([y, self.state(second)], same, lost)
