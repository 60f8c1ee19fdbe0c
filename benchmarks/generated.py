"""What generated cases share: random parameters, and the tables of a case file."""

from __future__ import annotations

import json
import math
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from numpy.random import Generator

import certify

Tables = dict[str, Any]
LINE, HALF_LINE = (-math.inf, math.inf), (0, math.inf)
CONFIDENCE = 1 - 1e-6  # so that a thousand sampled certificates are all true but for 1 in 1,000


def number(rng: Generator, low: float, high: float) -> float:
    return round(float(rng.uniform(low, high)), 3)


def spread(rng: Generator, low: float, high: float) -> float:
    """Three digits, evenly in the logarithm."""
    return float(f"{math.exp(rng.uniform(math.log(low), math.log(high))):.3g}")


def scalar(box: Any, step: str, **noise: str) -> Tables:
    """A chain with the one state variable x, and no question yet."""
    return {"state": {"x": box}, "noise": noise, "step": {"x": step}}


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_inline(item)}' for key, item in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    return json.dumps(value).replace("Infinity", "inf")


def toml(tables: Tables, seed: int = 0, confidence: float = CONFIDENCE) -> str:
    lines = [f"seed = {seed}", f"confidence = {confidence}"]
    for name, table in tables.items():
        lines += ["", f"[{name}]", *(f"{key} = {_inline(value)}" for key, value in table.items())]
    return "\n".join(lines) + "\n"


def run(tables: Tables, **settings: Any) -> certify.Results:
    with TemporaryDirectory() as folder:
        path = Path(folder, "specimen.toml")
        path.write_text(toml(tables))
        return certify.run(path, **settings)
