"""The order in which the entries of [noise] and [let] are evaluated."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from typing import Any

from certify.case.expressions import parse
from certify.case.messages import located
from certify.core import InputError


def _mentioned(entry: Any) -> Iterator[str]:
    """The names in an entry, other than those of functions and laws."""
    if isinstance(entry, list | tuple):
        for part in entry:
            yield from _mentioned(part)
    elif isinstance(entry, str):
        parts = list(ast.walk(parse(entry)))
        called = {part.func for part in parts if isinstance(part, ast.Call)}
        yield from (part.id for part in parts if isinstance(part, ast.Name) and part not in called)


def in_order(entries: Mapping[str, Any], tables: Mapping[str, str]) -> list[str]:
    """The names as they were written, except that each comes after those that its entry uses."""
    waiting: dict[str, list[str]] = {}
    for name, entry in entries.items():
        with located(f"[{tables[name]}] {name}"):
            waiting[name] = [used for used in _mentioned(entry) if used in entries][::-1]
    done: dict[str, None] = {}
    for first in entries:
        path = {first: None}
        while path:
            name = next(reversed(path))
            if not waiting[name]:
                done[name] = path.pop(name)
            elif (used := waiting[name].pop()) in path:
                cycle = [*path][[*path].index(used) :]
                raise InputError(
                    f"[{tables[used]}] {used}: this is defined in a cycle: "
                    + " uses ".join([*cycle, used])
                )
            elif used not in done:
                path[used] = None
    return list(done)
