"""Moves as the plain arrays that `carry` runs.

A box has a row for each coordinate, and then a flag for each real one. A flag's upper end is 0 only
if all the copies in the box agree in that coordinate, which its interval cannot show once a draw
has been added to it. A move is a list of parts, each a tape that gives the next value of some rows.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from certify.core import memory
from certify.core.engines.paths.cancel import cancelled
from certify.core.engines.paths.moves import Move
from certify.core.graph import (
    OPERATORS,
    ZERO,
    Node,
    apply,
    choose,
    fold,
    mask,
    rebuilt,
    variables,
    walk,
)
from certify.core.model import Chain
from certify.core.tape import Program

_MOST_CUT = 12  # coordinates of one part; any value is sound
_FUNCTION_COST, _LOOP_COST = 40, 400  # in arithmetic operations; only budgets use them


class Part(NamedTuple):
    """The next values of some rows. The box may be cut along the whole-valued inputs of `cut`."""

    outputs: dict[int, Node]
    cut: list[Node]


class _Tape(Program):
    def arrays(self) -> tuple[Any, ...]:
        return self._code(2, 1)


def _extra_cost(node: Node) -> int:
    if not node.args or OPERATORS[node.op].rational or node.op == "width":
        return 0
    return _LOOP_COST if OPERATORS[node.op].loops else _FUNCTION_COST


def _in_order(chain: Chain, move: Move) -> dict[int, Node]:
    """The move, with each next value that another is computed from replaced there by its input
    ("next", i). So a sweep becomes one update after another, each with few inputs."""
    owner = {y: i for i, y in move.items() if y.args}
    names, new, found, inputs = chain.next, dict[Node, Node](), {}, mask(chain.x)
    for node in walk(move.values()):
        new[node] = rebuilt(node, tuple(new.get(arg, arg) for arg in node.args))
        if node in owner and node.uses & inputs:
            found[owner[node]], new[node] = new[node], names[owner[node]]
    return found | {i: new[y] for i, y in move.items() if i not in found}


def _repeated(root: Node) -> int:
    """The bits of the inputs that the root reads more than once. For the others, an enclosure over
    a box is as narrow as the hull of those over its pieces."""
    bits = 0
    for node in walk([root]):
        seen = 0
        for arg in node.args:
            bits, seen = bits | seen & arg.uses, seen | arg.uses
    return bits


def _flags(roots: Sequence[Node], given: dict[Node, Node], state: int) -> list[Node]:
    """For each root, a node whose enclosure ends at 0 only if the root has one value in all the
    copies at which it is defined. `given` holds such nodes for the real coordinates."""
    flags: dict[Node, Node] = {}
    for node in walk(roots, lambda node: not node.uses & state):
        if not node.uses & state:
            flags[node] = ZERO
            continue
        wide, of = apply("lt", ZERO, apply("width", node)), [flags[arg] for arg in node.args]
        if not node.args:
            of = [given.get(node, wide)]
        elif node.op == "where":
            of = [of[0], choose(node.args[0], of[1], of[2])]
        elif node.op in ("min", "max"):
            a, b = node.args if node.op == "min" else node.args[::-1]
            beaten = apply("lt", b, a), apply("lt", a, b)
            of = [choose(lost, ZERO, flag) for lost, flag in zip(beaten, of, strict=True)]
        flags[node] = apply("min", wide, fold("max", (flag for flag in of if flag is not ZERO)))
    return [flags[root] for root in roots]


class Layout:
    """The rows of a box, and the inputs by which a part reads them: first the rows as they were,
    then their next values, then the noise."""

    def __init__(self, chain: Chain) -> None:
        self._chain, d = chain, len(chain.axes)
        real = [i for i, axis in enumerate(chain.axes) if not axis.integer]
        self.flag_rows = {i: d + k for k, i in enumerate(real)}
        flags = variables("carried", 2 * len(real))
        self._rows = (*chain.x, *flags[: len(real)]), (*chain.next, *flags[len(real) :])
        self._places = {n: k for k, n in enumerate((*self._rows[0], *self._rows[1], *chain.z))}
        self._state = mask(chain.x + chain.next)
        self._whole = mask(r[i] for r in self._rows for i in range(d) if i not in self.flag_rows)
        self._flags = {rows[i]: rows[k] for rows in self._rows for i, k in self.flag_rows.items()}

    def _cut(self, i: int, y: Node) -> list[Node]:
        """The integer inputs that y reads more than once, its own coordinate first."""
        if not y.uses & self._whole:
            return []
        twice = _repeated(y) & self._whole
        found = [node for node in walk([y]) if not node.args and node.uses & twice]
        return sorted(found, key=lambda node: node is not self._rows[0][i])[:_MOST_CUT]

    def _uncut(self, outputs: dict[int, Node]) -> Part:
        """A part with flags is never cut: copies may agree within each piece, and yet differ."""
        real = [i for i in outputs if i in self.flag_rows]
        flags = _flags([outputs[i] for i in real], self._flags, self._state)
        return Part(outputs | {self.flag_rows[i]: f for i, f in zip(real, flags, strict=True)}, [])

    def _parts(self, move: Move) -> Iterator[Part]:
        """Outputs share a part unless one of them is cut, or reads the other."""
        ordered, shared, written = _in_order(self._chain, move), dict[int, Node](), 0
        values = cancelled(list(ordered.values()), self._state, self._state & ~self._whole)
        for i, y in zip(ordered, values, strict=True):
            cut = [] if i in self.flag_rows else self._cut(i, y)
            if y.uses & written:
                yield self._uncut(shared)
                shared, written = {}, 0
            if cut:
                yield Part({i: y}, cut)
            else:
                shared[i], written = y, written | self._rows[1][i].uses
        if shared:
            yield self._uncut(shared)

    def arrays(self, moves: Sequence[Move]) -> tuple[Any, ...]:
        """The first arguments of `carry`."""
        pieces: list[list[Any]] = [[], [], [], [], []]  # tapes, meta, pools, reads and writes
        table, first, size = [[0] * 8], [0], 0
        for move in moves:
            for outputs, cut in self._parts(move):
                inputs = [node for node in walk(outputs.values()) if node.op == "input"]
                inputs = list(dict.fromkeys([*cut, *inputs]))
                tape, registers, meta, pool = _Tape(list(outputs.values()), inputs).arrays()
                own = tape, meta, pool, [self._places[node] for node in inputs], list(outputs)
                slow = sum(_extra_cost(node) for node in walk(outputs.values()))
                table[-1][5:] = registers, len(cut), len(tape) + slow
                table.append([at + len(a) for at, a in zip(table[-1], own, strict=False)] + [0] * 3)
                for arrays, array in zip(pieces, own, strict=True):
                    arrays.append(array)
                memory.require(size := size + tape.size + pool.size, "the chain's moves")
            first.append(len(table) - 1)
        empty = np.zeros((0, 5), np.uint64), *(np.zeros(0, t) for t in (int, float, int, int))
        joined = (
            np.concatenate([start, *(np.asarray(a, start.dtype) for a in arrays)])
            for start, arrays in zip(empty, pieces, strict=True)
        )
        return *joined, np.array(table, dtype=np.int64), np.array(first, dtype=np.int64)
