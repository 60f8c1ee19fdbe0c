"""Compiles or loads the kernels ahead of their first use, so that no time limit pays for it."""

from __future__ import annotations

import numpy as np

from certify.chain.graph import ONE
from certify.kernels.accumulate import accumulate
from certify.kernels.program import Program


def warm_up() -> None:
    """Run each kernel on a trivial input."""
    program = Program([ONE])
    program.values()
    program.bounds()
    rows, none, indices = np.zeros((2, 0)), np.zeros((0, 0)), np.zeros(0, dtype=np.int64)
    sums = np.zeros((0, 1, 2))
    accumulate(rows, rows, indices, rows, none, none, none, np.zeros(0), sums, none, indices)
