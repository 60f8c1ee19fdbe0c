"""The one kind of statement that a cover of cells can establish."""

from __future__ import annotations

from dataclasses import dataclass

from certify.core.graph import ONE, Node, variable
from certify.core.model import Support


def mean(index: int) -> Node:
    """In a score, the expectation of an integrand."""
    return variable("mean", index)


@dataclass(frozen=True)
class Inequality:
    """At every state x where `active` holds, each score is at most its bound.

    A score is a function of x and of mean(k) = E[integrands[k]] / weight, where weight(x) > 0.
    If `matrix` is d > 0, the integrands after the first are the upper triangle of a symmetric d x d
    matrix, and mean(1) is the largest eigenvalue of its expectation. `names` name the scores.

    `unit` is a positive function of x, in which errors in the means are measured. It sets how
    finely the noise is partitioned and how far out it is cut, and is no part of the statement. Nor
    is `curved`, which asks for the form of second order. That pays on smooth integrands.
    """

    support: Support
    integrands: tuple[Node, ...]
    scores: tuple[Node, ...]
    names: tuple[str, ...]
    weight: Node = ONE
    active: Node = ONE
    matrix: int = 0
    unit: Node = ONE
    curved: bool = False
