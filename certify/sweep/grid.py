"""From `--set` options to the points of a grid, and from a point to the name of its folder."""

from __future__ import annotations

import hashlib
import itertools
import math
from collections.abc import Mapping

from certify.core import InputError
from certify.report.text import slug

Point = dict[str, str]
MAX_POINTS = 10_000


def points(options: Mapping[str, str]) -> list[Point]:
    """Every combination of the comma-separated values; the last name varies fastest."""
    if not options:
        raise InputError("a sweep needs values, as in --set alpha=0.05,0.1,0.2")
    axes = [_values(name, text) for name, text in options.items()]
    if (size := math.prod(map(len, axes))) > MAX_POINTS:
        raise InputError(f"the grid has {size:,} points, and the limit is {MAX_POINTS:,}")
    return [dict(zip(options, values, strict=True)) for values in itertools.product(*axes)]


def label(point: Point) -> str:
    return ", ".join(f"{name} = {value}" for name, value in point.items())


def folder(point: Point) -> str:
    """A readable name, with a hash so that points which read alike still get their own."""
    readable = slug("_".join(f"{name}_{value}" for name, value in sorted(point.items())))
    digest = hashlib.sha256(ascii(sorted(point.items())).encode()).hexdigest()
    return f"{readable[:60]}-{digest[:8]}"


def _values(name: str, text: str) -> list[str]:
    values, depth = [""], 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if character == "," and depth == 0:
            values.append("")
        else:
            values[-1] += character
    if depth:
        raise InputError(f"--set {name}={text}: the brackets do not match")
    values = [value.strip() for value in values]
    if "" in values:
        raise InputError(f"--set {name}={text}: a value is empty")
    return list(dict.fromkeys(values))
