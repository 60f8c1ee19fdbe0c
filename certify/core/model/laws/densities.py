"""Pieces of densities as graph expressions that are defined everywhere."""

from __future__ import annotations

import math
import sys

from certify.core.graph import ZERO, Node, Operand, apply, constant
from certify.core.model.laws.base import Law


def log_power(z: Node, exponent: float) -> Node:
    """log(z^exponent), with z raised to the smallest normal double if it is below that."""
    return exponent * apply("log", apply("max", z, sys.float_info.min)) if exponent else ZERO


def supported(law: Law, z: Node, value: Operand) -> Node:
    """The value where z is in the support of the law, and 0 elsewhere."""
    if law.high < math.inf:
        value = apply("where", apply("le", z, law.high), value, 0)
    if law.low > -math.inf:
        value = apply("where", apply("le", law.low, z), value, 0)
    return constant(value)
