"""What a computation needs from its surroundings: workers, a progress line and a deadline."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]


def threads(count: int | None = None) -> Mapper:
    """A mapper on local threads. Every mapper returns its results in the order of the items."""
    workers = count or os.cpu_count() or 1

    def mapper(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        if workers == 1 or len(items) < 2:
            return [function(item) for item in items]
        with ThreadPoolExecutor(workers) as pool:
            return list(pool.map(function, items))

    return mapper


@dataclass(frozen=True)
class Runtime:
    """`blocks` maps a picklable function over blocks of cells; `deadline` is in monotonic time."""

    blocks: Mapper = field(default_factory=threads)
    progress: Callable[[str], None] = lambda message: None
    deadline: float | None = None

    @property
    def seconds_left(self) -> float:
        return math.inf if self.deadline is None else max(self.deadline - time.monotonic(), 0.0)

    @property
    def expired(self) -> bool:
        return self.seconds_left == 0


_DEFAULT = Runtime()
_current: ContextVar[Runtime] = ContextVar("runtime", default=_DEFAULT)


def current() -> Runtime:
    return _current.get()


@contextmanager
def using(**changes: Any) -> Iterator[None]:
    """Change fields of the current runtime inside a `with` block."""
    token = _current.set(replace(current(), **changes))
    try:
        yield
    finally:
        _current.reset(token)


def share_of_time(share: float) -> AbstractContextManager[None]:
    """Inside the block, the deadline comes after this share of the time that is left."""
    now, deadline = time.monotonic(), current().deadline
    return using(deadline=None if deadline is None else now + share * (deadline - now))
