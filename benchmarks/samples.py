"""A network's error against the number of samples, beside the first-transition paper's Theorem 3.

The chain is x' = (x + U) / 2 on [0, 1], discounted by 1/2. The reward is u - Pu / 2 for
u(x) = |x - 1/2|, so the solution is u, whose Hölder order is s = 1. The theorem then bounds the
squared L2 error by a multiple of n^(-2s / (2s + d)) = n^(-2/3), up to logarithms.
"""

from __future__ import annotations

import numpy as np

from benchmarks.harness import Options, Outcome, figure
from certify.case.case import Settings
from certify.core import Floats
from certify.core.model.chain import Axis
from certify.learn.paper.samples import Sample
from certify.learn.paper.training import train
from certify.learn.trainer import reproducible
from certify.report.figures import png
from certify.report.text import image, table
from certify.results.plots import Curve, Plot
from certify.simulation.frame import Frame

_DISCOUNT, _EXPONENT, _DRAWS = 0.5, -2 / 3, 16
_FRAME = Frame.of((Axis("x", 0, 1),), np.zeros(1), np.ones(1))


def _solution(x: Floats) -> Floats:
    return np.abs(x - 0.5)


def _width(n: int) -> int:
    return round(4 * float(np.cbrt(n)))


def _squared_error(n: int, effort: float, rng: np.random.Generator) -> float:
    """Train on one fixed set of n transitions, in groups that share their first state."""
    x = np.sort(rng.random(n // _DRAWS))
    y = (x[:, None] + rng.random((len(x), _DRAWS))) / 2
    reward = _solution(x) - _DISCOUNT * (x**2 + (1 - x) ** 2) / 4

    def stored(states: Floats) -> Sample:
        rows = np.searchsorted(x, states[0])
        ahead = y[rows, np.arange(len(rows)) % _DRAWS]
        return Sample(reward[rows], np.full((1, len(rows)), _DISCOUNT), ahead[None, None])

    settings = Settings(width=_width(n), effort=effort)
    with reproducible():
        u, _ = train(lambda k: rng.choice(x, (1, k)), stored, _FRAME, 0, 1, settings, rng)
    grid = (np.arange(2000) + 0.5) / 2000
    return float(np.mean((u(grid[None]) - _solution(grid)) ** 2))


def measure(options: Options) -> Outcome:
    sizes = [4**k for k in range(5, 7 if options.quick else 9)]
    repeats, effort, rng = *((1, 0.03) if options.quick else (5, 0.3)), np.random.default_rng(0)
    errors = np.array(
        [np.median([_squared_error(n, effort, rng) for _ in range(repeats)]) for n in sizes]
    )
    predicted = errors[0] * (np.array(sizes) / sizes[0]) ** _EXPONENT
    digits = np.log10(sizes)
    curves = (
        Curve("network", digits, errors, "points"),
        Curve("Theorem 3: n^(-2/3), through the first point", digits, predicted, "dashed"),
    )
    caption = "The network's squared error against the number of sampled transitions."
    plot = Plot("samples", caption, "log10 of n", "squared L2 error", curves, logarithmic=True)
    (options.out / "samples.png").write_bytes(png(plot))
    rows = [
        [f"{n:,}", str(_width(n)), f"{error:.2e}", figure(error / line)]
        for n, error, line in zip(sizes, errors, predicted, strict=True)
    ]
    slope = np.polyfit(digits, np.log10(errors), 1)[0]
    return Outcome(
        f"{table(('n', 'width', 'squared error', 'error / predicted'), rows)}\n\n"
        f"The fitted exponent is {slope:.2f}, and the theorem's is {_EXPONENT:.2f}.\n\n"
        f"{image(caption, 'samples.png')}"
    )
