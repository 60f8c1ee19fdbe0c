"""What draws too rare for a simulation would add to it, found by forcing them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from certify.case.opaque import Opaque
from certify.core import Bools, Floats
from certify.core.model import Chain, draw
from certify.simulation import tuning
from certify.simulation.estimates import MAY_BE_INFINITE, Doubt, Finding

_CHANCES = 10.0 ** -np.arange(*tuning.RARE_EXPONENTS)  # of the forced draws, in each tail


@dataclass(frozen=True)
class RareDraws:
    """`effects[j, k]` is how far a draw of chance `_CHANCES[k]` in one tail of a law moves a total.
    `counts[j]` noise coordinates have that law, among them `names[j]`. `forgotten[j]` says that the
    rarest draw's effect is known to be bounded, and was seen to end."""

    names: list[str]
    counts: Floats
    effects: Floats
    forgotten: Bools

    @staticmethod
    def force(
        chain: Chain,
        states: Floats,
        effect: Callable[[Floats, Floats, Floats], Floats],
        rng: np.random.Generator,
    ) -> RareDraws:
        """`effect(x, forced, usual)` compares two draws of the noise for a step from x. If
        each step adds a bounded amount, a second row may give the part that the later steps add."""
        noise = () if isinstance(chain, Opaque) else chain.noise
        free = [j for j, n in enumerate(noise) if n.subset is None]
        counts = Counter(noise[j].law for j in free)
        rows = list({noise[j].law: j for j in free}.values())[: tuning.MOST_LAWS]
        tails = [(j, u) for j in rows for u in (_CHANCES, 1 - _CHANCES)]
        shape = (len(tails), len(_CHANCES), tuning.REPEATS)
        if not tails:
            return RareDraws([], np.zeros(0), np.zeros(shape[:2]), np.zeros(0, dtype=bool))
        usual = draw(noise, rng, len(tails) * tuning.REPEATS)
        usual = usual.reshape(-1, len(tails), 1, tuning.REPEATS).repeat(len(_CHANCES), axis=2)
        forced = usual.copy()
        for tail, (j, u) in enumerate(tails):
            forced[j, tail] = noise[j].law.quantile(u)[:, None]
        x = states[:, np.resize(rng.integers(states.shape[1], size=tuning.REPEATS), forced[0].size)]
        moved = effect(x, forced.reshape(len(forced), -1), usual.reshape(len(usual), -1))
        sizes = np.nan_to_num(np.abs(moved), nan=np.inf, posinf=np.inf)
        sizes = sizes.reshape(-1, *shape).mean(axis=-1)
        forgotten = sizes[-1, :, -1] < tuning.FADED * sizes[0, :, -1]
        alike = np.array([counts[noise[j].law] for j, _ in tails], dtype=np.float64)
        return RareDraws([noise[j].name for j, _ in tails], alike, sizes[0], forgotten)

    def widen(self, finding: Finding, order: int, draws: float, visits: float = 1.0) -> Finding:
        """The estimate of a moment of this order, with the part that so many `draws` would miss
        added to its error. The quantity takes `visits` draws."""
        terms = tuning.STANDS_FOR * self.counts[:, None] * _CHANCES * self.effects**order
        # So few paths can all show no effect by chance, so the commoner draws count as well.
        commoner = self.effects[:, : -2 * tuning.RARE_DECADES]
        usual = np.maximum(commoner[:, -1], commoner.mean(axis=1))
        allowed = tuning.RARE_DECAY * 10**tuning.RARE_DECADES * usual**order
        growing = (self.effects[:, -1] ** order > allowed) & ~self.forgotten
        if (endless := growing | np.isinf(terms).any(axis=1)).any():
            return Doubt(
                f"draws of {self.names[endless.argmax()]} that are "
                f"{10**tuning.RARE_DECADES:,} times rarer add about as much to it, "
                f"or more{MAY_BE_INFINITE}"
            )
        if isinstance(finding, Doubt):
            return finding
        unseen = float(terms[:, draws * _CHANCES < tuning.SEEN].sum())
        return replace(finding, error=finding.error + visits * unseen)
