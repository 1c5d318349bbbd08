"""Maps a function over partitions, on this machine's cores or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor

from pydantic import ByteSize, TypeAdapter
from threadpoolctl import threadpool_limits

from okaeri.workspace import Workspace

_BYTES_A_THREAD = 500_000_000


def parallel_map[Partition, Result](
    workspace: Workspace, work: Callable[[Partition], Result], partitions: Iterable[Partition]
) -> Iterator[Result]:
    """Each partition's result, in order. If a worker dies, another one does its partition."""
    if workspace.settings.operations.dask_scheduler:
        from okaeri.tasks.runtime.cluster import dask_workers

        with dask_workers(workspace) as (executor, threads):
            yield from _in_order(executor, threads, work, partitions)
    else:
        yield from thread_map(local_threads(workspace), work, partitions)


def thread_map[Partition, Result](
    threads: int, work: Callable[[Partition], Result], partitions: Iterable[Partition]
) -> Iterator[Result]:
    """Each partition's result, in order, from threads on this machine."""
    # The partitions fill every core already, and BLAS's own threads would only wait for each other.
    with threadpool_limits(1, "blas"):
        if threads <= 1:
            # On this thread, Ctrl-C need not wait for the end of a long partition.
            yield from map(work, partitions)
        else:
            with ThreadPoolExecutor(threads) as executor:
                yield from _in_order(executor, threads, work, partitions)


def local_threads(workspace: Workspace) -> int:
    """How many threads to use: as many as the CPU limit allows, and as fit in `memory_limit`."""
    from joblib import cpu_count

    limit = workspace.settings.memory_limit
    fitting = TypeAdapter(ByteSize).validate_python(limit) // _BYTES_A_THREAD if limit else None
    return cpu_count() if fitting is None else max(1, min(cpu_count(), fitting))


def _in_order[Partition, Result](
    executor: Executor,
    threads: int,
    work: Callable[[Partition], Result],
    partitions: Iterable[Partition],
) -> Iterator[Result]:
    running: deque[Future[Result]] = deque()
    try:
        for partition in partitions:
            running.append(executor.submit(work, partition))
            # Enough to keep every thread busy, but results must not pile up unread.
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()
