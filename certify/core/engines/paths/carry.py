"""The compiled loop that applies moves to boxes. At each tick the paths are sorted by their move,
and each part of a move is enclosed for all its paths at once."""

import numpy as np

from certify.core import Floats, Ints
from certify.core.interval import Pair, larger, scalar, smaller
from certify.core.limits import LARGEST_WHOLE
from certify.core.tape.cache import compiled, routine
from certify.core.tape.enclose import enclose

_enclose = routine(enclose)
_BATCH = 1 << 13  # inputs gathered for one call of the interpreter, so that they stay in the cache
_CALL_COST, _PATH_COST = 400, 30  # in operations on one lane


@scalar
def _piece_count(low: float, high: float, peeled: int) -> int:
    if not (low > -LARGEST_WHOLE and high < LARGEST_WHOLE):
        return 1
    return int(smaller(high - low + 1, 2.0 * peeled + 1))


@scalar
def _piece(low: float, high: float, count: int, k: int) -> Pair:
    """Piece k of `count` that cover the integers from low to high. All but the middle one hold a
    single integer."""
    from_low, from_high = low + k, high - (count - 1 - k)
    return from_low if k <= count // 2 else from_high, from_high if k >= count // 2 else from_low


@compiled(
    "i8(u8[:,::1], i8[::1], f8[::1], i8[::1], i8[::1], i8[:,::1], i8[::1], f8[:,::1], i8, i8,"
    " i8[:,::1], f8[:,:,::1], f8[:,:,::1])"
)
def carry(
    tapes: Ints,
    metas: Ints,
    pools: Floats,
    reads: Ints,
    writes: Ints,
    parts: Ints,
    first: Ints,
    limits: Floats,
    peeled: int,
    most: int,
    chosen: Ints,
    noise: Floats,
    boxes: Floats,
) -> int:
    """Apply the move chosen[tick, path] to boxes[path], in place; a negative one is skipped.

    Move m has the parts from first[m] to first[m + 1]. A row of `parts` holds where the part starts
    in each of the first five arrays, its registers, how many of its inputs may be cut, and its
    cost. A row of `limits` holds a row's range, and whether it is whole. Returns a count of the
    operations, or -1 if the processor is not in IEEE 754's default mode.
    """
    paths, height, moves, work = boxes.shape[0], boxes.shape[1], len(first) - 1, 0
    after, widest = np.empty_like(boxes), 1
    for p in range(len(parts) - 1):
        inputs, outputs = parts[p + 1, 3] - parts[p, 3], parts[p + 1, 4] - parts[p, 4]
        widest = max(widest, inputs * (most if parts[p, 6] else 1), outputs)
    low, high = np.empty(_BATCH + widest), np.empty(_BATCH + widest)
    out_low, out_high = np.empty(_BATCH + widest + most), np.empty(_BATCH + widest + most)
    rows, index = np.arange(widest), np.empty((1, _BATCH + most), np.int64)
    order, lanes_before = np.empty(paths, np.int64), np.empty(paths + 1, np.int64)
    ends = np.empty(moves + 1, np.int64)
    for tick in range(len(chosen)):
        ends[:] = 0
        for path in range(paths):
            if chosen[tick, path] >= 0:
                ends[chosen[tick, path]] += 1
        for m in range(moves):
            ends[m + 1] += ends[m]
        for path in range(paths):
            if chosen[tick, path] >= 0:
                ends[chosen[tick, path]] -= 1
                order[ends[chosen[tick, path]]] = path
        for m in range(moves):
            for p in range(first[m], first[m + 1]):
                read, write = parts[p, 3], parts[p, 4]
                inputs, outputs = parts[p + 1, 3] - read, parts[p + 1, 4] - write
                done = ends[m]
                while done < ends[m + 1]:
                    begun, lanes = done, 0
                    while done < ends[m + 1] and lanes * max(inputs, outputs) < _BATCH:
                        path, at, pieces = order[done], lanes * inputs, 1
                        for k in range(inputs):
                            row = reads[read + k]
                            if row < height:
                                low[at + k], high[at + k] = boxes[path, row, 0], boxes[path, row, 1]
                            elif row < 2 * height:
                                row -= height
                                low[at + k], high[at + k] = after[path, row, 0], after[path, row, 1]
                            else:
                                z, row = tick * paths + path, row - 2 * height
                                low[at + k], high[at + k] = noise[z, row, 0], noise[z, row, 1]
                        for k in range(parts[p, 6]):
                            a, b = low[at + k], high[at + k]
                            count = _piece_count(a, b, peeled) if a < b else 1
                            if count > 1 and pieces * count <= most:
                                for j in range(count):
                                    piece_low, piece_high = _piece(a, b, count, j)
                                    for old in range(pieces):
                                        source = at + old * inputs
                                        copy = source + j * pieces * inputs
                                        for n in range(inputs):
                                            low[copy + n] = low[source + n]
                                            high[copy + n] = high[source + n]
                                        low[copy + k], high[copy + k] = piece_low, piece_high
                                pieces *= count
                        lanes_before[done], lanes, done = lanes, lanes + pieces, done + 1
                    lanes_before[done] = lanes
                    for lane in range(lanes):
                        index[0, lane] = lane * inputs
                    tape, size = tapes[parts[p, 0] : parts[p + 1, 0]], outputs * lanes
                    if not _enclose(
                        tape,
                        parts[p, 5],
                        metas[parts[p, 1] : parts[p + 1, 1]],
                        pools[parts[p, 2] : parts[p + 1, 2]],
                        low,
                        high,
                        rows,
                        index,
                        out_low[:size].reshape(outputs, lanes),
                        out_high[:size].reshape(outputs, lanes),
                    ):
                        return -1
                    work += (
                        parts[p, 7] * lanes
                        + 4 * len(tape)
                        + _CALL_COST
                        + _PATH_COST * (done - begun)
                    )
                    for n in range(begun, done):
                        for k in range(outputs):
                            a, b, row = np.inf, -np.inf, writes[write + k]
                            for lane in range(lanes_before[n], lanes_before[n + 1]):
                                a = smaller(a, out_low[k * lanes + lane])
                                b = larger(b, out_high[k * lanes + lane])
                            a, b = larger(a, limits[row, 0]), smaller(b, limits[row, 1])
                            if limits[row, 2]:
                                a, b = np.ceil(a), np.floor(b)
                            if not a <= b:  # only a draw of probability 0 can leave the domain
                                a, b = limits[row, 0], limits[row, 1]
                            after[order[n], row, 0], after[order[n], row, 1] = a, b
            for n in range(ends[m], ends[m + 1]):
                for k in range(parts[first[m], 4], parts[first[m + 1], 4]):
                    path, row = order[n], writes[k]
                    boxes[path, row, 0] = after[path, row, 0]
                    boxes[path, row, 1] = after[path, row, 1]
    return work
