"""Turns evidence into certified answers and their certificate.

Claims are derived as a check derives them, from the model as it is stored. No other code of a run
gives an answer a grade above `estimate`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from certify.case.case import Case
from certify.core import Escapes, InputError, NegativeRate, NotCertified, OutOfTime, TooLarge
from certify.core.certificate.checker import LEAST_CONFIDENCE, audits, derive
from certify.core.certificate.format import Certificate
from certify.core.evidence import Audit, Derivation, Reader, Section, StoredModel, Writer
from certify.core.model import Question
from certify.questions.interface import Addition, Proposal
from certify.results import Answer, Skipped
from certify.results.plots import unclaimed
from certify.search import linear
from certify.search.refinement import GUIDE


def failed(answer: Answer, failure: Exception) -> Answer:
    if isinstance(failure, MemoryError):
        failure = TooLarge("the computer ran out of memory")
    if not isinstance(failure, NotCertified):
        failure = NotCertified(f"the model cannot be stored in a certificate: {failure}")
    return answer.failing(failure)


def _answers(stored: Question, asked: Question) -> bool:
    """Whether a section's question is the one asked. A section may leave out `at` or `law` if it
    claims nothing there, and may fill in a term that the case left to be derived."""
    free = {"region", "precision"}
    free |= {key for key, value in vars(asked).items() if value is None and key != "start"}
    free |= {key for key in ("at", "law") if not getattr(stored, key, None)}
    return all(vars(asked).get(key) == v for key, v in vars(stored).items() if key not in free)


class Issuer:
    """`write` numbers the nodes that the sections refer to."""

    def __init__(self, case: Case) -> None:
        self._case, self.write = case, Writer()
        self.answers: dict[str, Answer] = {}
        self._sections: dict[str, Any] = {}
        self._reader: Reader | None = None

    def _model(self) -> Reader:
        if self._reader is None or len(self._reader.nodes) < len(self.write.rows):
            self._reader = Reader(StoredModel.of(self._case.chain, self.write))
        return self._reader

    def _audits(self, sections: Mapping[str, Section]) -> dict[str, Audit]:
        settings = self._case.settings
        risk = 1 - max(settings.confidence, LEAST_CONFIDENCE)  # no more than a check will take
        return audits(sections, settings.seed, risk, GUIDE, linear, issuing=True)

    def _derive(self, name: str, section: Section, audit: Audit) -> Derivation:
        if not _answers(section.question(self._model()), self._case.questions[name]):
            raise NotCertified("the evidence that was found belongs to another question")
        return derive(name, section, self._model(), audit)

    def _certify(self, name: str, answer: Answer, derived: Derivation, audit: Audit) -> None:
        self.answers[name] = replace(
            answer.claiming(derived.section),
            grade=derived.section.grade,
            confidence=self._case.settings.confidence if audit.ledger else 1.0,
            reason=None,
            advice=None,
            premises=tuple(audit.premises),
            ledger=tuple(audit.ledger),
        )
        if not derived.section.answers:  # its claims stand, but the question is not certified
            kept = {key: vars(answer)[key] for key in ("grade", "confidence", "reason", "advice")}
            self.answers[name] = replace(self.answers[name], **kept)
        self._sections[name] = derived.section

    def issue_listed(
        self, name: str, section: Section, describe: Callable[[Derivation], Answer]
    ) -> None:
        """For the matrix engine, whose derivation gives the estimates too. It raises what fails."""
        audit = self._audits({name: section})[name]
        derived = self._derive(name, section, audit)
        if self._case.settings.estimate:
            answer = describe(derived).failing(Skipped())
            self.answers[name] = replace(answer, plots=tuple(map(unclaimed, answer.plots)))
        else:
            self._certify(name, describe(derived), derived, audit)

    def _added(self, name: str, addition: Addition, audit: Audit | None) -> Answer:
        """A certified answer takes the weaker of the two grades."""
        answer = self.answers[name]
        if addition.section is None or audit is None:
            return addition.unproved(answer)
        try:
            section = self._derive(name, addition.section, audit).section
        except (Escapes, NegativeRate):
            raise
        except (NotCertified, InputError, MemoryError) as failure:
            return addition.unproved(answer, failure)
        self._sections[addition.field] = section
        confidence = self._case.settings.confidence if audit.ledger else 1.0
        answer = addition.claiming(answer, section, confidence)
        if answer.certified and audit.ledger:
            answer = replace(answer, grade=section.grade, confidence=confidence)
        premises = tuple(dict.fromkeys((*answer.premises, *audit.premises)))
        return replace(answer, premises=premises, ledger=(*answer.ledger, *audit.ledger))

    def issue(
        self, proposals: Mapping[str, Proposal], additions: Mapping[str, Addition] | None = None
    ) -> None:
        """An answer whose evidence fails keeps its estimates."""
        if any(proposal.answer.certified for proposal in proposals.values()):
            raise ValueError("a solver cannot certify its own answer")
        self.answers |= {name: proposal.answer for name, proposal in proposals.items()}
        evidence = {name: p.section for name, p in proposals.items() if p.section}
        added = {a.field: a.section for a in (additions or {}).values() if a.section}
        tests = self._audits(evidence | added)
        # Sampled proofs take the longest to audit, so they go last and get the time that is left.
        for name in sorted(evidence, key=lambda name: evidence[name].charges):
            answer, figures = proposals[name].answer, proposals[name].figures
            try:
                derived = self._derive(name, evidence[name], tests[name])
                plots = figures(derived) if figures else answer.plots
                facts = (*answer.facts, *proposals[name].facts)
                described = replace(answer, facts=facts, plots=plots)
                self._certify(name, described, derived, tests[name])
            except (Escapes, NegativeRate):
                raise
            except (NotCertified, InputError, MemoryError) as failure:
                tests[name].lemmas.pop(name, None)
                late = OutOfTime("the time limit was reached during the final check of the proof")
                self.answers[name] = failed(
                    answer, late if isinstance(failure, OutOfTime) else failure
                )
        for name, addition in (additions or {}).items():
            audit = tests.get(addition.field)
            self.answers[name] = self._added(name, addition, audit and replace(audit, lemmas={}))

    def certificate(self) -> dict[str, Any] | None:
        if not self._sections:
            return None
        settings = self._case.settings
        return Certificate(
            title=self._case.title,
            confidence=settings.confidence,
            seed=settings.seed,
            ledger=[
                charge for name in self._case.questions for charge in self.answers[name].ledger
            ],
            model=StoredModel.of(self._case.chain, self.write),
            **self._sections,
        ).model_dump()
