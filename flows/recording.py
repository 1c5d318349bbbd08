"""What every flow run leaves in Prefect: its name, its log, its page, and a true final state."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from uuid import UUID

import httpx
from prefect import State, get_client, get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.context import FlowRunContext
from prefect.exceptions import CancelledRun, FailedRun, ObjectNotFound, Pause
from prefect.logging.handlers import APILogHandler
from prefect.runtime import flow_run
from prefect.states import Cancelled, Completed, Crashed, Failed

from okaeri.errors import OkaeriError
from okaeri.tasks.release.outcome import Outcome
from okaeri.tasks.report.summary import comparison, findings
from okaeri.tasks.runtime.failures import explained
from okaeri.tasks.runtime.locks import is_held, locked, run_file
from okaeri.tasks.runtime.progress import progress_to
from okaeri.workspace import Workspace


def recorded(workspace: Workspace, work: Callable[[], object]) -> State[Any]:
    """Do a flow's work, and return the state that it ends in. A refusal fails the run."""
    with _marked_alive(workspace), progress_to(APILogHandler()):
        try:
            result = work()
        except BaseException as error:
            # A library may have turned the signal that cancels a run into any other error.
            if is_cancelled(flow_run.id):
                return Cancelled(message="The run was cancelled.")
            if not isinstance(error, Exception):
                raise
            return Failed(message=str(explained(error)))
    if not isinstance(result, Outcome):
        return Completed(message=result if isinstance(result, str) else None)
    return (Failed if result.result == "refused" else Completed)(message=result.verdict())


def is_cancelled(run_id: str) -> bool:
    """Whether someone has pressed Cancel on this run."""
    with suppress(httpx.HTTPError, ObjectNotFound), get_client(sync_client=True) as client:
        state = client.read_flow_run(UUID(run_id)).state
        return bool(state and (state.is_cancelling() or state.is_cancelled()))
    return False


def name_run(name: str) -> None:
    """Rename the flow run, once its as-of date is known."""
    if FlowRunContext.get():
        with get_client(sync_client=True) as client:
            client.set_flow_run_name(UUID(flow_run.id), name)


def show_outcome(outcome: Outcome, links: Mapping[str, str]) -> None:
    if validation := outcome.validation:
        sentences = [outcome.verdict(), *findings(validation)]
        show_on_run_page(sentences, comparison(validation.evaluation), links)
    else:
        show_on_run_page([outcome.verdict()], None, links)


def show_on_run_page(
    sentences: Sequence[str],
    table: tuple[list[str], list[list[str]]] | None,
    links: Mapping[str, str],
) -> None:
    """Add an artifact that opens with the first sentence, and log the others."""
    if FlowRunContext.get() is None:
        return
    for line in (*sentences[1:], *(f"{title}: {url}" for title, url in links.items())):
        get_run_logger().info(line)
    shortcuts = " · ".join(f"[{title}]({url})" for title, url in links.items())
    blocks = [f"**{sentences[0]}**", shortcuts, *sentences[1:]]
    if table:
        header, rows = table
        lines = [header, ["---"] * len(header), *rows]
        blocks.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
    create_markdown_artifact("\n\n".join(blocks), key="comparison", description=shortcuts)


def close_dead_runs(workspace: Workspace) -> None:
    """Mark as crashed the runs whose process is gone, which would show as running for ever."""
    with locked(workspace, "flows"), get_client(sync_client=True) as client:
        for file in run_file(workspace, "flows").glob("*.lock"):
            if is_held(file):
                continue
            with suppress(ObjectNotFound):
                run = client.read_flow_run(UUID(file.stem))
                # A suspended run has no process either, and gets a new one when it is resumed.
                if run.state and (run.state.is_running() or run.state.is_cancelling()):
                    state: State[Any] = Crashed(message="Its process was killed.")
                    client.set_flow_run_state(run.id, state, force=True)
            file.unlink(missing_ok=True)


@contextmanager
def _marked_alive(workspace: Workspace) -> Iterator[None]:
    """Hold a lock that is named for this run, by which `close_dead_runs` sees that it lives."""
    name = f"flows/{flow_run.id}"
    with ExitStack() as alive:
        with locked(workspace, "flows"):
            alive.enter_context(locked(workspace, name))
        close_dead_runs(workspace)
        # Any other way out leaves the file, for a later run to look into.
        try:
            yield
        except Pause:
            run_file(workspace, f"{name}.lock").unlink(missing_ok=True)
            raise
        run_file(workspace, f"{name}.lock").unlink(missing_ok=True)


def _without_traceback(record: logging.LogRecord) -> bool:
    """A log filter. Prefect adds a traceback to each failure, and again to each failed run."""
    error = record.exc_info[1] if record.exc_info else None
    if isinstance(error, OkaeriError):
        record.msg, record.args, record.exc_info = str(error), (), None
    return not isinstance(error, FailedRun | CancelledRun)


for _name in ("prefect.flow_runs", "prefect.task_runs"):
    logging.getLogger(_name).addFilter(_without_traceback)
