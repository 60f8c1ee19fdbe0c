"""What the report says and shows about a sampler's pairs."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from certify.core import NotCertified
from certify.core.engines.binomial import upper_bound
from certify.core.evidence import Derivation
from certify.core.model import Chain
from certify.core.theorems.pairs.mixing import Meeting, PairedMixing, Renewal, Unreached
from certify.questions.mixing.pairs.pilot import Pilot
from certify.questions.mixing.plots import mixing_plot, not_met
from certify.questions.mixing.result import MixingResult
from certify.results import Curve, Plot, numbers

_POINTS = 200  # of a plotted curve
_PLOTTED = 1.25  # times the certified steps


def _times(last: float) -> np.ndarray:
    return np.unique(np.linspace(0, last, _POINTS).round().astype(np.int64))


def _estimated(answer: MixingResult, pilot: Pilot, other: str) -> MixingResult:
    n, steps = _times(pilot.steps), pilot.estimate(answer.tolerance)
    caption = f"Shown is the share of {pilot.size:,} trial runs that had not met {other}."
    plot = mixing_plot([not_met(n, pilot.apart[n], pilot.size)], answer.tolerance, caption)
    if steps is None:
        return replace(answer, plots=(plot,))
    return replace(answer, grade="estimate", estimated_steps=steps, plots=(plot,))


def piloted(answer: MixingResult, pilot: Pilot, accepted: float) -> MixingResult:
    facts = (("Candidates that the envelope accepts", f"about {numbers.near(100 * accepted, 2)}%"),)
    return replace(_estimated(answer, pilot, "a stationary copy"), facts=facts)


def lagged(answer: MixingResult, pilot: Pilot) -> MixingResult:
    note = (
        "The estimate compares the chain with a longer run of itself, so it cannot see a mode that "
        "no run has visited."
    )
    return replace(_estimated(answer, pilot, "a longer run"), remark=note)


def loose_envelope(accepted: float) -> NotCertified:
    share = f"about {numbers.near(accepted, 1)}" if accepted else "none"
    return NotCertified(
        f"the proved envelope of the target is too loose to draw from: it accepted {share} of its "
        "candidates",
        "A posterior's envelope is tighter with fewer weights, more rows or a stronger prior.",
    )


def still_apart(chain: Chain, pilot: Pilot, region: Unreached | None) -> NotCertified:
    share, lost = (numbers.near(100 * p, 2) for p in (pilot.apart[-1], pilot.lost))
    reason = f"after {pilot.steps:,} steps, {share}% of trial runs had not met a stationary copy"
    if region:
        name = chain.axes[region.coordinate].name
        return NotCertified(
            f"{reason}, and too few had reached the mass at {name} in "
            f"[{region.low}, {region.high}]",
            "Use larger steps, or a proposal or a start that reaches that mass.",
        )
    if 2 * pilot.lost > pilot.apart[-1]:
        return NotCertified(
            f"{reason}; in {lost}% the intervals could not decide a comparison",
            "Try a smaller step, fewer leapfrog steps, or a start nearer to the target's mass.",
        )
    return NotCertified(
        f"{reason}. The chain may mix slowly, or its copies may be slow to meet",
        "Tune the proposal, or raise `--effort`.",
    )


def facts(argument: Meeting | Renewal | Unreached) -> list[tuple[str, str]]:
    if isinstance(argument, Meeting):
        samples = {"Pairs": argument.steps}
    elif isinstance(argument, Renewal):
        samples = {"Steps tested for every start at once": argument.rate}
    else:
        samples = {"Draws from the target": argument.missing, "Paths": argument.reaching}
    return [(name, f"{sample.size * sample.blocks:,}") for name, sample in samples.items()]


def certified_plot(derived: Derivation) -> tuple[Plot, ...]:
    section = derived.section
    assert isinstance(section, PairedMixing) and section.steps is not None
    n, tolerance = _times(_PLOTTED * section.steps + 1), section.tolerance
    if section.bounds:
        bound = Curve("certified geometric bound", n, section.bounds[0].rate ** n)
        return (
            mixing_plot([bound], tolerance, "The bound holds from every start.", section.steps),
        )
    counts, risk = derived.details.counts, derived.details.risk
    trials, n = int(counts.sum()), n[n < len(counts) - 1]
    apart = trials - np.cumsum(counts)[n]
    caption = (
        "It is at most the chance that the chain has not met a stationary copy. Each point of the "
        "curve has the stated confidence alone, and the certificate claims only the one marked."
    )
    bounds = np.array([upper_bound(k, trials, risk) for k in apart.tolist()])
    curves = [
        Curve("pointwise upper confidence bound", n, bounds),
        not_met(n, apart / trials, trials),
    ]
    return (mixing_plot(curves, tolerance, caption, section.steps),)
