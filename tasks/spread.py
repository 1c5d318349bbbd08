"""Spreads work that falls into parts over this machine's cores, or over a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from pydantic import ByteSize, TypeAdapter

from okaeri.workspace import Workspace

Part = TypeVar("Part")
Result = TypeVar("Result")

_BYTES_A_PART = 500_000_000


def spread(
    workspace: Workspace, work: Callable[[Part], Result], parts: Iterable[Part]
) -> Iterator[Result]:
    """Each part's result, in order. A part whose worker dies is begun again by another."""
    running: deque[Future[Result]] = deque()
    with _workers(workspace) as (executor, threads):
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


def local_threads(workspace: Workspace) -> int:
    """As many as the container's CPU limit allows, and as fit into `memory_limit` together."""
    from joblib import cpu_count

    limit = workspace.settings.memory_limit
    fitting = TypeAdapter(ByteSize).validate_python(limit) // _BYTES_A_PART if limit else None
    return cpu_count() if fitting is None else max(1, min(cpu_count(), fitting))


@contextmanager
def _workers(workspace: Workspace) -> Iterator[tuple[Executor, int]]:
    if workspace.settings.operations.dask_scheduler:
        from okaeri.tasks.cluster import dask_workers

        with dask_workers(workspace) as workers:
            yield workers
    else:
        threads = local_threads(workspace)
        with ThreadPoolExecutor(threads) as executor:
            yield executor, threads
