"""Each question's main figure against the swept param that has the most values."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from certify.results import Curve, Plot
from certify.sweep import grid
from certify.sweep.point import Outcome


def plots(outcomes: Sequence[Outcome]) -> Iterator[Plot]:
    values = {
        name: list(dict.fromkeys(o.point[name] for o in outcomes)) for name in outcomes[0].point
    }
    param = max(values, key=lambda name: len(values[name]))
    try:
        x_label, place = param, {value: float(value) for value in values[param]}
    except ValueError:
        x_label = f"{param} (position in its list of values)"
        place = {value: float(i) for i, value in enumerate(values[param], 1)}

    groups = defaultdict(list)
    for outcome in sorted(outcomes, key=lambda outcome: place[outcome.point[param]]):
        others = {k: v for k, v in outcome.point.items() if k != param and len(values[k]) > 1}
        groups[f", {grid.label(others)}" if others else ""].append(outcome)

    for question in dict.fromkeys(name for outcome in outcomes for name in outcome.answers):
        curves = []
        for suffix, group in groups.items():
            x = np.array([place[outcome.point[param]] for outcome in group])
            estimate, lower, upper = np.array([_main(o, question) for o in group], dtype=float).T
            curves.append(
                Curve(f"estimate{suffix}", x, estimate, "dashed" if len(x) > 1 else "points")
            )
            if question == "convergence":
                curves.append(Curve(f"largest certified gap{suffix}", x, lower, "points"))
            else:
                curves.append(Curve(f"certified bracket{suffix}", x, lower, "band", upper))
        shown = tuple(curve for curve in curves if np.isfinite(curve.y).any())
        if shown:
            name = _name(outcomes, question)
            yield Plot(f"sweep-{question}.png", f"{name} against {param}.", x_label, name, shown)


def _name(outcomes: Sequence[Outcome], question: str) -> str:
    if question == "convergence":
        return "gap (1 - rate)"
    labels = {next(iter(o.values[question])) for o in outcomes if o.values.get(question)}
    if len(labels) == 1:
        return labels.pop()
    return "long-run average" if question == "poisson" else "value at the first state asked for"


def _main(outcome: Outcome, question: str) -> tuple[float | None, ...]:
    """The estimate and the certified lower and upper ends of the gap, or of the first value."""
    if question == "convergence" and question in outcome.answers:
        answer = outcome.answers[question]
        best = min((bound["rate"] for bound in answer["bounds"]), default=None)
        rates = answer["estimated_rate"], best, None
        return tuple(None if rate is None else 1 - rate for rate in rates)
    first = next(iter(outcome.values.get(question, {}).values()), {})
    return first.get("estimate"), first.get("lower"), first.get("upper")
