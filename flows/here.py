"""Runs a flow in this process, as a command does."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any

from prefect import State, flow, get_client
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.runtime import flow_run

from okaeri.errors import OkaeriError
from okaeri.flows.deployments import FLOW_OPTIONS
from okaeri.flows.recording import is_cancelled, recorded
from okaeri.tasks.runtime.failures import in_one_line
from okaeri.tasks.runtime.servers import name_on
from okaeri.workspace import Workspace

RECORDING_SECONDS = 10
CANCEL_POLL_SECONDS = 3


@in_one_line()
def run_here[T](workspace: Workspace, title: str, work: Callable[[], T]) -> T:
    """Return what `work` returns, or raise what it raises, with Prefect keeping the record."""
    results: list[T] = []
    errors: list[Exception] = []

    def keep() -> T:
        try:
            with _obeying_cancel():
                results.append(work())
        except Exception as error:
            errors.append(error)
            raise
        return results[0]

    options: dict[str, Any] = FLOW_OPTIONS | {"on_crashed": None}

    @flow(name=name_on(workspace, "prefect"), flow_run_name=title, **options)
    def command() -> State[Any]:
        return recorded(workspace, keep)

    try:
        state = command(return_state=True)
    finally:
        # Logs and task states travel in the background, and the server may be about to stop.
        APILogWorker.drain_all(timeout=RECORDING_SECONDS)
        EventsWorker.drain_all(timeout=RECORDING_SECONDS)
    _wait_until_recorded(state)
    if results:
        return results[0]
    if errors and not state.is_cancelled():
        raise errors[0]
    raise KeyboardInterrupt if state.is_cancelled() else OkaeriError(state.message or "")


@contextmanager
def _obeying_cancel() -> Iterator[None]:
    """Stop when Cancel is pressed in the UI, which by itself reaches only deployed runs."""
    ended, run_id = threading.Event(), flow_run.id

    def watch() -> None:
        while not ended.wait(CANCEL_POLL_SECONDS):
            if is_cancelled(run_id) and not ended.is_set():
                os.kill(os.getpid(), signal.SIGTERM)
                return

    # Prefect can catch the signal only for a flow on the main thread.
    if threading.current_thread() is threading.main_thread():
        threading.Thread(target=copy_context().run, args=[watch], daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _wait_until_recorded(state: State[Any]) -> None:
    this_run = FlowRunFilter(id={"any_": [state.state_details.flow_run_id]})
    # The server gives 200 task runs at a time, and a backtest has more.
    unfinished = TaskRunFilter(state={"name": {"any_": ["Pending", "Running"]}})
    deadline = time.monotonic() + RECORDING_SECONDS
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            if not client.read_task_runs(flow_run_filter=this_run, task_run_filter=unfinished):
                return
            time.sleep(0.1)
