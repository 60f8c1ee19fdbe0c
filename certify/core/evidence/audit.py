"""Establishes the inequalities that a section's claims rest on, and keeps the error ledger.

A run and a check both derive every claim through an `Audit`. Neither takes a bound on trust.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from certify.core import NotCertified, runtime
from certify.core.engines import Cells, Draws, Engine, Guide, Inequality, Solver
from certify.core.evidence.records import Charge, Proof, Record
from certify.core.model import Chain, Premise


class Refuted(NotCertified):
    """Something that the certificate states was shown to be false."""


@dataclass
class Audit:
    """The audit of one section. `draws.risk` is the charge for each sampled statement.

    `lemmas` holds, by name, the sections of the same certificate that are already proved.

    A check tries a failing cell up to four times, with more effort each time, and fails if a stated
    bound is not established. A run (`issuing`) tries twice, and raises the bound to what it finds.
    The `guide` and the `solver` are not trusted.
    """

    draws: Draws
    guide: Guide
    solver: Solver
    issuing: bool = False
    lemmas: dict[str, Record] = field(default_factory=dict)
    ledger: list[Charge] = field(default_factory=list)
    premises: list[Premise] = field(default_factory=list)

    def establish(self, chain: Chain, engine: Engine, proof: Proof) -> list[float]:
        """The bounds of a proof, once the engine has established them."""
        names, draws = engine.names, None
        if len(proof.bounds) != len(names):
            raise NotCertified(f"the proof of {names[0]} has the wrong number of bounds")
        if proof.method == "sampling":
            draws = self.draws.branch(len(self.ledger))
            self.ledger += [Charge(statement=name, probability=self.draws.risk) for name in names]
        runtime.current().progress(f"checking {names[0]}")
        outcome = engine.confirm(np.array(proof.bounds), draws, self.issuing)
        if outcome.state is not None:
            if not (self.issuing and np.isfinite(outcome.bounds).all()):
                name = names[int(np.argmax(outcome.bounds > proof.bounds))]
                near = f" near {chain.place(outcome.state)}" if len(outcome.state) else ""
                if outcome.refuted:
                    raise Refuted(f"the stated bound on {name} is false{near}")
                raise NotCertified(f"the stated bound on {name} is not established{near}")
            proof.bounds[:] = outcome.bounds.tolist()
        return proof.bounds

    def everywhere(self, chain: Chain, inequality: Inequality, proof: Proof) -> list[float]:
        """Upper bounds on the inequality's scores at every state, from the proof's cover."""
        return self.establish(chain, Cells(inequality, proof.cover, self.guide), proof)
