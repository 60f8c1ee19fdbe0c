"""A loaded case as bytes, for a worker that has none of its files.

Nodes are interned, so they travel as the rows that a certificate stores, and are built again on
arrival. Equal cases give equal bytes, which lets a sweep recognise a finished point.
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
from certify.core.evidence import Writer, read_nodes
from certify.core.graph import Node, Table


class _Pickler(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, write: Writer) -> None:
        super().__init__(stream)
        self.fast = True  # no memo, so the bytes do not depend on which objects are shared
        self.write = write

    def persistent_id(self, obj: Any) -> int | None:
        return self.write(obj) if isinstance(obj, Node) else None


class _Unpickler(pickle.Unpickler):
    nodes: list[Node]

    def persistent_load(self, pid: Any) -> Any:
        return self.nodes[pid]


def pack(case: Case, modules: Sequence[ModuleType] = ()) -> bytes:
    """What a simulator uses of `modules` is copied, where a worker would otherwise import it."""
    body, graph, write = io.BytesIO(), io.BytesIO(), Writer()
    with ExitStack() as stack:
        for module in modules if isinstance(case.chain, Opaque) else ():
            from numba import cloudpickle

            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            _Pickler(body, write).dump(case)
        except (pickle.PicklingError, TypeError, ValueError) as error:
            raise InputError(f"a sweep must copy the simulator, and cannot: {error}") from error
    arrays = [(table.values.shape, table.values.tobytes()) for table in write.tables]
    _Pickler(graph, write).dump((write.rows, arrays, body.getvalue()))
    return graph.getvalue()


def unpack(packed: bytes) -> Case:
    rows, arrays, body = pickle.loads(packed)
    tables = [Table(np.frombuffer(content).reshape(shape)) for shape, content in arrays]
    unpickler = _Unpickler(io.BytesIO(body))
    unpickler.nodes = read_nodes(rows, tables, ("state", "noise", "next", "outcome"))
    case: Case = unpickler.load()
    return case
