"""What a step contributes to the contractive drift, in a given norm."""

from __future__ import annotations

from certify.case.opaque import Opaque
from certify.core.graph import Node, jacobian
from certify.core.model import Chain
from certify.core.theorems.norms import Norm, gram


def contraction_terms(chain: Chain, norm: Norm) -> list[Node]:
    """Df, or for the directional drift the entries of A'A."""
    if isinstance(chain, Opaque) and chain.Df:
        return [chain.Df]
    J = jacobian(chain.f, chain.x)
    if norm.kind == "directional":
        return [entry for row in gram(norm.transformed(J)) for entry in row]
    return [norm.lipschitz(J)]
