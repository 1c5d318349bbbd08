"""Running a flow in this process, as a command does."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from prefect import State, flow, get_client
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker

from okaeri.flows.recording import in_one_line, recorded
from okaeri.tasks.runtime.servers import name_on
from okaeri.workspace import Workspace

T = TypeVar("T")
RECORDING_SECONDS = 10


@in_one_line()
def run_here(workspace: Workspace, title: str, work: Callable[[], T]) -> T:
    """Return what `work` returns, or raise what it raises, with Prefect keeping the record."""
    results: list[T] = []
    errors: list[Exception] = []

    def keep() -> T:
        try:
            results.append(work())
        except Exception as error:
            errors.append(error)
            raise
        return results[0]

    @flow(name=name_on(workspace, "prefect"), flow_run_name=title, persist_result=False)
    def command() -> State[Any]:
        return recorded(workspace, keep)

    try:
        state = command(return_state=True)
    finally:
        # Logs and task states travel in the background, and the server may be about to stop.
        APILogWorker.drain_all(timeout=RECORDING_SECONDS)
        EventsWorker.drain_all(timeout=RECORDING_SECONDS)
    _wait_until_recorded(state)
    if errors:
        raise errors[0]
    if not results:
        state.result()
    return results[0]


def _wait_until_recorded(state: State[Any]) -> None:
    this_run = FlowRunFilter(id={"any_": [state.state_details.flow_run_id]})
    # The server gives 200 task runs at a time, and a backtest has more.
    unfinished = TaskRunFilter(state={"type": {"any_": ["PENDING", "RUNNING"]}})
    deadline = time.monotonic() + RECORDING_SECONDS
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            if not client.read_task_runs(flow_run_filter=this_run, task_run_filter=unfinished):
                return
            time.sleep(0.1)
