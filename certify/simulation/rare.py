"""What draws too rare for a simulation would add to it, found by forcing them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from certify.case.opaque import Opaque
from certify.core import Floats
from certify.core.model import Chain, draw
from certify.simulation.estimates import MAY_BE_INFINITE, Doubt, Finding

_CHANCES = 10.0 ** -np.arange(3, 14.5, 0.5)  # of the draws that are forced, in each tail
_STANDS_FOR = 3  # a forced draw stands for a probability of up to this many times its chance
_MOST_LAWS = 8
_REPEATS = 4  # of each forced draw, from different states
_DECADES, _DECAY = 4, 0.7  # a finite moment's terms fall by this factor over the last decades
_SEEN = 3  # a draw that is expected this many times is taken to be in the simulation


@dataclass(frozen=True)
class RareDraws:
    """`effects[j, k]` is how far a draw of chance `_CHANCES[k]` in one tail of a law moves a total.
    `counts[j]` noise coordinates have that law, among them `names[j]`."""

    names: list[str]
    counts: Floats
    effects: Floats

    @staticmethod
    def force(
        chain: Chain,
        states: Floats,
        effect: Callable[[Floats, Floats, Floats], Floats],
        rng: np.random.Generator,
    ) -> RareDraws:
        """`effect(x, forced, usual)` compares two draws of the noise for a step from x."""
        free = (
            []
            if isinstance(chain, Opaque)
            else [j for j, n in enumerate(chain.noise) if n.subset is None]
        )
        counts = Counter(chain.noise[j].law for j in free)
        rows = list({chain.noise[j].law: j for j in free}.values())[:_MOST_LAWS]
        tails = [(j, u) for j in rows for u in (_CHANCES, 1 - _CHANCES)]
        shape = (len(tails), len(_CHANCES), _REPEATS)
        if not tails:
            return RareDraws([], np.zeros(0), np.zeros(shape[:2]))
        usual = draw(chain.noise, rng, len(tails) * _REPEATS).reshape(-1, len(tails), 1, _REPEATS)
        usual = usual.repeat(len(_CHANCES), axis=2)
        forced = usual.copy()
        for tail, (j, u) in enumerate(tails):
            forced[j, tail] = chain.noise[j].law.quantile(u)[:, None]
        x = states[:, np.resize(rng.integers(states.shape[1], size=_REPEATS), forced[0].size)]
        moved = effect(x, forced.reshape(len(forced), -1), usual.reshape(len(usual), -1))
        return RareDraws(
            [chain.noise[j].name for j, _ in tails],
            np.array([counts[chain.noise[j].law] for j, _ in tails], dtype=np.float64),
            np.nan_to_num(np.abs(moved), nan=np.inf, posinf=np.inf).reshape(shape).mean(axis=2),
        )

    def widen(self, finding: Finding, order: int, draws: float, visits: float = 1.0) -> Finding:
        """The estimate of a moment of this order, with the part that so many `draws` would miss
        added to its error. The quantity takes `visits` draws."""
        terms = _STANDS_FOR * self.counts[:, None] * _CHANCES * self.effects**order
        lasting = terms[:, -1] > _DECAY * terms[:, -1 - 2 * _DECADES]
        if (endless := lasting | np.isinf(terms).any(axis=1)).any():
            return Doubt(
                f"draws of {self.names[endless.argmax()]} that are "
                f"{10**_DECADES:,} times rarer add about as much to it, or more{MAY_BE_INFINITE}"
            )
        if isinstance(finding, Doubt):
            return finding
        unseen = float(terms[:, draws * _CHANCES < _SEEN].sum())
        return replace(finding, error=finding.error + visits * unseen)
