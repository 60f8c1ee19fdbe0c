"""Estimates of the law of T, with their errors, from simulated stopping times."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from certify.core import Floats
from certify.core.model import Chain, State
from certify.core.theorems.stopping import LawKeys
from certify.questions.distances import share_error
from certify.questions.passage.law import tuning
from certify.questions.passage.law.result import Entries, LawResult, law_plot
from certify.questions.passage.law.samples import Sample
from certify.results import Estimate, Plot, Value
from certify.simulation.estimates import MAY_BE_INFINITE, Doubt, Finding, reported, supported
from certify.simulation.samples import heavy, standard_mean, tail_index
from certify.simulation.tuning import FEWEST_EVENTS

_MORE = "Raise `--effort`, and any `--time-limit`."
_POINTS, _SHOWN = 200, 0.99  # of the plot; it ends once this share of the stops has been seen


def _still_running(sample: Sample, may_be_infinite: bool) -> Doubt:
    count, reach = np.count_nonzero(~sample.stopped), sample.times[~sample.stopped].min()
    seen = f"{count:,} of {sample.size:,} simulated paths were cut short, from T = {reach:,.6g} on"
    return Doubt.of_length(seen + MAY_BE_INFINITE) if may_be_infinite else Doubt(seen, _MORE)


def _within(sample: Sample, t: float) -> Finding:
    n, by_then = sample.size, sample.times <= t
    seen = np.count_nonzero(by_then & sample.stopped)
    if (unknown := np.count_nonzero(by_then) - seen) > tuning.CUT_SHARE * seen:
        return _still_running(sample, False)
    if seen < FEWEST_EVENTS:
        return Doubt(f"only {seen} of {n:,} simulated paths had stopped by then", _MORE)
    p = seen / n
    return supported(Estimate(p, math.sqrt(p * (1 - p) / n) + (unknown + 1) / n))


def _quantile(sample: Sample, q: float, whole: bool) -> Finding:
    """The error is an eighth of the range between the order statistics four errors either side."""
    n = sample.size
    if n * min(q, 1 - q) < FEWEST_EVENTS:
        return Doubt(f"{n:,} simulated paths are too few for this level", _MORE)
    rank, spread = math.ceil(n * q) - 1, math.ceil(4 * math.sqrt(n * q * (1 - q)))
    low, high = np.sort(sample.times), np.sort(np.where(sample.stopped, sample.times, np.inf))
    width = float(high[min(rank + spread, n - 1)] - low[max(rank - spread, 0)])
    if math.isinf(width):
        return _still_running(sample, True)
    return Estimate(float(high[rank]), max(width / 8, min(width, 1) * whole))


def _sd(sample: Sample) -> Finding:
    if not sample.stopped.all():
        return _still_running(sample, True)
    index = tail_index(sample.times)
    if doubt := heavy(index, 2):
        return doubt
    variance = standard_mean((sample.times - sample.times.mean()) ** 2, index / 2)
    if variance.value == 0:
        return Doubt(f"all {sample.size:,} simulated paths took the same time")
    sd = math.sqrt(variance.value)
    return supported(Estimate(sd, variance.error / (2 * sd)))


def _entries(keys: LawKeys, at: State, sample: Sample | None, whole: bool) -> Entries:
    if sample is None:
        zero, one = (Value(value, at=at, error=0.0) for value in (0.0, 1.0))
        return zero, [one] * len(keys.within), [zero] * len(keys.quantiles)
    return (
        reported(_sd(sample), at) if keys.sd else Value(),
        [reported(_within(sample, t), at) for t in keys.within],
        [reported(_quantile(sample, q, whole), at) for q in keys.quantiles],
    )


def estimates(
    chain: Chain, keys: LawKeys, at: Sequence[State], samples: Sequence[Sample | None]
) -> LawResult:
    """A state that has stopped has no sample."""
    pairs = zip(at, samples, strict=True)
    law = LawResult.of(keys, [_entries(keys, *pair, chain.speed is None) for pair in pairs])
    some = any(value.estimate is not None for _, value in law.entries())
    return law if some else replace(law, grade="none")


def plot(chain: Chain, at: Sequence[State], samples: Sequence[Sample | None]) -> Plot:
    """A curve ends where its paths were first cut short."""
    stops = [sample.times[sample.stopped] for sample in samples if sample]
    end = max((float(np.quantile(times, _SHOWN)) for times in stops if len(times)), default=1.0)
    times = np.linspace(0, end, _POINTS)
    times = np.unique(times.round()) if chain.speed is None else times

    def curve(sample: Sample | None) -> tuple[Floats, ...]:
        if sample is None:
            return times, np.ones(len(times))
        shown = times[times < sample.times[~sample.stopped].min(initial=np.inf)]
        share = np.searchsorted(np.sort(sample.times), shown, "right") / sample.size
        return shown, share, share_error(share, sample.size)

    return law_plot(chain, at, list(map(curve, samples)))
