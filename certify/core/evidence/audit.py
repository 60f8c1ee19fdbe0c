"""Establishes the inequalities that a certificate's claims rest on, and keeps the error ledger.

A run and a check derive claims by the same functions. They differ only in their `Audit`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from certify.core import Floats, NotCertified, runtime
from certify.core.engines import Draws, Inequality, Outcome, Scores, confirm
from certify.core.evidence.model import loaded_axis
from certify.core.evidence.records import Certified, Proof, Section, StoredWitness
from certify.core.graph import ONE, Node
from certify.core.model import Chain, premises
from certify.core.witnesses import Witness


@dataclass(frozen=True)
class Charge:
    """A line of the error ledger: the probability that this statement is false yet passed."""

    statement: str
    probability: float


class Refuted(NotCertified):
    """Something that the certificate states was shown to be false."""


def charges(proofs: Iterable[Proof]) -> int:
    """How many statements rest on random draws."""
    return sum(len(proof.bounds) for proof in proofs if proof.method == "sampling")


@dataclass
class Audit:
    """The audit of one section. `draws.risk` is the charge for each sampled statement.

    With `issuing`, proofs by partition were computed a moment ago and are not repeated. A sampled
    bound gets the first look only, and is raised, in place, to what that look establishes. A check
    has three larger looks besides, which is the room that it needs to pass on fresh draws.
    """

    draws: Draws
    issuing: bool = False
    ledger: list[Charge] = field(default_factory=list)
    premises: list[tuple[str, str]] = field(default_factory=list)

    @property
    def grade(self) -> Certified:
        return "statistical" if self.ledger else "proved"

    def domain(
        self, chain: Chain, section: Section, roots: Sequence[Node], active: Node = ONE
    ) -> Chain:
        """The chain on the section's domain, where it is proved to be defined and to stay."""
        if len(section.domain) != len(chain.axes):
            raise NotCertified("the section's domain does not match the model")
        pairs = zip(chain.axes, section.domain, strict=True)
        closed = replace(
            chain, axes=tuple(loaded_axis(a.name, ends, a.integer) for a, ends in pairs)
        )
        if (closed.low > chain.low).any() or (closed.high < chain.high).any():
            raise NotCertified("the section's domain does not hold the model's")
        how = premises.defined(closed, premises.support_of(closed), [*closed.f, *roots], active)
        self.premises.append(("The model is defined", how))
        how = premises.invariant(closed, active)
        if closed.axes != chain.axes:
            box = ", ".join(f"[{axis.low!r}, {axis.high!r}]" for axis in closed.axes)
            how += f"; rounding leaves the declared box, so every premise is proved on {box}"
        self.premises.append(("The domain is invariant", how))
        return closed

    def witness(self, stored: StoredWitness, chain: Chain) -> Witness:
        if len(stored.knots) not in (0, len(chain.axes)):
            raise NotCertified("a witness does not match the model's dimension")
        return stored.load()

    def test(
        self,
        chain: Chain,
        names: Sequence[str],
        proof: Proof,
        run: Callable[[Floats, Draws | None], Outcome],
    ) -> list[float]:
        """The bounds of a proof, once `run` has established them."""
        if len(proof.bounds) != len(names):
            raise NotCertified(f"the proof of {names[0]} has the wrong number of bounds")
        draws = None
        if proof.method == "sampling":
            draws = self.draws.branch(len(self.ledger))
            self.ledger += [Charge(name, self.draws.risk) for name in names]
        elif self.issuing:
            return proof.bounds
        runtime.current().progress(f"checking {names[0]}")
        outcome = run(np.array(proof.bounds), draws)
        if outcome.state is not None:
            if not (self.issuing and np.isfinite(outcome.bounds).all()):
                name = names[int(np.argmax(outcome.bounds > proof.bounds))]
                place = chain.place(outcome.state)
                if outcome.refuted:
                    raise Refuted(f"the stated bound on {name} is false near {place}")
                raise NotCertified(f"the stated bound on {name} is not established near {place}")
            proof.bounds[:] = outcome.bounds.tolist()
        return proof.bounds

    def __call__(self, chain: Chain, inequality: Inequality, proof: Proof) -> list[float]:
        """Upper bounds on the inequality's scores, at every state."""

        def run(stated: Floats, draws: Draws | None) -> Outcome:
            scores = Scores(inequality, sampled=draws is not None)
            return confirm(
                scores, np.array(proof.cover, dtype=np.int64), stated, draws, self.issuing
            )

        return self.test(chain, inequality.names, proof, run)
