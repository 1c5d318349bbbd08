"""Retries, side-by-side tasks, failures and Cancel, on a real Prefect server."""

import subprocess
import sys

import pytest

from okaeri.workspace import Workspace
from tests.operations.helpers import AS_OF, in_prefect
from tests.test_docs import ROOT


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """The workspace in which `flows_in_prefect` has run, and what that printed."""
    root = tmp_path_factory.mktemp("tasks")
    command = [sys.executable, "-m", "tests.operations.flows_in_prefect", root]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return Workspace.open(root), done.stdout


def flow_run(workspace, name):
    """The run's final state, its message, and the final state and run count of each task."""
    [(run_id, state, message)] = in_prefect(
        workspace,
        "select run.id, state.name, state.message from flow_run as run "
        f"join flow_run_state as state on state.id = run.state_id where run.name = '{name}'",
    )
    query = f"select name, state_name, run_count from task_run where flow_run_id = '{run_id}'"
    return state, message, {task: tuple(rest) for task, *rest in in_prefect(workspace, query)}


def test_a_task_is_tried_again_while_its_server_is_unreachable(ran):
    assert flow_run(ran[0], "flaky")[2] == {"flaky": ("Completed", 3)}


def test_the_scheduled_run_looks_again_until_a_late_export_is_there(ran):
    state, message, tasks = flow_run(ran[0], f"daily {AS_OF}")
    assert (state, message) == ("Completed", f"Version {AS_OF}.1 is published.")
    assert tasks["wait for export"] == ("Completed", 2)


def test_an_unforeseen_error_shows_its_cell_in_the_terminal_alone(ran):
    workspace, printed = ran
    state, message, tasks = flow_run(workspace, "unforeseen")
    assert (state, tasks) == ("Failed", {"convert": ("Failed", 1)})
    assert "ValueError was raised at flows_in_prefect.py" in message
    assert "u7777" in printed
    files = (file for file in workspace.root.rglob("*") if file.is_file())
    assert [file for file in files if b"u7777" in file.read_bytes()] == []
    assert not in_prefect(workspace, "select message from log where message like '%Traceback%'")


def test_a_task_that_fails_stops_the_one_beside_it_and_is_named_as_the_cause(ran):
    state, message, tasks = flow_run(ran[0], "failing")
    assert (state, message, tasks["endless"][0]) == ("Failed", "The fit is broken.", "Cancelled")


def test_cancel_stops_a_commands_run_in_the_middle_of_a_fit(ran):
    state, _, tasks = flow_run(ran[0], "cancelled")
    assert (state, tasks["endless"][0]) == ("Cancelled", "Cancelled")
    assert not in_prefect(ran[0], "select 1 from flow_run_state where type = 'CRASHED'")
