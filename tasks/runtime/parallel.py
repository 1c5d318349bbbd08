"""Spreads work that falls into parts over this machine's cores, or over a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar

from pydantic import ByteSize, TypeAdapter
from threadpoolctl import threadpool_limits

from okaeri.workspace import Workspace

Part = TypeVar("Part")
Result = TypeVar("Result")

_BYTES_A_PART = 500_000_000


def parallel_map(
    workspace: Workspace, work: Callable[[Part], Result], parts: Iterable[Part]
) -> Iterator[Result]:
    """Each part's result, in order. A part whose worker dies is begun again by another."""
    if workspace.settings.operations.dask_scheduler:
        from okaeri.tasks.runtime.cluster import dask_workers

        with dask_workers(workspace) as (executor, threads):
            yield from _in_order(executor, threads, work, parts)
    else:
        yield from thread_map(local_threads(workspace), work, parts)


def thread_map(
    threads: int, work: Callable[[Part], Result], parts: Iterable[Part]
) -> Iterator[Result]:
    """The same for work that stays on this machine."""
    # The parts fill every core already, and BLAS's own threads would only wait for each other.
    with threadpool_limits(1, "blas"):
        if threads <= 1:
            # On this thread, Ctrl-C need not wait for the end of a long part.
            yield from map(work, parts)
        else:
            with ThreadPoolExecutor(threads) as executor:
                yield from _in_order(executor, threads, work, parts)


def local_threads(workspace: Workspace) -> int:
    """As many as the container's CPU limit allows, and as fit into `memory_limit` together."""
    from joblib import cpu_count

    limit = workspace.settings.memory_limit
    fitting = TypeAdapter(ByteSize).validate_python(limit) // _BYTES_A_PART if limit else None
    return cpu_count() if fitting is None else max(1, min(cpu_count(), fitting))


def _in_order(
    executor: Executor, threads: int, work: Callable[[Part], Result], parts: Iterable[Part]
) -> Iterator[Result]:
    running: deque[Future[Result]] = deque()
    try:
        for part in parts:
            running.append(executor.submit(work, part))
            # Enough to keep every thread busy, but results must not pile up unread.
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()
