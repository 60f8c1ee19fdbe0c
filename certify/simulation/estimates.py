"""Which estimate to print: a learned value, a simulated one, the middle of a bracket, or none."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from certify.core import runtime
from certify.core.interval import Bracket
from certify.core.model import State
from certify.results import Estimate, Value
from certify.simulation.tuning import ACCURATE, AGREEMENT, RESOLUTION, USELESS

MAY_BE_INFINITE = ", so it may be infinite"


@dataclass(frozen=True)
class Doubt:
    """Why there is no estimate: what was seen, and what the user can try."""

    reason: str
    advice: str | None = None

    @staticmethod
    def of_length(seen: str) -> Doubt:
        """A simulation that ended too soon, at the time limit or at the end of its budget."""
        if runtime.current().expired:
            return Doubt(f"at the time limit, {seen}", "Raise `--time-limit`.")
        return Doubt(seen, "If the quantity is finite, raise `--effort` for longer simulations.")


Finding = Estimate | Doubt  # an estimate, or the reason why there is none


def refitted(first: float, second: float, residual: float, scale: float = 0.0) -> Estimate:
    """A learned value, whose error is measured by a second fit on other knots and nodes.

    The fits share part of their error, so their difference is doubled. Two poor fits can agree by
    chance, so the square of the first's relative residual is added.
    """
    floor = (residual**2 + RESOLUTION) * max(abs(first), scale)
    return Estimate(first, 2 * abs(first - second) + floor)


def measured(value: float, simulated: Finding) -> Finding:
    """A value that is reported as it is, with its distance from simulation as its error."""
    if isinstance(simulated, Doubt):
        return simulated
    return Estimate(value, math.hypot(value - simulated.value, simulated.error))


def _confirms(simulated: Finding, learned: Estimate) -> bool:
    """Whether the two agree, and the learned value is the more accurate."""
    if isinstance(simulated, Doubt):
        return False
    allowed = AGREEMENT * math.hypot(learned.error, simulated.error)
    return abs(learned.value - simulated.value) <= allowed and learned.error <= simulated.error


def settled(simulated: Finding, learned: Estimate | None, aim: float, scale: float = 0.0) -> bool:
    """Whether the estimate that would be printed has a relative error within the aim."""
    found = checked(learned, simulated, can_stand=False)
    return isinstance(found, Estimate) and found.error <= aim * max(abs(found.value), scale)


def refutes(simulated: Finding, value: float, scale: float) -> bool:
    """Whether simulation shows that a learned function is far off, where it has this value."""
    if isinstance(simulated, Doubt):
        return False
    allowed = AGREEMENT * simulated.error + USELESS * max(abs(simulated.value), scale)
    return not abs(value - simulated.value) <= allowed


def checked(
    learned: Estimate | None, simulated: Finding, can_stand: bool, scale: float = 0.0
) -> Finding:
    """The learned value if simulation confirms it, and otherwise the simulation's finding.

    `can_stand` says that the equation was solved at every state that the chain can visit, so that
    an accurate solution may stand where simulation has no answer.
    """
    if learned is None:
        return simulated
    accurate = learned.error <= ACCURATE * max(abs(learned.value), scale)
    alone = isinstance(simulated, Doubt) and can_stand and accurate
    return learned if alone or _confirms(simulated, learned) else simulated


def supported(finding: Finding, scale: float = 0.0) -> Finding:
    """The estimate, unless its error is large beside both its value and the given scale."""
    if isinstance(finding, Doubt) or finding.error <= USELESS * max(abs(finding.value), scale):
        return finding
    return Doubt.of_length(f"the estimate's error was still over {USELESS:.0%} of its size")


def within(finding: Finding, low: float, high: float) -> Finding:
    """The estimate, moved into a range that is known to hold the quantity.

    If there is no estimate, or it lies far outside, the middle of a narrow range takes its place.
    """
    if isinstance(finding, Estimate):
        value = min(max(finding.value, low), high)
        if abs(value - finding.value) <= AGREEMENT * finding.error + RESOLUTION * abs(value):
            return Estimate(value, min(finding.error, max(value - low, high - value)))
        finding = Doubt("the value found lies outside the range that is known to hold it")
    middle, radius = low / 2 + high / 2, high / 2 - low / 2
    return Estimate(middle, radius) if radius <= ACCURATE * abs(middle) < math.inf else finding


def reported(finding: Finding, at: State | None = None) -> Value:
    if isinstance(finding, Doubt):
        return Value(at=at, withheld=". ".join(filter(None, [finding.reason, finding.advice])))
    return Value(finding.value, at=at, error=finding.error)


def bracketed(value: Value, bracket: Bracket) -> Value:
    """The value with its certified bracket, and its estimate kept inside that."""
    finding: Finding = Doubt((value.withheld or "").replace(MAY_BE_INFINITE, ""))
    if value.estimate is not None and value.error is not None:
        finding = Estimate(value.estimate, value.error)
    inside = within(finding, bracket.lower, bracket.upper)
    return replace(reported(inside, value.at), bracket=bracket)
