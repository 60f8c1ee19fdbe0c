"""Seeks a box of integer states whose listing brackets the law of T as tightly as asked."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from certify.core import NotCertified, runtime
from certify.core.model import Chain
from certify.core.theorems.listed.truncated import Truncation
from certify.core.theorems.stopping import Passage, Span
from certify.questions.passage.law import tuning
from certify.questions.passage.law.result import LawResult
from certify.search import linear


def _width(span: Span | None) -> float:
    low, high = span.ends if span else (0, math.inf)
    return 0.0 if low == high else 1 - low / high


def find(
    chain: Chain, question: Passage, simulated: LawResult, for_sd: bool
) -> list[list[float]] | None:
    """The box grows until its edge hardly matters. It may leave a quantile open if the simulation
    does too. `for_sd`, the chain must hardly ever leave it."""
    if not chain.integer.all():
        return None
    at, keys, best = chain.columns(question.at), replace(simulated.keys, sd=False), None
    settled = [[v.estimate is not None for v in row] for row in simulated.quantiles]
    for radius in tuning.RADII:
        low = np.maximum(at.min(axis=1) - radius, chain.low)
        high = np.minimum(at.max(axis=1) + radius, chain.high)
        if math.prod((high - low + 1).tolist()) > tuning.LARGEST_BOX or runtime.current().expired:
            break
        box: list[list[float]] = np.transpose([low, high]).tolist()
        try:
            with runtime.stopping_at_deadline():
                truncation = Truncation(chain, question, box, linear, True)
                claims = truncation.claims(keys, None)
                widths = [tuning.EXCESS * math.sqrt(truncation.leaves.max()) if for_sd else 0.0]
        except NotCertified:
            break
        widths += [_width(span) for claim in claims for span in claim.within]
        for claim, row in zip(claims, settled, strict=False):
            spans = [span for span, wanted in zip(claim.quantiles, row, strict=True) if wanted]
            widths += [_width(s) for s in spans if not (s and s.ends[1] == s.ends[0] + 1)]
        if max(widths) <= question.precision:
            if best or max(widths) <= min(question.precision, tuning.TIGHT_BOX):
                return box
            best = box
    return best
