"""Indexing by values that vary.

A lookup is defined only at the whole numbers from 0 to one less than its table's length. Every
varying index passes through a lookup, so one that can leave that range is never masked.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certify.case.tracing.budget import charge
from certify.case.tracing.functions import mapped
from certify.case.tracing.scalars import RULES, Nodes, finite, is_condition, where
from certify.core import InputError
from certify.core.graph import Node, Table
from certify.core.graph import nodes as graph


def is_mask(index: Nodes) -> bool:
    return bool(index.ndim and graph.mask(index.flat)) and all(map(is_condition, index.flat))


def _lookup(index: Node, table: Table) -> Node:
    if index.op != "const":
        return graph.apply("lookup", index, data=table)
    if not (index.data.is_integer() and 0 <= index.data < len(table.values)):
        raise InputError(f"the index {index.data:g} is not one of 0 to {len(table.values) - 1}")
    return graph.constant(table.values[int(index.data)])


def _guarded(index: Nodes, length: int) -> Nodes:
    table = Table(np.arange(length))
    return mapped(lambda node: _lookup(node, table), index)


def _choose(position: Node, options: Nodes) -> Node:
    result: Node = finite(options[-1])
    for i in reversed(range(len(options) - 1)):
        result = where(graph.apply("eq", position, i), options[i], result)
    return result if len(options) > 1 else result + position


def gather(array: NDArray[Any], indices: Sequence[Nodes]) -> Nodes:
    """array[indices], for numbers or nodes, with one array of indices for each leading axis."""
    lengths, rest = array.shape[: len(indices)], array.shape[len(indices) :]
    if len(indices) > array.ndim or not array.size:
        raise InputError(f"an array of shape {array.shape} cannot take {len(indices)} indices")
    if any(map(is_mask, indices)):
        raise InputError("a mask that varies would give an array of varying length; use where")
    varying = array.dtype == object
    position = _guarded(indices[0], lengths[0]) if varying or len(indices) > 1 else indices[0]
    for index, length in zip(indices[1:], lengths[1:], strict=True):
        position = mapped(lambda i, j, n=length: i * n + j, position, _guarded(index, length))
    columns = array.reshape(math.prod(lengths), -1).T
    charge(position.size * (2 * array.size if varying else len(columns)))
    if not varying and not np.isfinite(columns).all():
        raise InputError("an array indexed by a varying value must hold finite numbers only")
    result = np.empty((position.size, len(columns)), dtype=object)
    for j, column in enumerate(columns):
        if varying:
            result[:, j] = [_choose(node, column) for node in position.flat]
        else:
            table = Table(column)
            result[:, j] = [_lookup(node, table) for node in position.flat]
    return result.reshape(position.shape + rest)


def scatter(array: Nodes, index: Nodes, value: Nodes) -> None:
    """array[index] = value, for one varying index or a varying mask."""
    if not index.ndim and not is_condition(index.item()):
        position = _guarded(index, len(array))
        for i in range(len(array)):
            hit = mapped(RULES["equal"], position, graph.constant(i))
            array[i, ...] = mapped(where, hit, value, array[i])
    elif is_mask(index) and index.shape == array.shape and not value.ndim:
        array[...] = mapped(where, index, value, array)
    else:
        raise InputError("this assignment to varying positions cannot be traced; use np.where")
