"""The flow `daily-retrain`: wait for yesterday's export, then train."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Any

from prefect import State, flow
from prefect.runtime import flow_run

from okaeri.errors import InputError, OkaeriError
from okaeri.flows import steps
from okaeri.flows.deployments import FLOW_OPTIONS, run_deployed, was_scheduled
from okaeri.flows.recording import name_run
from okaeri.flows.train import run_training
from okaeri.tasks.release.cleanup import run_lock
from okaeri.tasks.release.log_checks import awaited
from okaeri.tasks.release.outcome import Outcome, TrainParameters
from okaeri.tasks.runtime import schedule
from okaeri.tasks.runtime.locks import locked
from okaeri.tasks.runtime.step import task
from okaeri.workspace import Workspace

LOOK_EVERY = timedelta(minutes=10)


@flow(flow_run_name="daily", **FLOW_OPTIONS)
def daily_retrain() -> State[Any]:
    """Wait for a late export if need be, then train every model up to the newest whole day."""
    # Prefect's own class of times cannot do all the arithmetic that Python's can.
    due = datetime.fromtimestamp(flow_run.scheduled_start_time.timestamp(), UTC)
    return run_deployed(lambda workspace: run_daily(workspace, due, was_scheduled()))


def run_daily(workspace: Workspace, due: datetime, by_schedule: bool) -> Outcome | str:
    """Train for the day of `due`. Of the runs that the schedule has let pile up, one trains."""
    with locked(workspace, "daily", "Waiting for the previous scheduled run to finish"):
        owed = schedule.owed(workspace, due) if by_schedule else due
        day = workspace.wall_clock(owed or due).date()
        name_run(f"daily {day}")
        if owed is None:
            return "Skipped: a later run has trained for this time already."

        wait = task(
            wait_for_export,
            retries=schedule.patience(workspace) // LOOK_EVERY,
            retry_delay_seconds=LOOK_EVERY.total_seconds(),
            retry_condition_fn=lambda *_: True,
        )
        # When the time is up, the run trains on what there is, or says what is wrong with it.
        with suppress(OkaeriError):
            wait(workspace, day)
        outcome = run_training(workspace, TrainParameters(day, scheduled=True))
        schedule.mark_handled(workspace, owed)
    return outcome


def wait_for_export(workspace: Workspace, day: date) -> None:
    """Fail, and so be tried again, until the logs can be read and the day before is whole."""
    with run_lock(workspace):
        if lacking := awaited(workspace, steps.read_logs(workspace), day):
            raise InputError(" ".join(lacking))
