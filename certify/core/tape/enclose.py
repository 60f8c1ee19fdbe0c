"""The interval interpreter: it runs a tape on `LANES` boxes at a time."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from certify.core import Floats, Ints
from certify.core.interval import arithmetic as iv
from certify.core.interval import larger, smaller
from certify.core.tape import opcodes as code
from certify.core.tape import pieces, tables
from certify.core.tape.cache import compiled

_signed = cast(Callable[[Any], int], np.int64)
_operate = code.switch(code.cases("enclosure") | code.cases("rough", code.ROUGH))


@compiled(
    "b1(u8[:,::1], i8, i8[::1], f8[::1], f8[::1], f8[::1], i8[::1], i8[:,::1],"
    " f8[:,::1], f8[:,::1])"
)
def enclose(
    tape: Ints,
    registers: int,
    meta: Ints,
    pool: Floats,
    in_low: Floats,
    in_high: Floats,
    rows: Ints,
    index: Ints,
    out_low: Floats,
    out_high: Floats,
) -> bool:
    """Input a, of group b, is read at rows[a] + index[b, column]. Returns False, having computed
    nothing, if the processor flushes subnormals or does not round to nearest."""
    one = pool[0]  # read from memory, so that the test is made now and not when compiling
    if one * 5e-324 * 2.0**1000 == 0 or one + 2.0**-54 != one or one - 2.0**-55 != one:
        return False
    lo, hi = np.empty(registers * code.LANES), np.empty(registers * code.LANES)
    ends = (lo, hi)  # built once, since each new tuple of arrays costs reference counting
    scratch = np.empty((tables.MOST_AXES, tables.SCRATCH), np.int64)
    weights = np.empty((tables.MOST_AXES, 2))
    for first in range(0, out_low.shape[1], code.LANES):
        start, n = np.uint64(first), np.uint64(min(code.LANES, out_low.shape[1] - first))
        for k in range(len(tape)):
            op, o, a, b, c = tape[k, 0], tape[k, 1], tape[k, 2], tape[k, 3], tape[k, 4]
            if op == code.INPUT:
                for i in range(n):
                    source = np.uint64(rows[a] + index[b, start + i])
                    lo[o + i], hi[o + i] = iv.admit(in_low[source], in_high[source])
            elif op == code.OUTPUT:
                for i in range(n):
                    out_low[o, start + i], out_high[o, start + i] = lo[a + i], hi[a + i]
            elif op == code.CONST:
                value = pool[a]
                for i in range(n):
                    lo[o + i], hi[o + i] = iv.admit(value, value)
            elif op == code.LOCATE:
                for i in range(n):
                    left = tables.count_below(pool, _signed(b), _signed(c), lo[a + i], False)
                    right = tables.count_below(pool, _signed(b), _signed(c), hi[a + i], True)
                    lo[o + i], hi[o + i] = min(left, right), max(left, right)
            elif op == code.INTERPOLATE:
                for i in range(n):
                    lo[o + i], hi[o + i] = tables.interpolate(
                        pool, meta, _signed(a), lo, hi, _signed(i), scratch, weights
                    )
            elif op == code.PIECEWISE:
                for i in range(n):
                    lo[o + i], hi[o + i] = pieces.piecewise(
                        pool, meta, _signed(a), lo, hi, _signed(i), scratch
                    )
            elif op == code.LOOKUP or op == code.RANGE:
                at = _signed(a)
                for i in range(n):
                    for axis in range(meta[at]):
                        last = meta[at + 2 + 2 * axis] - 1.0
                        source = meta[at + 3 + 2 * axis] + _signed(i)
                        left = int(smaller(larger(np.ceil(lo[source]), 0.0), last))
                        right = int(smaller(larger(hi[source], float(left)), last))
                        tables.set_span(scratch, axis, left, right)
                    lo[o + i], hi[o + i] = tables.span_range(pool, meta, at, scratch)
            elif not _operate(op, n, (o, a, b, c), ends):
                raise NotImplementedError("the tape holds an unknown opcode")
    return True
