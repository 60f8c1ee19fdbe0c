"""What the arguments of a law must satisfy, written into the graph as the domains of operators."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from certify.case.cancellation import cancelled, is_softmax
from certify.core import InputError
from certify.core.graph import Node, apply, constant, total
from certify.core.model import Axis, Noise, Support, integers

# A probability or a mean may pass the end of its range by this much, and is then taken to be at
# that end. With the double nearest to 0.1, the exact value of 1 - 0.1 * 10 is negative.
SLACK = 1e-12
TOLERANCE = 1e-9  # of a sum of probabilities, as for constant ones
_ONE = "1 (divide rounded probabilities by their sum)"


@dataclass(frozen=True)
class Requirement:
    """`test` must be at least 0, or positive if `strict`. Otherwise `shown` is quoted."""

    test: Node
    strict: bool
    shown: Node
    complaint: str


@dataclass
class Checks:
    """Each method returns its argument, as a node that is defined only where that is valid."""

    label: str
    family: str
    axes: Sequence[Axis]
    noise: list[Noise]
    requirements: list[Requirement]

    def require(
        self,
        value: Node,
        test: Node,
        what: str,
        wanted: str,
        strict: bool = False,
        shown: Node | None = None,
    ) -> Node:
        shown, complaint = shown or test, f"{self.family}: {what} must be {wanted}"
        if test.op == "const":
            if test.data < 0 or (strict and test.data == 0):
                raise InputError(complaint + f", got {shown.data}" * (shown.op == "const"))
            return value
        self.requirements.append(
            Requirement(test, strict, shown, f"[noise] {self.label}: {complaint}")
        )
        return apply("if_positive" if strict else "if_nonnegative", value, test)

    def positive(self, value: Node, what: str) -> Node:
        return self.require(value, value, what, "positive", strict=True)

    def nonnegative(self, value: Node, what: str) -> Node:
        test = value if value.op == "const" else value + SLACK
        return self.require(apply("max", value, 0), test, what, "at least 0", shown=value)

    def probability(self, p: Node, what: str) -> Node:
        if p.op == "const":
            test = constant(min(p.data, 1 - p.data))
        else:
            test = apply("min", p, 1 - p) + SLACK
        clipped = apply("min", apply("max", p, 0), 1)
        return self.require(clipped, test, what, "between 0 and 1", shown=p)

    def count(self, n: Node, what: str, least: int) -> Node:
        wanted = f"a whole number, at least {least}"
        checked = self.require(n, n - least, what, wanted, shown=n)
        if n in integers([n], Support(tuple(self.axes), tuple(self.noise))):
            return checked
        return self.require(checked, apply("floor", n) - n, what, wanted, shown=n)

    def negligible(
        self, value: Node, error: Node, what: str, wanted: str, shown: Node | None = None
    ) -> Node:
        small = cancelled(error)
        test = (
            constant(TOLERANCE - abs(small.data)) if small.op == "const" else TOLERANCE - abs(small)
        )
        return self.require(value, test, what, wanted, shown=shown or error)

    def distribution(self, probs: Sequence[Node]) -> list[Node]:
        weights = [self.nonnegative(p, f"probs[{k}]") for k, p in enumerate(probs)]
        whole = total(probs)
        if is_softmax(probs):
            return weights
        weights[-1] = self.negligible(weights[-1], whole - 1, "the sum of probs", _ONE, whole)
        return weights
