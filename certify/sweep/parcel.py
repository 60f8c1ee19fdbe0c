"""A loaded case as bytes, for a worker that has none of its files.

Nodes are interned, so they are not pickled: they travel as a flat list of operations and are built
again on arrival. Equal cases give equal bytes, which lets a sweep recognise a finished point.
"""

from __future__ import annotations

import io
import pickle
from collections.abc import Sequence
from contextlib import ExitStack
from types import ModuleType
from typing import Any

import numpy as np

from certify.case.case import Case
from certify.case.opaque import Opaque
from certify.core import InputError
from certify.core.graph import Node, Table, apply, constant, variable, walk


class _Writer(pickle.Pickler):
    """Replaces each object of one type by its place in `found`."""

    def __init__(self, stream: io.BytesIO, kind: type) -> None:
        super().__init__(stream)
        self.fast = True  # no memo, so the bytes do not depend on which objects are shared
        self.kind = kind
        self.found: dict[Any, int] = {}

    def persistent_id(self, obj: Any) -> int | None:
        return self.found.setdefault(obj, len(self.found)) if isinstance(obj, self.kind) else None


class _Reader(pickle.Unpickler):
    def __init__(self, content: bytes, found: Sequence[Any]) -> None:
        super().__init__(io.BytesIO(content))
        self.found = found

    def persistent_load(self, pid: Any) -> Any:
        return self.found[pid]


def _without(kind: type, value: object) -> tuple[bytes, list[Any]]:
    stream = io.BytesIO()
    writer = _Writer(stream, kind)
    writer.dump(value)
    return stream.getvalue(), list(writer.found)


def _body(case: Case, modules: Sequence[ModuleType]) -> tuple[bytes, list[Node]]:
    """The case without its nodes. Only a simulator brings the user's code and objects with it."""
    if isinstance(case.chain, Opaque) is None:
        return _without(Node, case)
    from numba import cloudpickle

    with ExitStack() as stack:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return _without(Node, case)
        except (pickle.PicklingError, TypeError, ValueError) as error:
            raise InputError(f"a sweep must copy the simulator, and cannot: {error}") from error


def pack(case: Case, modules: Sequence[ModuleType] = ()) -> bytes:
    """What a simulator uses of `modules` is copied, where a worker would otherwise import it."""
    body, roots = _body(case, modules)
    place = {node: index for index, node in enumerate(walk(roots))}
    rows = [(node.op, [place[arg] for arg in node.args], node.data) for node in place]
    graph, tables = _without(Table, rows)
    arrays = [(table.values.shape, table.values.tobytes()) for table in tables]
    return _without(Node, (body, [place[root] for root in roots], graph, arrays))[0]


def unpack(parcel: bytes) -> Case:
    body, roots, graph, arrays = pickle.loads(parcel)
    tables = [Table(np.frombuffer(content).reshape(shape)) for shape, content in arrays]
    nodes: list[Node] = []
    for op, args, data in _Reader(graph, tables).load():
        if op == "const":
            nodes.append(constant(data))
        elif op == "input":
            nodes.append(variable(*data))
        else:
            nodes.append(apply(op, *(nodes[arg] for arg in args), data=data))
    case: Case = _Reader(body, [nodes[root] for root in roots]).load()
    return case
