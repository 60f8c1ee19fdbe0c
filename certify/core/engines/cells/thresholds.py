"""Integrates out uniform noise that is only compared with a threshold, as in accept/reject."""

from __future__ import annotations

from collections.abc import Sequence

from certify.core.graph import (
    ONE,
    ZERO,
    Node,
    apply,
    constant,
    mask,
    reduced,
    substitute,
    variable,
    walk,
)
from certify.core.model import Law, Support

_MOST_INTEGRATED = 3  # a limit on work, as each one doubles the graph; any value is sound


def comparison(outputs: Sequence[Node], z: Node, law: Law) -> tuple[Node, Node] | None:
    """The one comparison through which z enters, and the probability over z that it holds."""
    if law.name != "uniform":
        return None
    tests = [n for n in walk(outputs) if n.is_inequality and n.uses & z.uses]
    if not tests or mask(substitute(outputs, {tests[0]: variable("test", 0)})) & z.uses:
        return None
    for side, (drawn, other) in enumerate((tests[0].args, tests[0].args[::-1])):
        logarithm = drawn is apply("log", z) and law.low >= 0
        if (drawn is z or logarithm) and not other.uses & z.uses:
            ceiling = apply("log", law.high)
            threshold = apply("exp", apply("min", other, ceiling)) if logarithm else other
            share = (threshold - law.low) / (constant(law.high) - law.low)
            below = apply("min", apply("max", share, 0), 1)
            return tests[0], 1 - below if side else below
    return None


def _compared(outputs: Sequence[Node]) -> int:
    """The bits of the inputs that could be one side of a comparison, alone or in a logarithm."""
    sides = (side for n in walk(outputs) if n.is_inequality for side in n.args)
    return mask(side for side in sides if side.op in ("input", "log"))


def integrate_out(outputs: Sequence[Node], support: Support) -> list[Node]:
    """Expressions with the same expectations, in which those coordinates no longer appear."""
    outputs, count = list(outputs), 0
    compared = _compared(outputs)
    for z, noise in zip(support.z, support.noise, strict=True):
        wanted = count < _MOST_INTEGRATED and z.uses & compared
        if wanted and (found := comparison(outputs, z, noise.law)):
            test, p = found
            yes, no = (substitute(outputs, {test: value}, reduced) for value in (ONE, ZERO))
            outputs = [a if a is b else p * a + (1 - p) * b for a, b in zip(yes, no, strict=True)]
            count, compared = count + 1, _compared(outputs)
    return outputs
