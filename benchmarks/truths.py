"""What is known of a chain from outside the package, and the claims that it contradicts.

A truth judges one entry of the JSON that `certify run --json` prints.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

from certify.core import Floats

CLOSED_FORM_ERROR = 1e-9  # relative; ample for a formula that is evaluated in doubles
_TIMES = (*range(100), *(round(100 * 1.3**k) for k in range(15)))  # at which bounds are tested
_LATEST = 2**24  # the search for the true number of steps ends here


class Finding(NamedTuple):
    """How many claims were judged, a sentence for each false one, and measures of tightness."""

    claims: int
    false: list[str]
    tightness: dict[str, float]


def entry_at(answers: Any, path: str) -> Any:
    """The entry at a path such as "passage.values.0", or None if there is none."""
    try:
        for key in path.split("."):
            answers = answers[int(key) if key.isdigit() else key]
    except (KeyError, IndexError):
        return None
    return answers


@dataclass(frozen=True)
class Between:
    """A number lies in [low, high]. Fractions are compared exactly. Both ends may be infinite."""

    low: float | Fraction
    high: float | Fraction

    @property
    def middle(self) -> float:
        return float(self.low + self.high) / 2

    def widened(self, error: float) -> Between:
        return Between(self.low - error, self.high + error)

    def judge(self, value: dict[str, Any], tolerance: float = 0.0) -> Finding:
        lower, upper = value["lower"], value["upper"]
        if value.get("infinite"):
            return Finding(1, [f"infinite, against {self}"] * (self.high < math.inf), {})
        if lower is None and upper is None:
            return Finding(0, [], {})
        lower, upper = -math.inf if lower is None else lower, math.inf if upper is None else upper
        holds = lower <= self.high and self.low <= upper and lower <= upper
        width = (upper - lower) / abs(self.middle) if self.low > 0 or self.high < 0 else math.nan
        tightness = {"width": width} if math.isfinite(width) else {}
        return Finding(1, [f"[{lower!r}, {upper!r}] misses {self}"] * (not holds), tightness)


def exactly(value: float | Fraction) -> Between:
    return Between(value, value)


def near(value: float, error: float | None = None) -> Between:
    """With no absolute `error`, the value is that of a closed form."""
    if math.isinf(value):
        return exactly(math.inf)
    return exactly(float(value)).widened(
        float(CLOSED_FORM_ERROR * abs(value) if error is None else error)
    )


@dataclass(frozen=True)
class Decay:
    """The distance to the stationary law at the time t is at least `least(t)` and at most
    `most(t)`. No geometric bound can have a rate below `rate`, which is 0 if unknown."""

    least: Callable[[float], float]
    rate: float = 0.0
    most: Callable[[float], float] = lambda t: math.inf

    def steps(self, tolerance: float, whole: bool) -> float:
        """A time at which `least` falls to the tolerance, by bisection."""
        early, late = 0.0, 1.0
        while self.least(late) > tolerance and late < _LATEST:
            early, late = late, 2 * late
        while late - early > (1 if whole else max(late / 256, 1 / _LATEST)):
            middle = (early + late) / 2
            early, late = (middle, late) if self.least(middle) > tolerance else (early, middle)
        return late

    def _below(self, name: str, bound: Callable[[int], float], start: float = 0) -> list[str]:
        wrong = (t for t in _TIMES if t >= start and bound(t) < self.least(t))
        t = next(wrong, None)
        return [] if t is None else [f"{name} gives {bound(t)} at {t}, below {self.least(t)}"]

    def _geometric(self, rate: float, premultiplier: float) -> list[str]:
        if rate < self.rate * (1 - CLOSED_FORM_ERROR) or rate < 1 <= self.rate:
            return [f"the rate {rate} is below the true {self.rate}"]
        return self._below(f"{premultiplier} * {rate}^n", lambda n: premultiplier * rate**n)

    def _polynomial(self, order: int, constant: float) -> list[str]:
        return self._below(f"order {order}", lambda n: constant / math.comb(n + order - 1, n))

    def judge(self, answer: dict[str, Any], tolerance: float) -> Finding:
        bounds = {(b["rate"], b["premultiplier"]) for b in [answer, *answer.get("bounds", ())]}
        bounds.discard((None, None))
        found = [self._geometric(*bound) for bound in sorted(bounds)]
        found += [self._polynomial(**bound) for bound in answer.get("polynomial", ())]
        tightness = {}
        if bounds and 0 < self.rate < 1:
            tightness["gap"] = (1 - min(bounds)[0]) / (1 - self.rate)
        if (steps := answer["steps"]) is not None:
            early = [f"after {steps} steps the distance is {self.least(steps)}"]
            later = self._below(f"{steps} steps", lambda _: tolerance, steps)
            found.append(early if self.least(steps) > tolerance else later)
            if steps and self.least(0) > tolerance:
                tightness["steps"] = steps / self.steps(tolerance, isinstance(steps, int))
        if (unmixed := answer.get("longer_than")) is not None:
            found.append([f"it has mixed by {unmixed}"] * bool(self.most(unmixed) <= tolerance))
        return Finding(len(found), [text for false in found for text in false], tightness)


def tabulated(distances: Floats, rate: float) -> Decay:
    """From lower bounds at the steps 0, 1, ..., which have the error of a closed form."""
    least = distances * (1 - CLOSED_FORM_ERROR)
    return Decay(lambda n: float(least[int(n)]) if n < len(least) else 0.0, rate)


def never(distance: float) -> Decay:
    """The distance stays at least this large. It is infinite if there is no stationary law."""
    return Decay(lambda t: distance, 1.0)


Truth = Between | Decay
