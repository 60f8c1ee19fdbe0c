"""The answer to `[passage]`, and its wording."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

from certify.core.model import Chain, Question
from certify.core.theorems.stopping import Passage
from certify.questions.functions import FunctionResult
from certify.questions.passage.law.result import LawResult
from certify.results import Value


@dataclass(frozen=True, kw_only=True)
class PassageResult(FunctionResult):
    """`sd`, `within` and `quantiles` have one entry for each state of `at`, if they were asked for.
    `law` holds them with their own grade. If u is proved and the law is sampled, the answer has the
    weaker grade, and `proved_alone` is set."""

    TITLE = "First passage"
    NOTATION = (
        "u is the expected sum of `reward` before `until` holds, plus `final`, with any `discount` "
        "applied. By default it is the expected number of steps."
    )
    TIMED_NOTATION = (
        "u is the expected integral of `reward` over the time before `until` holds, plus `final`, "
        "with any `discount` applied per unit time. By default it is the expected time."
    )
    law: LawResult | None = None
    proved_alone: bool = False

    @property
    def sd(self) -> tuple[Value, ...]:
        return self.law.sd if self.law else ()

    @property
    def within(self) -> tuple[tuple[Value, ...], ...]:
        return self.law.within if self.law else ()

    @property
    def quantiles(self) -> tuple[tuple[Value, ...], ...]:
        return self.law.quantiles if self.law else ()

    def asked(self, question: Question) -> Self:
        answer = super().asked(question)
        if self.law is None and isinstance(question, Passage) and question.law:
            return replace(answer, law=LawResult.blank(question.law, question.at))
        return answer

    def claiming(self, section: Any) -> Self:
        answer = super().claiming(section)
        if stored := getattr(section, "law", None):
            law = self.law or LawResult.blank(stored.keys, tuple(map(tuple, section.at)))
            confidence = 1.0 if section.grade == "proved" else None
            return replace(answer, law=law.claiming(stored.claims, section.grade, confidence))
        return answer

    def figures(self, chain: Chain) -> list[dict[str, str]]:
        rows = super().figures(chain)
        if self.proved_alone:
            rows = [r if "grade" in r else r | {"grade": "proved", "confidence": "1"} for r in rows]
        return rows + (self.law.figures(chain) if self.law else [])

    def caveats(self, chain: Chain, question: Any) -> list[str]:
        return super().caveats(chain, question) + (
            self.law.caveat(self.certified) if self.law else []
        )

    def notes(self, chain: Chain) -> list[tuple[str, str]]:
        return super().notes(chain) + (self.law.notes(chain) if self.law else [])

    def data(self) -> dict[str, Any]:
        return super().data() | (self.law.data() if self.law else {})

    def overview(self, chain: Chain) -> dict[str, str]:
        return super().overview(chain) | (self.law.overview(chain) if self.law else {})
