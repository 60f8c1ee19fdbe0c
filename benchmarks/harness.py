"""What every benchmark takes and returns."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

CASES = Path(__file__).resolve().parents[1] / "cases"

T = TypeVar("T")


@dataclass(frozen=True)
class Options:
    """`out` keeps plots and other results; `scratch` is removed when the benchmark ends."""

    out: Path
    scratch: Path
    quick: bool
    reports: Path | None
    chains: int | None
    resume: Path | None = None


@dataclass(frozen=True)
class Outcome:
    """Markdown, and a sentence for each result that is wrong rather than slow."""

    markdown: str
    failures: tuple[str, ...] = ()


def timed(function: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The least wall time of several calls, and the last result."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - began)
    return min(times), result


def figure(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"
