"""A passage problem, and what every engine's section stores about it."""

from __future__ import annotations

from dataclasses import dataclass

from certify.core.evidence import Index, Reader, Section
from certify.core.graph import ONE, ZERO, Node
from certify.core.model import Question


@dataclass(frozen=True, kw_only=True)
class Passage(Question):
    """`until` is 0 or 1. Only `reward` may use the noise."""

    until: Node = ZERO
    reward: Node = ONE
    final: Node = ZERO
    discount: Node = ONE


class PassageTerms(Section):
    """The question, as every engine's section stores it."""

    STREAM = 1
    until: Index
    reward: Index
    final: Index
    discount: Index
    at: list[list[float]]

    def question(self, model: Reader) -> Passage:
        x, z = model.chain.x, model.chain.z
        return Passage(
            until=model.condition(self.until, x),
            reward=model(self.reward, x + z),
            final=model(self.final, x),
            discount=model(self.discount, x),
            at=model.states(self.at),
        )
