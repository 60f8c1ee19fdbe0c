"""Finding the line at which a traced call departs from the same call on plain numbers."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

import numpy as np

from certify.case.lines import follow, package, place, text
from certify.case.tracing import Traced, counting, is_traced, nodes
from certify.case.tracing.floating import Evaluator, Inputs

_MOST_ENTRIES = 10_000  # of an array that is recorded
_MOST_RECORDED = 500_000  # numbers and lines in all
_LIBRARIES = {"numpy", "scipy", *sys.stdlib_module_names}

# A line that was run, and the arrays then held by its function's variables. "" is the result.
Record = tuple[CodeType, int, dict[str, Any]]


def _records(run: Callable[[], Any]) -> list[Record]:
    records: list[Record] = []
    room = _MOST_RECORDED

    def visit(frame: FrameType, line: int, returned: Any) -> None:
        nonlocal room
        if room < 0 or package(frame.f_globals.get("__name__")) in _LIBRARIES:
            return
        arrays = {}
        for name, value in {**frame.f_locals, "": returned}.items():
            if not isinstance(value, Traced | np.ndarray | np.generic):
                continue
            if value.size <= _MOST_ENTRIES and (
                is_traced(value) or np.asarray(value).dtype.kind in "biuf"
            ):
                arrays[name] = np.array(nodes(value) if is_traced(value) else value).ravel()
                room -= value.size
        records.append((frame.f_code, line, arrays))
        room -= 1

    with counting():
        follow(run, visit)
    return records


def line_at_fault(traced: Callable[[], Any], plain: Callable[[], Any], inputs: Inputs) -> str:
    """The first line after which a variable differs for good, or else the last line that both calls
    ran. `inputs` holds the one point of the plain call."""
    pairs, last = [], None
    for (code, line, ours), (*there, theirs) in zip(
        _records(traced), _records(plain), strict=False
    ):
        if [code, line] != there:
            break
        last = code, line
        for name, array in ours.items():
            if array.dtype == object and name in theirs and theirs[name].size == array.size:
                pairs.append((code, line, name, array, theirs[name]))
    evaluator = Evaluator([node for *_, array, _ in pairs for node in array])
    numbers = np.array([number for *_, array in pairs for number in array], dtype=float)
    wrong = evaluator.differs(inputs, evaluator.values(inputs, 1), numbers[:, None])
    since: dict[tuple[CodeType, str], tuple[CodeType, int]] = {}
    for code, line, name, array, _ in pairs:
        if wrong[: array.size].any():
            since.setdefault((code, name), (code, line))
        elif name:
            since.pop((code, name), None)
        wrong = wrong[array.size :]
    found = next(iter(since.values()), last)
    return f"{place(*found)}: `{text(*found)}`" if found else "the function"
