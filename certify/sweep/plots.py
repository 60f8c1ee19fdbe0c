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
            trends = [outcome.trends.get(question) or [None] * 4 for outcome in group]
            estimate, lower, upper = np.array([trend[1:] for trend in trends], dtype=float).T
            curves.append(
                Curve(f"estimate{suffix}", x, estimate, "dashed" if len(x) > 1 else "points")
            )
            if np.isnan(upper).all():
                curves.append(Curve(f"certified lower bound{suffix}", x, lower, "points"))
            else:
                curves.append(Curve(f"certified bracket{suffix}", x, lower, "band", upper))
        if shown := tuple(curve for curve in curves if np.isfinite(curve.y).any()):
            labels = {trend[0] for outcome in outcomes if (trend := outcome.trends.get(question))}
            name = labels.pop() if len(labels) == 1 else f"first figure of {question}"
            yield Plot(f"sweep-{question}", f"{name} against {param}.", x_label, name, shown)
