"""A graph compiled to a tape: plain arrays that the two interpreters run."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from certify.core import Floats, Ints, memory, runtime
from certify.core.graph import OPERATORS, Node, Table, jumps, walk
from certify.core.interval import Box
from certify.core.tape import opcodes, tables
from certify.core.tape.enclose import enclose
from certify.core.tape.pool import Pool

_LARGEST_KEPT = 1 << 17  # entries of a layout that is kept for the next call
OPERATIONS_AT_ONCE = 1 << 24  # between two checkpoints
_FEWEST_COLUMNS = 32  # in a piece; with fewer, decoding the tape would take most of the time
Selection = Sequence[Ints | None]


def _deciding(nodes: Sequence[Node]) -> list[Node]:
    """The nodes that decide a condition or an index, where a last bit can matter."""
    conditions = [node.args[0] for node in nodes if node.op == "where"]
    return walk(
        [*conditions, *(node for node in nodes if jumps(node) and OPERATORS[node.op].public)]
    )


class _Assembler:
    """Emits instructions, reusing a register once its value has been read for the last time."""

    def __init__(
        self, outputs: Sequence[Node], inputs: dict[Node, tuple[int, int]], rough: bool
    ) -> None:
        self.tape = array("Q")
        self.meta: list[int] = []
        self.pool: list[Floats] = [np.ones(1)]
        self.registers = 1
        self._filled = 1
        self._stored: dict[object, int] = {}
        order = walk(outputs, inputs.__contains__)
        last = {arg: node for node in order if node not in inputs for arg in node.args}
        exact = set(_deciding(order) if rough else ())
        self.extra = sum(OPERATORS[n.op].cost - 1 for n in order if n.args and n not in inputs)
        rows: dict[Node, list[int]] = {}
        for row, node in enumerate(outputs):
            rows.setdefault(node, []).append(row)
        held: dict[Node, int] = {}
        free = [0]
        for node in order:
            if not free:
                free.append(self.registers * opcodes.LANES)
                self.registers += 1
            out = held[node] = free.pop()
            if node in inputs:
                self._emit(opcodes.INPUT, out, *inputs[node])
            else:
                operands = self._operands(node, [held[arg] for arg in node.args])
                faster = rough and node.args and OPERATORS[node.op].rough and node not in exact
                self._emit(
                    opcodes.CODES[node.op] + (opcodes.ROUGH if faster else 0), out, *operands
                )
                free += [held.pop(a) for a in dict.fromkeys(node.args) if last[a] is node]
            for row in rows.get(node, ()):
                self._emit(opcodes.OUTPUT, row, out)
            if node not in last:
                free.append(held.pop(node))

    def _emit(self, *fields: int) -> None:
        self.tape.extend((*fields, 0, 0, 0)[:5])

    def _store(self, key: object, values: Floats) -> int:
        if key not in self._stored:
            self._stored[key] = self._filled
            self.pool.append(values)
            self._filled += values.size
        return self._stored[key]

    def _table(self, low: Table, high: Table, args: list[int], knots: Sequence[Table]) -> int:
        shape = low.values.shape
        if len(shape) > tables.MOST_AXES or min(shape) < (2 if knots else 1):
            raise ValueError(f"the interpreter cannot hold a table of shape {shape}")
        if knots and shape != tuple(axis.values.size for axis in knots):
            raise ValueError(f"a table of shape {shape} does not match its knots")
        at = len(self.meta)
        self.meta += [len(args), self._store((low, high), tables.tree(low, high))]
        for length, register in zip(shape, args, strict=True):
            self.meta += [length, register]
        self.meta += [self._store(axis, axis.values) for axis in knots]
        return at

    def _operands(self, node: Node, args: list[int]) -> list[int]:
        match node.op:
            case "input":
                raise ValueError(f"the input {node.data} was not given")
            case op if node.args and OPERATORS[op].expansion:
                raise ValueError(f"`{op}` must be unrolled before it goes on a tape")
            case "const":
                return [self._store(node.data, np.array([node.data]))]
            case "locate":
                return [args[0], self._store(node.data, node.data.values), node.data.values.size]
            case "lookup":
                return [self._table(node.data, node.data, args, ())]
            case "range":
                return [self._table(node.data[0], node.data[1], args, ())]
            case "interpolate":
                return [self._table(node.data[1], node.data[1], args, node.data[0])]
            case "piecewise":
                knots, table, ranges, _ = node.data
                at = self._table(ranges[0], ranges[1], args, ())
                self.meta.append(self._store(table, table.values.ravel()))
                for line, powers in zip(knots, table.values.shape[1::2], strict=True):
                    self.meta += [self._store(line, line.values), powers]
                return [at]
        return args


class Program:
    """Computes `outputs` from groups of nodes whose values the caller supplies. It is picklable.

    Each group comes as an array with one row for each node. Column k of the result uses column k of
    each group, or its only column, or the column that the group's entry of `select` names.
    A `rough` program has only `bounds`, which are faster and a few ulp wider.
    """

    def __init__(
        self, outputs: Sequence[Node], *groups: Sequence[Node], rough: bool = False
    ) -> None:
        members = [(node, group) for group, nodes in enumerate(groups) for node in nodes]
        inputs = {node: (row, group) for row, (node, group) in enumerate(members)}
        built = _Assembler(outputs, inputs, rough)
        self._tape = np.array(built.tape, dtype=np.uint64).reshape(-1, 5)
        self._registers, self._cost = built.registers, len(self._tape) + built.extra
        self._meta = np.array(built.meta, dtype=np.int64)
        self._pool = Pool(built.pool)
        self._heights = [len(group) for group in groups]
        self._outputs = len(outputs)
        self._last: tuple[tuple[int, ...], tuple[Ints, Ints]] | None = None

    def __len__(self) -> int:
        """The work of one column, in plain operations."""
        return self._cost

    def _code(self, ends: int, columns: int) -> tuple[NDArray[np.uint64], int, Ints, Floats]:
        """The interpreters' first arguments. Raises if time is up or the columns would not fit in
        memory. `ends` is 1 for values and 2 for intervals."""
        runtime.checkpoint()
        numbers = self._registers * opcodes.LANES + self._outputs * columns
        memory.require(ends * numbers, "evaluating the model")
        return self._tape, self._registers, self._meta, self._pool.joined()

    def _in_pieces(self, run: Callable[..., None], index: Ints, *out: Floats) -> None:
        """Do what run(index, *out) does, with a checkpoint between pieces of the columns."""
        step = max(_FEWEST_COLUMNS, OPERATIONS_AT_ONCE // max(len(self), 1))
        if index.shape[1] <= step:
            run(index, *out)
            return
        for start in range(0, index.shape[1], step):
            runtime.checkpoint()
            part = np.ascontiguousarray(index[:, start : start + step])
            found = np.empty((len(out), self._outputs, part.shape[1]))
            run(part, *found)
            for whole, piece in zip(out, found, strict=True):
                whole[:, start : start + step] = piece

    def _layout(self, arrays: Sequence[Floats], select: Selection | None) -> tuple[Ints, Ints]:
        """Where each input row starts among the joined arrays, and the columns that lanes read."""
        if [len(array) for array in arrays] != self._heights:
            raise ValueError(f"expected groups of {self._heights} rows")
        widths = tuple(array.shape[1] for array in arrays)
        last = self._last  # read once, since threads share a program
        if select is None and last and last[0] == widths:
            return last[1]
        chosen = [
            np.arange(width) if columns is None else columns
            for width, columns in zip(widths, select or [None] * len(arrays), strict=True)
        ]
        index = np.empty((len(arrays), *np.broadcast_shapes((1,), *(c.shape for c in chosen))), int)
        for group, columns in enumerate(chosen):
            index[group] = columns
        lengths = np.repeat(np.array(widths, dtype=np.int64), self._heights)
        layout = np.cumsum(lengths) - lengths, index
        if select is None and index.size <= _LARGEST_KEPT:
            self._last = widths, layout
        return layout

    def bounds(self, *boxes: Box, select: Selection | None = None) -> Box:
        """Intervals that contain the outputs' exact values at every point of the boxes."""
        lows, highs = [box.low for box in boxes], [box.high for box in boxes]
        rows, index = self._layout(lows, select)
        code, low, high = self._code(2, index.shape[1]), joined(lows), joined(highs)

        def run(index: Ints, out_low: Floats, out_high: Floats) -> None:
            if not enclose(*code, low, high, rows, index, out_low, out_high):
                raise FloatingPointError("the processor is not in IEEE 754's default mode")

        out = Box(*np.empty((2, self._outputs, index.shape[1])))
        self._in_pieces(run, index, *out)
        return out


def hoist(outputs: Sequence[Node], inputs: int) -> list[Node]:
    """The largest subexpressions that use only the inputs with these bits: they need computing
    once, not once for each value of the other inputs."""

    def invariant(node: Node) -> bool:
        return not node.uses & ~inputs

    return [node for node in walk(outputs, invariant) if invariant(node) and node.op != "const"]


def joined(arrays: Sequence[Floats]) -> Floats:
    return np.concatenate(arrays or [np.zeros(0)], axis=None, dtype=np.float64)
