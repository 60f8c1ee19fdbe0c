"""One attempt at an inequality: choose the method, search for a cover, and propose bounds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from certify.case.case import Settings
from certify.core import Floats, NotCertified, runtime
from certify.core.engines import Draws, Inequality, Scores
from certify.core.evidence import Proof
from certify.core.model import Chain, Support
from certify.search import tuning
from certify.search.cover import Found, Goal, affordable, search


class Attempt(NamedTuple):
    """A search's result. `bounds` are proposals, which only an engine can establish. They may be
    infinite, or too weak to be of use."""

    found: Found
    bounds: list[float]
    sampled: bool
    batched: bool

    def proof(self) -> Proof:
        if not np.isfinite(self.bounds).all():
            raise NotCertified("an expectation has no finite enclosure")
        method: Literal["sampling", "partition"] = "sampling" if self.sampled else "partition"
        return Proof(method=method, cover=self.found.cover.tolist(), bounds=list(self.bounds))

    def worst(self, chain: Chain) -> Floats:
        """A state of the domain in the cell with the highest score, as a column."""
        return Support(chain.axes).points(self.found.worst)

    def failure(self, what: str, chain: Chain, advice: str | None = None) -> NotCertified:
        """What was not shown, where, and the limit that ended the search if one did."""
        reason = f"{what} near {chain.place(self.worst(chain)[:, 0])}"
        if self.found.limit is None:
            return NotCertified(reason, advice)
        option = "`--effort`" if self.found.limit == "budget" else "`--time-limit`"
        return NotCertified(f"within the {self.found.limit}, {reason}", f"Raise {option}.")

    def describe(self) -> str:
        counts = self.found.evaluations[self.found.evaluations > 0]
        if not len(counts):
            return "no cell needs an expectation"
        low, high = int(counts.min()), int(counts.max())
        each = f"{low:,} to {high:,}" if low < high else f"{high:,}"
        cells = f"M = {len(counts):,} cell{'s' * (len(counts) != 1)}"
        if self.sampled:
            return f"{cells}, each with N = {each} random maps"
        what = ["one pass over the data"] * self.batched
        what += [f"{each} noise box{'es' * (high != 1)}"] * (high > 1 or not self.batched)
        return f"{cells}, each with {' and '.join(what)}"


def attempt(
    inequality: Inequality,
    goals: Sequence[Goal],
    settings: Settings,
    pilot_stream: tuple[int, ...],
    effort: float = 1.0,
    sampled: bool | None = None,
) -> Attempt:
    """By default the noise is partitioned if that is affordable, and sampled if not.

    No test may draw from `pilot_stream`, since the cover and the bounds depend on it.
    """
    runtime.current().progress(f"verifying {inequality.names[0]}")
    scores = Scores(inequality, sampled=False)
    if settings.grade != "auto":
        sampled = settings.grade == "statistical"
    elif sampled is None or not scores.independent:
        sampled = not affordable(scores)
    if sampled := bool(sampled and (scores.noise or scores.batch)):
        scores = Scores(inequality, sampled=True)
    budget = tuning.BUDGET * effort * settings.effort
    pilot = Draws(pilot_stream, (1 - settings.confidence) * tuning.PILOT_RISK_SHARE)
    found = search(scores, goals, budget, pilot if sampled else None)
    margins = [tuning.SAMPLED_MARGIN * goal.slack * sampled for goal in goals]
    # A score that is nowhere active is -inf, which a certificate cannot store.
    bounds = np.maximum(found.scores.max(axis=1) + margins, -1e300).tolist()
    return Attempt(found, bounds, sampled, scores.batch is not None)
