"""The sizes that keep a run within 4 GB, counted in numbers of 8 bytes.

Work on many states, draws or cells is cut into pieces. What cannot be cut is refused beforehand.
Both depend on sizes alone, never on the memory that is free, so a seed reproduces its run.
"""

from __future__ import annotations

from collections.abc import Iterator

from certify.core import TooLarge, runtime

PIECE = 1 << 22
LARGEST_ARRAY = 1 << 26


def columns_at_once(height: int) -> int:
    """How many columns make a piece, if each holds `height` numbers."""
    return max(1, PIECE // max(height, 1))


def pieces(count: int, height: int) -> Iterator[range]:
    """The columns 0, ..., count - 1, a piece at a time. No columns make one empty piece."""
    step = columns_at_once(height)
    for start in range(0, max(count, 1), step):
        runtime.checkpoint()
        yield range(start, min(start + step, count))


def require(numbers: int, what: str) -> None:
    """Raise TooLarge before an array of this many numbers is made for `what`."""
    if numbers > LARGEST_ARRAY:
        raise TooLarge(
            f"{what} would hold {numbers:,} numbers at once, and the tool's limit is "
            f"{LARGEST_ARRAY:,}"
        )
