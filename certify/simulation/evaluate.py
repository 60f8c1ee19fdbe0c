"""The point interpreter: it runs a tape in plain doubles, for simulation and training.

Nothing that enters a certificate comes from here. An undefined operation gives NaN.
"""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from certify.core import Floats, Ints
from certify.core.tape import compiled, tables
from certify.core.tape import opcodes as code
from certify.simulation import exponentials

_signed = cast(Callable[[Any], int], np.int64)
_FASTER = {"exp": exponentials.exp, "tanh": exponentials.tanh, "sigmoid": exponentials.sigmoid}
_operate = code.switch(
    code.cases("value") | {code.CODES[name]: (1, rule) for name, rule in _FASTER.items()}
)


@compiled("void(u8[:,::1], i8, i8[::1], f8[::1], f8[::1], i8[::1], i8[:,::1], f8[:,::1], i8)")
def evaluate(
    tape: Ints,
    registers: int,
    meta: Ints,
    pool: Floats,
    inputs: Floats,
    rows: Ints,
    index: Ints,
    out: Floats,
    lag: int,
) -> None:
    """The arguments are those of `enclose`. Only a model's operators and derivatives are run.

    The first `lag` columns of `out` are left alone, and `out` may lie within `inputs`: each column
    can then read what was computed `lag` columns before it, as a chain reads its last state.
    With a lag, a row of `index` may not rise by more than 1 from one column to the next.
    """
    r = np.empty(registers * code.LANES)
    ends = (r,)
    lanes = min(code.LANES, lag) if lag else code.LANES
    for first in range(lag, out.shape[1], lanes):
        start, n = np.uint64(first), np.uint64(min(lanes, out.shape[1] - first))
        last = first + _signed(n) - 1
        for k in range(len(tape)):
            op, o, a, b, c = tape[k, 0], tape[k, 1], tape[k, 2], tape[k, 3], tape[k, 4]
            if op == code.INPUT and lag and index[b, last] - index[b, first] == last - first:
                source = np.uint64(rows[a] + index[b, first])
                for i in range(n):
                    r[o + i] = inputs[source + i]
            elif op == code.INPUT:
                for i in range(n):
                    r[o + i] = inputs[np.uint64(rows[a] + index[b, start + i])]
            elif op == code.OUTPUT:
                for i in range(n):
                    out[o, start + i] = r[a + i]
            elif op == code.CONST:
                value = pool[a]
                for i in range(n):
                    r[o + i] = value
            elif op == code.LOOKUP:
                at = np.int64(a)
                tree, length, source = meta[at + 1], meta[at + 2], np.uint64(meta[at + 3])
                for i in range(n):
                    row = r[source + i]
                    inside = 0 <= row < length and row == int(row)
                    r[o + i] = pool[tree + 2 * (length + int(row))] if inside else math.nan
            elif op == code.LOCATE:
                for i in range(n):
                    r[o + i] = tables.count_below(pool, _signed(b), _signed(c), r[a + i], False)
            elif op == code.RANGE and meta[a] == 1:
                at = np.int64(a)
                tree, length, source = meta[at + 1], meta[at + 2], np.uint64(meta[at + 3])
                for i in range(n):
                    entry = tree + 2 * (length + int(r[source + i]))
                    r[o + i] = (pool[entry] + pool[entry + 1]) / 2
            elif op == code.INTERPOLATE and meta[a] == 1:
                at = np.int64(a)
                tree, length, source = meta[at + 1], meta[at + 2], np.uint64(meta[at + 3])
                knots = meta[at + 4]
                for i in range(n):
                    x = r[source + i]
                    piece = max(tables.count_below(pool, knots, length - 1, x, False) - 1, 0)
                    left, right = pool[knots + piece], pool[knots + piece + 1]
                    entry = tree + 2 * (length + piece)
                    p, q, t = pool[entry], pool[entry + 2], (x - left) / (right - left)
                    r[o + i] = p if t <= 0 else q if t >= 1 else p + t * (q - p)
            elif not _operate(op, n, (o, a, b, c), ends):
                raise NotImplementedError("the opcode is unknown, or has only an enclosure")
