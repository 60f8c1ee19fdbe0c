"""Run work on a Dask cluster. Work travels as bytes, so workers need none of the client's files."""

from __future__ import annotations

import logging
import pickle
import queue
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from certify.core import InputError
from certify.core.runtime import Mapper, checkpoint, current

if TYPE_CHECKING:
    from distributed import Client

_POLL_SECONDS = 0.25  # between looks at the deadline and at the scheduler, while nothing finishes
_SILENCE_SECONDS = 30.0  # a scheduler that does not answer for this long is lost
_CLOSE_SECONDS = 0.5  # the longest wait for the scheduler to take our leave


@contextmanager
def connect(address: str) -> Iterator[Client]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            '--scheduler needs Dask: run pip install ".[dask]" in the project\'s folder'
        ) from error
    if not address.strip():
        raise InputError("--scheduler is empty; give an address such as tcp://HOST:8786")
    # Dask would log a traceback for a lost scheduler, which is reported here in a sentence.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    try:
        if not _threads(client):
            current().progress(f"waiting for a worker to join {address}")
        yield client
    finally:
        with suppress(OSError):
            client.close(timeout=_CLOSE_SECONDS)


def mapper(client: Client) -> Mapper:
    """A mapper on the cluster. What a lost worker held is computed again."""

    def run(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        results = dict(completed(client, function, items))
        ordered = [results[index] for index in range(len(items))]
        for result in ordered:
            if isinstance(result, Exception):
                raise result
        return ordered

    return run


def completed(
    client: Client, function: Callable[[Any], Any], items: Sequence[Any]
) -> Generator[tuple[int, Any]]:
    """Each item's index with its result, or the exception that it raised, as they finish.

    Raises OutOfTime at the runtime's deadline, and InputError if the scheduler is lost.
    """
    checkpoint()
    with _needing_scheduler(client):
        indices = {future: index for index, future in enumerate(_submit(client, function, items))}
    finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
    for future in indices:
        future.add_done_callback(finished.put)
    try:
        while indices:
            try:
                future = finished.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                checkpoint()
                _threads(client)
            else:
                yield indices.pop(future), _result(client, future)
                future.release()
    finally:
        for future in indices:
            future.release()


def _patience() -> float:
    """How many seconds to wait for an answer from the scheduler."""
    return min(_SILENCE_SECONDS, current().seconds_to_stop + _POLL_SECONDS)


@contextmanager
def _needing_scheduler(client: Client) -> Iterator[None]:
    """Dask reports a lost scheduler by many kinds of error, depending on when it happens."""
    try:
        yield
    except Exception as error:
        if client.status == "running" and not isinstance(error, OSError):
            raise
        checkpoint()
        raise InputError(
            "the connection to the Dask scheduler was lost; start it again and repeat the command"
        ) from error


def _threads(client: Client) -> int:
    """The number of the workers' threads. To ask for it shows that the scheduler is there."""
    with _needing_scheduler(client):
        if client.status != "running" or client.scheduler is None:
            raise ConnectionError(client.status)
        return sum(client.sync(client.scheduler.ncores, callback_timeout=_patience()).values())


def _result(client: Client, future: Any) -> Any:
    """A task returns its own exception, so one that is raised here is a fault of the cluster."""

    async def fetch() -> Any:
        return await future

    try:
        return client.sync(fetch, callback_timeout=_patience())
    except Exception as error:
        checkpoint()
        _threads(client)
        return InputError(
            f"the Dask cluster could not run a task ({type(error).__name__}: {error}). The "
            "scheduler and every worker need the same version of certify, and enough memory"
        )


def _submit(client: Client, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    # As a task, the function reaches each worker once and, unlike scattered data, survives the loss
    # of one. As bytes, the items are not searched for Dask's own task syntax.
    shared = client.submit(pickle.loads, pickle.dumps(function), pure=False)
    return list(client.map(_call, [pickle.dumps(item) for item in items], f=shared, pure=False))


def _call(item: bytes, f: Callable[[Any], Any]) -> Any:
    try:
        return f(pickle.loads(item))
    except Exception as error:
        return error
