"""A Dask cluster, whose workers see the workspace at the same path."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from okaeri.errors import InputError, OkaeriError
from okaeri.models.recommender import reopen
from okaeri.tasks.runtime.digests import code_digest
from okaeri.workspace import Workspace

PATIENCE_SECONDS = 20


@contextmanager
def dask_workers(workspace: Workspace) -> Iterator[tuple[Executor, int]]:
    """The cluster as an executor, and how many threads it has."""
    address = workspace.settings.operations.dask_scheduler
    try:
        from distributed import KilledWorker
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise InputError(
            "operations.dask_scheduler needs the extra `dask`. In a clone of Okaeri, run "
            "`pip install --constraint constraints.txt '.[dask]'`, here and for each worker."
        ) from None
    # It logs a traceback for each error that it then raises.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with DaskTaskRunner(address=address, client_kwargs={"timeout": PATIENCE_SECONDS}) as runner:
        try:
            client = runner.client
            client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
        except OSError:
            raise OkaeriError(
                f"No Dask scheduler with a worker answers at {address}. Start them, or take "
                "operations.dask_scheduler out of okaeri.toml to run on this machine."
            ) from None
        _check_workers(client, workspace)
        try:
            with client.get_executor(pure=False) as executor:
                yield executor, max(1, sum(client.nthreads().values()))
        except KilledWorker, CancelledError:
            raise OkaeriError(
                f"The Dask cluster at {address} lost its scheduler, or one worker after another. "
                "Look at their logs. Each worker thread needs 1 GB of memory."
            ) from None
        finally:
            # A version that a worker kept open would outlive its deletion, and its users' erasure.
            with suppress(OSError):
                client.run(_close_version, on_error="ignore")


def _check_workers(client: Any, workspace: Workspace) -> None:
    """Refuse a worker that has other code, or that cannot see the workspace."""
    for worker, found in client.run(_describe_worker, workspace.root, on_error="return").items():
        # A worker that has just died is the scheduler's to deal with.
        if not isinstance(found, OSError) and found != (code_digest(), True):
            raise OkaeriError(
                f"The Dask worker at {worker} needs this same release of Okaeri, and the "
                f"workspace at {workspace.root}."
            )


def _describe_worker(root: Path) -> tuple[str, bool]:
    return code_digest(), root.is_dir()


def _close_version() -> None:
    reopen.cache_clear()
