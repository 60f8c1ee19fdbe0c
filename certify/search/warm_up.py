"""Compiles or loads the kernels ahead of their first use, so that no time limit pays for it."""

from __future__ import annotations

import numpy as np

from certify.core.engines import accumulate
from certify.core.graph import ONE
from certify.simulation.points import PointProgram


def warm_up() -> None:
    """Run each kernel on a trivial input."""
    program = PointProgram([ONE])
    program.values()
    program.bounds()
    rows, none, indices = np.zeros((2, 0)), np.zeros((0, 0)), np.zeros(0, dtype=np.int64)
    sums = np.zeros((0, 1, 2))
    accumulate(rows, rows, indices, rows, none, none, none, np.zeros(0), sums, none, indices)
