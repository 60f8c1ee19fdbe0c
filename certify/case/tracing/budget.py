"""The limit on the size of a graph. Operations are counted in advance, so a refusal is quick."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from certify.core import InputError

MAX_OPERATIONS = 2_000_000

_spent: ContextVar[int | None] = ContextVar("spent", default=None)


@contextmanager
def counting() -> Iterator[None]:
    """Add up the charges made inside the block. Outside one, each is held to the limit alone."""
    token = _spent.set(0)
    try:
        yield
    finally:
        _spent.reset(token)


def charge(operations: int) -> None:
    spent = _spent.get()
    total = operations + (spent or 0)
    if total > MAX_OPERATIONS:
        raise InputError(
            f"the model needs at least {total:,} scalar operations; the limit is {MAX_OPERATIONS:,}"
        )
    if spent is not None:
        _spent.set(total)
