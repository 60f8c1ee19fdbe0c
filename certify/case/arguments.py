"""The arguments of a learned function, given by state name, as columns of states."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from certify.case.expressions import evaluate
from certify.case.messages import located
from certify.case.noise import Shape
from certify.case.operations import broadcast
from certify.case.scope import require
from certify.case.states import check_value
from certify.core import Floats, InputError
from certify.core.model import Axis


def columns(axes: Sequence[Axis], values: Mapping[str, Any]) -> tuple[Floats, Shape]:
    """One column for each state, and the shape that the values broadcast to.

    The coordinates of a vector variable run along the last axis of its value.
    """
    groups: dict[str, list[Axis]] = {}
    for axis in axes:
        groups.setdefault(axis.name.partition("[")[0], []).append(axis)
    require(values, groups)
    rows = []
    for name, own in groups.items():
        with located(name):
            array = evaluate(values[name], {})
            if own[0].name == name:
                rows.append(array)
            elif array.shape[-1:] == (len(own),):
                rows += list(np.moveaxis(array, -1, 0))
            else:
                raise InputError(f"the last axis must have length {len(own)}, in {array.shape}")
    grid = np.stack(broadcast(np.broadcast_arrays, *rows))
    states = grid.reshape(len(axes), -1)
    for axis, row in zip(axes, states, strict=True):
        if row.size:
            for value in (row.min(), row.max(), row[np.argmax(row != np.floor(row))]):
                check_value(axis, float(value))
    return states, grid.shape[1:]
