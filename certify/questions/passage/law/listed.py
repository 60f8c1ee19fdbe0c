"""The estimates and the plot of the law of T, on the matrix engine."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from certify.core import Floats
from certify.core.theorems.listed.stopping import HORIZON, ListedLaw
from certify.core.theorems.stopping import Passage, Span, quantile_from_below
from certify.questions.passage.law.result import (
    MOST_CURVES,
    Entries,
    LawResult,
    from_spans,
    law_plot,
)
from certify.results import Plot, Value

# An enclosure this thin, relative to a level that it holds, suggests that the two are equal.
_TIE = 1e-12
# The plot has so many points, and ends once this share of the paths that stop have stopped. It
# leaves out a point whose enclosure is wider than a line.
_POINTS, _SHOWN, _LINE = 80, 0.99, 0.005
# It may add this cost to that of the claims: about a second.
_PLOT_BUDGET = 2.0**30


def _quantile(law: ListedLaw, k: int, span: Span | None, value: Value) -> Value:
    """Rounding cannot decide a tie, such as P(T <= 1) = 1/2. The lower end is then the quantile."""
    if span is None or law.listing.chain.speed is not None or law.failure:
        return value
    first, last = span.ends
    if not first < last < math.inf:
        return value
    low, high = law.within(k, first)
    return Value(first, at=value.at, error=last - first) if high - low < _TIE * low else value


def estimates(question: Passage, law: ListedLaw, section: Any) -> LawResult:
    states: list[Entries] = []
    for k, (state, claim) in enumerate(zip(question.at, section.law.claims, strict=True)):
        sd, within, quantiles = from_spans(claim, state)
        states.append((sd, within, [*map(partial(_quantile, law, k), claim.quantiles, quantiles)]))
    found = LawResult.of(section.law.keys, states)
    return replace(found, reason=str(law.failure)) if law.failure else found


def plot(question: Passage, law: ListedLaw) -> Plot:
    chain, whole = law.listing.chain, law.listing.chain.speed is None
    law.limit(_PLOT_BUDGET)

    def end(k: int) -> float:
        level = _SHOWN * law.ever.low[law.listing.starts[k]]
        return quantile_from_below(lambda t: law.within(k, t), level, whole, HORIZON).ends[0]

    def curve(k: int, times: Floats) -> tuple[Floats, Floats]:
        low, high = np.transpose([law.within(k, t) for t in times.tolist()])
        return times, np.where(high - low <= _LINE, low / 2 + high / 2, np.nan)

    shown = range(min(len(question.at), MOST_CURVES))
    times = np.linspace(0, max(map(end, shown)) or 1, _POINTS)
    times = np.unique(times.round()) if whole else times
    return law_plot(chain, question.at, [curve(k, times) for k in shown])
