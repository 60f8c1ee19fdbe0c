"""Loops over a user's step: in compiled code if it is a Numba function, and otherwise in Python."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import is_jitted, overload

from certify.core import Floats, InputError

Step = Callable[..., Any]


def _put(row: Floats, at: int, value: Any) -> int:
    """Write the numbers of a value from `at` on, as far as they fit, and return where they end."""
    raise TypeError("this is for compiled code only")


@overload(_put)
def _compiled_put(row: Any, at: Any, value: Any) -> Any:
    def number(row: Any, at: Any, value: Any) -> Any:
        if at < len(row):
            row[at] = value
        return at + 1

    def parts(row: Any, at: Any, value: Any) -> Any:
        return _put(row, _put(row, at, value[0]), value[1:])

    def entries(row: Any, at: Any, value: Any) -> Any:
        end = at + 0
        for k in range(len(value)):
            end = _put(row, end, value[k])
        return end

    def nothing(row: Any, at: Any, value: Any) -> Any:
        return at

    if isinstance(value, types.Integer | types.Float | types.Boolean):
        return number
    if isinstance(value, types.BaseTuple):
        return parts if len(value) else nothing
    return entries if isinstance(value, types.Array | types.List) else nothing


@njit(nogil=True)
def _compiled_loop(step: Step, states: Any, rng: Any, constants: Any, out: Floats) -> int:
    """Returns how many numbers the last step gave. It stops at a count that does not fit."""
    count = 0
    for k in range(len(states)):
        count = _put(out[k], 0, step(states[k], rng, *constants))
        if count != out.shape[1]:
            break
    return count


def _table(results: list[Any]) -> Floats:
    """A row of numbers for each result."""
    if isinstance(results[0], tuple):
        return np.hstack([_table(list(part)) for part in zip(*results, strict=True)])
    table = np.array(results)
    if table.dtype.kind not in "biuf":
        raise TypeError
    return table.astype(np.float64).reshape(len(results), -1)


def outcomes(
    step: Step, states: Any, rng: np.random.Generator, constants: tuple[Any, ...], names: list[str]
) -> Floats:
    """`states` has a row, or a number, for each call. The result has a row for each name."""
    wanted = f"it must always return {len(names)}: {', '.join(names):.200}"
    if is_jitted(step):
        table = np.empty((len(states), len(names)))
        count = _compiled_loop(step, states, rng, constants, table)
    else:
        results = [
            step(x, rng, *constants) for x in (states if states.ndim > 1 else states.tolist())
        ]
        try:
            table = _table(results)
        except (TypeError, ValueError):
            raise InputError(
                f"the results are not numbers of one shape (the first is {results[0]!r:.60}); "
                f"{wanted}"
            ) from None
        count = table.shape[1]
    if count != len(names):
        raise InputError(f"the function returned {count} number{'s' * (count != 1)}, but {wanted}")
    return table.T
