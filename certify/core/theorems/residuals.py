"""Bounds on the residual of a linear equation, from one witness for both sides or one for each."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from certify.core import NotCertified
from certify.core.engines import Inequality, mean
from certify.core.evidence import Audit, Drift
from certify.core.graph import ONE, Node
from certify.core.model import PLAIN, Chain, Clock, drift, support_of
from certify.core.witnesses import Witness

SideName = Literal["upper", "lower"]


class Residual(Drift):
    """For each of `sides`, the proof bounds the residual ("upper") or minus it ("lower")."""

    sides: Annotated[list[SideName], Field(min_length=1, max_length=2)]


class Side(NamedTuple):
    witness: Witness
    bound: float


def residual_inequality(
    chain: Chain, residual: Node, active: Node, sides: Sequence[SideName], pace: Node = ONE
) -> Inequality:
    scores = tuple(mean(0) if side == "upper" else -mean(0) for side in sides)
    names = tuple(f"the residual's {side} end" for side in sides)
    return Inequality(support_of(chain), (residual,), scores, names, pace, active)


def establish(
    chain: Chain,
    residuals: Sequence[Residual],
    g: Node,
    h: Node,
    active: Node,
    audit: Audit,
    clock: Clock = PLAIN,
) -> dict[SideName, Side]:
    """Bounds on E[g + h v(X_1)] - v at every active state.

    An upper witness must be bounded below, and a lower one above, so that the comparison with
    the true solution needs no control of its growth."""
    found = {}
    for item in residuals:
        v = item.witness.load(len(chain.axes))
        residual = drift(chain, v.at, g, h, clock.decay)
        inequality = residual_inequality(chain, residual, active, item.sides, clock.pace)
        bounds = audit.everywhere(chain, inequality, item.proof)
        for side, bound in zip(item.sides, bounds, strict=True):
            if v.exponential or not (v.least > -math.inf if side == "upper" else v.bounded_above):
                raise NotCertified(f"the {side} witness grows in the wrong direction")
            found[side] = Side(v, bound)
    return found
