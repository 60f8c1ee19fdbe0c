"""What a computation needs from its surroundings: workers, a progress line and a time limit.

A time limit has two parts. At the `deadline`, searches and training end and keep their best.
At the `stop`, whatever is still running is abandoned: the next `checkpoint` raises OutOfTime.
"""

from __future__ import annotations

import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ContextDecorator, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field, replace
from typing import Any

from threadpoolctl import threadpool_limits

from certify.core import OutOfTime

Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]


def cores() -> int:
    """How many processors this process is allowed to use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def threads(count: int | None = None) -> Mapper:
    """A mapper on local threads. Every mapper returns its results in the order of the items."""

    def mapper(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        def call(item: Any) -> Any:
            checkpoint()
            return function(item)

        workers = count or cores()
        if workers == 1 or len(items) < 2:
            return [call(item) for item in items]
        context = copy_context()  # a new thread would otherwise see the default runtime
        with ThreadPoolExecutor(workers) as pool:
            return list(pool.map(lambda item: context.copy().run(call, item), items))

    return mapper


class _SerialAlgebra(ContextDecorator):
    """Keeps BLAS on one thread while any run is in progress. Its own threads would change the last
    bits of sums, and they wait by spinning, which is five times slower where cores are shared."""

    def __init__(self) -> None:
        self._lock, self._runs = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._runs:
                self._limits = threadpool_limits(1, "blas")
            self._runs += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._runs -= 1
            if not self._runs:
                self._limits.restore_original_limits()


serial_algebra = _SerialAlgebra()


class _Clock:
    """Monotonic time, which stands still while any thread imports or compiles what a process needs
    only once. So no time limit pays for that, and nothing is loaded in case it is needed."""

    def __init__(self) -> None:
        self._lock, self._pauses = threading.Lock(), 0
        self._lost, self._frozen = 0.0, 0.0

    def now(self) -> float:
        with self._lock:
            return self._frozen if self._pauses else time.monotonic() - self._lost

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._lock:
            if not self._pauses:
                self._frozen = time.monotonic() - self._lost
            self._pauses += 1
        try:
            yield
        finally:
            with self._lock:
                self._pauses -= 1
                self._lost = time.monotonic() - self._frozen


clock = _Clock()


def _seconds_until(moment: float | None) -> float:
    return math.inf if moment is None else max(moment - clock.now(), 0.0)


@dataclass(frozen=True)
class Runtime:
    """`blocks` maps a picklable function over blocks of cells. Times are those of `clock`.

    `hurried` is set once some work has found that its deadline has passed.
    """

    blocks: Mapper = field(default_factory=threads)
    progress: Callable[[str], None] = lambda message: None
    deadline: float | None = None
    stop: float | None = None
    hurried: threading.Event = field(default_factory=threading.Event)

    @property
    def seconds_left(self) -> float:
        return _seconds_until(self.deadline)

    @property
    def seconds_to_stop(self) -> float:
        return _seconds_until(self.stop)

    @property
    def expired(self) -> bool:
        if self.seconds_left > 0:
            return False
        self.hurried.set()
        return True


_DEFAULT = Runtime()
_current: ContextVar[Runtime] = ContextVar("runtime", default=_DEFAULT)


def current() -> Runtime:
    return _current.get()


def checkpoint() -> None:
    """Raise OutOfTime if the stop has come. Long work calls this between its pieces."""
    if current().seconds_to_stop == 0:
        raise OutOfTime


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
    now, deadline = clock.now(), current().deadline
    return using(deadline=None if deadline is None else now + share * (deadline - now))


def share_of_stop(share: float) -> AbstractContextManager[None]:
    """Inside the block, the stop comes after this share of the time that is left until it."""
    now, stop = clock.now(), current().stop
    return using(stop=None if stop is None else now + share * (stop - now))


def stopping_at_deadline() -> AbstractContextManager[None]:
    """Inside the block, the stop comes at the deadline. This is for work that improves on a result
    in rounds: its caller catches OutOfTime, and keeps what the last complete round left."""
    ends = [end for end in (current().deadline, current().stop) if end is not None]
    return using(stop=min(ends, default=None))
