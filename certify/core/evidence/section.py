"""What every theorem provides: a section of the certificate, and its derivation."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Literal, NamedTuple, Self

from certify.core import Floats
from certify.core.evidence.audit import Audit
from certify.core.evidence.model import Reader
from certify.core.evidence.records import Ends, Proof, Record, StoredWitness
from certify.core.interval import Box
from certify.core.model import Question


class Derivation(NamedTuple):
    """`section` holds the strongest claims that its evidence gives. If they bound a function,
    `bracket` encloses that function at any states. `details` is whatever else an engine found
    that a report may show."""

    section: Section
    bracket: Callable[[Floats], Box] | None = None
    details: Any = None


def _proofs(value: object) -> Iterator[Proof]:
    if isinstance(value, Proof):
        yield value
    elif isinstance(value, Record | list) and not isinstance(value, StoredWitness):
        for part in vars(value).values() if isinstance(value, Record) else value:
            yield from _proofs(part)


class Section(Record):
    """A question, the evidence, and the claims. `domain` holds the model's, and is invariant.

    `STREAM` keeps the section's random draws apart from those of others. It never changes, since a
    replay of a stored certificate needs it.
    """

    STREAM: ClassVar[int]
    grade: Literal["proved", "statistical"]
    domain: list[Ends]

    @property
    def charges(self) -> int:
        """How many of its statements rest on random draws."""
        return sum(len(proof.bounds) for proof in _proofs(self) if proof.method == "sampling")

    @property
    def answers(self) -> bool:
        """Whether its claims answer the question. If not, the answer keeps its grade."""
        return True

    @abstractmethod
    def question(self, model: Reader) -> Question:
        """The question, in the model's nodes."""

    @abstractmethod
    def derive(self, model: Reader, audit: Audit) -> Derivation:
        """Prove the premises, establish the inequalities and apply the theorem. The claims that
        are stated in the section play no part."""

    @abstractmethod
    def findings(self, derived: Self, model: Reader) -> list[str]:
        """The stated claims in words. It raises NotCertified unless the derived ones imply them."""

    def claiming(self, **claims: object) -> Self:
        return self.model_copy(update=claims)
