"""The point interpreter: it runs a tape in plain doubles, for simulation and training.

Nothing that enters a certificate comes from here. An undefined operation gives NaN.
"""

import math

import numpy as np

from certify.core import Floats, Ints
from certify.core.interval import arithmetic as iv
from certify.core.tape import kernel
from certify.core.tape import opcodes as code


@kernel("void(u8[:,::1], i8, i8[::1], f8[::1], f8[::1], i8[::1], i8[:,::1], f8[:,::1], i8)")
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
    """
    r = np.empty(registers * code.LANES)
    lanes = min(code.LANES, lag) if lag else code.LANES
    for first in range(lag, out.shape[1], lanes):
        start, n = np.uint64(first), np.uint64(min(lanes, out.shape[1] - first))
        for k in range(len(tape)):
            op, o, a, b, c = tape[k, 0], tape[k, 1], tape[k, 2], tape[k, 3], tape[k, 4]
            if op == code.INPUT:
                for i in range(n):
                    r[o + i] = inputs[np.uint64(rows[a] + index[b, start + i])]
            elif op == code.OUTPUT:
                for i in range(n):
                    out[o, start + i] = r[a + i]
            elif op == code.CONST:
                value = pool[a]
                for i in range(n):
                    r[o + i] = value
            elif op == code.ADD:
                for i in range(n):
                    r[o + i] = r[a + i] + r[b + i]
            elif op == code.SUB:
                for i in range(n):
                    r[o + i] = r[a + i] - r[b + i]
            elif op == code.MUL:
                for i in range(n):
                    r[o + i] = r[a + i] * r[b + i]
            elif op == code.DIV:
                for i in range(n):
                    r[o + i] = r[a + i] / r[b + i]
            elif op == code.NEG:
                for i in range(n):
                    r[o + i] = -r[a + i]
            elif op == code.ABS:
                for i in range(n):
                    r[o + i] = abs(r[a + i])
            elif op == code.SQUARE:
                for i in range(n):
                    r[o + i] = r[a + i] * r[a + i]
            elif op == code.HYPOT:
                for i in range(n):
                    r[o + i] = math.sqrt(r[a + i] * r[a + i] + r[b + i] * r[b + i])
            elif op == code.MIN:
                for i in range(n):
                    r[o + i] = np.minimum(r[a + i], r[b + i])
            elif op == code.MAX:
                for i in range(n):
                    r[o + i] = np.maximum(r[a + i], r[b + i])
            elif op == code.HULL:
                for i in range(n):
                    r[o + i] = (r[a + i] + r[b + i]) / 2
            elif op == code.LT:
                for i in range(n):
                    r[o + i] = r[a + i] < r[b + i]
            elif op == code.LE:
                for i in range(n):
                    r[o + i] = r[a + i] <= r[b + i]
            elif op == code.EQ:
                for i in range(n):
                    r[o + i] = r[a + i] == r[b + i]
            elif op == code.WHERE:
                for i in range(n):
                    r[o + i] = r[b + i] if r[a + i] > 0 else r[c + i]
            elif op == code.FLOOR:
                for i in range(n):
                    r[o + i] = np.floor(r[a + i])
            elif op == code.POW:
                for i in range(n):
                    r[o + i] = r[a + i] ** r[b + i]
            elif op == code.NORMAL_CDF:
                for i in range(n):
                    r[o + i] = math.erfc(-r[a + i] / math.sqrt(2)) / 2
            elif op == code.SQRT:
                for i in range(n):
                    r[o + i] = math.sqrt(r[a + i])
            elif op == code.EXP:
                for i in range(n):
                    r[o + i] = math.exp(r[a + i])
            elif op == code.LOG:
                for i in range(n):
                    r[o + i] = math.log(r[a + i])
            elif op == code.SIN:
                for i in range(n):
                    r[o + i] = math.sin(r[a + i])
            elif op == code.COS:
                for i in range(n):
                    r[o + i] = math.cos(r[a + i])
            elif op == code.TANH:
                for i in range(n):
                    r[o + i] = math.tanh(r[a + i])
            elif op == code.SIGMOID:
                for i in range(n):
                    r[o + i] = iv.sigmoid_at(r[a + i])
            elif op == code.BELL:
                for i in range(n):
                    r[o + i] = iv.bell_at(r[a + i])
            elif op == code.SOFTPLUS:
                for i in range(n):
                    r[o + i] = iv.softplus_at(r[a + i])
            elif op == code.LOOKUP:
                at = np.int64(a)
                tree, length, source = meta[at + 1], meta[at + 2], np.uint64(meta[at + 3])
                for i in range(n):
                    row = r[source + i]
                    inside = 0 <= row < length and row == int(row)
                    r[o + i] = pool[tree + 2 * (length + int(row))] if inside else math.nan
            else:
                raise NotImplementedError("this operator has only an enclosure")
