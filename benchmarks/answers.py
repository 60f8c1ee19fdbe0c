"""Short descriptions of what `certify run --json` printed. Certified numbers round outwards."""

from __future__ import annotations

from typing import Any

from certify.core.interval.box import Bracket
from certify.questions import NAMES
from certify.results import numbers

Printed = dict[str, Any]


def questions(output: Printed) -> dict[str, Printed]:
    return {name: answer for name, answer in output.items() if name in NAMES}


def rate(answer: Printed) -> float | None:
    """The smallest certified rate."""
    return min((float(bound["rate"]) for bound in answer["bounds"]), default=None)


def _convergence(answer: Printed) -> str:
    if (least := rate(answer)) is not None:
        return f"gap {numbers.gap(least)}, {answer['steps']:,} steps"
    if answer["polynomial"]:
        order = max(bound["order"] for bound in answer["polynomial"])
        return f"polynomial of order {order}, {answer['steps']:,} steps"
    estimate = answer["estimated_rate"]
    return numbers.MISSING if estimate is None else f"estimated gap {numbers.near(1 - estimate, 3)}"


def summary(question: str, answer: Printed) -> str:
    """For a function: its first value or the mean, and the largest relative width."""
    if question == "convergence":
        return _convergence(answer)
    if question == "mixing":
        steps = answer["steps"]
        return f"{steps:,} steps" if isinstance(steps, int) else f"time {numbers.duration(steps)}"
    name = {"passage": "u", "poisson": "mean", "density": "density"}[question]
    values = [answer["mean"]] if question == "poisson" else answer["values"]
    if any(value[end] is None for value in values for end in ("lower", "upper")):
        return f"{name} estimated at {numbers.near(values[0]['estimate'])}"
    width = max(200 * (v["upper"] - v["lower"]) / abs(v["upper"] + v["lower"]) for v in values)
    first = numbers.interval(Bracket(values[0]["lower"], values[0]["upper"]))
    return f"{name} in {first}, width {numbers.up(width, 2)}%"
