"""Run the points of a sweep that are not finished yet, and write each as it arrives."""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import closing
from functools import partial
from pathlib import Path

from certify import cluster, report
from certify.case.case import Case
from certify.case.dependencies import user_modules
from certify.core import InputError, runtime
from certify.report import outputs
from certify.report.outputs import Document
from certify.sweep import grid, tables
from certify.sweep.grid import Point
from certify.sweep.packing import pack
from certify.sweep.point import Outcome, Solver, compute, finished, outcome

Results = Generator[tuple[int, Document | BaseException]]


def sweep(
    load: Callable[[Point], Case],
    solve: Solver,
    points: Sequence[Point],
    directory: Path,
    threads: int | None = None,
    scheduler: str | None = None,
) -> list[Outcome]:
    """The outcome of each point, in order. For a cluster, `solve` must be picklable.

    The old table, and each old report that cannot be reused, is removed before any work starts.
    """
    progress = runtime.current().progress
    title, cases, outcomes = _load(load, points, scheduler is not None)
    outputs.prepare(directory, tables.PAGE, [tables.CSV])
    outputs.withdraw(directory, tables.PAGE)
    folders = [directory / grid.folder(point) for point in points]
    for index in outcomes:
        outputs.withdraw(folders[index], report.REPORT)
    for index, packed in cases.items():
        report.prepare(folders[index])
        if document := finished(folders[index], packed):
            outcomes[index] = outcome(points[index], document)
            progress(f"{grid.label(points[index])}: kept from an earlier sweep")
        else:
            outputs.withdraw(folders[index], report.REPORT)

    todo = [index for index in cases if index not in outcomes]
    work = [cases[index] for index in todo]
    progress(f"{len(todo)} of {len(points)} points to compute")
    if scheduler is None:
        results = _on_threads(solve, work, threads or runtime.cores())
    else:
        results = _on_cluster(solve, work, threads or 1, scheduler)
    with closing(results):
        for position, result in results:
            index = todo[position]
            if isinstance(result, BaseException):
                outcomes[index] = _failure(points[index], result)
            else:
                outputs.publish(result, folders[index], [report.CERTIFICATE])
                outcomes[index] = outcome(points[index], result)
            status = outcomes[index].error or "finished"
            progress(f"{len(outcomes)}/{len(points)} {grid.label(points[index])}: {status}")

    ordered = [outcomes[index] for index in range(len(points))]
    outputs.publish(tables.render(title, ordered), directory)
    return ordered


def _load(
    load: Callable[[Point], Case], points: Sequence[Point], for_cluster: bool
) -> tuple[str, dict[int, bytes], dict[int, Outcome]]:
    """The title, the points that load and those that do not. If none loads, the input is bad."""
    title, cases, failures = "", {}, {}
    for index, point in enumerate(points):
        try:
            case = load(point)
            cases[index] = pack(case, user_modules() if for_cluster else ())
        except InputError as error:
            failures[index] = _failure(point, error)
        else:
            title = case.title
    if not cases:
        raise InputError(failures[0].error)
    return title, cases, failures


def _failure(point: Point, error: BaseException) -> Outcome:
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return Outcome(point, overview={"remark": f"failed: {kind}{error}"}, error=f"{kind}{error}")


def _on_threads(solve: Solver, cases: Sequence[bytes], threads: int) -> Results:
    stopped = threading.Event()

    def stop_if_asked(message: str) -> None:
        """A thread cannot be interrupted, so after Ctrl-C a point ends at its next message."""
        if stopped.is_set():
            raise CancelledError

    def work(packed: bytes) -> Document:
        with runtime.using(progress=stop_if_asked):
            return compute(solve, max(1, threads // len(cases)), packed)

    pool = ThreadPoolExecutor(threads)
    try:
        positions = {pool.submit(work, packed): i for i, packed in enumerate(cases)}
        for future in as_completed(positions):
            yield positions.pop(future), future.exception() or future.result()
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)


def _on_cluster(solve: Solver, cases: Sequence[bytes], threads: int, address: str) -> Results:
    with cluster.connect(address) as client:
        yield from cluster.completed(client, partial(compute, solve, threads), cases)
