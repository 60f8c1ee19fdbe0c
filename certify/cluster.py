"""Run work on a Dask cluster. Work travels as bytes, so workers need none of the client's files."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from certify.errors import InputError
from certify.runtime import Mapper, current

if TYPE_CHECKING:
    from distributed import Client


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
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        if not client.nthreads():
            current().progress(f"waiting for a worker to join {address}")
        yield client


def mapper(client: Client) -> Mapper:
    """A mapper on the cluster. What a lost worker held is computed again."""

    def run(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return list(client.gather(_submit(client, function, items)))

    return run


def completed(
    client: Client, function: Callable[[Any], Any], items: Sequence[Any]
) -> Generator[tuple[int, Any]]:
    """Each item's index with its result, or the exception that it raised, as they finish."""
    from distributed import as_completed

    indices = {future: index for index, future in enumerate(_submit(client, function, items))}
    for future in as_completed(list(indices), loop=client.loop):
        try:
            result = future.result()
        except Exception as error:
            result = error
        yield indices.pop(future), result
        future.release()


def _submit(client: Client, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    # As a task, the function reaches each worker once and, unlike scattered data, survives the loss
    # of one. As bytes, the items are not searched for Dask's own task syntax.
    shared = client.submit(pickle.loads, pickle.dumps(function), pure=False)
    return list(client.map(_call, [pickle.dumps(item) for item in items], f=shared, pure=False))


def _call(item: bytes, f: Callable[[Any], Any]) -> Any:
    return f(pickle.loads(item))
