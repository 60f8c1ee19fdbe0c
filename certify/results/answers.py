"""What every answer holds, and the wording that each question must give its own."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Self

from certify.case.case import Case
from certify.core import NotCertified
from certify.core.evidence import Charge
from certify.core.model import Chain, Question
from certify.results.plots import Plot

Grade = Literal["proved", "statistical", "estimate", "none"]
Rows = tuple[tuple[str, str], ...]


class Trend(NamedTuple):
    """An answer's main figure, which a sweep plots. A missing end is not certified."""

    label: str
    estimate: float | None
    lower: float | None
    upper: float | None


@dataclass(frozen=True, kw_only=True)
class Answer(ABC):
    """Below `statistical`, `reason` says why and `advice` what to try.

    `premises` pairs each premise with how it was established, and `facts` holds M, N, the witness
    and the like. `estimates` holds further uncertified figures, such as those of the papers' own
    methods. `run` is the run that the answer belongs to, once the Python API has returned it.
    """

    TITLE: ClassVar[str]
    grade: Grade
    confidence: float | None = None
    reason: str | None = None
    advice: str | None = None
    premises: Rows = ()
    facts: Rows = ()
    estimates: Rows = ()
    ledger: tuple[Charge, ...] = ()
    plots: tuple[Plot, ...] = field(default=(), repr=False)
    run: Any = field(default=None, repr=False, compare=False)

    @property
    def certified(self) -> bool:
        return self.grade in ("proved", "statistical")

    @property
    def estimated(self) -> bool:
        """Whether what the question asks for has at least an estimate."""
        return self.grade != "none"

    @property
    def certificate(self) -> dict[str, Any] | None:
        return self.run.certificate  # type: ignore[no-any-return]

    def save(self, directory: str | os.PathLike[str]) -> tuple[Path, Path | None]:
        """Write the run's report and certificate, and return their paths."""
        return self.run.save(directory)  # type: ignore[no-any-return]

    def __str__(self) -> str:
        return self.run.__str__(self) if self.run else repr(self)

    def _repr_markdown_(self) -> str:
        return self.run._repr_markdown_(self)  # type: ignore[no-any-return]

    @classmethod
    def blank(cls, question: Question) -> Self:
        """The answer with no figures."""
        return cls(grade="none")

    def asked(self, question: Question) -> Self:
        """The answer with whatever it needs to know of the question to judge itself."""
        return self

    def failing(self, failure: NotCertified) -> Self:
        """Add the reason why there is no certificate to any reason why there is no estimate."""
        if self.grade != "none" or not self.reason:
            return replace(self, reason=str(failure), advice=failure.advice or self.advice)
        also = (
            "" if isinstance(failure, Skipped) else f". There is no certificate either: {failure}"
        )
        return replace(self, reason=self.reason + also, advice=self.advice or failure.advice)

    @abstractmethod
    def claiming(self, section: Any) -> Self:
        """The answer with the claims that were derived for its section of the certificate."""

    @abstractmethod
    def claim(self, chain: Chain, question: Any) -> str:
        """The rest of the headline of a certified answer, after "Proved"."""

    @abstractmethod
    def figures(self, chain: Chain) -> list[dict[str, str]]:
        """The rows of the first screen's table. A row that has no "grade" gets the answer's."""

    @abstractmethod
    def data(self) -> dict[str, Any]:
        """The fields of `--json` that are the question's own."""

    @abstractmethod
    def overview(self, chain: Chain) -> dict[str, str]:
        """The cells of a sweep's table."""

    @abstractmethod
    def trend(self, chain: Chain) -> Trend | None: ...

    def caveats(self, chain: Chain, question: Any) -> list[str]:
        """Further sentences of the headline."""
        return []

    def notes(self, chain: Chain) -> list[tuple[str, str]]:
        """Labelled sentences below the first screen's table."""
        return []

    def tables(self) -> list[tuple[str, list[dict[str, str]]]]:
        """Further tables, each with its title, for the report's details."""
        return []


class Skipped(NotCertified):
    def __init__(self) -> None:
        super().__init__("verification was skipped (--estimate)")


@dataclass(frozen=True)
class Run:
    """The answers to a case, and the certificate as plain data, or None if nothing is certified."""

    case: Case
    answers: dict[str, Answer]
    certificate: dict[str, Any] | None = field(default=None, repr=False)
    seconds: float = 0.0
