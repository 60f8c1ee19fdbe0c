"""Compiled loops for control variates. Each column's result depends on that column alone, to the
last bit, which keeps the paths independent. A matrix product from BLAS would not promise that."""

import numpy as np

from certify.core import Floats, Ints
from certify.core.tape import compiled

_LANES = 256  # columns at a time, so that the loops are vectorised and stay in the cache


@compiled("void(f8[:,::1], f4[:,::1], f4[:,::1], f8[::1], f8[:,::1])")
def forward(x: Floats, hidden: Floats, output: Floats, limits: Floats, out: Floats) -> None:
    """out = output @ [max(hidden @ [x, 1], 0), 1], in single precision. An entry is then clipped to
    its row's limit, and NaN becomes 0."""
    inputs = np.empty((len(x), _LANES), np.float32)
    units, total = np.empty((len(hidden), _LANES), np.float32), np.empty(_LANES, np.float32)
    zero = np.float32(0)
    for first in range(0, x.shape[1], _LANES):
        start, n = np.uint64(first), np.uint64(min(_LANES, x.shape[1] - first))
        for j in range(len(x)):
            for i in range(n):
                inputs[j, i] = x[j, start + i]
        for k in range(len(hidden)):
            for i in range(n):
                total[i] = hidden[k, len(x)]
            for j in range(len(x)):
                weight = hidden[k, j]
                for i in range(n):
                    total[i] += weight * inputs[j, i]
            for i in range(n):
                units[k, i] = total[i] if total[i] > zero else zero
        for row in range(len(output)):
            for i in range(n):
                total[i] = output[row, len(hidden)]
            for k in range(len(hidden)):
                weight = output[row, k]
                for i in range(n):
                    total[i] += weight * units[k, i]
            limit = limits[row]
            for i in range(n):
                value = total[i] if total[i] == total[i] else zero
                out[row, start + i] = min(max(value, -limit), limit)


@compiled("void(f8[::1], f8[::1], f8[::1], i8, i8[::1], b1[::1])")
def locate(low: Floats, high: Floats, edges: Floats, bins: int, index: Ints, split: Ints) -> None:
    """Append to each index, as a digit in base `bins`, the number of edges that are at most `low`.
    Set `split` where the next edge is at most `high`. The edges increase, and are padded with NaN
    to a length that is a power of 2 and at least `bins`."""
    found = np.empty(_LANES, np.uint64)
    for first in range(0, len(low), _LANES):
        start, n = np.uint64(first), np.uint64(min(_LANES, len(low) - first))
        found[:] = 0
        half = np.uint64(len(edges) // 2)
        while half:
            for i in range(n):
                passed = edges[found[i] + half - np.uint64(1)] <= low[start + i]
                found[i] += half * np.uint64(passed)
            half >>= np.uint64(1)
        for i in range(n):
            index[start + i] = index[start + i] * bins + np.int64(found[i])
            split[start + i] |= edges[found[i]] <= high[start + i]
