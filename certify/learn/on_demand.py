"""Torch takes seconds to import, so a solver that may not train loads it only when it does."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

from certify.core import runtime

_solver: ContextVar[ExitStack | None] = ContextVar("solver", default=None)


@contextmanager
def may_train() -> Iterator[None]:
    """From a call of `load_torch` to the end of this block, torch is `reproducible`."""
    with ExitStack() as stack:
        stack.callback(_solver.reset, _solver.set(stack))
        yield


def load_torch() -> None:
    """Call this before importing a module that needs torch. No time limit pays for it."""
    with runtime.clock.paused():
        from certify.learn.trainer import reproducible

    if (stack := _solver.get()) is not None:
        stack.enter_context(reproducible())
