"""Sobol points, from the direction numbers of Joe and Kuo that SciPy ships.

Importing `scipy.stats` or torch for their own generators would take longer than many whole runs.
"""

from __future__ import annotations

import functools
from pathlib import Path

import numpy as np
import scipy

from certify.core import Floats, Ints

_FILE = Path(scipy.__file__).parent / "stats" / "_sobol_direction_numbers.npz"


@functools.cache
def _table() -> tuple[Ints, Ints]:
    """For each coordinate, the bits of a primitive polynomial and the first direction numbers."""
    with np.load(_FILE) as table:
        return table["poly"], table["vinit"]


def _directions(polynomial: int, first: list[int], bits: int) -> list[int]:
    """Odd numbers m_k < 2^k, by the polynomial's recurrence. The first coordinate's are all 1."""
    degree = polynomial.bit_length() - 1
    m = first[:degree] if degree else [1] * bits
    while len(m) < bits:
        following = m[-degree]
        for back in range(1, degree + 1):
            following ^= (polynomial >> (degree - back) & 1) * m[-back] << back
        m.append(following)
    return m[:bits]


def sobol_points(dimension: int, count: int) -> Floats:
    """The first points of the sequence, in columns. Coordinates past the table's end repeat it."""
    if not _FILE.is_file():  # the file is not part of SciPy's public interface
        from scipy.stats import qmc

        points = qmc.Sobol(dimension, scramble=False).random_base2(count.bit_length())
        return np.asarray(points[:count].T)
    (polynomials, firsts), bits = _table(), count.bit_length()
    rows = np.arange(dimension) % len(polynomials)
    m = np.array([_directions(int(polynomials[j]), firsts[j].tolist(), bits) for j in rows])
    gray, found = np.arange(count) ^ np.arange(count) >> 1, np.zeros((dimension, count), np.int64)
    for k in range(bits):
        found ^= (m[:, k, None] << bits - 1 - k) * (gray >> k & 1)
    return np.asarray(found / 2**bits)
