"""What every question's work shares: random streams, the search for proofs, and drafts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from certify.case.case import Settings
from certify.core import Floats, NotCertified, runtime
from certify.core.certificate.format import AnySection
from certify.core.engines import Draws, Inequality, Scores
from certify.core.evidence import Audit, Proof, Writer, stored_ends
from certify.core.model import Chain
from certify.results import Answer
from certify.search.cover import Found, Goal, search

SKIPPED = "verification was skipped (--estimate)"
_PILOT_STREAM = 2
_BUDGET = 2e9  # interval instructions for one search, at effort 1
A = TypeVar("A", bound=Answer)


class Attempt(NamedTuple):
    """A search's result. `bounds` may be infinite, or too weak to be of use."""

    found: Found
    bounds: list[float]
    sampled: bool
    batched: bool

    def proof(self) -> Proof:
        if not np.isfinite(self.bounds).all():
            raise NotCertified("an expectation has no finite enclosure")
        method: Literal["sampling", "partition"] = "sampling" if self.sampled else "partition"
        return Proof(method=method, cover=self.found.cover.tolist(), bounds=list(self.bounds))

    def failure(self, what: str, chain: Chain, advice: str | None = None) -> NotCertified:
        """What was not shown, where, and the limit that ended the search if one did."""
        reason = f"{what} near {chain.place(self.found.worst.anchor[:, 0])}"
        if self.found.limit is None:
            return NotCertified(reason, advice)
        option = "`--effort`" if self.found.limit == "budget" else "`--time-limit`"
        return NotCertified(f"within the {self.found.limit}, {reason}", f"Raise {option}.")

    def describe(self) -> str:
        counts = self.found.evaluations[self.found.evaluations > 0]
        low, high = (int(end(counts)) if len(counts) else 0 for end in (np.min, np.max))
        each = f"{low:,} to {high:,}" if low < high else f"{high:,}"
        cells = f"M = {len(counts):,} cell{'s' * (len(counts) != 1)}"
        if self.sampled:
            return f"{cells}, each with N = {each} random maps"
        what = ["one pass over the data"] * self.batched
        what += [f"{each} noise box{'es' * (high != 1)}"] * (high > 1 or not self.batched)
        return f"{cells}, each with {' and '.join(what)}; N = 0 random maps"


@dataclass
class Task:
    """The work on one question. `stream` keeps its draws apart from other questions'."""

    settings: Settings
    stream: int
    write: Writer
    rng: np.random.Generator = field(init=False)

    def __post_init__(self) -> None:
        self.rng = Draws((self.settings.seed, 0, self.stream), 0).generator()

    @property
    def pilot(self) -> Draws:
        """Draws that shape a cover and suggest its bounds. Nothing is certified on them."""
        return Draws(
            (self.settings.seed, _PILOT_STREAM, self.stream),
            (1 - self.settings.confidence) / 32,
            True,
        )

    def attempt(
        self,
        inequality: Inequality,
        goals: Sequence[Goal],
        effort: float = 1.0,
        sampled: bool | None = None,
    ) -> Attempt:
        """By default the noise is partitioned if that is affordable, and sampled if not."""
        runtime.current().progress(f"verifying {inequality.names[0]}")
        scores = Scores(inequality, sampled=False)
        if self.settings.grade != "auto":
            sampled = self.settings.grade == "statistical"
        elif sampled is None or not scores.independent:
            sampled = not scores.affordable
        if sampled := bool(sampled and (scores.noise or scores.batch)):
            scores = Scores(inequality, sampled=True)
        budget = _BUDGET * effort * self.settings.effort
        if scores.batch:  # each cell takes a pass over the data
            budget *= float(np.clip(scores.batch.cost / 1e5, 1, 5))
        found = search(scores, goals, budget, self.pilot if sampled else None)
        margins = [0.1 * goal.slack * sampled for goal in goals]  # for a check on fresh draws
        bounds = np.maximum(found.bounds + margins, -1e300).tolist()
        return Attempt(found, bounds, sampled, scores.batch is not None)


@dataclass(frozen=True)
class Draft:
    """An uncertified answer, and any evidence from which `conclude` derives a certified one."""

    answer: Answer
    section: AnySection | None = None
    conclude: Callable[[Audit], tuple[Answer, AnySection]] | None = None


def domain_of(chain: Chain) -> list[list[float | None]]:
    return [stored_ends(axis) for axis in chain.axes]


def columns(chain: Chain, states: Sequence[Sequence[float]]) -> Floats:
    return np.array(states, dtype=np.float64).reshape(-1, len(chain.axes)).T


def certified(answer: A, audit: Audit, settings: Settings) -> A:
    """The answer with the grade, premises and ledger of a finished audit."""
    return replace(
        answer,
        grade=audit.grade,
        confidence=settings.confidence if audit.ledger else 1.0,
        reason=None,
        advice=None,
        premises=(*audit.premises, *answer.premises),
        ledger=tuple(audit.ledger),
    )


def uncertified(answer: A, failure: NotCertified) -> A:
    """The answer with the reason why it has no certificate, after any why it has no estimate."""
    if answer.grade != "none" or not answer.reason:
        return replace(answer, reason=str(failure), advice=failure.advice or answer.advice)
    also = "" if str(failure) == SKIPPED else f". There is no certificate either: {failure}"
    return replace(answer, reason=answer.reason + also, advice=answer.advice or failure.advice)
