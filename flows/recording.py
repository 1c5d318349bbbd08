"""What every flow run leaves in Prefect: its log, its page, and a true final state."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from uuid import UUID

import duckdb
import httpx
from prefect import State, get_client, get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.context import FlowRunContext
from prefect.exceptions import ObjectNotFound
from prefect.logging.handlers import APILogHandler
from prefect.runtime import flow_run
from prefect.states import Completed, Crashed, Failed

from okaeri.errors import OkaeriError
from okaeri.tasks.release.outcome import Outcome
from okaeri.tasks.runtime.locks import is_held, locked, run_file
from okaeri.tasks.runtime.progress import progress_to
from okaeri.workspace import Workspace

EXPECTED = (OkaeriError, OSError, duckdb.IOException, duckdb.OutOfMemoryException, httpx.HTTPError)
"""Failures that are no fault in the code, so a traceback would not help."""


def recorded(workspace: Workspace, work: Callable[[], object]) -> State[Any]:
    """Do a flow's work. A refusal fails the run, so that an automation can raise the alarm."""
    with _marked_alive(workspace), progress_to(APILogHandler()):
        try:
            result = work()
        except EXPECTED as error:
            return Failed(message=describe(error))
    if not isinstance(result, Outcome):
        return Completed(message=result if isinstance(result, str) else None)
    return (Failed if result.result == "refused" else Completed)(message=result.verdict())


def describe(error: Exception) -> str:
    """One line for `status`. An unforeseen error's text might quote the logs, so it is left out."""
    if not isinstance(error, EXPECTED):
        return f"{type(error).__name__}; the run's log in Prefect has the details."
    if isinstance(error, httpx.HTTPError):
        return f"The Prefect server failed ({type(error).__name__}). Check it, and the disk."
    cause = str(error).partition("\n")[0]
    if re.search("No space left|disk is full", cause):
        return "The disk is full. Free some space, and run again."
    return cause


@contextmanager
def in_one_line(opening: str = "") -> Iterator[None]:
    try:
        yield
    except EXPECTED as error:
        kind = type(error) if isinstance(error, OkaeriError) else OkaeriError
        raise kind(opening + describe(error)) from None


def show_on_run_page(
    sentences: Sequence[str],
    table: tuple[list[str], list[list[str]]] | None,
    links: Mapping[str, str],
) -> None:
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
    """A killed run would show as Running for ever."""
    with locked(workspace, "flows"), get_client(sync_client=True) as client:
        for file in run_file(workspace, "flows").glob("*.lock"):
            if is_held(file):
                continue
            with suppress(ObjectNotFound):
                run = client.read_flow_run(UUID(file.stem))
                if run.state and not run.state.is_final():
                    state: State[Any] = Crashed(message="Its process was killed.")
                    client.set_flow_run_state(run.id, state, force=True)
            file.unlink(missing_ok=True)


@contextmanager
def _marked_alive(workspace: Workspace) -> Iterator[None]:
    close_dead_runs(workspace)
    with ExitStack() as alive:
        with locked(workspace, "flows"):
            alive.enter_context(locked(workspace, f"flows/{flow_run.id}"))
        yield
        # Any other way out leaves the file, for a later run to look into.
        run_file(workspace, f"flows/{flow_run.id}.lock").unlink()
