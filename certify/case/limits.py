"""Limits on input. The limits on a graph's size and on exponents are in `tracing`."""

from __future__ import annotations

from certify.core import InputError

CASE_BYTES = 2_000_000
DATA_BYTES = 100_000_000
LINE_LENGTH = 5_000_000
ARRAY_SIZE = 20_000_000
EXPRESSION_LENGTH = 100_000
EXPRESSION_DEPTH = 200


def at_most(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{what} is {count:,}; the limit is {limit:,}")
