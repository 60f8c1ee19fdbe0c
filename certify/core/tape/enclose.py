"""The interval interpreter: it runs a tape on `LANES` boxes at a time.

An instruction is (code, out, a, b, c). Registers are given as offsets into `lo` and `hi`.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from certify.core import Floats, Ints
from certify.core.interval import add_up, larger, smaller
from certify.core.interval import arithmetic as iv
from certify.core.tape import opcodes as code
from certify.core.tape import tables
from certify.core.tape.cache import kernel

_signed = cast(Callable[[Any], int], np.int64)


@kernel(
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
    work = np.empty((tables.MOST_AXES, tables.SCRATCH), np.int64)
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
            elif op == code.ROUGH_MUL:
                for i in range(n):
                    lo[o + i], hi[o + i] = iv.rough_mul(lo[a + i], hi[a + i], lo[b + i], hi[b + i])
            elif op == code.ROUGH_ADD:
                for i in range(n):
                    lo[o + i], hi[o + i] = iv.rough_add(lo[a + i], hi[a + i], lo[b + i], hi[b + i])
            elif op == code.ROUGH_SUB:
                for i in range(n):
                    lo[o + i], hi[o + i] = iv.rough_add(
                        lo[a + i], hi[a + i], -hi[b + i], -lo[b + i]
                    )
            elif op == code.ADD:
                for i in range(n):
                    lo[o + i], hi[o + i] = iv.add(lo[a + i], hi[a + i], lo[b + i], hi[b + i])
            elif op == code.SUB:
                for i in range(n):
                    lo[o + i], hi[o + i] = iv.add(lo[a + i], hi[a + i], -hi[b + i], -lo[b + i])
            elif op == code.MUL:
                for i in range(n):
                    lo[o + i], hi[o + i] = iv.mul(lo[a + i], hi[a + i], lo[b + i], hi[b + i])
            elif op == code.DIV:
                for i in range(n):
                    lo[o + i], hi[o + i] = iv.div(lo[a + i], hi[a + i], lo[b + i], hi[b + i])
            elif op == code.NEG:
                for i in range(n):
                    lo[o + i], hi[o + i] = -hi[a + i], -lo[a + i]
            elif op == code.ABS:
                for i in range(n):
                    lo[o + i], hi[o + i] = iv.magnitude(lo[a + i], hi[a + i])
            elif op == code.SQUARE:
                for i in range(n):
                    lo[o + i], hi[o + i] = iv.square(lo[a + i], hi[a + i])
            elif op == code.SQRT:
                for i in range(n):
                    lo[o + i], hi[o + i] = iv.sqrt(lo[a + i], hi[a + i])
            elif op == code.HYPOT:
                for i in range(n):
                    lo[o + i], hi[o + i] = iv.hypot(lo[a + i], hi[a + i], lo[b + i], hi[b + i])
            elif op == code.MIN:
                for i in range(n):
                    lo[o + i], hi[o + i] = (
                        smaller(lo[a + i], lo[b + i]),
                        smaller(hi[a + i], hi[b + i]),
                    )
            elif op == code.MAX:
                for i in range(n):
                    lo[o + i], hi[o + i] = (
                        larger(lo[a + i], lo[b + i]),
                        larger(hi[a + i], hi[b + i]),
                    )
            elif op == code.HULL:
                for i in range(n):
                    lo[o + i], hi[o + i] = (
                        smaller(lo[a + i], lo[b + i]),
                        larger(hi[a + i], hi[b + i]),
                    )
            elif op == code.WIDTH:
                for i in range(n):
                    lo[o + i], hi[o + i] = 0.0, add_up(hi[a + i], -lo[a + i])
            elif op == code.LT:
                for i in range(n):
                    lo[o + i], hi[o + i] = hi[a + i] < lo[b + i], lo[a + i] < hi[b + i]
            elif op == code.LE:
                for i in range(n):
                    lo[o + i], hi[o + i] = hi[a + i] <= lo[b + i], lo[a + i] <= hi[b + i]
            elif op == code.FLOOR:
                for i in range(n):
                    lo[o + i], hi[o + i] = np.floor(lo[a + i]), np.floor(hi[a + i])
            elif op == code.EXP:
                for i in range(n):
                    lo[o + i], hi[o + i] = iv.exp(lo[a + i], hi[a + i])
            elif op == code.LOG:
                for i in range(n):
                    lo[o + i], hi[o + i] = iv.log(lo[a + i], hi[a + i])
            elif op == code.SIN:
                for i in range(n):
                    lo[o + i], hi[o + i] = iv.sin(lo[a + i], hi[a + i])
            elif op == code.COS:
                for i in range(n):
                    lo[o + i], hi[o + i] = iv.cos(lo[a + i], hi[a + i])
            elif op == code.TANH:
                for i in range(n):
                    lo[o + i], hi[o + i] = iv.tanh(lo[a + i], hi[a + i])
            elif op == code.SIGMOID:
                for i in range(n):
                    lo[o + i], hi[o + i] = iv.sigmoid(lo[a + i], hi[a + i])
            elif op == code.BELL:
                for i in range(n):
                    lo[o + i], hi[o + i] = iv.bell(lo[a + i], hi[a + i])
            elif op == code.SOFTPLUS:
                for i in range(n):
                    lo[o + i], hi[o + i] = iv.softplus(lo[a + i], hi[a + i])
            elif op == code.NORMAL_CDF:
                for i in range(n):
                    lo[o + i], hi[o + i] = iv.normal_cdf(lo[a + i], hi[a + i])
            elif op == code.POW:
                for i in range(n):
                    lo[o + i], hi[o + i] = iv.power(lo[a + i], hi[a + i], lo[b + i])
            elif op == code.EQ:
                for i in range(n):
                    lo[o + i] = (hi[a + i] <= lo[b + i]) & (hi[b + i] <= lo[a + i])
                    hi[o + i] = (lo[a + i] <= hi[b + i]) & (lo[b + i] <= hi[a + i])
            elif op == code.WHERE:
                for i in range(n):
                    yes, no = hi[a + i] > 0, lo[a + i] < 1
                    bl, bh, cl, ch = lo[b + i], hi[b + i], lo[c + i], hi[c + i]
                    lo[o + i] = smaller(bl if yes else cl, cl if no else bl)
                    hi[o + i] = larger(bh if yes else ch, ch if no else bh)
            elif op == code.LOCATE:
                for i in range(n):
                    left = tables.count_below(pool, _signed(b), _signed(c), lo[a + i], False)
                    right = tables.count_below(pool, _signed(b), _signed(c), hi[a + i], True)
                    lo[o + i], hi[o + i] = min(left, right), max(left, right)
            elif op == code.INTERPOLATE:
                for i in range(n):
                    lo[o + i], hi[o + i] = tables.interpolate(
                        pool, meta, _signed(a), lo, hi, _signed(i), work, weights
                    )
            else:  # LOOKUP and RANGE
                at = _signed(a)
                for i in range(n):
                    for axis in range(meta[at]):
                        last, source = (
                            meta[at + 2 + 2 * axis] - 1.0,
                            meta[at + 3 + 2 * axis] + _signed(i),
                        )
                        left = int(smaller(larger(np.ceil(lo[source]), 0.0), last))
                        right = int(smaller(larger(hi[source], float(left)), last))
                        tables.set_span(work, axis, left, right)
                    lo[o + i], hi[o + i] = tables.span_range(pool, meta, at, work)
    return True
