"""An answer from paths, whose test also gives the best estimates."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

from certify.core.model import Chain
from certify.core.model.ends import excepted
from certify.questions.passage.paths import tuning
from certify.questions.passage.result import PassageResult
from certify.results import Value, numbers


def _centred(value: Value) -> Value:
    """The pilot's estimate gives way to the middle of a bracket that rests on many more paths."""
    if value.bracket is None or value.error is None:
        return value
    low, high = value.bracket.lower, value.bracket.upper
    error = (high - low) / 2 / tuning.ERRORS
    return (
        replace(value, estimate=low / 2 + high / 2, error=error) if error < value.error else value
    )


@dataclass(frozen=True, kw_only=True)
class PathsResult(PassageResult):
    """`mean_time` is certified to be at least the mean stopping time from every state but
    the `open_ends`. `removed` is the share of the variance that the control variate removed,
    in a pilot, from each state."""

    mean_time: float | None = None
    open_ends: tuple[str, ...] = ()
    removed: tuple[float, ...] = ()

    def claiming(self, section: Any) -> Self:
        answer = super().claiming(section)
        values = tuple(map(_centred, answer.values))
        ends = tuple(section.open_ends)
        return replace(answer, values=values, mean_time=section.mean_time, open_ends=ends)

    def notes(self, chain: Chain) -> list[tuple[str, str]]:
        notes = []
        if self.mean_time is not None:
            unit = " steps" * (chain.speed is None)
            bound = f"the mean time to stop is at most {numbers.up(self.mean_time)}{unit}."
            notes.append(("From every start" + excepted(self.open_ends, self.open_ends), bound))
        if self.removed and self.certified:
            shares = dict.fromkeys(
                f"{100 * s:.1f}%" for s in (min(self.removed), max(self.removed))
            )
            seen = (
                f"the learned network removes {' to '.join(shares)} of the variance (an estimate)."
            )
            notes.append(("Control variate", seen))
        return [*notes, *super().notes(chain)]
